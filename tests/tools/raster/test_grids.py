"""Align, mosaic, clip and rasterize, against rasterio on whole arrays."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import UTM, filled, landscape, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import features, warp
from rasterio.enums import Resampling

import toolbox as tb
from toolbox.tools import ml, raster, sample


def warped(values, grid, method, **options):
    out = np.full(grid.shape, np.nan)
    source = {"src_transform": UTM["transform"], "src_crs": UTM["crs"], "src_nodata": np.nan}
    warp.reproject(
        values,
        out,
        **source,
        dst_transform=grid.transform,
        dst_crs=grid.crs,
        dst_nodata=np.nan,
        resampling=Resampling[method],
        **options,
    )
    return out


@pytest.mark.parametrize(
    ("size", "values", "classes"), [(20, "bilinear", "nearest"), (150, "average", "mode")]
)
def test_align_equals_gdal_and_never_interpolates_classes(tmp_path, size, values, classes):
    layers = landscape(shape=(500, 700))
    layers["rain"][100:300, 200:330] = np.nan
    shape = 15_000 // size, 21_000 // size
    reference = write_raster(
        tmp_path / "r.tif", {"r": np.zeros(shape)}, transform=Affine(size, 0, 500_003, 0, -size, 4_599_999)
    )

    aligned = raster.align(
        layers=write_raster(tmp_path / "x.tif", layers), reference=reference, categorical="soil"
    )

    assert_allclose(
        filled(aligned["rain"])[:-1, :-1], warped(layers["rain"], aligned.grid, values)[:-1, :-1], atol=1e-8
    )
    assert_array_equal(filled(aligned["soil"]), warped(layers["soil"], aligned.grid, classes))
    assert_array_equal(filled(aligned, 97), filled(aligned))


def test_align_to_another_crs_puts_each_value_in_its_place(tmp_path):
    rows, columns = np.indices((600, 600)) + 0.5
    path = write_raster(tmp_path / "x.tif", {"x": 500_000 + 30 * columns, "y": 4_600_000 - 30 * rows})

    aligned = raster.align(layers=path, crs="EPSG:4326", cell_size=0.0003)

    lon, lat = aligned.grid.coordinates(*(np.indices(aligned.grid.shape) + 0.5))
    expected = np.reshape(warp.transform("EPSG:4326", UTM["crs"], lon.ravel(), lat.ravel()), (2, *lon.shape))
    between_centres = (np.abs(expected[0] - 509_000) < 8950) & (np.abs(expected[1] - 4_591_000) < 8950)
    assert np.abs(filled(aligned, 333) - expected)[:, between_centres].max() < 30 / 5  # GDAL's accuracy
    assert aligned["x"].read().count() == pytest.approx(600**2 * 900 / (33.32 * 25.05), rel=0.01)


@pytest.mark.parametrize("cell", [13, 70])
@pytest.mark.parametrize("method", ["auto", "nearest", "bilinear", "cubic", "average", "min", "max", "sum"])
def test_align_keeps_zero_apart_from_no_value(tmp_path, method, cell):
    zeros = write_raster(tmp_path / "a.tif", {"v": np.zeros((40, 40))})
    transform = Affine(cell, 0, 499_500, 0, -cell, 4_600_500)
    wider = write_raster(
        tmp_path / "b.tif", {"r": np.ones((2200 // cell,) * 2)}, crs=UTM["crs"], transform=transform
    )

    aligned = raster.align(layers=zeros, reference=wider, method=method)

    x, y = aligned.grid.coordinates(*(np.indices(aligned.grid.shape) + 0.5))
    past_the_edge = np.maximum(np.abs(x - 500_600), np.abs(y - 4_599_400)) - 600
    found = filled(aligned)[0]
    assert (found[past_the_edge < 0] == 0).all()
    assert np.isnan(found[past_the_edge > cell]).all()


@pytest.mark.parametrize("cell", [20, 60, 70])
def test_align_shares_out_counts_by_area(tmp_path, cell):
    counts = np.random.default_rng(0).poisson(0.3, (50, 1400)) * 1.0
    counts[10:30, 500:700] = np.nan
    transform = Affine(30, 0, 504_000, 0, -30, 4_599_000)
    path = write_raster(tmp_path / "a.tif", {"v": counts}, crs=UTM["crs"], transform=transform)

    found = filled(raster.align(layers=path, cell_size=cell, method="sum"))[0]

    (height, width), k = found.shape, cell // 10
    ninths = np.full((height * k, width * k), np.nan)
    ninths[:150, :4200] = np.kron(counts, np.full((3, 3), 1 / 9))
    ninths = np.ma.masked_invalid(ninths).reshape(height, k, width, k)
    assert_allclose(found, ninths.sum(axis=(1, 3)).filled(np.nan), atol=1e-8)


@pytest.mark.parametrize("method", ["nearest", "bilinear", "average", "max", "sum"])
@pytest.mark.parametrize(("west", "cell", "width"), [(-180, 5, 72), (0, 5, 72), (-10, 0.5, 40), (170, 2, 10)])
def test_align_leaves_no_seam_in_a_world(tmp_path, method, west, cell, width):
    world, grid = np.random.default_rng(0).random((180, 360)), Affine(cell, 0, west, 0, -cell, 40)
    region = write_raster(tmp_path / "r.tif", {"v": world[:10, :width]}, crs="EPSG:4326", transform=grid)
    found = []
    for start in (0, -180, -90):
        place = {"crs": "EPSG:4326", "transform": Affine(1, 0, start, 0, -1, 90)}
        path = write_raster(tmp_path / f"{start}.tif", {"v": np.roll(world, -start, axis=1)}, **place)
        found.append(filled(raster.align(layers=path, reference=region, method=method)))

    assert np.isfinite(found).all()
    assert_allclose(found[1:], [found[0]] * 2, atol=1e-7)


def test_align_joins_a_world_that_runs_from_0_to_360(tmp_path):
    lon = np.tile(np.arange(360) + 0.5, (180, 1))
    east = write_raster(tmp_path / "a.tif", {"v": lon}, crs="EPSG:4326", transform=Affine(1, 0, 0, 0, -1, 90))
    for west in (-100, -20):
        region = write_raster(
            tmp_path / "b.tif",
            {"r": np.zeros((20, 40))},
            crs="EPSG:4326",
            transform=Affine(1, 0, west, 0, -1, 10),
        )
        assert_allclose(
            filled(raster.align(layers=east, reference=region))[0, 0], (np.arange(40) + west + 0.5) % 360
        )


@pytest.mark.parametrize("overlap", ["first", "last", "mean", "max"])
def test_a_mosaic_places_each_tile_and_settles_overlaps_as_asked(tmp_path, layers, overlap):
    a, b = np.full((2, 55, 100), np.nan)
    layers["rain"][20:30] = np.nan
    a[10:, 30:], b[:45, :70] = layers["rain"], layers["height"]
    moved = Affine(30, 0, 500_900, 0, -30, 4_599_700)
    tiles = [
        write_raster(tmp_path / "a.tif", {"a": layers["rain"]}, transform=moved),
        write_raster(tmp_path / "b.tif", {"b": layers["height"]}),
    ]

    joined = raster.mosaic(tiles=tiles, overlap=overlap)

    both = {"first": a, "last": b, "mean": (a + b) / 2, "max": np.maximum(a, b)}[overlap]
    assert_allclose(filled(joined, 13)[0], np.where(np.isnan(a + b), np.fmax(a, b), both))
    assert joined.grid.transform == UTM["transform"]


@pytest.fixture
def fields():
    shapes = [
        shapely.Point(500_600, 4_599_400).buffer(400),
        shapely.box(500_700, 4_599_000, 501_510, 4_599_500),
    ]
    return gpd.GeoDataFrame({"crop": ["rye", "oat"], "yield": [2.5, 4]}, geometry=shapes, crs=32618)


def burnt(fields, values, **options):
    pairs = zip(fields.geometry, values, strict=True)
    return features.rasterize(
        pairs, (45, 70), fill=np.nan, transform=UTM["transform"], dtype="float64", **options
    )


@pytest.mark.parametrize("all_touched", [False, True])
def test_rasterize_equals_rasterio(drivers, fields, all_touched):
    given = {"table": fields, "reference": drivers, "all_touched": all_touched}
    expected = burnt(fields, fields["yield"], all_touched=all_touched)

    assert_array_equal(filled(raster.rasterize(**given, column="yield"), 7), expected)
    assert_array_equal(filled(raster.rasterize(**given)), ~np.isnan(expected))
    crops = raster.rasterize(**given, column="crop")
    assert_array_equal(filled(crops) == crops.code_of("rye"), expected == 2.5)


def test_clip_keeps_only_the_cells_within_polygons_or_bounds(drivers, layers, fields):
    clipped = raster.clip(stack=drivers, polygons=fields.to_crs(4326))
    boxed = raster.clip(stack=drivers, bounds=[500_030, 4_599_900, 500_100, 9e6])

    assert_array_equal(filled(clipped["rain"], 7), (layers["rain"] * burnt(fields, [1, 1]))[6:34, 6:51])
    assert_array_equal(filled(boxed["rain"]), layers["rain"][:4, 1:4])
    assert boxed.grid.transform.c == 500_030


def test_mistakes_are_named(tmp_path, drivers, layers, fields):
    bow_tie = shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])
    shifted = write_raster(tmp_path / "s.tif", layers, transform=Affine(30, 0, 500_010, 0, -30, 4_600_000))
    far = write_raster(tmp_path / "f.tif", layers, crs="EPSG:32610")
    for call, message in [
        (
            lambda: raster.rasterize(
                table=fields.set_geometry([fields.geometry[0], bow_tie]), reference=drivers
            ),
            r"row 1 \(crop: oat\).*Self-intersection",
        ),
        (lambda: raster.clip(stack=far, polygons=fields), "no shape lies on the grid"),
        (lambda: raster.clip(stack=drivers, bounds=[0, 0, 1, 1]), "bounds miss the stack"),
        (lambda: raster.mosaic(tiles=[drivers, shifted]), "tile 2: .*do not line up.*raster.align"),
        (lambda: raster.align(layers=far, reference=drivers), "does not overlap"),
        (lambda: raster.align(layers=drivers, crs=4326, cell_size=30), "units of the CRS"),
        (lambda: raster.align(layers=drivers), "either the input"),
        (lambda: tb.read_map(raster.clip(stack=drivers, polygons=fields)), "one layer"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            call()


def test_codes_stay_codes_beside_values_that_are_interpolated(drivers):
    aligned = raster.align(layers=drivers, cell_size=20, method="bilinear", categorical=["soil"])
    assert set(aligned["soil"].read().compressed()) == {3, 7, 10, 500}


@pytest.mark.parametrize("cell_size", [30, 20])
@pytest.mark.parametrize("source", ["maps", "table"])
def test_a_layer_declared_categorical_makes_a_new_code_outside(drivers, layers, cell_size, source):
    aligned = raster.align(layers=drivers, cell_size=cell_size, categorical=["soil"])
    stack = tb.Stack([aligned["height"], aligned["soil"]])
    data = {"predictors": stack, "target": aligned["rain"]}
    if source == "table":
        data = {"table": sample.cells(stack=stack, target=aligned["rain"], n=500), "column": "rain"}
    model = ml.fit(**data, n_estimators=3).model

    found = ml.predict(model=model, predictors=layers | {"soil": np.full((45, 70), 8.0)})
    assert (filled(found.reason) == 3).all()
