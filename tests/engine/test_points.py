"""A table that was read with x and y makes its shapes late, and behaves as any GeoDataFrame."""

import copy
import pickle  # noqa: TID251 (as users and Dask do)

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import toolbox as tb
from toolbox.tools import cv, ml, sample

MOVED = shapely.Point(1, 2)


@pytest.fixture
def both(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform([5e5, 4_599_000, 0], [502_000, 4_600_000, 1], (30, 3)), columns=[*"xyv"])
    rows = rows.assign(site=rng.integers(4, size=30), x=rows.x.mask(rows.index == 7))
    rows.to_parquet(tmp_path / "t.parquet")
    points = [None if np.isnan(x) else shapely.Point(x, y) for x, y in zip(rows.x, rows.y, strict=True)]
    plain = gpd.GeoDataFrame(rows[["v", "site"]], geometry=points, crs=32618)
    return tb.read_table(tmp_path / "t.parquet", x="x", y="y", crs=32618), plain


def edited(table):
    before = table.copy(deep=False)
    table.loc[3, "geometry"] = MOVED
    return pd.concat([before, table])


def edited_through_its_array(table):
    before = table.copy()
    table.geometry.array[3] = MOVED
    return pd.concat([before, table])


STEPS = [
    lambda t: t[t.v > 0.2],
    lambda t: t.iloc[::-1],
    lambda t: t.iloc[[0, 0, *range(1, len(t))]].reset_index(drop=True),
    lambda t: t.reset_index(drop=True).reindex([*range(12), 99]),
    lambda t: t.sort_values("v", ignore_index=True),
    lambda t: t.sort_values("geometry", kind="stable"),
    lambda t: t.dropna(),
    lambda t: t.drop_duplicates(),
    lambda t: t.fillna({"geometry": MOVED}),
    lambda t: t.assign(geometry=t.geometry.shift(1)),
    lambda t: t.to_crs(32617),
    lambda t: t.set_crs(32619, allow_override=True),
    lambda t: t.merge(pd.DataFrame({"site": range(3)})),
    lambda t: t.groupby("site").head(5),
    lambda t: t.cx[:, :],
    lambda t: pd.concat([t, t], ignore_index=True),
    lambda t: t.assign(v=t.geometry.x),
    lambda t: pickle.loads(pickle.dumps(t)),
    copy.deepcopy,
    lambda t: edited(t.reset_index(drop=True)).reset_index(drop=True),
    lambda t: edited_through_its_array(t).reset_index(drop=True),
]


@pytest.mark.parametrize("first", range(len(STEPS)))
def test_any_steps_give_what_they_give_on_shapes(both, first, tmp_path):
    ours, plain = both
    for step in [first, *np.random.default_rng(first).integers(len(STEPS), size=2)]:
        ours, plain = STEPS[step](ours), STEPS[step](plain)
    files = tb.save({tmp_path / "ours.csv": ours, tmp_path / "plain.csv": plain})

    assert files[0].read_text() == files[1].read_text()
    assert plain.equals(ours) and ours.equals(plain)
    assert_geodataframe_equal(ours, plain)


def test_a_pickled_table_needs_no_toolbox(both):
    assert b"toolbox" not in pickle.dumps(both[0])


def test_the_tools_make_no_shapes(both, drivers, tmp_path, monkeypatch):
    monkeypatch.setattr(shapely, "points", lambda *_: pytest.fail("shapes were made"))
    records = sample.points(table=both[0].dropna(), stack=drivers)
    fitted = ml.fit(table=records, column="v", cv=cv.blocks(size=300), n_estimators=2)
    (file,) = tb.save({tmp_path / "a.csv": fitted.heldout})
    assert tb.read_table(file).x.tolist() == both[1].dropna().geometry.x.tolist()
