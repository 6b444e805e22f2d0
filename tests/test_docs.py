"""Runs the examples of each page of the manual in order, in one folder, and follows the links."""

import os
import re
import shlex
import sys
from pathlib import Path

import dask
import pytest
from helpers import ROOT, carbon_plots, code_blocks, landscape, write_raster
from typer.testing import CliRunner

import toolbox as tb
from toolbox.cli import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED_APART = "plug-ins.md"
# Stands in for Slurm: the first job starts one small worker, on loopback.
SBATCH = f"""#!/bin/sh
mkdir "$0.started" 2>/dev/null || {{ echo 1; exit; }}
{Path(sys.executable).with_name("dask")} worker $(grep -o 'tcp://[0-9.:]*' "$1") --host 127.0.0.1 \\
    --no-dashboard --dashboard-address 127.0.0.1:0 --nthreads 1 --no-nanny \\
    --death-timeout 20 >/dev/null 2>&1 &
echo 2
"""


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("slurm")
    for name, script in {"sbatch": SBATCH, "scancel": "#!/bin/sh\n"}.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    with dask.config.set(
        {"jobqueue.slurm.scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}}
    ):
        yield


def write_data(folder):
    layers = landscape(shape=(600, 600))
    write_raster(folder / "drivers.tif", layers)
    carbon_plots(layers, 150).to_csv(folder / "plots.csv", index=False)


def run_commands(lines):
    """The editor has its own tests, and CI runs the commands of dev.py and pip."""
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[0] == "toolbox" and words[1] != "edit":
            assert CliRunner().invoke(app, words[1:], catch_exceptions=False).exit_code == 0


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if code_blocks(p) and p.name != TESTED_APART], ids=lambda p: p.stem
)
def test_the_examples_run(tmp_path, monkeypatch, slurm, page):
    monkeypatch.chdir(tmp_path)
    if not page.name.startswith("tutorial"):
        write_data(tmp_path)
    before, variables = set(tmp_path.iterdir()), {}

    for language, name, code in code_blocks(page):
        if language == "yaml":
            Path(name or "example.yaml").write_text(code, encoding="utf-8")
            assert tb.run(name or "example.yaml").files
        elif language == "python":
            exec(code, variables)
        else:
            run_commands(code.splitlines())

    assert set(tmp_path.iterdir()) > before


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
