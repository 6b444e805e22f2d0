import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, patchy, placed, plots_of, rows_of
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.tools import cv, ml, sample


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_intervals_of_90_percent_cover_87_to_93_percent_of_supported_cells(seed, method):
    rng = np.random.default_rng(seed)
    layers = {name: patchy(rng, 200, 5) for name in "abc"}
    truth = 2 * layers["a"] + np.sin(2 * layers["b"]) + rng.normal(0, 0.5, (200, 200))
    records = sample.cells(stack=placed(layers), target=placed({"y": truth})["y"], n=1500, seed=seed)
    model = ml.fit(table=records, column="y", cv=cv.random(), method=method).model

    found = ml.predict(model=model, predictors=placed(layers), interval=0.9)
    lower, upper, states = found.lower.read(), found.upper.read(), found.support.read()

    assert 0.87 <= ((lower <= truth) & (truth <= upper))[states == 1].mean() <= 0.93
    assert (lower.mask == (states == 3)).all() and (upper.mask == lower.mask).all() and lower.mask.any()
    assert (states == ml.predict(model=model, predictors=placed(layers)).support.read()).all()


def test_the_width_covers_the_conformal_share_of_held_out_errors_on_maps_and_tables(plots, layers):
    fitted = ml.fit(table=plots, cv=cv.random(), method="gradient_boosting", max_iter=20)
    aoa = ml.aoa(model=fitted.model)
    held = fitted.heldout[aoa.training.di <= aoa.rule.threshold]

    rows = ml.predict(model=fitted.model, table=rows_of(layers), interval=0.8).table
    maps = ml.predict(model=fitted.model, predictors=layers, interval=0.8)

    inside = rows.dropna(subset="upper").sort_values("prediction")
    widths = np.interp(held.prediction, inside.prediction, inside.upper - inside.prediction)
    covered = ((held.prediction - held.observed).abs() <= widths).sum()
    assert covered == pytest.approx(np.ceil((len(held) + 1) * 0.8), abs=1)
    assert_allclose(inside.upper - inside.prediction, inside.prediction - inside.lower)
    assert (rows.upper.isna() == (rows.support >= 3)).all()
    assert_allclose(maps.upper.read().filled(np.nan).ravel(), rows.upper)


def test_mistakes_are_named(model, plots, layers):
    few = ml.fit(table=plots[:15], cv=cv.random(), n_estimators=3).model
    classes = ml.fit(table=plots_of(layers, "two"), cv=cv.random(), n_estimators=3).model
    for given, message in (
        (model, "Fit it with a cv"),
        (few, "needs 19 held-out"),
        (classes, "model of values"),
    ):
        with pytest.raises(tb.ToolboxError, match=message):
            ml.predict(model=given, predictors=layers, interval=0.95)
    with pytest.raises(tb.ToolboxError, match="less than 1"):
        ml.predict(model=few, predictors=layers, interval=90)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", ["lognormal", "gamma"])
def test_intervals_of_a_skewed_target_hold_in_each_fifth_and_stay_above_0(method, noise):
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame(rng.normal(size=(7500, 3)), columns=list("abc"))
    factor = rng.lognormal(0, 0.5, 7500) if noise == "lognormal" else rng.gamma(2, 0.5, 7500)
    sheet["target"] = np.exp(0.8 * sheet.a + 0.5 * np.sin(2 * sheet.b)) * factor
    model = ml.fit(table=sheet[:1500], cv=cv.random(), method=method).model

    found = ml.predict(model=model, table=sheet[1500:], interval=0.9).table.dropna(subset="lower")

    fifths = pd.qcut(found.prediction.rank(method="first"), 5, labels=False)
    assert found.target.between(found.lower, found.upper).groupby(fifths).mean().between(0.84, 0.96).all()
    assert found.lower.min() >= 0


def test_random_folds_of_a_clustered_sample_give_no_interval_but_knndm_does(clustered):
    stack, records = clustered
    near, matched = (
        ml.fit(table=records, column="y", cv=scheme, n_estimators=10).model
        for scheme in (cv.random(), cv.knndm(domain=stack))
    )
    with pytest.raises(tb.ToolboxError, match=r"too narrow.*cv\.knndm"):
        ml.predict(model=near, predictors=stack, interval=0.9)
    assert ml.predict(model=matched, predictors=stack, interval=0.9).lower.read().count() > 5000
