"""`stack.reduce` groups the time steps of each variable."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import filled, peak_megabytes
from numpy.testing import assert_allclose, assert_array_equal
from time_helpers import store, weather

import toolbox as tb
from toolbox.tools import stack


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@pytest.mark.parametrize("statistic", ["mean", "sum", "max", "median"])
def test_months_of_each_variable_equal_those_of_xarray(statistic, calendar):
    dataset = weather(xr.date_range("2011-12-01", "2012-03-01", inclusive="left", calendar=calendar))
    dataset.rain[40, 0] = np.nan
    expected = getattr(dataset[["temp", "rain"]].resample(time="MS"), statistic)(skipna=False)

    found = stack.reduce(stack=dataset, by="month", statistic=statistic)

    for name in expected:
        months = found[[f"{name}_{month}" for month in ("2011-12", "2012-01", "2012-02")]]
        assert_allclose(filled(months), expected[name], rtol=1e-5)
    assert found["rain_2012-02"].time_bounds == ("2012-02-01", "2012-03-01")
    assert found["rain_2012-02"].calendar == (None if calendar == "standard" else calendar)
    assert len(found) == 7
    assert_array_equal(filled(found["height"]), dataset.height)


def test_years_days_and_the_months_of_all_years_equal_those_of_xarray():
    monthly = weather(pd.date_range("2010-01-01", periods=36, freq="MS")).temp
    hourly = weather(pd.date_range("2010-01-01", periods=12, freq="6h")).temp

    years, usual = (stack.reduce(stack=monthly, by=by) for by in ("year", "month_of_year"))

    assert years.names == ("2010", "2011", "2012") and usual.names[::11] == ("temp_01", "temp_12")
    assert_allclose(filled(years), monthly.groupby("time.year").mean(), rtol=1e-5)
    assert_allclose(filled(usual), monthly.groupby("time.month").mean(), rtol=1e-5)
    assert_allclose(filled(stack.reduce(stack=hourly, by="day")), hourly.resample(time="D").mean(), rtol=1e-5)


def test_a_period_that_lacks_steps_is_named():
    with pytest.warns(tb.ToolboxWarning, match="2012-02 has 28 of 29"):
        stack.reduce(stack=weather().rain.drop_sel(time="2012-02-10"), by="month", statistic="sum")


def test_layers_that_cannot_be_grouped_are_refused():
    yearly = weather(pd.date_range("2010", periods=3, freq="YS"))
    with pytest.raises(tb.ToolboxError, match="more than a month"):
        stack.reduce(stack=yearly, by="month")
    with pytest.raises(tb.ToolboxError, match="needs layers with a time"):
        stack.reduce(stack=yearly.height, by="year")


def test_only_the_steps_of_one_period_are_in_memory(tmp_path):
    days = weather(pd.date_range("2012-01-01", "2012-12-31"), (128, 128))[["temp"]]
    months = stack.reduce(stack=store(days, tmp_path / "days.nc"), by="month", statistic="mean")
    with peak_megabytes() as peak:
        months.read()
    assert peak() < days.nbytes / 2**20 / 2
