"""A fitted model goes to another process, and predicts the same there."""

import multiprocessing
import pickle  # noqa: TID251 (as users do)
from concurrent.futures import ProcessPoolExecutor

import joblib
import pandas as pd
import pytest
from helpers import placed, plots_of
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from worker_helpers import use_model, use_models

import toolbox as tb
from toolbox.tools import cv, ml

NAMES = ["height", "rain", "soil"]


@pytest.fixture
def models(layers, tmp_path):
    values, classes = (plots_of(layers, task, 150) for task in ("values", "two"))
    forest = RandomForestRegressor(3, random_state=0).fit(values[NAMES], values.target)
    linear = LogisticRegression(max_iter=1000).fit(classes[NAMES], classes.target)
    cover = placed({"cover": (layers["rain"] > layers["rain"].mean()).astype("uint8")})
    used = ml.fit(table=values, n_estimators=3, categorical=["soil"]).model
    use_model(used)  # Its rule, with the index of the records, now travels too.
    tb.save({tmp_path / "a.model": used})
    return {
        "with folds": ml.fit(table=values, n_estimators=3, cv=KFold(3)).model,
        "boosted": ml.fit(table=classes, method="gradient_boosting", max_iter=3, cv=KFold(2)).model,
        "used": used,
        "read": tb.read_model(tmp_path / "a.model"),
        "calibrated": ml.calibrate(model=ml.fit(table=classes, n_estimators=3).model, prevalence=0.2),
        "per class": ml.potential(
            landscape=cover["cover"], drivers=placed(layers), sample=150, n_estimators=3, cv=cv.random(k=2)
        ).model,
        "imported forest": ml.from_sklearn(forest, values, cv=KFold(3)),
        "imported linear": ml.from_sklearn(linear, classes, cv=KFold(3)),
    }


def run_in_spawned_process(models):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(use_model, models))


def run_with_joblib(models):
    # With max_nbytes 0 every array arrives as a read-only memory map, as large ones do by default.
    return joblib.Parallel(2, max_nbytes=0)([joblib.delayed(use_models)(list(models))])[0]


@pytest.mark.parametrize("run", [run_in_spawned_process, run_with_joblib])
def test_every_kind_of_model_predicts_the_same_in_a_worker_process(models, run):
    there = run(models.values())

    assert not any(models[name].has_fitted_folds for name in ("with folds", "per class", "imported linear"))
    for (name, model), found in zip(models.items(), there, strict=True):
        expected = use_model(model)
        pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-12, obj=name)
        for ours, theirs in zip(expected.heldout, found.heldout, strict=True):
            assert_allclose(theirs, ours, rtol=1e-9, err_msg=name)


def test_a_pickled_model_fits_its_folds_as_scikit_learn_does(plots):
    model = ml.fit(table=plots, n_estimators=3, cv=KFold(3)).model
    forest = RandomForestRegressor(3, random_state=0)

    copy = pickle.loads(pickle.dumps(model))

    expected = cross_val_predict(forest, plots[NAMES], plots.target, cv=KFold(3))
    assert_allclose(copy.heldout.get()[0], expected, rtol=1e-12)
