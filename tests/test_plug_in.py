"""The plug-in of the manual, installed by pip, in each interface but the editor's page."""

import json
import os
import subprocess
import sys

import numpy as np
from helpers import write_raster

import toolbox as tb

GRAPH = """
format: 1
inputs: {a: {map: a.tif}}
nodes: {high: {tool: example.threshold, inputs: {map: a}, settings: {at: 3}}}
outputs: {high.tif: high}
"""


def python(*words, **options):
    return subprocess.check_output([sys.executable, *words], text=True, **options)


def test_it_is_found_in_python_and_by_the_command(plug_in):
    call = (
        "import numpy; from toolbox.tools import example; "
        "print(example.threshold(map=numpy.eye(2)).read().sum())"
    )
    assert python("-c", call) == "2\n"
    assert "example.threshold" in python("-m", "toolbox", "tools")
    assert "The lowest value that counts" in python("-m", "toolbox", "tools", "example.threshold")


def test_it_runs_in_a_graph_and_a_change_of_its_code_is_noticed(plug_in, tmp_path):
    write_raster(tmp_path / "a.tif", {"a": np.array([[1, 3, np.nan, 5]])})
    (tmp_path / "graph.yaml").write_text(GRAPH)
    source = plug_in / "toolbox_example.py"

    for expected in ([0, 1, None, 1], [0, 0, None, 1]):
        python("-m", "toolbox", "run", "graph.yaml", cwd=tmp_path)
        assert tb.read_map(tmp_path / "results/high.tif").read().tolist() == [expected]
        source.write_text(source.read_text().replace(">=", ">"))


def test_a_change_in_a_module_that_it_imports_is_noticed(plug_in, tmp_path, monkeypatch):
    write_raster(tmp_path / "a.tif", {"a": np.array([[1.0, 3, 5]])})
    (tmp_path / "graph.yaml").write_text(GRAPH)
    (tmp_path / "elsewhere/limits").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(plug_in), str(tmp_path / "elsewhere")]))
    source = plug_in / "toolbox_example.py"
    source.write_text(source.read_text().replace("args.at", "second.limit()") + "\nimport second\n")
    (plug_in / "second.py").write_text("def limit():\n    from limits.high import AT\n    return AT\n")

    for at, state, expected in [(2, "computed", 2), (None, "cached", 2), (4.5, "computed", 1)]:
        if at:
            (tmp_path / "elsewhere/limits/high.py").write_text(f"AT = {at}\n")
        python("-m", "toolbox", "run", "graph.yaml", cwd=tmp_path)
        assert json.loads((tmp_path / "results/run.json").read_text())["outputs"] == {"high.tif": state}
        assert tb.read_map(tmp_path / "results/high.tif").read().sum() == expected
