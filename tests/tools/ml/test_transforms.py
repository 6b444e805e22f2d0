"""The setting transform: a fit on another scale, with every result in the target's units."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from helpers import patchy, rows_of, skewed_mean, skewed_plots
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold

import toolbox as tb
from toolbox.tools import cv, ml
from toolbox.tools.ml.learners import registry

QUICK = {
    "random_forest": {"n_estimators": 20},
    "gradient_boosting": {"max_iter": 25, "learning_rate": 0.2},
    "gam": {},
    "nearest": {},
}
GRAPH = """
format: 1
inputs: {plots: {table: plots.csv}}
nodes:
  fit: {tool: ml.fit, inputs: {table: plots}, settings: {n_estimators: 5, transform: TRANSFORM}}
  predict: {tool: ml.predict, inputs: {model: fit.model, table: plots}, settings: {exceeds: LIMIT}}
outputs: {a.csv: predict.table}
"""


@pytest.fixture(autouse=True)
def nearest(monkeypatch):
    """A plug-in that reproduces its own records exactly, and hands its settings to a library."""
    monkeypatch.setattr(registry, "_LEARNERS", registry.load_learners())

    @ml.register_learner("nearest")
    class Nearest(ml.Learner):
        leafsize: int = 16
        uses_all_threads = True

        def fit(self, data):
            from scipy.spatial import KDTree

            return KDTree(data.values.T, **self.model_dump()), data.observed

        def predict(self, state, values):
            return state[1][state[0].query(values.T)[1]]

        def pack(self, state):
            return ml.Packed()

        def unpack(self, packed, data):
            return self.fit(data)


def predict(model, table, **settings):
    return ml.predict(model=model, table=table, **{"support": "none", **settings}).table


@pytest.mark.parametrize(
    ("method", "transform"), [*((method, "log") for method in QUICK), ("gam", "log1p"), ("gam", "sqrt")]
)
def test_the_mean_is_right_on_both_sides_of_a_predictor_of_the_noise(method, transform, here):
    known, new = skewed_plots(6000), skewed_plots(6000, seed=1)
    model = ml.fit(table=known, method=method, transform=transform, **QUICK[method]).model

    found, truth = predict(model, new).prediction, skewed_mean(new)

    assert found.mean() == pytest.approx(truth.mean(), rel=0.04)
    assert_allclose(found.groupby(new.c > 0).mean(), truth.groupby(new.c > 0).mean(), rtol=0.06)
    tb.save({"a.model": model})
    assert_array_equal(predict("a.model", new).prediction, found)


def test_clusters_of_near_copies_do_not_hide_the_noise():
    rng = np.random.default_rng(0)
    centres = pd.DataFrame(rng.normal(size=(1500, 5)), columns=[*"abxyz"])
    centres[["x", "y"]] = rng.uniform(0, 1e5, (1500, 2))
    copies = centres.loc[centres.index.repeat(3)] + rng.normal(0, 0.001, (4500, 5))
    known = gpd.GeoDataFrame(
        copies[["a", "b"]].assign(target=np.exp(0.5 * copies.a + 0.7 * copies.z)),
        geometry=gpd.points_from_xy(copies.x, copies.y, crs=32618),
    )
    new = pd.DataFrame(rng.normal(size=(4000, 2)), columns=[*"ab"])
    model = ml.fit(table=known, transform="log", n_estimators=10).model
    assert predict(model, new).prediction.mean() == pytest.approx(known.target.mean(), rel=0.04)


def test_weights_count_in_the_mean():
    known = skewed_plots(2000).assign(a=0.0, b=0.0)
    known["w"] = np.where(known.target > 2, 5, 1)
    model = ml.fit(table=known, columns=["c"], weight="w", transform="log", method="gam").model
    mean = np.average(predict(model, known).prediction, weights=known.w)
    assert mean == pytest.approx(np.average(known.target, weights=known.w), rel=0.02)


def test_quantiles_come_from_trees_of_the_log_and_are_training_values():
    known, new = skewed_plots(200), skewed_plots(100, seed=1)
    model = ml.fit(table=known, transform="log", n_estimators=10).model
    peer = RandomForestRegressor(10, random_state=0).fit(known[[*"abc"]], np.log(known.target))
    asked = {"quantiles": [0.1, 0.9], "exceeds": 2}
    found, expected = (predict(m, new, **asked) for m in (model, ml.from_sklearn(peer, known)))
    pd.testing.assert_frame_equal(found.drop(columns="prediction"), expected.drop(columns="prediction"))


@pytest.mark.parametrize("method", ["random_forest", "gam"])
def test_intervals_are_in_the_targets_units(method):
    model = ml.fit(
        table=skewed_plots(1000), cv=cv.random(k=3), transform="log", method=method, **QUICK[method]
    ).model
    found = predict(model, skewed_plots(4000, 1), interval=0.9, support="flag").dropna(subset="lower")
    assert 0.87 < found.target.between(found.lower, found.upper).mean() < 0.93
    assert (found.upper - found.prediction).mean() > (found.prediction - found.lower).mean()


def test_folds_searches_comparisons_and_explanations_are_in_the_targets_units():
    known = skewed_plots(150).assign(target=lambda table: 1000 * table.target)
    given = {"table": known, "cv": KFold(3), "n_estimators": 5}
    fitted = ml.fit(**given, transform="log")
    alone = [
        predict(ml.fit(table=known.iloc[a], n_estimators=5, transform="log").model, known.iloc[b]).prediction
        for a, b in KFold(3).split(known)
    ]
    assert_allclose(fitted.heldout.prediction, np.concatenate(alone))
    rmse = fitted.scores.set_index("fold").rmse

    trials = ml.tune(**given, grid={"transform": [None, "log"]}).trials
    assert_allclose(trials.rmse, [ml.fit(**given).scores.set_index("fold").rmse["mean"], rmse["mean"]])
    compared = ml.compare(models={"log": fitted.model}, table=known, cv=KFold(3), baselines=[]).scores
    assert compared.rmse[0] == pytest.approx(rmse["pooled"])
    selected = ml.select(**given, transform="log", order="importance")
    assert selected.model.settings["transform"] == "log" and selected.heldout.prediction.mean() > 1000
    curve = ml.partial(model=fitted.model, predictor="a", grid_resolution=3)
    assert_allclose(
        curve.value, [predict(fitted.model, known.assign(a=a)).prediction.mean() for a in curve.a]
    )
    assert ml.importance(model=fitted.model, scoring="rmse", n_repeats=1).importance.a[0] > 100


def test_a_map_does_not_depend_on_its_blocks_or_on_the_cache(here):
    rng = np.random.default_rng(0)
    layers = {name: patchy(rng, 30, 3) for name in "abc"}
    skewed_plots(600).to_csv("plots.csv", index=False)
    model = ml.fit(table=skewed_plots(600), transform="log", n_estimators=5).model
    found = ml.predict(model=model, predictors=layers).map
    for block in (7, 64):
        assert_array_equal(found.read(block=block).ravel(), predict(model, rows_of(layers)).prediction)
    for limit, transform in enumerate(("null", "log", "log")):  # The last run has the model from the cache.
        Path("graph.yaml").write_text(GRAPH.replace("TRANSFORM", transform).replace("LIMIT", str(limit)))
        tb.run("graph.yaml", "results")
    assert_allclose(pd.read_csv("results/a.csv").prediction, predict(model, skewed_plots(600)).prediction)


@pytest.mark.filterwarnings("ignore:The model is constant")
@pytest.mark.parametrize(
    ("transform", "target"),
    [
        ("log", [3.0] * 9),
        ("log1p", [0] * 9),
        ("sqrt", [0] * 8 + [4]),
        ("log", [1, 2]),
        ("log", [1e-30, 1, 1e30] * 3),
        ("log1p", [0, 1, 2] * 20),
    ],
    ids=str,
)
def test_odd_targets_give_plain_means(transform, target):
    table = pd.DataFrame({"a": np.arange(len(target)) % 7 / 2, "target": target})
    found = predict(ml.fit(table=table, transform=transform, n_estimators=5).model, table).prediction
    assert found.between(0, 3 * max(target)).all()
    assert len(set(target)) > 1 or found.tolist() == pytest.approx(target)


def test_mistakes_are_named():
    known = skewed_plots(60)
    for target, settings, message in (
        (known.target // 1, {}, r'log needs values above 0, but "target" is 0 or less in \d+ of 60.*log1p'),
        (known.target - 1, {}, "nodata.*log1p"),
        (known.target - 1, {"transform": "sqrt"}, "sqrt needs values of 0 or more"),
        (np.where(known.a > 0, "wet", "dry"), {}, "holds classes"),
        (known.target, {"loss": "poisson"}, "Remove either transform or loss"),
        (known.target, {"transform": "log10"}, "log1p"),
    ):
        with pytest.raises(tb.ToolboxError, match=message):
            ml.fit(table=known.assign(target=target), **{"transform": "log", **settings})

    class Own(registry.find_learner("nearest")):
        transform: bool = False

    with pytest.raises(tb.ToolboxError, match='already use the name "transform"'):
        ml.register_learner("own")(Own)
