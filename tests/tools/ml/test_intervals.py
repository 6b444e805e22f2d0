import numpy as np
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


def test_the_width_is_the_conformal_quantile_on_maps_and_tables(plots, layers):
    fitted = ml.fit(table=plots, cv=cv.random(), n_estimators=10)
    aoa = ml.aoa(model=fitted.model)
    errors = np.sort(
        (fitted.heldout.prediction - fitted.heldout.observed).abs()[aoa.training.di <= aoa.rule.threshold]
    )
    width = errors[int(np.ceil((len(errors) + 1) * 0.8)) - 1]

    rows = ml.predict(model=fitted.model, table=rows_of(layers), interval=0.8).table
    maps = ml.predict(model=fitted.model, predictors=layers, interval=0.8)

    inside = rows.prediction.where(rows.support != 3)
    assert_allclose(rows[["lower", "upper"]], np.column_stack([inside - width, inside + width]))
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
