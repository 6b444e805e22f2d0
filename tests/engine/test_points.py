"""A table that was read with x and y is a plain GeoDataFrame, and the cache keeps any shapes as they are."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from geopandas.array import GeometryArray
from geopandas.testing import assert_geodataframe_equal
from shapely import MultiPoint, Point, box

import toolbox as tb
from toolbox.registry import load_kinds


def test_columns_of_coordinates_become_plain_points(tmp_path):
    rows = pd.DataFrame({"x": [1, np.nan, 3], "y": [4, 5, 6], "geometry": [7, 8, 9], "geometry_input": 0})
    rows.to_parquet(tmp_path / "t.parquet")
    table = tb.read_table(tmp_path / "t.parquet", x="x", y="y", crs=32618)

    assert type(table.geometry.array) is GeometryArray
    assert table.geometry.tolist() == [Point(1, 4), None, Point(3, 6)]
    assert table["geometry_input_"].tolist() == [7, 8, 9] and table["geometry_input"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("crs", [32618, None])
@pytest.mark.parametrize(
    "odd", [Point(3, 4), None, Point(), Point(3, 4, 5), MultiPoint([(1, 2)]), box(0, 0, 1, 1)], ids=str
)
def test_the_cache_gives_back_the_same_shapes(odd, crs):
    table = gpd.GeoDataFrame({"place": [Point(1, 2), odd], "v": [1, 2]}, geometry="place", crs=crs)
    kind = load_kinds()["table"]
    back = kind.unpack(kind.pack(table))

    assert_geodataframe_equal(back, table)
    assert back.geometry.to_wkt().equals(table.geometry.to_wkt())
