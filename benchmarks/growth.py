"""Time and peak memory of jobs that could grow faster than their input, at a usual size and ten times that.

Each runs in its own process, on two threads, with at most 1,024 open files. It needs Linux.

    python benchmarks/growth.py                     # all cases
    python benchmarks/growth.py tiles --sizes 5000  # one
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from growth_cases import CASES

import toolbox as tb

_THREADS, _OPEN_FILES = 2, 1024


def measure(name: str, size: int) -> dict[str, float | str]:
    """In this process, on inputs that another has written."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
    warnings.simplefilter("ignore")
    started, used = time.perf_counter(), time.process_time()
    try:
        with tb.use_threads(_THREADS):
            remark = CASES[name].run(size) or ""
    except tb.ToolboxError as error:
        remark = f"refused: {str(error)[:70]}"
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    seconds, cpu = time.perf_counter() - started, time.process_time() - used
    return {"seconds": seconds, "cpu": cpu, "megabytes": int(peak) / 1024, "remark": remark}


def report(name: str, size: int, patience: float) -> str:
    """The figures of a row of the table."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(Path(__file__).resolve()), name, "--sizes", str(size), "--step"]
        environment = os.environ | {"TOOLBOX_CACHE": f"{folder}/cache"}
        subprocess.run([*command, "write"], cwd=folder, env=environment, check=True)
        try:
            done = subprocess.run(
                [*command, "run"],
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
                timeout=patience,
            )
        except subprocess.TimeoutExpired:
            return f"| | | not done after {patience:g} s"
    if done.returncode:
        return f"| | | failed: {done.stderr.strip().rpartition(chr(10))[2][:70] or done.returncode}"
    return "{seconds:.1f} s | {cpu:.1f} s | {megabytes:,.0f} MB | {remark}".format(**json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=f"by default all of: {', '.join(CASES)}")
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of each case's own")
    parser.add_argument("--patience", type=float, default=180, help="the seconds after which a run is ended")
    parser.add_argument("--step", choices=["write", "run"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}. Choose from: {', '.join(CASES)}.")
    if options.step == "write":
        CASES[options.cases[0]].write(options.sizes[0])
    elif options.step == "run":
        print(json.dumps(measure(options.cases[0], options.sizes[0])))
    else:
        print("| Case | Job | Time | CPU time | Peak memory | |\n|---|---|---|---|---|---|")
        for name in options.cases or CASES:
            for size in options.sizes or CASES[name].sizes:
                job = CASES[name].job.format(f"{size:,}")
                print(f"| {name} | {job} | {report(name, size, options.patience)} |", flush=True)


if __name__ == "__main__":
    main()
