"""A column of any type is saved rightly, or refused by its name."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from helpers import shapes_of

import toolbox as tb
from toolbox.registry import find_kind_holding

ENDINGS = ["csv", "xlsx", "parquet", "gpkg", "geojson"]
BIG = 2**60 + 1
# Each column, and its first value as text. The last value is missing.
COLUMNS = {
    "cut": (pd.cut([1, np.nan], [0, 5]), "(0, 5]"),
    "interval": (pd.arrays.IntervalArray.from_tuples([(0.5, 1.5), None]), "(0.5, 1.5]"),
    "period": (pd.PeriodIndex(["2020Q1", None], freq="Q"), "2020Q1"),
    "wait": (pd.to_timedelta(["90min", None]), "0 days 01:30:00"),
    "waits": (pd.Categorical(pd.to_timedelta(["90min", None])), "0 days 01:30:00"),
    "arrow": (pd.array([datetime.timedelta(2), None], pd.ArrowDtype(pa.duration("s"))), "2 days 00:00:00"),
    "id": (pd.array([BIG, None]), str(BIG)),
    "ids": (pd.Categorical([BIG, None]), str(BIG)),
    "unsigned": (pd.array([2**64 - 1, None], "UInt64"), str(2**64 - 1)),
    "half": (np.float16([1.5, np.nan]), "1.5"),
    "sparse": (pd.arrays.SparseArray([1.5, np.nan]), "1.5"),
    "decimal": ([Decimal("1.25"), None], "1.25"),
}


def plots(**columns):
    return shapes_of(shapely.points([[1, 2], [3, 4]]), **columns)


def read_back(table, path):
    tb.save({path: table})
    return tb.read_table(path)


@pytest.mark.parametrize("ending", ENDINGS)
def test_columns_of_many_types_come_back(tmp_path, ending):
    times = pd.to_datetime(["2020-01-01 10:00", "2020-07-01 10:00"]).tz_localize("Europe/Berlin")
    table = plots(**{name: column for name, (column, _) in COLUMNS.items()}, time=times, mixed=[1, "a"])
    table["single"] = np.float32([123456792, 1])
    table["centre"] = table.geometry.translate(0.123456789, 0)

    found = read_back(table, tmp_path / f"t.{ending}")

    assert {name: str(found[name][0]) for name in COLUMNS} == {n: text for n, (_, text) in COLUMNS.items()}
    assert found.loc[1, list(COLUMNS)].isna().all()
    assert list(pd.to_datetime(found["time"], utc=True)) == list(times)
    assert int(found["single"][0]) == 123456792
    assert list(found["mixed"]) == ["1", "a"]
    assert shapely.from_wkt(str(found["centre"][0])).x == 1.123456789


def test_lists_and_dicts_lose_no_item(tmp_path):
    table = pd.DataFrame({"list": [np.arange(2000), []], "dict": [{"a": np.int64(1)}, {"b": "x"}]})
    text, typed = (read_back(table, tmp_path / name) for name in ("t.csv", "t.parquet"))
    assert text["list"][0] == str(list(range(2000)))
    assert list(typed["list"][0]) == list(range(2000))
    assert list(text["dict"]) == list(typed["dict"]) == ['{"a": 1}', '{"b": "x"}']


@pytest.mark.parametrize(
    ("column", "ending"),
    [
        *(([1 + 2j, 3], ending) for ending in ENDINGS),
        ([b"\xff", b"a"], "csv"),
        ([object(), 1], "parquet"),
        (pd.Series(["\udc80", "a"], dtype=object), "csv"),
        (["a\0b", "c"], "gpkg"),
        (["a" * 40_000, "c"], "xlsx"),
        ([np.inf, 1], "geojson"),
        (plots().to_crs(3857).geometry, "gpkg"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_by_name(tmp_path, column, ending):
    with pytest.raises(tb.ToolboxError, match='the column "odd" holds'):
        tb.save({tmp_path / f"t.{ending}": plots(odd=column)})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_labels_of_rows_and_columns_are_kept(tmp_path, ending):
    table, path = pd.DataFrame({"site": ["a", "a"], "year": [1, 1], "v": [1, 4]}), tmp_path / f"t.{ending}"
    summary = table.groupby(["site", "year"]).agg(["mean", "max"])
    assert read_back(summary, path).to_dict("records") == [
        {"site": "a", "year": 1, "v_mean": 2.5, "v_max": 4}
    ]
    assert list(read_back(table.describe(), path)["index"][:2]) == ["count", "mean"]
    assert list(read_back(table.set_index(["site", "v"], drop=False), path)) == list(table)
    assert list(read_back(table.pivot_table("v", "site", "year"), path)) == ["site", "1"]
    for twice in (table.set_axis(["1", 1, "v"], axis=1), table.rename(columns={"v": "1"}).rename_axis("1")):
        with pytest.raises(tb.ToolboxError, match='named "1"'):
            tb.save({path: twice})


def test_heights_of_points_and_names_that_a_geopackage_uses_are_kept(tmp_path):
    table = shapes_of([shapely.Point(1, 2, 3)], geom=[4], fid=[5])
    for name, columns in (("t.csv", ["z", "geom", "fid"]), ("t.gpkg", ["geom", "fid"])):
        assert list(read_back(table, tmp_path / name).loc[0, columns]) == [3, 4, 5][-len(columns) :]


@pytest.mark.parametrize("name", COLUMNS)
def test_the_cache_takes_only_what_comes_back_the_same(name):
    table = plots(v=COLUMNS[name][0])
    kind = find_kind_holding(table)
    try:
        packed = kind.pack(table)
    except TypeError:
        assert name not in ("interval", "period", "wait", "id")
    else:
        pd.testing.assert_frame_equal(kind.unpack(packed), table)
