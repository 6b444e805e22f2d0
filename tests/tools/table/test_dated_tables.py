"""What tools do with a column of dates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import toolbox as tb
from toolbox.tools import cv, ml, table


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    seen = pd.Series(np.datetime64("1967-12-25") + rng.integers(0, 4 * 365 * 24, 300).astype("m8[h]"))
    seen[:3] = pd.NaT, pd.Timestamp("1968-12-31 23:00"), pd.Timestamp("1969-02-28 12:00")
    return pd.DataFrame({"seen": seen, "day": seen.dt.normalize(), "rain": rng.random(300)})


@pytest.fixture
def surveys():
    rng = np.random.default_rng(0)
    day = pd.Series(pd.date_range("2012-01-10", periods=6, freq="40D").repeat(10))
    return pd.DataFrame({"day": day, "rain": rng.random(60), "birds": day.dt.month + rng.random(60)})


def calc(records, formula):
    return table.calc(table=records, columns={"new": formula}).new


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("year(seen)", lambda t: t.seen.dt.year),
        ("month(seen)", lambda t: t.seen.dt.month),
        ("doy(seen)", lambda t: t.seen.dt.day_of_year),
        ("date(seen)", lambda t: t.day),
        ("seen - day", lambda t: t.seen.dt.hour / 24),
        ('day - "1969-01-01"', lambda t: (t.day - pd.Timestamp("1969-01-01")).dt.days),
        ("1.5 + day - 7", lambda t: t.day - pd.Timedelta("5.5D")),
        ('fill(day, "2000-01-01")', lambda t: t.day.fillna(pd.Timestamp("2000-01-01"))),
        ('max(day, "1970-01-01")', lambda t: t.day.clip(pd.Timestamp("1970-01-01"))),
        ("where(rain > 0.5, day, nodata)", lambda t: t.day.where(t.rain > 0.5)),
        ("missing(day)", lambda t: t.day.isna()),
    ],
)
def test_formulas_equal_pandas(visits, formula, expected):
    assert_array_equal(calc(visits, formula), expected(visits))


@pytest.mark.parametrize("kind", ["dates", "zoned", "text", "objects"])
@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ('seen <= "1969-02-28"', lambda seen: seen < "1969-03-01"),
        ('seen > "1969-02-28"', lambda seen: seen >= "1969-03-01"),
        ('"1969-02-28 12:00" <= seen', lambda seen: seen >= "1969-02-28 12:00"),
        ("doy(seen) == 366", lambda seen: seen.dt.day_of_year == 366),
    ],
)
def test_text_stands_for_its_whole_day_on_the_clock_of_the_column(visits, kind, where, expected):
    seen = visits.seen
    given = {
        "zoned": seen.dt.tz_localize("-08:00"),
        "text": seen.astype("str"),
        "objects": seen.astype(object),
    }
    kept = table.filter(table=visits.assign(seen=given.get(kind, seen)), where=where)
    assert kept.index.tolist() == visits.index[expected(seen)].tolist() != []


def test_a_month_or_a_year_is_a_period(visits):
    kept = table.filter(table=visits, where='seen in ["1969-02", "1971"]')
    year, month = visits.seen.dt.year, visits.seen.dt.month
    assert kept.index.tolist() == visits.index[(year == 1971) | (year == 1969) & (month == 2)].tolist()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ('day > "01/02/2012"', 'needs a date where it has "01/02/2012"'),
        ('day > "2012-02-30"', "needs a date"),
        ('day > "today"', "needs a date"),
        ("day > 2012", "mixes dates and numbers"),
        ("day > 2012-10-11", "in quotes"),
        ("year(rain) > 1", "takes numbers for dates"),
        ("sqrt(day) > 1", "calculates with dates"),
        ("day + day > 1", "calculates with dates"),
        ("-day > 1", "calculates with dates"),
        ("day and rain", "dates for a condition"),
        ("day", "is a date, and no condition"),
    ],
)
def test_a_misuse_of_dates_is_named(visits, where, message):
    with pytest.raises(tb.ToolboxError, match=message):
        table.filter(table=visits, where=where)


@pytest.mark.parametrize(
    "spell",
    [lambda day: day.dt.as_unit("s"), lambda day: day.dt.date, lambda day: day.dt.strftime("%d.%m.%Y")],
)
def test_a_join_matches_dates_in_any_form(surveys, spell):
    days = surveys.day.drop_duplicates()
    weather = pd.DataFrame({"date": spell(days), "month": days.dt.month})
    joined = table.join(table=surveys, other=weather, on={"day": "date"})
    assert joined.month.tolist() == surveys.day.dt.month.tolist()


def test_a_join_matches_times_with_zones_as_instants(surveys):
    local = surveys.assign(day=surveys.day.dt.tz_localize("+02:00"))
    other = local.drop_duplicates("day").assign(day=lambda t: t.day.dt.tz_convert("UTC"), n=range(6))
    assert table.join(table=local, other=other[["day", "n"]], on="day").n.tolist() == sorted([*range(6)] * 10)


def test_groups_are_summarised_by_date_and_have_a_last_date(surveys):
    by_day = table.aggregate(table=surveys, by="day", columns={"rain": "mean"})
    last = table.aggregate(table=surveys.assign(all=1), by="all", columns={"day": "max"})

    assert by_day.day.tolist() == surveys.day.unique().tolist() and last.day[0] == surveys.day.max()
    with pytest.raises(tb.ToolboxError, match="holds dates, which have no sum"):
        table.aggregate(table=surveys.assign(all=1), by="all", columns={"day": "sum"})


@pytest.mark.parametrize("as_text", [False, True])
def test_dates_label_folds_and_are_no_predictors_by_default(surveys, as_text):
    records = surveys.assign(day=surveys.day.astype("str")) if as_text else surveys
    fitted = ml.fit(table=records, column="birds", cv=cv.column(column="day"), n_estimators=3)

    assert ml.fit(table=records, column="birds", n_estimators=3).model.names == ("rain",)
    assert fitted.scores.fold[:2].tolist() == ["2012-01-10", "2012-02-19"]


@pytest.mark.filterwarnings("ignore:The threshold is 0")
@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%Y-%m-%d 00:00:00", "%d/%m/%Y"])
def test_a_model_with_days_as_categories_knows_them_as_dates(here, surveys, spelling):
    records = surveys.assign(day=surveys.day.dt.strftime(spelling)) if spelling else surveys
    model = ml.fit(table=records, column="birds", columns=["day"], categorical=["day"], n_estimators=5).model
    tb.save({"m.model": model})

    found = ml.predict(model="m.model", table=surveys).table

    assert found.equals(ml.predict(model=model, table=records).table.assign(day=surveys.day))


GRAPH = """
format: 1
inputs:
  surveys: {table: surveys.csv}
  new: {table: new.csv}
nodes:
  late: {tool: table.filter, inputs: {table: surveys}, settings: {where: day > "2012-01"}}
  records: {tool: table.calc, inputs: {table: late}, settings: {columns: {month: month(day), next: day + 1}}}
  fit: {tool: ml.fit, inputs: {table: records}, settings: {column: birds, categorical: month}}
  predict: {tool: ml.predict, inputs: {model: fit.model, table: new}}
outputs:
  records.csv: records
  birds.csv: predict.table
"""


def test_the_check_and_the_cache_of_a_graph_know_the_dates(here, surveys):
    surveys.to_csv("surveys.csv", index=False)
    Path("new.csv").write_text("rain,month\n0.5,2\n")
    Path("g.yaml").write_text(GRAPH)

    tb.run("g.yaml")
    tb.run("g.yaml", "again", {"records.columns": {"month": "month(day)", "next": "day + 2"}})

    assert len(tb.read_table("results/birds.csv")) == 1
    assert (
        tb.read_table("again/records.csv").next.tolist() == (surveys.day[10:] + pd.Timedelta("2D")).tolist()
    )
