"""Selection, tuning and comparison, against scikit-learn on the same folds."""

from itertools import combinations

import numpy as np
import pytest
from helpers import METHODS, estimator, few_trees, located, patchy, plots_of
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor

import toolbox as tb
from toolbox.tools import cv, geostat, ml

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
FOLDS = KFold(3, shuffle=True, random_state=0)
RMSE = "neg_root_mean_squared_error"


def clustered(seed, sites=60):
    """Each site has an effect of its own, which coordinates can memorise but not predict."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(sites), 12)
    x, y = rng.uniform(0, 1e5, (2, sites))[:, site] + rng.normal(0, 60, (2, len(site)))
    a, b, noise, more_noise = rng.normal(size=(4, len(site)))
    target = 2 * a + 1.5 * np.abs(b) + rng.normal(0, 0.7, sites)[site] + rng.normal(0, 0.2, len(site))
    columns = {
        "east": x,
        "a": a,
        "noise": noise,
        "b": b,
        "more_noise": more_noise,
        "north": y,
        "target": target,
    }
    return located(x + 450_000, y + 4e6, 32618).assign(**columns)


@pytest.mark.parametrize("order", ["pairs", "importance"])
@pytest.mark.parametrize("seed", range(3))
def test_spatial_folds_drop_noise_and_coordinates_where_random_ones_keep_a_coordinate(seed, order):
    settings = {"table": clustered(seed), "order": order, "n_estimators": 50, "min_samples_leaf": 5}
    settings["columns"] = [name for name in settings["table"] if name not in ("target", "geometry")]
    assert ml.select(cv=cv.blocks(size=5000), **settings).model.names == ("a", "b")
    assert {"east", "north"} & set(
        ml.select(cv=cv.random(), **settings | {"min_samples_leaf": 1}).model.names
    )


@pytest.mark.parametrize("method", METHODS)
def test_forward_selection_scores_what_scikit_learn_does(plots, method):
    plots = plots.assign(noise=np.random.default_rng(7).normal(size=len(plots)))
    found = ml.select(table=plots, cv=FOLDS, method=method, tolerance=0, **few_trees(method))
    trials, names = found.trials, plots.columns.drop("target")

    for row in trials.itertuples():
        x = plots[[name for name in names if name in row.predictors.split(", ")]].to_numpy()
        scores = cross_val_score(
            estimator(method, "values", **few_trees(method)), x, plots.target, cv=FOLDS, scoring=RMSE
        )
        assert row.rmse == pytest.approx(-scores.mean(), abs=1e-12)
    assert list(trials.predictors[:6]) == [", ".join(pair) for pair in combinations(names, 2)]
    assert set(found.model.names) == set(trials.predictors[trials.rmse.idxmin()].split(", "))
    lenient = ml.select(table=plots, cv=FOLDS, method=method, tolerance=0.9, **few_trees(method)).model
    close = trials[trials.on_path & (trials.rmse <= 1.9 * trials.rmse.min())]
    assert len(lenient.names) == close["count"].min() < len(found.model.names)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("task", "scoring"), [("values", "r2"), ("two", "roc_auc"), ("many", "accuracy")])
@pytest.mark.parametrize("candidates", ["grid", "random"])
def test_tuning_equals_scikit_learns_searches(layers, method, task, scoring, candidates):
    plots, grid = plots_of(layers, task), {"min_samples_leaf": [2, 30], "max_depth": [1, 3, None]}
    x, learner = plots.drop(columns="target").to_numpy(), estimator(method, task, **few_trees(method))
    search, drawn = GridSearchCV(learner, grid, cv=FOLDS, scoring=scoring), {}
    if candidates == "random":
        search = RandomizedSearchCV(learner, grid, n_iter=3, random_state=1, cv=FOLDS, scoring=scoring)
        drawn = {"candidates": "random", "n_iter": 3}
    search.fit(x, plots.target)

    found = ml.tune(
        table=plots, cv=FOLDS, grid=grid, scoring=scoring, method=method, **few_trees(method), **drawn
    )

    assert_allclose(found.trials[scoring], search.cv_results_["mean_test_score"], atol=1e-12)
    assert_allclose(
        ml.predict(model=found.model, table=plots).table.prediction, search.predict(x), atol=1e-12
    )


def test_scores_are_nested_or_labelled_optimistic(plots, tmp_path):
    grid, x = {"min_samples_leaf": [1, 4, 12]}, plots.drop(columns="target").to_numpy()
    settings = {"table": plots, "cv": cv.random(k=3), "grid": grid, "n_estimators": 8}
    folds = KFold(3, shuffle=True, random_state=1)
    search = GridSearchCV(estimator("random_forest", "values", n_estimators=8), grid, cv=folds, scoring=RMSE)

    nested, plain = ml.tune(**settings, nested=True), ml.tune(**settings)

    assert_allclose(
        nested.heldout.prediction, cross_val_predict(search, x, plots.target, cv=folds), atol=1e-12
    )
    assert set(nested.scores.estimate) == {"nested"}
    with pytest.warns(tb.ToolboxWarning, match="scores are optimistic"):
        assert set(plain.scores.estimate) == {"optimistic"}
    tb.save({tmp_path / "a.model": plain.model})
    with pytest.raises(tb.ToolboxError, match="too narrow an interval. Set nested"):
        ml.predict(model=tmp_path / "a.model", table=plots, interval=0.9)


def test_nested_selection_finds_no_skill_in_noise():
    rng, gaps = np.random.default_rng(0), []
    for _ in range(4):
        noise = located(*rng.uniform(0, 1e4, (2, 60)), 32618).assign(target=rng.integers(2, size=60))
        noise = noise.assign(**{f"n{i}": rng.normal(size=60) for i in range(6)})
        found = (ml.select(table=noise, cv=cv.random(k=3), n_estimators=5, nested=n) for n in (False, True))
        gaps.append([each.scores.set_index("fold").accuracy["pooled"] for each in found])
    optimistic, nested = np.mean(gaps, axis=0)
    assert nested < 0.58 < optimistic


def test_mistakes_are_named(plots):
    cases = {
        'the input "cv" is missing': {"cv": None},
        'no setting "max_dept". Did you mean "max_depth"': {"grid": {"max_dept": [1]}},
        '"min_samples_leaf" cannot be 0': {"grid": {"min_samples_leaf": [1, 0]}},
        "is a setting for method gradient_boosting": {"grid": {"learning_rate": [0.1]}},
        "Give it in one place": {"grid": {"max_depth": [1]}, "max_depth": 3},
        "accuracy cannot score a model of values": {"scoring": "accuracy"},
    }
    for message, settings in cases.items():
        with pytest.raises(tb.ToolboxError, match=message):
            ml.tune(**{"table": plots, "cv": FOLDS} | settings)


@pytest.fixture
def field():
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 9999, (2, 300))
    smooth = patchy(rng, 100, 12)[tuple((xy // 100).astype(int))]
    records = located(xy[0] + 5e5, xy[1] + 4e6, 32618)
    return records.assign(b=smooth + rng.normal(0, 0.6, 300), target=smooth + rng.normal(0, 0.1, 300))


def test_models_and_baselines_are_ranked_on_the_same_folds(field):
    scheme = cv.holdout(repeats=4)
    models = {name: ml.fit(table=field, columns=[name], n_estimators=9).model for name in "ab"}
    with pytest.warns(tb.ToolboxWarning, match='No model beats the baseline "kriging"'):
        found = ml.compare(models=models, cv=scheme)
    xy, y, folds = field.get_coordinates().to_numpy(), field.target, list(scheme.split(field))
    peers = {
        "mean": (DummyRegressor(), xy),
        "nearest": (KNeighborsRegressor(1), xy),
        "local_mean": (KNeighborsRegressor(8), xy),
        "idw": (KNeighborsRegressor(12, weights=lambda d: d**-2.0), xy),
        "b": (estimator("random_forest", "values", n_estimators=9), field[["b"]]),
    }

    by_fold = found.by_fold.groupby("name").rmse
    for name, (peer, x) in peers.items():
        assert_allclose(by_fold.get_group(name), -cross_val_score(peer, x, y, cv=folds, scoring=RMSE))
    train, test = (field.iloc[rows] for rows in folds[0])
    kriged = geostat.interpolate(table=train, places=test).table
    assert by_fold.get_group("kriging").iloc[0] == pytest.approx(
        np.sqrt(((kriged.prediction - kriged.target) ** 2).mean())
    )
    assert found.scores.rmse.is_monotonic_increasing and found.scores.name.iloc[-1] == "a"
    assert ml.compare(models=models, table=field, cv=scheme).scores.equals(found.scores)


def test_classes_are_ranked_by_brier_score(field):
    classes = field.assign(target=np.where(field.target > 0, "high", "low"))
    scores = ml.compare(models=[ml.fit(table=classes, cv=cv.random(), n_estimators=9).model]).scores
    assert scores.set_index("name").auc["idw"] > 0.9 and scores.brier.is_monotonic_increasing


def test_baselines_are_compared_without_a_model(field):
    assert list(ml.compare(table=field, cv=cv.random(), baselines=["mean", "idw"]).scores.name) == [
        "idw",
        "mean",
    ]


def test_models_of_unlike_records_are_compared_only_on_a_common_table(field):
    gappy = field.assign(a=field.a.mask(field.index < 50))
    models = [ml.fit(table=gappy, columns=[name], n_estimators=3).model for name in "ab"]
    with pytest.raises(tb.ToolboxError, match="other records than the first"):
        ml.compare(models=models, cv=cv.random())
    assert set(ml.compare(models=models, table=gappy, cv=cv.random()).scores.n) == {250}
