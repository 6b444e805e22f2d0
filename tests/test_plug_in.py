"""The plug-in of the manual, installed by pip, in each interface but the editor's page."""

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
