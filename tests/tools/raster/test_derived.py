"""Derived layers, against plain computations on whole arrays."""

import geopandas as gpd
import landschaft as ls
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine
from healpix_geo.nested import lonlat_to_healpix
from helpers import UTM, filled, landscape, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import toolbox as tb
from toolbox.tools import ml, raster

NORTH = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 20, 0, -0.01, 66)}
WORLD = {"crs": "EPSG:4326", "transform": Affine(10, 0, -180, 0, -10, 90)}
STATISTICS = {"mean": np.nanmean, "sum": np.nansum, "min": np.nanmin, "max": np.nanmax, "sd": np.nanstd}


def metres_between_cells(layer):
    x, y = (a.ravel() for a in layer.grid.coordinates(*(np.indices(layer.grid.shape) + 0.5)))
    if not layer.grid.crs.is_geographic:
        return np.hypot(x[:, None] - x, y[:, None] - y)
    return pyproj.Geod(ellps="WGS84").inv(*np.broadcast_arrays(x[:, None], y[:, None], x, y))[2]


def small(tmp_path, values, grid):
    return tb.read_map(write_raster(tmp_path / "x.tif", {"v": values}, **grid))


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(("grid", "radius"), [(UTM, 150), (NORTH, 3300), (WORLD, 1_500_000)])
def test_focal_takes_the_cells_within_true_metres(tmp_path, statistic, grid, radius):
    values = np.random.default_rng(0).normal(1000, 1, (18, 36))
    values[5:8, 9:20] = np.nan
    if grid is WORLD:
        values[[0, 1, -2, -1]] = np.nan  # there a disk goes all round
    layer = small(tmp_path, values, grid)
    known = np.isfinite(values.ravel())
    within = np.where(metres_between_cells(layer)[known] <= radius, values.ravel(), np.nan)

    found = raster.focal(map=layer, radius=radius, statistic=statistic).read(7)

    assert_allclose(found.compressed(), STATISTICS[statistic](within, axis=1), rtol=1e-9)


def test_focal_and_distance_hold_across_tiles(tmp_path):
    is_set = np.random.default_rng(0).random((600, 1100)) < 0.0005
    is_set[200:400, 400:700] = True
    layer = small(tmp_path, is_set.astype("uint8"), UTM | {"tiled": True})
    disk = np.hypot(*np.mgrid[-4:5, -4:5]) <= 4

    assert_array_equal(
        filled(raster.focal(map=layer, radius=120, statistic="sum"), 333),
        ndimage.convolve(is_set * 1, disk * 1, mode="constant"),
    )
    expected = ndimage.distance_transform_edt(~is_set, 30)
    assert_allclose(filled(raster.distance(map=layer), 333), expected, rtol=1e-12)
    assert_allclose(filled(raster.distance(map=layer, limit=400)), np.minimum(expected, 400), rtol=1e-12)


@pytest.mark.parametrize(("grid", "tolerance"), [(NORTH, 1e-7), (WORLD, 5e-3)])
def test_distance_is_metres_on_the_ellipsoid(tmp_path, grid, tolerance):
    values = (np.random.default_rng(0).random((18, 36)) < 0.02) * 3.0
    values[4:12, :6], values[0, :3] = 1, np.nan
    layer = small(tmp_path, values, grid)

    found = filled(raster.distance(map=layer), 7)

    expected = metres_between_cells(layer)[:, values.ravel() > 0].min(axis=1).reshape(18, 36)
    assert_allclose(found, expected + 0 * values, rtol=tolerance)


@pytest.mark.parametrize("seed", range(20))
def test_distance_on_a_plane_equals_scipy_for_any_cells_and_blocks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape, (height, width) = rng.integers(1, 90, 2), rng.uniform(5, 50, 2)
    is_set = rng.random(shape) < 10 ** rng.uniform(-3.5, 0)
    is_set[tuple(rng.integers(shape))] = True
    transform = Affine(width, 0, 500_000, 0, -height, 4_600_000)
    path = write_raster(tmp_path / "x.tif", {"x": is_set * 1.0}, crs=UTM["crs"], transform=transform)

    found = filled(raster.distance(map=path), int(rng.integers(3, 40)))

    assert_allclose(found, ndimage.distance_transform_edt(~is_set, (height, width)))


@pytest.mark.parametrize("grid", [UTM, NORTH])
def test_terrain_equals_landschaft(tmp_path, grid):
    heights = landscape(shape=(600, 700), decimals=3)["height"] * 20
    heights[500:520, 505:520] = np.nan
    path = write_raster(tmp_path / "x.tif", {"h": heights}, **grid)
    whole = ls.load_raster(path)

    found = raster.terrain(map=path, measures=["slope", "eastness", "tpi", "tri", "curvature"])

    eastness = np.sin(np.radians(ls.surface.terrain(whole, "aspect")))
    slope = np.asarray(ls.surface.terrain(whole, "slope"))
    expected = [
        slope,
        np.where(slope < 1e-9, 0, eastness),
        ls.surface.tpi(whole),
        ls.surface.tri(whole),
        ls.surface.curvature(whole, "total"),
    ]
    assert_allclose(filled(found, 333), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(height - rain) / (height + 9) ^ 2", lambda h, r, s: (h - r) / (h + 9) ** 2),
        ("height > 4 & soil in [3, 500]", lambda h, r, s: (h > 4) & np.isin(s, [3, 500])),
        (
            "where(soil == 7, nodata, max(rain, 0.5))",
            lambda h, r, s: np.where(s == 7, np.nan, np.maximum(r, 0.5)),
        ),
        (
            "where(missing(Rain), -1, log(`rain`))",
            lambda h, r, s: np.where(np.isnan(r), -1, np.log(np.where(r > 0, r, np.nan))),
        ),
        ("not 0 < rain <= 1 or soil > 9", lambda h, r, s: np.where(s > 9, 1, ~((r > 0) & (r <= 1)) + 0 * r)),
        ("fill(rain, 2) * 0 + 1 / (soil - 7)", lambda h, r, s: 1 / np.where(s == 7, np.nan, s - 7)),
    ],
)
def test_calc_equals_numpy(layers, expression, expected):
    layers["rain"][10:30, 5:9] = np.nan
    assert_allclose(filled(raster.calc(layers=layers, expression=expression), 7), expected(*layers.values()))


def test_calc_on_bytes_does_not_wrap():
    assert (
        raster.calc(layers={"a": np.uint8([[10]]), "b": np.uint8([[200]])}, expression="a - b").read() == -190
    )


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("rian + 1", 'Did you mean "rain"'),
        ("open('x')", 'no function "open"'),
        ("rain.real", "no number, name, operator or function"),
        ("rain = 1", "compare with =="),
        ("soil == 'clay'", "mixes text and numbers"),
        ("-" * 300 + "rain", "nested more than"),
        ("rain+" * 5000 + "1", "at most 10,000 characters"),
    ],
)
def test_calc_refuses_all_else(layers, expression, message):
    with pytest.raises(tb.ToolboxError, match=message):
        raster.calc(layers=layers, expression=expression)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_reclassify_takes_classes_before_ranges_and_keeps_or_drops_the_rest(dtype):
    values = np.ma.masked_equal(np.array([[-5, 1, 2, 3, 10, 20, 99]], dtype), 99)
    rules = {"map": values, "classes": {1: 300, 2: None}, "ranges": [[None, 0, 0], [1, 20, 7]]}

    assert raster.reclassify(**rules).read(3).tolist() == [[0, 300, None, 7, 7, 20, None]]
    named = raster.reclassify(**rules, other="nodata", labels={7: "mid"})
    assert (named.read().tolist(), named.categories[7].name) == ([[0, 300, None, 7, 7, None, None]], "mid")


def test_zonal_weighs_by_true_area_over_many_blocks(tmp_path):
    layers = landscape(shape=(360, 720))
    layers["rain"][:100, :300] = np.nan
    stack = tb.read_stack(
        write_raster(
            tmp_path / "x.tif",
            layers,
            crs="EPSG:4326",
            transform=Affine(0.5, 0, -180, 0, -0.5, 90),
            tiled=True,
        )
    )
    geod, tops = pyproj.Geod(ellps="WGS84"), 90 - np.arange(360) / 2
    strips = [
        abs(geod.geometry_area_perimeter(shapely.box(0, top - 0.5, 0.5, top).segmentize(0.002))[0])
        for top in tops
    ]
    cells = pd.DataFrame(
        {"zone": layers["soil"].ravel(), "v": layers["rain"].ravel(), "area": np.repeat(strips, 720)}
    )

    table = raster.zonal(
        stack=stack["rain"], zones=stack["soil"], statistics=["mean", "sd", "min", "max", "sum", "total"]
    )

    for row, (zone, own) in zip(table.itertuples(index=False), cells.groupby("zone"), strict=True):
        v, area = own.dropna().v, own.dropna().area
        mean = np.average(v, weights=area)
        sd = np.average((v - mean) ** 2, weights=area) ** 0.5
        assert row == pytest.approx(
            (zone, len(own), own.area.sum(), mean, sd, v.min(), v.max(), v.sum(), v @ area), rel=1e-7
        )
    by_cell = raster.zonal(stack=stack["height"], depth=1, statistics=["max"])
    lon, lat = (a.ravel() for a in stack.grid.coordinates(*(np.indices((360, 720)) + 0.5)))
    assert_array_equal(
        by_cell.height_max,
        pd.Series(layers["height"].ravel()).groupby(lonlat_to_healpix(lon, lat, 1, ellipsoid="WGS84")).max(),
    )
    assert by_cell.area.sum() == pytest.approx(510_065_621.724e6)


def test_zonal_polygons_may_overlap_or_be_empty(drivers, layers):
    boxes = [(0, 0, 10, 10), (5, 5, 20, 20), (10, 0, 12, 5), (-0.2, 0.1, -0.1, 0.2)]
    shapes = [
        shapely.box(500_000 + 30 * a, 4_600_000 - 30 * d, 500_000 + 30 * c, 4_600_000 - 30 * b)
        for a, b, c, d in boxes
    ]
    stack = tb.read_stack(drivers)
    soil = raster.reclassify(map=stack["soil"], classes={3: 1}, other=2, labels={1: "peat", 2: "rest"})

    with pytest.warns(tb.ToolboxWarning, match="1 polygon outside"):
        table = raster.zonal(
            stack=[stack["rain"], soil],
            polygons=gpd.GeoDataFrame({"id": list("abcd")}, geometry=shapes, crs=32618),
        )

    assert table.cells.tolist() == [100, 225, 10, 0]
    assert_allclose(table.rain_mean, [*(layers["rain"][b:d, a:c].mean() for a, b, c, d in boxes[:3]), np.nan])
    assert table.soil_peat_area[1] == 900 * (layers["soil"][5:20, 5:20] == 3).sum()


def test_a_distorting_projection_is_refused_where_it_would_give_wrong_metres(tmp_path, layers):
    layer = small(
        tmp_path, layers["rain"], {"crs": "EPSG:3857", "transform": Affine(2, 0, 0, 0, -2, 8_399_783)}
    )
    with pytest.raises(tb.ToolboxError, match="distorts lengths.*raster.align"):
        raster.terrain(map=layer)
    corner = raster.calc(
        layers={"v": layer, "i": np.indices((45, 70)).sum(axis=0)}, expression="i == 0 + 0 * v"
    )
    assert raster.distance(map=corner).read()[0, 50] == pytest.approx(
        50, rel=0.005
    )  # Mercator doubles it here


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("fill(1 / a, 7)", [7, 0.5, 7]),
        ("1 / a > 0", [np.nan, 1, np.nan]),
        ("missing(log(a))", [1, 0, 1]),
        ("min(a ** -1, 3)", [np.nan, 0.5, np.nan]),
    ],
)
def test_what_is_not_finite_is_missing_at_each_step(expression, expected):
    assert_array_equal(
        filled(raster.calc(layers={"a": np.array([[0, 2, np.inf]])}, expression=expression)), [expected]
    )


def test_zonal_says_how_much_of_a_prediction_is_outside(model, layers):
    found = ml.predict(model=model, predictors=layers | {"height": layers["height"] * 1.5})
    zones = np.indices((45, 70))[1] // 35
    table = raster.zonal(stack=found.map, zones=zones)

    shares = [(found.support.read()[zones == zone] == 3).mean() for zone in (0, 1)]
    assert list(table) == ["zone", "cells", "area", "target_mean", "target_outside_share"]
    assert_allclose(table.target_outside_share, shares)
    assert shares[0] < 0.1 < 0.3 < shares[1]


def test_shapes_given_for_a_map_are_not_called_damaged(drivers, tmp_path):
    gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=32618).to_file(tmp_path / "a.gpkg")
    with pytest.raises(tb.ToolboxError, match="holds a table or shapes.*raster.rasterize"):
        raster.zonal(stack=drivers, zones=tmp_path / "a.gpkg")


def test_zonal_keeps_a_layer_apart_from_the_support_that_it_is_named_like(model, layers):
    stack = {
        "target": ml.predict(model=model, predictors=layers).map,
        "target_outside": np.full((45, 70), 7.0),
    }
    table = raster.zonal(stack=stack, zones=np.ones((45, 70), int))
    assert table.target_outside_mean.tolist() == [7] and table.target_outside_share[0] < 1


def test_a_radius_of_less_than_a_cell_is_refused(drivers):
    with pytest.raises(tb.ToolboxError, match="less than a cell.*Give it in metres"):
        raster.focal(map=tb.read_map(drivers, band="rain"), radius=3)
