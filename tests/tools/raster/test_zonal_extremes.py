"""The largest zone, which is the whole map, and zones that are smaller than a cell."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from helpers import UTM, placed, shapes_of
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.tools import raster


@pytest.fixture(scope="module")
def stack():
    rng = np.random.default_rng(0)
    rain = rng.random((600, 700))
    rain[0, 0] = np.nan
    layers = placed({"rain": rain, "soil": rng.integers(1, 3, rain.shape)})
    return tb.Stack([layers["rain"], replace(layers["soil"], holds="classes")])


def in_cells(*shapes):
    """Polygons whose coordinates are columns and rows."""
    moved = shapely.transform(np.array(shapes), lambda xy: np.column_stack(UTM["transform"] @ tuple(xy.T)))
    return shapes_of(moved, 32618)


def test_without_zones_the_whole_map_is_one_row(stack):
    (row,) = raster.zonal(stack=stack, statistics=["mean", "sd", "total"]).to_dict("records")

    rain, soil = stack["rain"].read(), stack["soil"].read()
    expected = [
        420_000,
        900 * 420_000,
        rain.mean(),
        rain.std(),
        900 * rain.sum(),
        *900 * np.bincount(soil.ravel())[1:],
    ]
    assert_allclose(list(row.values()), expected)


@pytest.mark.parametrize("others", [[], [shapely.box(0, 0, 9, 9)]])
def test_a_polygon_smaller_than_a_cell_gets_its_value_and_its_own_area(stack, others):
    polygons = in_cells(shapely.box(3.1, 2.1, 3.3, 2.2), shapely.box(0.1, 0.1, 0.2, 0.2), *others)

    table = raster.zonal(stack=stack, polygons=polygons.to_crs(4326), statistics=["mean", "max", "sum"])

    rain, soil = stack["rain"].read()[2, 3], stack["soil"].read()[2, 3]
    found = table.loc[0, ["area", "rain_mean", "rain_max", "rain_sum", f"soil_{soil}_area"]].tolist()
    assert found == pytest.approx([18, rain, rain, 0.02 * rain, 18], rel=1e-5)
    assert np.isnan(table.rain_mean[1]) and table.cells.tolist() == [0, 0, 81][: len(table)]


def test_a_thin_polygon_weights_the_cells_by_what_it_covers(stack):
    strip = shapely.LineString([(500.2, 500.6), (530.2, 530.6)]).buffer(0.05)

    table = raster.zonal(stack=stack, polygons=in_cells(strip))

    rows, columns = np.mgrid[495:535, 495:535]
    parts = shapely.area(shapely.intersection(strip, shapely.box(columns, rows, columns + 1, rows + 1)))
    assert table["area"][0] == pytest.approx(900 * strip.area)
    assert table.rain_mean[0] == pytest.approx(np.average(stack["rain"].read()[rows, columns], weights=parts))
