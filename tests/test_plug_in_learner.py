"""The learner of the manual, installed by pip, against scikit-learn's nearest neighbours."""

import json
import subprocess
import sys

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import write_raster
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import toolbox as tb

GRAPH = """
format: 1
inputs: {plots: {table: plots.csv}, layers: {stack: layers.tif}}
nodes:
  folds: {tool: cv.random, settings: {k: 3}}
  fit:
    tool: ml.fit
    inputs: {table: plots, cv: folds}
    settings: {method: neighbours, n_neighbours: 4}
  tune: {tool: ml.tune, inputs: {table: plots, cv: folds}, settings: {method: neighbours}}
  predict: {tool: ml.predict, inputs: {model: fit.model, predictors: layers}}
outputs:
  map.tif: predict.map
  support.tif: predict.support
  heldout.csv: fit.heldout
  trials.csv: tune.trials
  near.model: fit.model
"""
FROM_FILE = """
format: 1
inputs: {near: {model: results/near.model}, layers: {stack: layers.tif}}
nodes: {predict: {tool: ml.predict, inputs: {model: near, predictors: layers}}}
outputs: {again.tif: predict.map}
"""
ON_WORKERS = """
from sklearn.model_selection import KFold
import toolbox as tb
from toolbox.parallel import processes
from toolbox.tools import ml

processes._START_SECONDS = -1
with tb.use_threads(2):
    fitted = ml.fit(table="plots.csv", method="neighbours", cv=KFold(3))
    print(fitted.heldout.prediction.tolist())
assert processes._idle[2]
"""


def run_toolbox(*words):
    return subprocess.run([sys.executable, "-m", "toolbox", *words], capture_output=True, text=True)


def make_peer(neighbours):
    return make_pipeline(StandardScaler(), KNeighborsRegressor(neighbours))


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Return the records' predictors and target, and the cells' predictors."""
    rng = np.random.default_rng(0)
    x, cells = rng.normal(size=(90, 2)) * [1, 50], rng.normal(size=(2, 8, 9)) * [[[1]], [[50]]]
    y, cells = x[:, 0] + x[:, 1] / 50 + rng.normal(size=90), cells.astype(np.float32)
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "target": y}).to_csv("plots.csv", index=False)
    write_raster(tmp_path / "layers.tif", {"a": cells[0], "b": cells[1]})
    (tmp_path / "graph.yaml").write_text(GRAPH)
    (tmp_path / "again.yaml").write_text(FROM_FILE)
    return x, y, cells.reshape(2, -1).T.astype(np.float64)


def test_it_works_in_a_graph_in_folds_in_a_search_and_in_a_saved_model(plug_in, study):
    x, y, cells = study
    source = plug_in / "toolbox_neighbours.py"

    for shift in (0, 100):  # The second round finds the cache full of the results of the old code.
        for graph in ("graph.yaml", "again.yaml"):
            finished = run_toolbox("run", graph)
            assert finished.returncode == 0, finished.stderr
        heldout = pd.read_csv("results/heldout.csv")
        folds = PredefinedSplit(heldout.fold)
        assert_allclose(heldout.prediction, cross_val_predict(make_peer(4), x, y, cv=folds) + shift)
        for name in ("map", "again"):
            found = tb.read_map(f"results/{name}.tif").read().ravel()
            assert_allclose(found, make_peer(4).fit(x, y).predict(cells) + shift, atol=1e-4)
        if not shift:
            grid = {"kneighborsregressor__n_neighbors": [3, 10, 30]}
            search = GridSearchCV(make_peer(1), grid, cv=folds, scoring="neg_root_mean_squared_error")
            expected = -search.fit(x, y).cv_results_["mean_test_score"]
            assert_allclose(pd.read_csv("results/trials.csv").rmse, expected)
        source.write_text(source.read_text().replace("found.mean(axis=1)", "found.mean(axis=1) + 100"))

    with pytest.raises(tb.ToolboxError, match='method "neighbours", which is not installed'):
        tb.read_model("results/near.model")


def test_the_check_and_the_schema_know_its_settings(plug_in, study, tmp_path):
    (tmp_path / "graph.yaml").write_text(GRAPH.replace("n_neighbours: 4", "n_neighbours: 4, max_depth: 2"))
    problem = '"max_depth" is a setting for method random_forest, extra_trees or gradient_boosting, but'
    assert f"{problem} method is neighbours" in run_toolbox("check", "graph.yaml").stderr

    schema = json.loads(run_toolbox("schema").stdout)
    jsonschema.validate(yaml.safe_load(GRAPH), schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(yaml.safe_load(GRAPH.replace(": 4", ": 0")))


def test_its_folds_are_fitted_on_worker_processes(plug_in, study):
    x, y, _ = study
    found = json.loads(subprocess.check_output([sys.executable, "-c", ON_WORKERS]))
    assert_allclose(found, cross_val_predict(make_peer(5), x, y, cv=KFold(3)))
