"""`ml.predict` gives a map and its support for each time step."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import filled, peak_megabytes, placed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from time_helpers import DAYS, store, visits, weather

import toolbox as tb
from toolbox.io.raster.cf.cells import Variable
from toolbox.tools import cv, ml, sample, stack

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

NAMES = ["temp", "rain", "height"]


@pytest.fixture(scope="module")
def records():
    dataset = weather()
    found = sample.points(table=visits(dataset, DAYS.repeat(3)), stack=dataset, time="day")
    return found.assign(growth=found.temp + found.height)


@pytest.fixture(scope="module")
def model(records):
    return ml.fit(table=records, column="growth", n_estimators=8, random_state=1, cv=cv.random(k=3)).model


@pytest.fixture
def days():
    """The third is far hotter than any record."""
    dataset = weather(DAYS[:4], seed=1)
    dataset.temp[2] += 50
    dataset.rain[1, 0] = np.nan
    return dataset


def test_each_step_equals_scikit_learn_and_has_its_own_support(records, model, days, tmp_path):
    forest = RandomForestRegressor(8, random_state=1).fit(records[NAMES], records.growth)
    rows = days.to_dataframe(["time", "y", "x"])[NAMES]
    expected = np.where(rows.isna().any(axis=1), np.nan, forest.predict(rows.fillna(0))).reshape(4, 6, 8)

    tb.save({tmp_path / "growth.tif": ml.predict(model=model, predictors=days).map})

    saved = tb.read_stack(tmp_path / "growth.tif")
    assert saved.names == tuple(DAYS[:4].strftime("%Y-%m-%d"))
    assert_allclose(filled(saved), expected, rtol=1e-6)
    assert [(layer.states.read() == 3).mean() > 0.99 for layer in saved.layers] == [False, False, True, False]


def fit_classes(records):
    return ml.fit(
        table=records.assign(growth=records.growth // 6),
        column="growth",
        task="classes",
        n_estimators=4,
    ).model


def fit_per_class(records):
    drivers = tb.read_stack(weather(shape=(20, 20)), time="2012-01-01")
    before, after = (
        placed({"use": np.digitize(filled(drivers[name]), [9, 11])})["use"] for name in NAMES[:2]
    )
    return ml.potential(landscape=before, later=after, drivers=drivers, n_estimators=4).model


@pytest.mark.parametrize(
    ("fit", "settings"),
    [
        (None, {"quantiles": [0.1], "exceeds": 15, "support": "mask"}),
        (None, {"support": "none"}),
        (fit_classes, {}),
        (fit_per_class, {}),
    ],
    ids=["values", "no support", "classes", "per class"],
)
def test_all_outputs_of_a_step_equal_those_of_that_date_alone(records, model, days, fit, settings):
    model = fit(records) if fit else model
    together = ml.predict(model=model, predictors=days, **settings).available

    for day in ("2012-01-01", "2012-01-02", "2012-01-03"):
        alone = ml.predict(model=model, predictors=tb.read_stack(days, time=day), **settings).available
        assert together.keys() == alone.keys()
        for name, expected in alone.items():
            step = tb.Stack([layer for layer in together[name].layers if layer.time == day])
            assert_array_equal(filled(step, block=5), filled(tb.Stack(expected.layers)))
            for found, own in zip(step.layers, expected.layers, strict=True):
                assert own.time == day and found.categories == own.categories
                assert_array_equal(*(filled(each.states) if each.support else None for each in (found, own)))


def test_an_interval_holds_the_prediction_of_each_step(model, days):
    found = ml.predict(model=model, predictors=days, interval=0.9)
    lower, middle, upper = found.lower.read(), found.map.read(), found.upper.read()
    assert (lower <= middle).all() and (middle <= upper).all()
    assert_array_equal(lower.mask, found.support.read().filled(3) == 3)


def test_monthly_steps_serve_the_days_that_lie_in_them(model):
    daily = weather(DAYS[29:33])
    monthly = weather(pd.date_range("2011-11-01", periods=3, freq="MS"), seed=2).rain
    layers = stack.of(layers=[daily[["temp", "height"]], tb.read_stack(monthly)])

    with pytest.warns(tb.ToolboxWarning, match="No map for 2 steps"):
        found = ml.predict(model=model, predictors=layers).map

    january = daily.isel(time=slice(2)).assign(rain=monthly.isel(time=2, drop=True))
    assert_array_equal(filled(found), filled(ml.predict(model=model, predictors=january).map))


def test_each_layer_is_read_once_for_all_steps_and_outputs(model, days, tmp_path, monkeypatch):
    read, counts = Variable.read_stored, Counter()

    def count(self, block, window, step):
        counts[self, window, step] += 1
        return read(self, block, window, step)

    found = ml.predict(model=model, predictors=days)
    monkeypatch.setattr(Variable, "read_stored", count)
    tb.save({tmp_path / "growth.tif": found.map, tmp_path / "di.tif": found.di})

    assert list(counts.values()) == [1] * 9


def test_the_predictors_of_past_steps_are_forgotten(model):
    dataset = weather(DAYS[:60], (100, 100))
    found = ml.predict(model=model, predictors=dataset, support="none").map
    with peak_megabytes() as peak:
        cells = found.read()
    assert peak() < 3.5 * cells.nbytes / 2**20


def test_a_mean_over_time_has_the_worst_support_of_its_steps(model, days):
    found = ml.predict(model=model, predictors=days.isel(time=[0, 3]))
    month = stack.reduce(stack=found.map, by="month")["2012-01"]
    assert_allclose(filled(month), filled(found.map).mean(axis=0), rtol=1e-6)
    assert_array_equal(filled(month.states), filled(found.support).max(axis=0))


def test_a_missing_variable_or_a_tool_for_one_time_is_explained(model, days):
    with pytest.raises(tb.ToolboxError, match='"rain".*temp, height'):
        ml.predict(model=model, predictors=days.drop_vars("rain"))
    with pytest.raises(tb.ToolboxError, match="has time steps"):
        ml.aoa(model=model, predictors=days)


GRAPH = """\
format: 1
inputs:
  visits: {table: visits.csv, x: x, y: y, crs: "EPSG:32618"}
  weather: {stack: weather.nc}
  week: {stack: weather.nc, time: [2012-02-01, 2012-02-07], variable: [temp, rain, height]}
nodes:
  points: {tool: sample.points, inputs: {table: visits, stack: weather}, settings: {time: day}}
  fit: {tool: ml.fit, inputs: {table: points}, settings: {column: growth, n_estimators: 4}}
  predict: {tool: ml.predict, inputs: {model: fit.model, predictors: week}, settings: {quantiles: [0.9]}}
  day: {tool: stack.select, inputs: {stack: predict.map}, settings: {keep: [2012-02-03]}}
  high: {tool: stack.select, inputs: {stack: predict.quantiles}, settings: {keep: [q_0.9_2012-02-03]}}
outputs:
  growth.tif: predict.map
  day.tif: day
  high.tif: high
"""


def test_a_graph_gives_what_python_does_also_from_the_cache(records, here):
    store(weather(), "weather.nc")
    table = records[["day", "growth"]].assign(x=records.geometry.x, y=records.geometry.y)
    table.to_csv("visits.csv", index=False)
    model = ml.fit(table=records, column="growth", n_estimators=4).model
    week = tb.read_stack("weather.nc", time="2012-02-01/2012-02-07")
    expected = ml.predict(model=model, predictors=week, quantiles=[0.9])

    for text in (GRAPH, GRAPH + "  support.tif: predict.support\n"):
        Path("graph.yaml").write_text(text)
        tb.run("graph.yaml")
        assert_allclose(filled(tb.read_stack("results/growth.tif")), filled(expected.map), rtol=1e-6)

    assert_array_equal(filled(tb.read_stack("results/support.tif")), filled(expected.support))
    assert_array_equal(filled(tb.read_map("results/day.tif").states), filled(expected.support)[2])
    assert_allclose(filled(tb.read_map("results/high.tif")), filled(expected.quantiles)[2], rtol=1e-6)
