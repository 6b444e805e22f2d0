"""Times every tool through Python, `toolbox run` and the editor's API, beside a plain script. Worst first."""

import argparse
import contextlib
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pandas as pd
import worlds
from cases import CASES
from timing import TOOLBOX, command, timed

import toolbox as tb
from toolbox.graph import make_plan
from toolbox.graph.script import as_script

INTERFACES = "python", "command", "editor"
HEAVY = "ml.", "geostat.", "report.", "sample.suggest", "cv.knndm", "cv.leave_one_out"
"""Their peers would take minutes in the huge world."""


def best(work: Callable[[], object]) -> float:
    """Of up to three runs. The first may pay for imports and for compiling kernels."""
    first = timed(work)[0]
    return first if first > 15 else min(first, timed(work, 2 if first < 1 else 1)[0])


def applies(name: str, world: str) -> bool:
    return not name.startswith(HEAVY) if world == "huge" else world in (CASES[name].worlds or [world])


def forget() -> None:
    for folder in ("results", "cache"):
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def editor() -> Iterator[httpx.Client]:
    words = [TOOLBOX, "edit", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        address, token = re.search(r"(http\S+)/\?token=(\S+)", server.stdout.readline()).groups()
        try:
            yield httpx.Client(
                base_url=f"{address}/api", headers={"authorization": f"Bearer {token}"}, timeout=60
            )
        finally:
            server.terminate()


def in_editor(api: httpx.Client, text: str) -> None:
    forget()
    for file in Path().glob("*.*"):  # so that it has no result in memory
        file.touch()
    status = api.post("/run", json={"path": "graph.yaml", "text": text}).json()
    while status["state"] == "running":
        status = api.get("/status", params={"wait": 0.12}).json()  # as the page asks
    assert status["state"] == "done", status["message"]


def measure(name: str, interfaces: list[str], api: httpx.Client) -> dict[str, tuple[float, float]]:
    """By interface, the peer's seconds and ours. As a command, both sides pay for their imports."""
    case = CASES[name]
    inputs = {key: given for key, given in worlds.INPUTS.items() if re.search(rf"\b{key}\b", case.nodes)}
    nodes = case.nodes.replace("PREDICTORS", json.dumps(tb.read_stack("drivers.tif").names))
    Path("graph.yaml").write_text(
        text := f"format: 1\ninputs: {json.dumps(inputs)}\nnodes: {nodes}\noutputs: {case.outputs}"
    )
    Path("script.py").write_text(as_script(make_plan("graph.yaml")))
    peer, script = best(case.peer), f"import cases; cases.CASES[{name!r}].peer()"
    ways = {
        "python": lambda: (peer, best(lambda: runpy.run_path("script.py"))),
        "command": lambda: (
            command(sys.executable, "-c", script, PYTHONPATH=str(Path(__file__).resolve().parent))[0],
            forget() or command(TOOLBOX, "run", "graph.yaml")[0],
        ),
        "editor": lambda: (peer, best(lambda: in_editor(api, text))),
    }
    return {interface: ways[interface]() for interface in interfaces}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", help="the starts of their names; by default all")
    parser.add_argument("--worlds", nargs="+", choices=worlds.WORLDS, default=list(worlds.WORLDS))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--csv", type=lambda path: Path(path).resolve(), help="where to keep all figures")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for world in options.worlds:
        with TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["TOOLBOX_CACHE"] = str(Path(folder, "cache"))
            worlds.write(Path(), worlds.WORLDS[world], options.seed)
            with editor() as api:
                for name in CASES:
                    if name.startswith(tuple(options.tools or [""])) and applies(name, world):
                        found = measure(name, options.interfaces, api)
                        rows += [
                            (name, world, way, peer, ours, peer / ours) for way, (peer, ours) in found.items()
                        ]
                        figures = (
                            f"{way} {peer:.3f}/{ours:.3f}={peer / ours:.2f}"
                            for way, (peer, ours) in found.items()
                        )
                        print(world, name, *figures, file=sys.stderr, flush=True)
    table = pd.DataFrame(
        rows, columns=["tool", "world", "interface", "peer", "toolbox", "ratio"]
    ).sort_values("ratio")
    print(table.to_string(index=False, float_format="%.3f"))
    if options.csv:
        table.to_csv(options.csv, index=False)


if __name__ == "__main__":
    main()
