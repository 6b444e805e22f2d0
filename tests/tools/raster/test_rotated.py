"""Grids that are rotated, sheared or stored upside down keep every cell in its place."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import UTM, shapes_of, write_band

import toolbox as tb
from toolbox.tools import raster, sample

VALUES = np.arange(20 * 30, dtype="float32").reshape(20, 30) + 0.5
TURNS = [Affine.rotation(30), Affine.rotation(200), Affine.shear(20, 0), Affine.scale(1, -1)]


@pytest.mark.parametrize("turn", TURNS)
def test_tools_keep_the_cells_of_a_turned_grid(tmp_path, turn):
    grid = UTM["transform"] @ turn
    tile = write_band(tmp_path / "v.tif", VALUES, transform=grid)
    beside = write_band(tmp_path / "w.tif", -VALUES, transform=grid @ Affine.translation(30, 7))
    x, y = grid @ (np.indices(VALUES.shape)[::-1] + 0.5)
    triangle = shapely.Polygon([grid @ corner for corner in [(2.23, 3.11), (27.31, 5.27), (20.15, 17.34)]])
    area, inside = shapes_of([triangle], UTM["crs"]), shapely.contains_xy(triangle, x, y)

    def at_the_centres(value):
        with rasterio.open(tb.save({tmp_path / "out.tif": value})[0]) as file:
            return file.read(1)[rasterio.transform.rowcol(file.transform, x.ravel(), y.ravel())].tolist()

    joined = raster.mosaic(tiles=[beside, tile])
    assert joined.read().count() == 2 * VALUES.size
    for value in (joined, raster.align(layers=tile, cell_size=10, method="nearest")):
        assert at_the_centres(value) == VALUES.ravel().tolist()
    assert at_the_centres(raster.rasterize(table=area, reference=tile)) == inside.ravel().tolist()
    assert set(raster.clip(stack=tile, polygons=area).read().compressed()) == set(VALUES[inside])
    assert set(sample.points(table=area, stack=tile)["v"]) == set(VALUES[inside])
    assert raster.zonal(stack=tile, polygons=area, statistics=["sum"])["v_sum"][0] == VALUES[inside].sum()


def test_tiles_that_are_turned_differently_are_not_joined(tmp_path):
    turned = write_band(tmp_path / "v.tif", VALUES, transform=UTM["transform"] @ TURNS[0])
    with pytest.raises(tb.ToolboxError, match="rotated.*raster.align"):
        raster.mosaic(tiles=[write_band(tmp_path / "w.tif", VALUES), turned])
