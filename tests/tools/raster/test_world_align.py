"""Aligning across the antimeridian and at the poles. Each cell holds its own place in space."""

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from helpers import centres_in, filled, located, lonlat, placed
from numpy.testing import assert_allclose

from toolbox.tools import raster, sample


def square(crs, west, north, cell, side=80):
    return (side, side), {"crs": crs, "transform": Affine(cell, 0, west, 0, -cell, north)}


WORLDS = {"world": ((360, 720), lonlat(-180, 90, 0.5)), "world from 0": ((360, 720), lonlat(0, 90, 0.5))}
PARTS = {
    "fiji": square("EPSG:32760", 500_000, 8_500_000, 10_000),
    "pacific": ((60, 80), lonlat(160.1, 0, 0.5)),
    "pacific in the west": ((60, 80), lonlat(-200.1, 0, 0.7)),
    "mercator beyond 180": square("EPSG:3857", 18e6, 0, 50_000),
    "arctic": square("EPSG:3413", -2e6, 2e6, 50_000),
    "coarse arctic": square("EPSG:3413", -3e6, 3e6, 200_000, 30),
    "antarctic": square("EPSG:3031", -2.5e6, 2e6, 50_000),
    "beside the pole": square("EPSG:3413", 2e4, 1e6, 25_000),
    "mollweide": ((120, 240), {"crs": "ESRI:54009", "transform": Affine(15e4, 0, -18e6, 0, -15e4, 9e6)}),
}


def directions(grid):
    lon, lat = np.radians(np.nan_to_num(centres_in(grid, 4326), posinf=np.nan))
    return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def globe(size, place):
    grid = placed({"a": np.ones(size)}, **place).grid
    return placed(dict(zip("xyz", directions(grid), strict=True)), **place)


def degrees_off(aligned):
    return np.degrees(np.linalg.norm(filled(aligned) - directions(aligned.grid), axis=0))


@pytest.mark.parametrize("method", ["auto", "nearest", "average"])
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("world", WORLDS)
def test_a_world_fills_any_grid(world, part, method):
    reference = globe(*PARTS[part])
    aligned = raster.align(layers=globe(*WORLDS[world]), reference=reference, method=method)

    on_earth = ~reference["x"].read().mask
    assert (aligned["x"].read().mask == ~on_earth).all()
    assert np.quantile(degrees_off(aligned)[on_earth], 0.99) < 0.5
    assert degrees_off(aligned)[on_earth].max() < (6 if part == "mollweide" else 0.8)


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("world", WORLDS)
def test_any_grid_finds_its_place_in_a_world(world, part):
    source, reference = globe(*PARTS[part]), globe(*WORLDS[world])
    aligned = raster.align(layers=source, reference=reference, method="nearest")

    lon, lat = centres_in(reference.grid, 4326)
    with pytest.warns(UserWarning, match="point"):
        expected = sample.points(table=located(lon.ravel(), lat.ravel(), 4326), stack=source)["x"].notna()
    assert aligned["x"].read().count() == pytest.approx(expected.sum(), rel=0.01)
    assert np.nanmax(degrees_off(aligned)) < 6
    assert np.nanmedian(degrees_off(aligned)) < 1


@pytest.mark.parametrize("cell_size", [None, 0.2])
@pytest.mark.parametrize(
    ("part", "bounds"),
    [
        ("fiji", (177, -20.8, 184.7, -13.4)),
        ("arctic", (-180, 64.3, 180, 90)),
        ("antarctic", (-180, -90, 180, -61.1)),
    ],
)
def test_a_new_lon_lat_grid_covers_its_source_and_no_more(part, bounds, cell_size):
    aligned = raster.align(layers=globe(*PARTS[part]), crs="EPSG:4326", cell_size=cell_size)
    assert_allclose(aligned.grid.bounds, bounds, atol=0.5 if cell_size else 2)
    assert np.nanmax(degrees_off(aligned)) < (0.5 if cell_size else 1.5)


@pytest.mark.parametrize(
    "crs", ["EPSG:3413", "EPSG:3031", "EPSG:3857", "ESRI:54009", "EPSG:32760", "EPSG:6933"]
)
@pytest.mark.parametrize("world", WORLDS)
def test_a_world_goes_to_any_crs(world, crs):
    aligned = raster.align(layers=globe(*WORLDS[world]), crs=crs, cell_size=100_000)
    assert 500 < aligned["x"].read().count() < 200_000
    assert np.nanquantile(degrees_off(aligned), 0.99) < 1
    if crs == "ESRI:54009":
        assert aligned["x"].read().count() * 1e10 == pytest.approx(5.11e14, rel=0.01)


@pytest.mark.parametrize("method", ["average", "max", "sum", "mode"])
def test_a_turned_grid_gets_the_statistic_of_the_cells_whose_centres_it_holds(method):
    cells = np.random.default_rng(0).integers(0, 4, (300, 300)) * 1.0
    turned = Affine.translation(500_000, 4_600_000) @ Affine.rotation(40) @ Affine.scale(30, -30)
    source = placed({"a": cells}, transform=turned)
    how = {"categorical": "a"} if method == "mode" else {"method": method}

    aligned = raster.align(layers=source, cell_size=300, **how)

    columns, rows = np.floor(~aligned.grid.transform @ centres_in(source.grid, 32618)).astype(int)
    groups = pd.Series(cells.ravel()).groupby([rows.ravel(), columns.ravel()])
    expected = groups.agg({"average": "mean", "mode": lambda own: own.mode()[0]}.get(method, method))
    assert_allclose(filled(aligned)[0][*zip(*expected.index, strict=True)], expected)


@pytest.mark.parametrize("method", ["bilinear", "average"])
def test_a_cylindrical_world_leaves_no_gap_at_its_seam(method):
    cell = 17_367_530.45 / 482
    ease = globe(
        (406, 964), {"crs": "EPSG:6933", "transform": Affine(cell, 0, -482 * cell, 0, -cell, 203 * cell)}
    )
    aligned = raster.align(
        layers=ease, reference=globe(*square("EPSG:32760", 0, 9e6, 70_000, 25)), method=method
    )
    assert degrees_off(aligned).max() < 0.25


@pytest.mark.parametrize("part", ["fiji", "arctic", "antarctic"])
def test_counts_keep_their_total(part):
    size, place = PARTS[part]
    aligned = raster.align(layers=placed({"n": np.ones(size)}, **place), crs=4326, cell_size=1, method="sum")
    assert aligned.read().sum() == pytest.approx(size[0] * size[1], rel=0.02)
