"""Dates in the files of tables."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest
from helpers import located, write_raster
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.tools import stack
from toolbox.tools.table import calc

DAYS = pd.Series(pd.to_datetime(["2012-01-31", None, "1999-02-03"]))


def read(*cells, **options):
    Path("t.csv").write_text("n,day\n" + "".join(f'1,"{cell}"\n' for cell in cells))
    return tb.read_table("t.csv", **options).day


def assert_same(found, expected):
    assert found.dtype.kind == "M"
    assert found.tolist() == pd.Series(expected).tolist()


@pytest.mark.parametrize("day", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y",
                                 "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%d%b%Y"])  # fmt: skip
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"])
def test_a_column_that_settles_its_order_is_read_without_asking(here, day, clock):
    minutes = np.random.default_rng(0).integers(0, 50 * 365 * 1440, 200).astype("m8[m]")
    moments = pd.Series(np.datetime64("1975-01-01") + minutes)
    moments = moments if clock else moments.dt.normalize()
    found = read(*moments.dt.strftime(day + clock), "", "NA")
    assert_same(found, [*moments, pd.NaT, pd.NaT])


def test_the_reader_asks_only_where_day_and_month_stay_open(here):
    with pytest.raises(tb.ToolboxError, match='"day".*"01/02/2012".*date_order: dmy or mdy'):
        read("01/01/2012", "01/02/2012")
    with pytest.raises(tb.ToolboxError, match="date_order: dmy or ymd"):
        read("31/01/12")
    with pytest.raises(tb.ToolboxError, match="fit only dmy"):
        read("31/01/2012", date_order="mdy")

    assert_same(read("01/02/2012", date_order="dmy"), [datetime(2012, 2, 1)])
    assert_same(read("01/02/2012", date_order="mdy"), [datetime(2012, 1, 2)])
    assert_same(read("01.02.12", date_order="dmy"), [datetime(2012, 2, 1)])
    assert_same(read("2012-01-02", date_order="dmy"), [datetime(2012, 1, 2)])
    assert_same(read("03/03/2012"), [datetime(2012, 3, 3)])
    assert read(*["01/02/2012"] * 5000, "13/02/2012")[0] == datetime(2012, 2, 1)
    Path("two.csv").write_text("start,end\n01/02/2012,01/20/2012\n")
    assert_same(tb.read_table("two.csv").start, [datetime(2012, 1, 2)])


@pytest.mark.parametrize("cells", [["1.2.3", "1.10.12"], ["12.03.01"], ["2012-01"], ["12-345-678"], ["May"]])
def test_codes_stay_text(here, cells):
    assert read(*cells).tolist() == cells


@pytest.mark.parametrize(
    "odd", ["2012-02-30", "spring", "13/01/2012", "2012-01-03 25:00", "2012-01-03 10:00Z"]
)
def test_a_column_with_an_odd_cell_stays_text_and_says_which(here, odd):
    cells = ["2012-01-01", "2012-01-02", odd]
    with pytest.warns(tb.ToolboxWarning, match=f'stays text.*"day" holds "{odd}"'):
        assert read(*cells).tolist() == cells


def test_time_zones_and_the_end_of_a_day(here):
    one, two = (
        read("2012-01-01T23:30-08:00"),
        read("2012-01-01T01:00+01", "2012-07-01T01:00+0200"),
    )
    assert str(one[0]) == "2012-01-01 23:30:00-08:00"
    assert list(map(str, two)) == ["2012-01-01 00:00:00+00:00", "2012-06-30 23:00:00+00:00"]
    assert_same(read("2012-01-31 24:00", "2012-01-31 23:59:60"), [datetime(2012, 2, 1)] * 2)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "gpkg", "geojson"])
def test_dates_survive_every_format(here, ending):
    dates = {
        "day": DAYS,
        "early": DAYS - pd.DateOffset(years=200),
        "time": DAYS + pd.Timedelta("13:05:07"),
        "fine": DAYS + pd.Timedelta("13:05:07.000123456"),
        "zoned": (DAYS + pd.Timedelta("23:30:00")).dt.tz_localize("-08:00"),
    }
    others = {"n": [1, 2, 3], "name": ["a", None, "c"], "kind": pd.Categorical(["u", "v", "u"])}
    table = located([1, 2, 3], [4, 5, 6], 4326).assign(**dates, own=DAYS.dt.date, **others)
    tb.save({f"t.{ending}": table})

    again = tb.read_table(f"t.{ending}")

    for name, column in (dates | {"own": DAYS}).items():
        assert_same(again[name], column)
    assert again.n.tolist() == [1, 2, 3] and again.kind.tolist() == ["u", "v", "u"]


def test_other_programs_find_plain_dates(here):
    table = located([1, 2, 3], [4, 5, 6], 4326).assign(day=DAYS, time=DAYS + pd.Timedelta("1h"))
    tb.save({f"t.{ending}": table for ending in ("csv", "xlsx", "gpkg", "geojson")})

    assert "2012-01-31,2012-01-31 01:00:00\n" in Path("t.csv").read_text()
    assert '"day": "2012-01-31",' in Path("t.geojson").read_text()
    assert pyogrio.read_info("t.gpkg")["ogr_types"][-2:] == ["OFTDate", "OFTDateTime"]
    assert openpyxl.load_workbook("t.xlsx").active["D2"].number_format.lower() == "yyyy-mm-dd"


def test_the_own_dates_of_workbooks_shapefiles_and_parquet(here):
    book = openpyxl.Workbook()
    for row in (["n", "day"], [1, date(2012, 1, 31)], [2, "NA"], [5, datetime(1999, 2, 3)]):
        book.active.append(row)
    book.save("t.xlsx")
    table = located([1, 2, 3], [4, 5, 6], 4326).assign(day=DAYS.dt.date)
    table.to_file("t.shp", use_arrow=True)
    table.to_parquet("t.parquet")

    for ending in ("xlsx", "shp", "parquet"):
        assert_same(tb.read_table(f"t.{ending}").day, DAYS)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_column_that_is_listed_as_text_stays_so_after_saving(here, ending):
    read("01/02/2012", text=["day"])
    tb.save({f"again.{ending}": tb.read_table("t.csv", text=["day"])})
    assert tb.read_table(f"again.{ending}").day.tolist() == ["01/02/2012"]


def test_a_spreadsheets_count_of_days_is_named_and_the_advice_gives_the_dates(here):
    with pytest.warns(tb.ToolboxWarning, match="count of days") as caught:
        days = read("40939")
    formula = str(caught[0].message).partition("compute ")[2].partition(" with")[0]
    assert_same(calc(table=days.to_frame(), columns={"day": formula}).day, DAYS[:1])


@pytest.mark.parametrize("names", [["2012-01-01", "2012-01-02"], ["2012-01-01T00:00", "2012-01-01T06:00"]])
def test_saved_loadings_find_layers_that_are_named_by_dates(here, layers, names):
    series = write_raster(Path("series.tif"), dict(zip(names, layers.values(), strict=False)))
    first = stack.pca(stack=series)
    tb.save({"loadings.csv": first.loadings})
    assert_allclose(
        stack.pca(stack=series, loadings="loadings.csv").components.read(), first.components.read()
    )
