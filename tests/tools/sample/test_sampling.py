import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import landscape, located, write_raster
from numpy.testing import assert_array_equal
from scipy import ndimage

import toolbox as tb
from toolbox.tools import sample


@pytest.mark.parametrize("tiled", [True, False])
def test_points_equal_rasterio_and_those_outside_are_counted(tmp_path, tiled):
    path = write_raster(tmp_path / "x.tif", landscape(shape=(300, 600)), tiled=tiled)
    x, y = np.random.default_rng(0).uniform([[499_000], [4_590_000]], [[519_000], [4_601_000]], (2, 500))
    with rasterio.open(path) as file:
        expected = np.array(list(file.sample(zip(x, y, strict=True))))

    with pytest.warns(tb.ToolboxWarning, match=f"{np.isnan(expected[:, 0]).sum()} of 500 points lie outside"):
        table = sample.points(table=located(x, y, 32618).to_crs(4326), stack=path)

    assert_array_equal(table[["height", "rain", "soil"]], expected)


def test_swapped_coordinates_get_a_hint_and_longitudes_wrap(tmp_path):
    grid = {"crs": "EPSG:4326", "transform": Affine(1, 0, 280, 0, -1, 10)}
    path = write_raster(tmp_path / "x.tif", {"v": np.arange(100, dtype="int16").reshape(10, 10)}, **grid)

    assert sample.points(table=located([-74.5], [4.5], 4326), stack=path).v.tolist() == [55]
    with pytest.raises(tb.ToolboxError, match="no point lies on the stack.*swapped"):
        sample.points(table=located([4.5], [-74.5], 4326), stack=path)


def test_background_avoids_gaps_masks_and_presences(tmp_path, layers):
    layers["rain"][:10] = np.nan
    path, mask = write_raster(tmp_path / "x.tif", layers), np.indices((45, 70))[1] < 5
    seen = located([500_020], [4_599_500], 32618)

    with pytest.warns(tb.ToolboxWarning, match="Only 174 cells"):
        table = sample.background(stack=path, presences=seen, cells=mask)

    assert table.presence.tolist() == [1] + [0] * (35 * 5 - 1)
    assert_array_equal(table.rain, sample.points(table=table[["geometry"]], stack=path).rain)
    assert table.geometry.is_unique and table.rain.notna().all()


def test_background_is_in_proportion_to_area_whatever_the_blocks(tmp_path):
    grid = {"crs": "EPSG:4326", "transform": Affine(0.25, 0, -180, 0, -0.25, 90)}
    paths = [
        write_raster(tmp_path / f"{t}.tif", {"v": np.ones((720, 1440), "uint8")}, tiled=t, **grid)
        for t in (True, False)
    ]

    a, b, other = (
        sample.background(stack=p, n=5000, seed=s) for p, s in zip(paths * 2, (1, 1, 2), strict=False)
    )

    assert (a.geometry.y.abs() < 30).mean() == pytest.approx(0.5, abs=0.02)
    assert a.geometry.equals(b.geometry) and not a.geometry.equals(other.geometry)


@pytest.mark.parametrize("design", ["random", "stratified", "balanced"])
@pytest.mark.parametrize("seed", range(3))
def test_a_smaller_sample_is_part_of_a_larger_one_whatever_the_blocks(tmp_path, design, seed):
    classes = np.random.default_rng(seed).choice(np.uint8([0, 1, 2, 9]), (600, 700), p=[0.6, 0.2, 0.02, 0.18])
    tiles, strips = (
        write_raster(tmp_path / f"{t}.tif", {"t": classes}, tiled=t, nodata=9) for t in (True, False)
    )

    def drawn(path, n):
        table = sample.cells(stack={"v": path}, target=path, design=design, n=n, seed=seed)
        return set(zip(table.geometry.x, table.geometry.y, strict=True))

    assert drawn(tiles, 300) == drawn(strips, 300) < drawn(tiles, 20_000) == drawn(strips, 20_000)


def test_polygons_give_their_cells_and_keep_their_id(drivers, layers):
    shapes = [
        shapely.box(500_000, 4_599_940, 500_090, 4_600_000),
        shapely.box(500_301, 4_599_991, 500_304, 4_599_994),
    ]
    fields = gpd.GeoDataFrame({"crop": ["rye", "oat"]}, geometry=shapes, crs=32618).to_crs(4326)

    table = sample.points(table=fields, stack=drivers)

    assert (table.crop.tolist(), table.polygon.tolist()) == (["rye"] * 6 + ["oat"], [0] * 6 + [1])
    assert table.rain.tolist() == [*layers["rain"][:2, :3].ravel(), layers["rain"][0, 10]]


@pytest.fixture
def rare(tmp_path):
    layers = landscape(shape=(300, 600))
    is_present = np.zeros((300, 600), "uint8")
    is_present[100:160, 200:260] = 1  # 2% of the cells
    return (
        write_raster(tmp_path / "x.tif", layers, tiled=True),
        write_raster(tmp_path / "t.tif", {"t": is_present}),
        is_present,
    )


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({"design": "stratified"}, [980, 20]),
        ({"design": "balanced"}, [500, 500]),
        ({"design": "balanced", "n": 7500}, [3600, 3600]),
        ({"design": "prevalence", "prevalence": 0.1}, [900, 100]),
    ],
)
def test_designs_give_their_shares(rare, settings, counts):
    table = sample.cells(stack=rare[0], target=rare[1], **{"n": 1000} | settings)

    assert np.bincount(table.t).tolist() == counts
    assert_array_equal(
        table[["t", "rain"]],
        sample.points(table=table[["geometry"]], stack=[rare[1], rare[0]])[["t", "rain"]],
    )


def test_absences_lie_within_a_distance_of_presences(rare):
    table = sample.cells(stack=rare[0], target=rare[1], design="balanced", n=2000, within=300)
    rows, columns = (
        ((4_600_000 - table.geometry.y) // 30).astype(int),
        ((table.geometry.x - 500_000) // 30).astype(int),
    )
    assert ndimage.distance_transform_edt(rare[2] == 0, 30)[rows, columns].max() == 300


def test_a_systematic_sample_is_a_lattice_that_thins_towards_the_poles(tmp_path, rare):
    table = sample.cells(stack=rare[0], design="systematic", n=1800)
    assert len(table) == 1800
    assert set(np.diff(np.unique(table.geometry.x))) == set(np.diff(np.unique(table.geometry.y))) == {300}

    grid = {"crs": "EPSG:4326", "transform": Affine(0.5, 0, -180, 0, -0.5, 90)}
    world = sample.cells(
        stack=write_raster(tmp_path / "w.tif", {"v": np.ones((360, 720))}, **grid),
        design="systematic",
        n=5000,
    )
    assert (len(world), (world.geometry.y.abs() < 30).mean()) == pytest.approx((5000, 0.5), rel=0.06)
