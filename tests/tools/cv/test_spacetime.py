from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import located
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score

import toolbox as tb
from toolbox.tools import cv, ml, report

PREDICTORS = ["height", "rain", "warmth"]


@pytest.fixture
def readings():
    """30 stations on 12 days, in random order."""
    rng = np.random.default_rng(0)
    x, y, height, rain = rng.uniform(0, 1000, (4, 30)).repeat(12, axis=1)
    table = located(500_000 + x, 4_599_000 + y, 32618)[["geometry"]].assign(height=height, rain=rain)
    days = np.tile(np.arange(12), 30)
    table = table.assign(
        station=table.index // 12, day=np.datetime64("2012-12-25") + days, warmth=np.sin(days)
    )
    table["wet"] = table.rain / table.rain.std() + table.warmth + rng.normal(0, 0.2, len(table))
    return table.iloc[rng.permutation(len(table))].reset_index(drop=True)


def scheme(**settings):
    return cv.spacetime(site="station", time="day", **{"k": 3} | settings)


@pytest.mark.parametrize("consecutive", [False, True])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_a_fold_tests_its_sites_at_its_times_and_trains_on_neither(readings, k, consecutive):
    sites, days = [], []
    for train, test in scheme(k=k, consecutive=consecutive).split(readings):
        held = readings.iloc[test]
        is_site, is_day = readings.station.isin(held.station), readings.day.isin(held.day)
        assert test.tolist() == np.flatnonzero(is_site & is_day).tolist()
        assert train.tolist() == np.flatnonzero(~is_site & ~is_day).tolist()
        sites += sorted(set(held.station))
        days += sorted(set(held.day))
    assert sorted(sites) == list(range(30)) and sorted(days) == sorted(set(readings.day))
    assert (days == sorted(days)) == consecutive


def test_periods_follow_time_and_not_the_alphabet(readings):
    as_text = readings.assign(day=readings.day.dt.strftime("%d/%m/%Y"))
    found, expected = (list(scheme(consecutive=True).split(each)) for each in (as_text, readings))
    assert [test.tolist() for _, test in found] == [test.tolist() for _, test in expected]


def test_a_buffer_keeps_the_times_barred(readings):
    xy = readings.get_coordinates().to_numpy()
    for (plain, test), (train, _) in zip(
        scheme().split(readings), scheme(buffer=200).split(readings), strict=True
    ):
        assert (
            train.tolist() == plain[cdist(xy[plain], xy[test]).min(axis=1) > 200].tolist() != plain.tolist()
        )


def test_a_record_without_a_site_or_a_time_is_never_tested(readings):
    readings.loc[:20, "day"], readings["station"] = (
        pd.NaT,
        readings.station.mask(readings.index.isin([30, 31])),
    )
    tested = np.hstack([test for _, test in scheme().split(readings)])
    assert not set(tested) & {*range(21), 30, 31}


def test_mistakes_and_weak_folds_are_named(readings):
    with pytest.raises(tb.ToolboxError, match="20 folds cannot be made from 12 times"):
        scheme(k=20).split(readings)
    with pytest.raises(tb.ToolboxError, match="cv.groups"):
        cv.spacetime(site="day", time="day")
    with pytest.warns(tb.ToolboxWarning, match="hardly new"):
        scheme().split(readings.assign(day=readings.day + pd.to_timedelta(readings.index, "s")))
    visited_once = pd.DataFrame({"station": np.arange(3).repeat(4), "day": np.arange(3).repeat(4)})
    with pytest.warns(tb.ToolboxWarning, match="Only . of the 3 folds"):
        scheme(consecutive=True, seed=3).split(visited_once)


def test_scores_and_threshold_use_the_folds_and_a_saved_model_keeps_them(here, readings):
    fitted = ml.fit(table=readings, column="wet", cv=scheme(), n_estimators=10)
    tb.save({"m.model": fitted.model})
    pairs, values = list(scheme().split(readings)), readings[PREDICTORS].to_numpy()

    forest = RandomForestRegressor(10, random_state=0)
    expected = -cross_val_score(forest, values, readings.wet, cv=pairs, scoring="neg_root_mean_squared_error")
    scaled = values / values.std(axis=0, ddof=1) * fitted.importance[PREDICTORS].to_numpy()
    mean = cdist(scaled, scaled).sum() / (len(scaled) * (len(scaled) - 1))
    di = np.hstack([cdist(scaled[test], scaled[train]).min(axis=1) for train, test in pairs]) / mean
    low, high = np.quantile(di, [0.25, 0.75])

    assert fitted.model.names == tuple(PREDICTORS)
    for model in (fitted.model, tb.read_model("m.model")):
        assert_allclose(ml.score(model=model).scores.rmse[:3], expected, rtol=1e-6)
        threshold = ml.aoa(model=model, table=readings).rule.threshold
        assert threshold == pytest.approx(min(high + 1.5 * (high - low), di.max()))


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
def test_every_tool_gives_what_it_gives_for_the_same_index_pairs(here, readings, drivers):
    def run(folds):
        given = {"table": readings, "column": "wet", "columns": PREDICTORS, "cv": folds, "n_estimators": 5}
        model = ml.fit(**given).model
        return [
            ml.error_profile(model=model).by_di,
            ml.predict(model=model, table=readings, interval=0.8).table,
            ml.importance(model=model).importance,
            ml.select(**given).trials,
            ml.tune(**given, grid={"max_depth": [1, 4]}).trials,
            ml.compare(models={"forest": model}, baselines=["mean", "idw"]).scores,
            cv.split(table=readings, cv=folds).table,
        ]

    for found, expected in zip(run(scheme()), run(list(scheme().split(readings))), strict=True):
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
def test_nested_searches_and_the_report_take_it(here, readings, drivers):
    given = {"table": readings, "column": "wet", "columns": PREDICTORS[:2], "cv": scheme(), "n_estimators": 5}
    tuned = ml.tune(**given, grid={"max_depth": [1, 4]}, nested=True)
    tb.save({"report": report.applicability(model=tuned.model, predictors=drivers)})

    assert len(tuned.heldout) == 120
    assert "testing 120 of 360 records" in next(Path("report").glob("*.html")).read_text()
