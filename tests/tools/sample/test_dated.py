"""`sample.points` gives each record the layers of its own date."""

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from helpers import UTM, shapes_of
from numpy.testing import assert_allclose, assert_array_equal
from time_helpers import DAYS, select_at, store, visits, weather

import toolbox as tb
from toolbox.tools import ml, raster, sample

SOME_DAYS = pd.DatetimeIndex(np.random.default_rng(1).choice(DAYS, 200))


def steps_for(times, dates, bounds=None, **settings):
    """Gives the position of the step that each date gets, or None."""
    dataset = weather(times)[["temp"]]
    dataset.temp[:] = np.arange(len(times))[:, None, None]
    if bounds is not None:
        dataset["bounds"] = ("time", "end"), bounds
        dataset.time.attrs["bounds"] = "bounds"
    found = sample.points(table=visits(dataset, dates), stack=dataset, time="day", **settings)
    return [None if pd.isna(step) else step for step in found.temp]


@pytest.mark.parametrize("form", ["memory", "dask", "w.nc", "w.zarr", "w.tif", "computed"])
def test_values_equal_those_of_xarray(tmp_path, form):
    dataset = weather()
    dataset.temp[::3, 2] = np.nan
    records = visits(dataset, SOME_DAYS)
    source = dataset.isel(y=slice(None, None, -1), time=slice(None, None, -1)).transpose("x", "time", "y")
    if form == "dask":
        source = source.chunk(time=40)
    elif form == "w.tif":
        tb.save({(source := tmp_path / form): tb.read_stack(dataset)})
    elif form == "computed":
        source = raster.clip(stack=dataset, bounds=[500_000, 4_599_820, 500_240, 4_600_000])
    elif form != "memory":
        source = store(source, tmp_path / form, time=20, y=4, x=5)

    found = sample.points(table=records, stack=source, time="day")

    assert set(found) == {"day", "geometry", "temp", "rain", "height"}
    for name in dataset:
        assert_allclose(found[name], select_at(dataset[name], records, SOME_DAYS), rtol=1e-7)


def test_packed_values_are_unpacked(tmp_path):
    dataset = weather()
    dataset.temp[::2, 1] = np.nan
    dataset.temp.encoding |= {"dtype": "int16", "scale_factor": 0.01, "add_offset": 5, "_FillValue": -32767}
    records = visits(dataset, SOME_DAYS)
    found = sample.points(table=records, stack=store(dataset, tmp_path / "w.nc"), time="day")
    assert_allclose(found.temp, select_at(dataset.temp, records, SOME_DAYS), atol=0.0051)


@pytest.mark.parametrize(
    "dates",
    [
        SOME_DAYS.strftime("%Y-%m-%d"),
        SOME_DAYS.strftime("%Y-%m-%dT23:59:30Z"),
        SOME_DAYS.date,
        SOME_DAYS.as_unit("s") + pd.Timedelta(hours=17),
        (SOME_DAYS + pd.Timedelta(hours=12)).tz_localize("Europe/Berlin"),
        pd.Categorical(SOME_DAYS.strftime("%Y-%m-%d")),
    ],
    ids=["text", "text with time", "objects", "afternoon", "zone", "categories"],
)
def test_any_kind_of_date_gets_the_step_of_its_day(dates):
    dataset = weather()
    records = visits(dataset, dates)
    found = sample.points(table=records, stack=dataset, time="day")
    assert_array_equal(found.temp, select_at(dataset.temp, records, SOME_DAYS))


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("seed", range(5))
def test_the_nearest_step_within_a_tolerance_equals_that_of_pandas(seed):
    rng = np.random.default_rng(seed)
    times, tolerance = DAYS[np.sort(rng.choice(len(DAYS), 12, replace=False))], int(rng.integers(0, 6))
    expected = times.get_indexer(DAYS, "nearest", tolerance=pd.Timedelta(days=tolerance))
    found = steps_for(times, DAYS, tolerance=tolerance, allow_outside=True)
    assert found == [None if step < 0 else step for step in expected]


@pytest.mark.parametrize("stamp", [0, 14, 30], ids=["start", "middle", "end"])
def test_a_date_gets_its_own_month_wherever_that_is_stamped(stamp):
    months = pd.date_range("2012-01-01", periods=3, freq="ME" if stamp == 30 else "MS")
    assert steps_for(months + pd.Timedelta(days=stamp % 30), DAYS) == list(DAYS.month - 1)


def test_time_bounds_decide_over_the_stamp():
    edges = pd.date_range("2012-01-01", periods=4, freq="10D")
    found = steps_for(edges[1:], DAYS[:30], bounds=np.column_stack([edges[:-1], edges[1:]]))
    assert found == list(np.arange(30) // 10)


def test_steps_within_a_day_are_matched_by_the_hour_in_utc():
    hours = pd.date_range("2012-01-01", periods=8, freq="6h")
    assert steps_for(hours, ["2012-01-01T02:59", "2012-01-01 03:01", "2012-01-02T01:00+07:00"]) == [0, 1, 3]
    with pytest.warns(tb.ToolboxWarning, match="no time of day"):
        assert steps_for(hours, ["2012-01-02"]) == [4]


def test_a_day_that_a_calendar_lacks_gets_the_last_of_its_month():
    days = xr.date_range("2012-01-01", periods=90, calendar="360_day")
    assert steps_for(days, ["2012-01-31", "2012-02-30", "2012-03-01"]) == [29, 59, 60]
    days = xr.date_range("2012-01-01", periods=90, calendar="noleap")
    assert steps_for(days, pd.to_datetime(["2012-02-29", "2012-03-01"])) == [58, 59]


def test_years_serve_as_dates_only_for_yearly_steps():
    assert steps_for(pd.date_range("2010", periods=3, freq="YS"), [2012, 2010]) == [2, 0]
    with pytest.raises(tb.ToolboxError, match="give only the year"):
        steps_for(DAYS, [2012])


def test_a_gap_in_the_steps_or_a_missing_date_gives_no_value_and_a_warning():
    with pytest.warns(tb.ToolboxWarning, match='No value of "temp" for 1 record'):
        assert steps_for(DAYS.delete(5), DAYS[4:7]) == [4, None, 5]
    for dates in (["2012-01-02", None], ["2012-01-02", ""], pd.to_datetime(["2012-01-02", None])):
        with pytest.warns(tb.ToolboxWarning, match="No date"):
            assert steps_for(DAYS, dates) == [1, None]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["2012-03-31", "2012-04-01"], "1 of 2 records .* such as 2012-04-01: .* 2012-01-01 to 2012-03-31"),
        (["01/02/2012"], 'column "day": "01/02/2012" is no ISO date'),
        (["2012-06-31"], "no date 2012-06-31"),
        ([None], "holds no date"),
    ],
)
def test_a_wrong_date_is_explained(dates, message):
    with pytest.raises(tb.ToolboxError, match=message):
        steps_for(DAYS, dates)


def test_each_cell_of_a_polygon_gets_the_date_of_the_polygon():
    dataset = weather()
    field = shapes_of([shapely.box(500_000, 4_599_940, 500_090, 4_600_000)], UTM["crs"], day=["2012-01-09"])
    found = sample.points(table=field, stack=dataset, time="day")
    assert sorted(found.rain) == sorted(dataset.rain.to_numpy()[8, :2, :3].ravel())


def test_the_variables_become_the_predictors_and_the_date_does_not():
    dataset = weather()
    records = sample.points(table=visits(dataset, SOME_DAYS), stack=dataset, time="day")
    records["growth"] = records.temp + records.height
    assert ml.fit(table=records, column="growth", n_estimators=2).model.names == ("temp", "rain", "height")


def test_only_chunks_with_a_record_are_read(tmp_path):
    """All others are damaged."""
    dataset = weather()[["temp"]]
    path = store(dataset, tmp_path / "w.zarr", time=7, y=3, x=4)
    records = visits(dataset, SOME_DAYS[:10])
    places = (
        SOME_DAYS[:10].day_of_year - 1,
        (4_600_000 - records.geometry.y) // 30,
        records.geometry.x % 500_000 // 30,
    )
    needed = {"/".join(map(str, place)) for place in np.transpose(places).astype(int) // [7, 3, 4]}
    chunks = {file.relative_to(path / "temp/c").as_posix(): file for file in path.glob("temp/c/*/*/*")}
    for name in chunks.keys() - needed:
        chunks[name].write_bytes(b"damaged")

    found = sample.points(table=records, stack=path, time="day")

    assert len(chunks) > 4 * len(needed)
    assert_array_equal(found.temp, select_at(dataset.temp, records, SOME_DAYS[:10]))
    with pytest.raises(tb.ToolboxError, match="damaged"):
        tb.read_stack(path).read()
