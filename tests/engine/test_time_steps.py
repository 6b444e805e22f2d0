"""Readers choose variables, times and other dimensions, and layers keep their time."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import filled, shared, write_band
from numpy.testing import assert_array_equal
from time_helpers import store, weather

import toolbox as tb
from toolbox.tools import raster, stack

MODEL_DAYS = xr.date_range("2012-01-01T12:00", periods=90, calendar="360_day")


@pytest.fixture(params=["memory", "w.nc", "w.zarr"])
def as_source(request, tmp_path):
    return lambda dataset: dataset if request.param == "memory" else store(dataset, tmp_path / request.param)


def test_a_variable_and_a_time_are_chosen_as_xarray_does(as_source):
    dataset = weather()
    source = as_source(dataset)

    for time, expected in [
        ("2012-02", "2012-02"),
        (2012, "2012"),
        (["2012-01-30", "2012-02"], slice("2012-01-30", "2012-02")),
        ([None, date(2012, 1, 3)], slice(None, "2012-01-03")),
        ("2012-03-29/..", slice("2012-03-29", None)),
        (slice(np.datetime64("2012-02-28"), pd.Timestamp("2012-03-01")), slice("2012-02-28", "2012-03-01")),
    ]:
        found = tb.read_stack(source, variable="rain", time=time)
        assert_array_equal(filled(found), dataset.rain.sel(time=expected))
        assert found.names == tuple(dataset.time.sel(time=expected).dt.strftime("%Y-%m-%d").values)


def test_one_date_gives_each_variable_under_its_name(as_source):
    dataset = weather()
    source = as_source(dataset)

    day = tb.read_stack(source, variable=["rain", "height", "temp"], time="2012-02-29")

    assert day.names == ("rain", "height", "temp")
    assert [layer.time for layer in day.layers] == ["2012-02-29", None, "2012-02-29"]
    assert_array_equal(filled(tb.read_map(source, variable="temp", time="2012-02-29")), dataset.temp[59])


def test_any_other_dimension_is_chosen_by_its_values(as_source):
    depths = xr.DataArray(np.float32([0.1, 0.3, 0.9]), dims="depth")
    dataset = weather()[["temp"]].isel(time=slice(3))
    dataset["temp"] = (dataset.temp * depths).assign_coords(depth=depths)
    source = as_source(dataset)

    one = tb.read_stack(source, select={"depth": 0.3})
    two = tb.read_stack(source, select={"depth": [0.9, 0.1]}, time="2012-01-02")

    assert_array_equal(filled(one), dataset.temp.isel(depth=1))
    assert two.names == ("temp_0.9", "temp_0.1")
    assert_array_equal(filled(two["temp_0.1"]), dataset.temp.isel(time=1, depth=0))
    with pytest.raises(tb.ToolboxError, match="no depth 0.5. Choose from: 0.1, 0.3, 0.9"):
        tb.read_stack(source, select={"depth": 0.5})


def test_a_model_calendar_is_kept_through_a_geotiff_and_back_to_xarray(as_source, tmp_path):
    dataset = weather(MODEL_DAYS)
    chosen = tb.read_stack(as_source(dataset), variable="temp", time=["2012-02-29", "2012-03-31"])
    tb.save({tmp_path / "chosen.tif": chosen})

    again = tb.read_stack(tmp_path / "chosen.tif", time="2012-02")

    assert len(chosen) == 32 and again.names == ("2012-02-29", "2012-02-30")
    assert_array_equal(filled(again), dataset.temp[58:60])
    assert list(again.to_xarray().time.values) == list(MODEL_DAYS[58:60])


def test_files_of_one_month_each_make_one_series(tmp_path):
    dataset = weather()
    for month, part in dataset[["temp", "rain"]].groupby("time.month"):
        store(part, tmp_path / f"{4 - month}.nc")

    found = tb.read_stack(tmp_path, variable="temp", time=["2012-01-31", "2012-02-01"])

    assert_array_equal(filled(found[["2012-01-31", "2012-02-01"]]), dataset.temp[30:32])


def test_a_day_of_monthly_steps_gives_its_month():
    dataset = weather(pd.date_range("2012-01-01", periods=12, freq="MS"))
    assert_array_equal(filled(tb.read_map(dataset, variable="temp", time="2012-05-30")), dataset.temp[4])


def test_geotiffs_get_their_dates_from_their_names_or_from_a_list(tmp_path):
    for value, name in enumerate(["ndvi_20120630", "ndvi_20120716", "dem"]):
        write_band(tmp_path / f"{name}.tif", np.full((2, 2), value + 0.5))

    july = tb.read_stack(tmp_path, dates="names", time="2012-07")
    listed = tb.read_stack(sorted(tmp_path.glob("ndvi*.tif")), dates=[2001, 2002])

    assert {name: july[name].max() for name in july} == {"dem": 2.5, "ndvi": 1.5}
    assert [layer.time_bounds[1] for layer in listed.layers] == ["2002-01-01", "2003-01-01"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "tmp"}, 'no variable "tmp". Did you mean "temp". Choose from: temp, rain, height'),
        ({"time": "2013-01-01"}, "outside the layers' range.*runs from 2012-01-01 to 2012-03-31"),
        ({"time": [2013, None]}, "outside the layers' range"),
        ({"time": ["2012-03", "2012-01"]}, "ends before it starts"),
        ({"time": "2012-02-30"}, "no date 2012-02-30"),
        ({"time": "01/02/2012"}, "a date such as 2012"),
        ({"time": 2012, "variable": "height"}, "needs layers with a time"),
        ({"select": {"time": "2012-01-01"}}, "use the option time"),
        ({"dates": [2012]}, "lists 1 for 183 layers"),
    ],
)
def test_a_wrong_choice_is_explained(options, message):
    with pytest.raises(tb.ToolboxError, match=message):
        tb.read_stack(weather(), **options)


def test_a_time_in_a_gap_or_one_that_is_repeated_is_refused():
    dataset = weather()
    with pytest.raises(tb.ToolboxError, match="The nearest are 2012-01-03 and 2012-01-10"):
        tb.read_stack(dataset.isel(time=[0, 1, 2, 9, 10]), time="2012-01-06")
    with pytest.raises(tb.ToolboxError, match="more than one step at 2012-01-02"):
        tb.read_stack(dataset.isel(time=[0, 1, 1]))


def test_tools_that_arrange_layers_know_variables_and_keep_times():
    dataset = weather().isel(time=slice(3))
    layers = tb.read_stack(dataset)

    renamed = stack.rename(stack=stack.select(stack=layers, drop=["rain"]), names={"temp": "tas"})
    joined = stack.of(layers={"pr": tb.read_stack(dataset.rain), "more": renamed})
    aligned = raster.align(layers=joined, reference=layers["height"])

    day = tb.read_stack(aligned, time="2012-01-02")
    assert day.names == ("pr", "more_tas", "more_height")
    assert_array_equal(filled(day), dataset[["rain", "temp", "height"]].isel(time=1).to_dataarray())


def test_variables_of_a_real_file_are_read_in_the_order_given():
    path = shared("real/mammals/current.nc")
    with xr.open_dataset(path) as dataset:
        found = tb.read_stack(path, variable=["bio12", "bio3"])
        expected = dataset[["bio12", "bio3"]].to_dataarray()
        assert_array_equal(filled(found), expected.sortby(expected.dims[1], ascending=False))
