"""Importance within held-out folds, and partial dependence on two predictors."""

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, landscape, plots_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import toolbox as tb
from toolbox.tools import cv, ml

NAMES = ["height", "rain", "soil"]


@pytest.mark.filterwarnings("error::toolbox.ToolboxWarning")
@pytest.mark.parametrize(
    ("task", "scoring", "scorer"), [("values", "mae", "neg_mean_absolute_error"), ("many", "accuracy", None)]
)
def test_importance_in_folds_equals_scikit_learn_on_each_fold(tmp_path, task, scoring, scorer):
    plots = plots_of(landscape(decimals=2), task)
    x, y, forest = plots[NAMES].to_numpy(), plots.target, estimator("random_forest", task, n_estimators=6)
    expected = [
        permutation_importance(
            forest.fit(x[a], y[a]), x[b], y[b], scoring=scorer, n_repeats=2, random_state=3
        )
        for a, b in KFold(2).split(x)
    ]
    tb.save({tmp_path / "a.model": ml.fit(table=plots, cv=KFold(2), n_estimators=6).model})
    imported = ml.from_sklearn(forest.fit(x, y), plots, cv=KFold(2))

    for model in (tb.read_model(tmp_path / "a.model"), imported):
        found = ml.importance(model=model, scoring=scoring, n_repeats=2, random_state=3).repeats
        assert_allclose(found[NAMES].T, np.mean([each.importances for each in expected], axis=0), atol=1e-12)


def test_noise_that_a_forest_overfits_has_no_importance_in_folds():
    signal, noise, error = np.random.default_rng(0).normal(size=(3, 400))
    table = pd.DataFrame({"signal": signal, "noise": noise, "target": signal + error})
    model = ml.fit(table=table, cv=cv.random(), n_estimators=20).model

    with pytest.warns(tb.ToolboxWarning, match="training records"):
        assert ml.importance(model=model, table=table).importance.noise[0] > 0.2
    assert abs(ml.importance(model=model).importance.noise[0]) < 0.07


@pytest.mark.parametrize("scheme", [cv.leave_one_out(), cv.column(column="site")])
def test_a_predictor_that_is_constant_within_each_fold_keeps_its_importance(scheme):
    site = np.arange(40) // 2
    table = pd.DataFrame({"site": site, "climate": np.sin(site), "target": 3 * np.sin(site)})
    model = ml.from_sklearn(LinearRegression().fit(table[["climate"]], table.target), table, cv=scheme)

    # Shuffling a perfect fit takes R² from 1 to -1.
    assert ml.importance(model=model, n_repeats=20).importance.climate[0] == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(
    ("method", "task", "pair"),
    [
        ("random_forest", "values", ["rain", "height"]),
        ("random_forest", "many", ["height", "soil"]),
        ("gradient_boosting", "two", ["soil", "rain"]),
    ],
)
def test_a_surface_equals_scikit_learn(method, task, pair):
    plots = plots_of(landscape(decimals=2), task)
    trees = {"n_estimators" if method == "random_forest" else "max_iter": 3}
    reference = estimator(method, task, [2], **trees).fit(plots[NAMES].to_numpy(), plots.target)
    settings = {"features": [NAMES.index(name) for name in pair], "categorical_features": [2]}
    expected = partial_dependence(
        reference, plots[NAMES].to_numpy(), **settings, grid_resolution=11, method="brute"
    )
    model = ml.fit(table=plots, method=method, categorical="soil", **trees).model

    found = ml.partial(model=model, predictor=pair, grid_resolution=11)

    assert_array_equal(found[pair], pd.MultiIndex.from_product(expected["grid_values"]).to_frame())
    assert_allclose(found.iloc[:, 2:].T, expected["average"].reshape(-1, len(found)), rtol=0, atol=1e-12)


def test_the_chart_of_a_surface_shows_the_records_but_its_file_does_not(tmp_path, model, plots):
    surface = ml.partial(model=model, predictor=["rain", "height"], grid_resolution=6)
    tb.save({tmp_path / "a.parquet": surface})

    mesh, dots = tb.plot(surface[::-1]).axes[0].collections
    _, saved = tb.plot(tb.read_table(tmp_path / "a.parquet")).axes[0].collections

    assert_array_equal(mesh.get_array(), surface.pivot(index="height", columns="rain", values="value"))
    assert set(map(tuple, dots.get_offsets().tolist())) == set(zip(plots.rain, plots.height, strict=True))
    assert not len(saved.get_offsets())


def test_mistakes_are_named(model):
    for predictor in (NAMES, ["rain", "Rain"], []):
        with pytest.raises(tb.ToolboxError, match="one predictor, or two different ones"):
            ml.partial(model=model, predictor=predictor)
