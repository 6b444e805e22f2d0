"""`--each` over the values of a setting."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import toolbox as tb
from toolbox.cli import app

GRAPH = """
format: 1
inputs:
  plots: {table: plots.csv}
nodes:
  kept: {tool: table.filter, inputs: {table: plots}, settings: {where: rain > 0}}
  folds: {tool: cv.random, settings: {k: 2}}
  fit: {tool: ml.fit, inputs: {table: kept, cv: folds}, settings: {columns: [rain, height], n_estimators: 3}}
outputs:
  scores.csv: fit.scores
"""


@pytest.fixture
def graph(here, plots):
    table = pd.DataFrame(plots)[["rain", "height"]][:80]
    table.assign(zinc=table.rain**2 / 7, **{"Pb (mg/kg)": table.height / 7}).to_csv("plots.csv", index=False)
    Path("g.yaml").write_text(GRAPH)
    return "g.yaml"


def test_each_target_equals_a_run_of_its_own_and_shared_nodes_run_once(here, graph):
    runs = tb.run_each(graph, "fit.column", ["zinc", "Pb (mg/kg)"], cache=False)
    CliRunner().invoke(app, ["run", graph, "--out", "cli", "--each", "fit.column=zinc, Pb (mg/kg)"])

    assert [any(note.topic == "kept" for note in run.notes) for run in runs.values()] == [True, False]
    for folder, column in {"zinc": "zinc", "Pb_mg_kg": "Pb (mg/kg)"}.items():
        tb.run(graph, "alone", {"fit.column": column})
        for out in ("results", "cli"):
            assert (Path(out) / folder / "scores.csv").read_text() == Path("alone/scores.csv").read_text()


@pytest.mark.parametrize(
    ("each", "folders"),
    [
        ("fit.columns=[rain], [rain, height]", ["rain", "rain_height"]),
        ("fit.max_depth=[2, null]", ["2", "none"]),
        ("kept.where={wet: rain > 1, ../all: rain > 0}", ["all", "wet"]),
    ],
)
def test_values_are_yaml_and_their_folders_stay_in_the_results(here, graph, each, folders):
    done = CliRunner().invoke(app, ["run", graph, "--set", "fit.column=zinc", "--each", each])
    assert sorted(path.name for path in Path("results").iterdir()) == folders, done.exception


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("fit.column", ["zinc", "lead"], 'target column "lead"'),
        ("fit.column", ["zinc", "Zinc"], 'share the folder "zinc"'),
        ("fit.column", [], "is empty"),
        ("fit.column", "zinc", "takes a list"),
        ("fit.colum", ["zinc"], '"colum"'),
        ("fitt.column", ["zinc"], '"fitt"'),
        ("plots.crs", ["local"], "node.setting"),
        ("fit", ["zinc"], "no node.setting"),
    ],
)
def test_a_mistake_is_found_before_any_run(here, graph, key, values, message):
    with pytest.raises(tb.ToolboxError, match=message):
        tb.run_each(graph, key, values)
    assert not Path("results").exists()
