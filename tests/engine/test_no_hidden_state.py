"""What a run or a tool knows is in its arguments and values, and not in what happened before."""

import copy
import json

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from helpers import write_raster

import toolbox as tb
from toolbox.registry import Args, Outputs, tool
from toolbox.registry.tool import _TOOLS
from toolbox.values import Map, Table, later
from toolbox.values.per_cell import PerCell

GRAPH = """
format: 1
inputs: {NAME: {map: a.tif}}
nodes: {twice: {tool: raster.calc, inputs: {layers: {a: NAME}}, settings: {expression: a * 2}}}
outputs: {twice.tif: twice}
"""


def test_a_map_that_is_passed_to_two_runs_is_blamed_by_its_name_in_each(tmp_path):
    def refuse(cells):
        raise tb.ToolboxError("these cells cannot be made.")

    write_raster(tmp_path / "a.tif", {"a": np.ones((4, 4), "float32")})
    broken = Map(PerCell(refuse, tb.read_map(tmp_path / "a.tif")), None, "a", np.dtype("float32"))
    for name, kind in ("first", "map"), ("second", "stack"):
        (tmp_path / "graph.yaml").write_text(GRAPH.replace("NAME", name).replace("{map:", f"{{{kind}:"))
        with pytest.raises(tb.ToolboxError, match=f'input "{name}".*cannot be made'):
            tb.run(tmp_path / "graph.yaml", set={name: broken})


def test_a_tool_gets_back_the_cached_output_that_it_names(tmp_path, monkeypatch):
    class Totals(Outputs):
        total: Table
        double: Table

    passed = []

    def sum_up(args: Args, *, total: Table | None = None) -> Totals:
        passed.append(total)
        total = pd.DataFrame({"n": [21]}) if total is None else total
        return Totals(total=total, double=later(lambda: total * 2))

    monkeypatch.setitem(_TOOLS, "example.sum_up", None)  # so that the tool is gone after the test
    tool("example.sum_up", Args)(sum_up)
    for output in "total", "double":
        graph = {"format": 1, "nodes": {"s": {"tool": "example.sum_up"}}, "outputs": {"a.csv": f"s.{output}"}}
        (tmp_path / "graph.yaml").write_text(json.dumps(graph))
        tb.run(tmp_path / "graph.yaml")

    assert passed[0] is None and passed[1]["n"].tolist() == [21]
    assert pd.read_csv(tmp_path / "results/a.csv")["n"].tolist() == [42]


@pytest.mark.parametrize("duplicate", [copy.copy, lambda map: cloudpickle.loads(cloudpickle.dumps(map))])
def test_a_copy_of_a_map_still_protects_its_file(tmp_path, duplicate):
    write_raster(tmp_path / "a.tif", {"a": np.ones((4, 4), "float32")})
    doubled = tb.read_map(tmp_path / "a.tif") * 2
    tb.save({tmp_path / "b.tif": doubled})

    with pytest.raises(tb.ToolboxError, match="input"):
        tb.save({tmp_path / "a.tif": duplicate(doubled)})
    assert tb.read_map(tmp_path / "a.tif").read().max() == 1


def test_a_new_output_cannot_take_the_name_of_a_support_layer_that_is_in_place(study):
    study.run()
    study.add(outputs="carbon.support.tif: drivers")
    with pytest.raises(tb.ToolboxError, match="are both carbon.support.tif"):
        study.run()
