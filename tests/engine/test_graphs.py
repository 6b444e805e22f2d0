import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import filled, run_toolbox, write_raster
from numpy.testing import assert_array_equal

import toolbox as tb
from toolbox.tools import cv, ml

GRAPH = """\
format: 1
inputs:
  plots: {table: plots.csv, x: x, y: y, crs: "EPSG:32618"}
  drivers: {stack: drivers.tif}
  rain: {map: drivers.tif, band: rain}
nodes:
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: drivers}
  fit:
    tool: ml.fit
    note: Nodes come in any order.
    inputs: {table: plots, cv: blocks}
    settings:
      n_estimators: 5
  blocks:
    tool: cv.blocks
    settings: {size: 5e2}
outputs:
  carbon.tif: {from: predict.map, dtype: float64}
  fit/carbon.model: fit.model
  importance.csv: fit.importance
layout: {fit: [1, 2]}
"""


@pytest.fixture
def graph(tmp_path, plots, drivers):
    x, y = np.random.default_rng(0).uniform(500_000, 503_000, (2, len(plots)))
    plots.assign(x=x, y=y).to_csv(tmp_path / "plots.csv", index=False)
    (tmp_path / "graph.yaml").write_text(GRAPH)
    return tmp_path / "graph.yaml"


def edit(graph, *changes):
    text = graph.read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    graph.write_text(text)


def test_python_graph_and_command_line_write_the_same_files(tmp_path, graph, drivers):
    plots = tb.read_table(tmp_path / "plots.csv", x="x", y="y", crs="EPSG:32618")
    fitted = ml.fit(table=plots, cv=cv.blocks(size=500), n_estimators=7, max_features=1)
    prediction = {"from": ml.predict(model=fitted.model, predictors=drivers).map, "dtype": "float64"}
    outputs = {
        "carbon.tif": prediction,
        "fit/carbon.model": fitted.model,
        "importance.csv": fitted.importance,
    }
    files = tb.save({tmp_path / "python" / name: value for name, value in outputs.items()})

    tb.run(graph, set={"fit.n_estimators": 7, "fit.max_features": 1})
    changes = "--set", "fit.n_estimators=7", "--set", "fit.max_features=1"
    done = run_toolbox("run", graph, "--out", "cli", *changes, "--threads", 1, "--no-cache", cwd=tmp_path)

    for file in files:
        name = file.relative_to(tmp_path / "python")
        assert file.read_bytes() == (tmp_path / "results" / name).read_bytes()
        assert file.read_bytes() == (tmp_path / "cli" / name).read_bytes()
        assert str(name) in done.stdout
    for fact in ("Task: values", "Folds: 5", "Weights: the model's", "% supported", "% review", "% outside"):
        assert fact in done.stdout


def test_the_summary_counts_records_left_out_and_shares_of_aoa_maps(graph, plots):
    edit(graph, "ml.predict", "ml.aoa", "predict.map", "predict.di", ", cv: blocks", "")
    plots.loc[:2, "rain"] = np.nan

    with pytest.warns(tb.ToolboxWarning):
        summary = str(tb.run(graph, set={"plots": plots}))

    assert "Warning: Left out 3 of 400 records" in summary
    assert "Support of 3,150 cells" in summary


def test_an_input_can_be_set_and_a_saved_model_is_an_input(tmp_path, graph, layers):
    tb.run(graph)
    wetter = write_raster(tmp_path / "2050.tif", layers | {"rain": layers["rain"] + 1})
    (tmp_path / "scenario.yaml").write_text(
        "format: 1\n"
        "inputs: {m: {model: results/fit/carbon.model}, now: {stack: drivers.tif},\n"
        "  h: {map: drivers.tif, band: 1}, s: {map: drivers.tif, band: soil},\n"
        "  r: {map: nowhere.tif, band: rain}}\n"
        "nodes:\n"
        "  x: {tool: stack.of, inputs: {layers: {height: h, soil: s, rain: r}}}\n"
        "  p: {tool: ml.predict, inputs: {model: m, predictors: x}}\n"
        "outputs: {b.tif: p.map}\n"
    )

    assert run_toolbox("run", "scenario.yaml", "--set", "r=2050.tif", cwd=tmp_path).returncode == 0

    expected = ml.predict(model=tmp_path / "results/fit/carbon.model", predictors=wetter).map
    assert_array_equal(filled(tb.read_map(tmp_path / "results/b.tif")), filled(expected).astype("float32"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ml.fit", "ml.fitt", r':11, node "fit": there is no tool "ml.fitt". Did you mean "ml.fit"'),
        ("n_estimators", "n_estimator", r':15, node "fit" \(ml.fit\): .*Did you mean "n_estimators"'),
        ("n_estimators: 5", "n_estimators: many", r':15, .*"n_estimators" cannot be .many.'),
        ("n_estimators: 5", "max_iter: 5", r':15, .*"max_iter" is a setting for method gradient_boosting'),
        ("n_estimators: 5", "column: carbon", r':10, .*no target column "carbon"'),
        ("n_estimators: 5", "table: plots", r':15, .*"table" is an input'),
        ("cv.blocks", "cv.groups", r':16, .*the setting "column" is missing'),
        ("predictors: drivers", "predictors: plots", r':9, .*needs a stack, but "plots" is a table'),
        ("predictors: drivers", "predictors: rain", r':7, .*lacks the predictors "height", "soil"'),
        (
            "predictors: drivers",
            "predictors: drivers, cells: drivers",
            r":9, .*needs a map, but gets a stack",
        ),
        ("predictors: drivers", "predictors: driver", r':9, .*Did you mean "drivers"'),
        ("predictors: drivers", "predictor: drivers", r':9, .*Did you mean "predictors"'),
        ("model: fit.model, ", "", r':7, .*the input "model" is missing'),
        ("{model: fit.model", "{model: fit", r":9, .*several outputs. Choose from: fit.model"),
        (
            "{table: plots, cv",
            "{table: predict.table, cv",
            r"cycle: (fit -> predict -> fit|predict -> fit ->)",
        ),
        ("stack: drivers.tif", "stack: driver.tif", r':4, input "drivers": .*does not exist'),
        ("band: rain", "band: snow", r':5, input "rain": .*no band "snow"'),
        ("x: x,", "x: east,", r':3, input "plots": .*no column "east"'),
        ("x: x,", "x: x, sheets: a,", r':3, .*Did you mean "sheet"'),
        ("predict.map", "predict.table", r':20, .*no output "table" with these inputs'),
        ("predict.map", "predict.mapp", r':20, .*Did you mean "map"'),
        ("importance.csv", "importance.tif", r':22, .*a table cannot be saved as ".tif"'),
        ("importance.csv", "../importance.csv", r":22, .*under the output folder"),
        ("format: 1\n", "", r':1: .*"format: 1"'),
        ("format: 1", "format: 2", r":1: .*Upgrade"),
        ("layout:", "layuot:", r':23: .*Did you mean "layout"'),
        ("  blocks:", "  fit:", r":16: .*duplicate key"),
        ("    tool: ml.fit", "\ttool: ml.fit", r":11: .*spaces, not tabs"),
    ],
)
def test_a_mistake_is_found_before_running_with_its_line(tmp_path, graph, old, new, message):
    edit(graph, old, new)
    with pytest.raises(tb.GraphError, match=message) as caught:
        tb.run(graph)
    assert all(problem.startswith(str(graph)) for problem in caught.value.problems)
    assert not (tmp_path / "results").exists()


def test_check_lists_all_problems_without_a_traceback(tmp_path, graph):
    assert run_toolbox("check", graph).returncode == 0
    write_raster(tmp_path / "small.tif", {"rain": np.ones((2, 2))})
    edit(graph, "size:", "sise:", "map: drivers", "map: small", "s: drivers}", "s: drivers, cells: rain}")

    done = run_toolbox("check", graph)

    assert done.returncode == 1
    assert ["graph.yaml:" in line for line in done.stderr.splitlines()] == [True] * 2
    assert "raster.align" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda plots, layers: {"plots": plots.assign(target=1)}, r':10, node "fit" \(ml.fit\): .*one class'),
        (lambda plots, layers: {"drivers": {"rain": layers["rain"]}}, r':7, node "predict" .*lacks'),
        (lambda plots, layers: {"fitt.seed": 1}, 'Did you mean "fit"'),
    ],
)
def test_a_mistake_at_run_time_names_its_node_and_leaves_nothing(
    tmp_path, graph, plots, layers, change, message
):
    with pytest.raises(tb.ToolboxError, match=message):
        tb.run(graph, set=change(plots, layers))
    assert not (tmp_path / "results").exists()


def test_an_output_never_replaces_an_input(tmp_path, graph):
    edit(graph, "importance.csv", "plots.csv")
    with pytest.raises(tb.ToolboxError, match="plots.csv is an input"):
        tb.run(graph, out=tmp_path)


def test_a_node_that_no_output_needs_does_not_run(tmp_path, graph):
    edit(
        graph,
        "outputs:",
        "  idle: {tool: ml.fit, inputs: {table: plots}, settings: {sample: 0.0001}}\noutputs:",
    )
    assert len(tb.run(graph).files) == 5


def test_tools_are_listed_and_described():
    assert "ml.predict" in run_toolbox("tools").stdout
    assert "gradient_boosting only; default: 31" in " ".join(run_toolbox("tools", "ml.fit").stdout.split())
    assert json.loads(run_toolbox("tools", "cv.blocks", "--json").stdout)["title"] == "cv.blocks"
    assert 'Did you mean "ml.aoa"' in run_toolbox("tools", "ml.aao").stderr


def test_check_imports_no_slow_library(graph):
    done = run_toolbox("check", graph, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rasterio" in imported
    assert not imported & {"sklearn", "numba", "pandas", "scipy", "landschaft", "matplotlib", "xarray"}


def test_long_work_shows_a_bar_with_the_time_left():
    steps = "tb.feedback.track_progress(range(30), 'Work', 30)"
    script = f"import time, toolbox as tb; [time.sleep(0.06) for _ in {steps}]"
    terminal = os.environ | {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}

    shown, piped = (
        subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True).stderr
        for env in (terminal, None)
    )

    assert "Work" in shown and "0:00:0" in shown and "left" in shown
    assert not piped


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("{a0: &a0 [1, 1], " + "".join((
            f"a{i + 1}: &a{i + 1} "
            f"[{f'*a{i}, ' * 9}], "
        ) for i in range(12)) + "}", "aliases"),
        ("{a0: &a0 {x: 1}, " + "".join((
            f"a{i + 1}: &a{i + 1} "
            f"{{<<: [{f'*a{i}, ' * 9}]}}, "
        ) for i in range(12)) + "}", "aliases"),
        ("&a [*a]", "holds itself"),
        ("[" * 40 + "]" * 40, "30 levels"),
        ("[" * 3000 + "]" * 3000, "30 levels"),
        ("x" * 10**6, "1,000,000 characters"),
    ],
    ids=["lists", "merges", "loop", "deep", "deeper", "long"],
)  # fmt: skip
def test_a_graph_past_the_limits_is_refused(graph, layout, message):
    edit(graph, "{fit: [1, 2]}", layout)
    with pytest.raises(tb.ToolboxError, match=f"graph.yaml:1: .*{message}"):
        tb.run(graph)


@pytest.fixture
def scenarios(tmp_path, layers):
    for name, factor in (("dry/2050", 0.5), ("wet/2050", 2)):
        (tmp_path / "future" / name).parent.mkdir(parents=True)
        write_raster(tmp_path / "future" / f"{name}.tif", layers | {"rain": layers["rain"] * factor})
    return tmp_path / "future"


def test_each_scenario_equals_a_run_of_its_own_and_the_fit_runs_once(tmp_path, graph, scenarios):
    runs = tb.run_each(graph, "drivers", scenarios / "*/*.tif")
    done = run_toolbox("run", graph, "--out", "cli", "--each", "drivers=future/*/*.tif", cwd=tmp_path)

    assert [any(note.topic == "fit" for note in run.notes) for run in runs.values()] == [True, False]
    assert "== wet/2050" in done.stdout
    for name in ("dry/2050", "wet/2050"):
        for file in tb.run(graph, tmp_path / "alone", {"drivers": scenarios / f"{name}.tif"}).files:
            part = file.relative_to(tmp_path / "alone")
            for folder in ("results", "cli"):
                assert (tmp_path / folder / name / part).read_bytes() == file.read_bytes()


def test_a_bad_scenario_is_found_before_any_runs(tmp_path, graph, scenarios, layers):
    (scenarios / "wet/2080.tif").write_text("no raster")
    with pytest.raises(tb.ToolboxError, match="2080.tif"):
        tb.run_each(graph, "drivers", scenarios / "*/*.tif")
    write_raster(scenarios / "dry/2050.tiff", layers)
    with pytest.raises(tb.ToolboxError, match='several files named "2050"'):
        tb.run_each(graph, "drivers", scenarios / "dry/*")
    with pytest.raises(tb.ToolboxError, match="no file matches"):
        tb.run_each(graph, "drivers", scenarios / "*.nc")
    assert not (tmp_path / "results").exists()
