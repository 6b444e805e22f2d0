"""Sets up `.venv` beside this file if need be, then does one job in it.

python dev.py example     runs the Plum Island example into examples/plum-island
python dev.py test        runs the tests on all cores; further arguments go to pytest, such as -n 0
python dev.py lint        runs ruff, mypy and import-linter
python dev.py generate    writes schemas/, docs/tools.md and the .pyi files from the registry
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
EXAMPLE = Path("examples", "plum-island")
# Each file stays with one worker, which so starts its servers once. The slow tests of the editor go first.
ON_ALL_CORES = ["--numprocesses=auto", "--dist=loadfile", "--no-loadscope-reorder"]

JOBS = {
    "example": [["toolbox", "gallery", "plum-island", EXAMPLE], ["toolbox", "run", EXAMPLE / "graph.yaml"]],
    "test": [["pytest", *ON_ALL_CORES, *sys.argv[2:]]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "generate": [["python", "-m", "toolbox.schemas"]],
}


def run(*words: object) -> None:
    if status := subprocess.call([str(word) for word in words], cwd=ROOT):
        sys.exit(status)


def set_up() -> None:
    installed, wanted = ENVIRONMENT / "installed.toml", (ROOT / "pyproject.toml").read_bytes()
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a minute or two.", flush=True)
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, symlinks=os.name != "nt")  # without pip, which some systems cannot add
    run(sys.executable, "-m", "pip", "--python", ENVIRONMENT, "install", "--quiet", "--editable", ".[dev]")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    set_up()
    for program, *arguments in JOBS[sys.argv[1]]:
        run(PROGRAMS / program, *arguments)
