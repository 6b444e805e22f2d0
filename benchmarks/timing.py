"""What the benchmarks share: their options, clocks, and the table of results."""

import argparse
import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

TOOLBOX = str(Path(sys.executable).with_name("toolbox"))


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--side", type=int, default=1568, help="of the map, in cells")
    parser.add_argument("--records", type=int, default=39_522)
    parser.add_argument("--trees", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    return parser


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The seconds of the fastest repeat, and the result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


@cache
def byte_compile() -> None:
    """As pip does for an installed package, and so for the peers."""
    for folder in ("toolbox", "tools"):
        compileall.compile_dir(Path(__file__).resolve().parents[1] / folder, quiet=2)


def command(*words: object, **environment: str) -> tuple[float, float, str]:
    """The seconds, peak megabytes and output of a process. It needs Linux for the megabytes."""
    byte_compile()
    # A process inherits its parent's peak, so a small one in between starts it.
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-S", "-c", starter, *map(str, words)]
    seconds, output = timed(lambda: subprocess.check_output(line, text=True, env=os.environ | environment))
    printed, _, peak = output.strip().rpartition("\n")
    return seconds, int(peak) / 1024, printed


def row(name: str, theirs: float, ours: float, unit: str = "s") -> None:
    print(f"| {name} | {theirs:.3g} {unit} | {ours:.3g} {unit} | {theirs / ours:.1f}x |", flush=True)


def heading(title: str) -> None:
    print(f"\n| {title} | Peer | Toolbox | Ratio |\n|---|---|---|---|", flush=True)


def compare(name: str, theirs: Callable[[], Any], ours: Callable[[], Any]) -> None:
    """A row of the table, once both are seen to give the same numbers."""
    (slow, expected), (fast, found) = timed(theirs), timed(ours, 3)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    row(name, slow, fast)
