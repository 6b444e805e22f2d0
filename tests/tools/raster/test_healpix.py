"""Archives of HEALPix cells, against pyproj, healpix-geo and pandas."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
import xdggs
from affine import Affine
from healpix_geo.nested import lonlat_to_healpix
from helpers import UTM, centres_in, filled, lonlat, placed, shared, write_raster
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.base import feedback
from toolbox.tools import ml, raster, sample
from toolbox.tools.raster.archives import writing
from toolbox.values.raster.description import Category

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:Consolidated metadata")]


def open_depth(depth, name="a.zarr"):
    return xr.open_zarr(name, group=str(depth), chunks=None).load()


def find_ids(grid, depth):
    lon, lat = centres_in(grid, 4326)
    return lonlat_to_healpix(lon.ravel(), lat.ravel(), depth, ellipsoid="WGS84").astype(np.int64)


def assert_holds(found, cells):
    """`cells` has a row for each cell of the map, with its id and what it adds to each variable."""
    expected = cells.groupby("id").sum()
    assert_array_equal(found.cell_ids, expected.index)
    for name, sums in expected.items():
        assert_allclose(found[name], sums, rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("is_tiled", [True, False])
def test_each_depth_holds_the_sums_of_the_cells_whose_centre_it_has(is_tiled, monkeypatch):
    # Short chunks make parents whose children arrive apart.
    monkeypatch.setattr(writing, "_LONGEST_CHUNK", 1024)
    rng = np.random.default_rng(0)
    carbon = np.where(rng.random((300, 280)) < 0.5, np.nan, rng.gamma(2, size=(300, 280)))
    cover = rng.choice([1, 2, 5, np.nan], carbon.shape)
    carbon[:40] = cover[:30] = np.nan
    stack = tb.read_stack(write_raster("a.tif", {"carbon": carbon, "cover": cover}, tiled=is_tiled))
    legend = {1: Category("wet forest"), 2: Category("wet forest"), 3: Category("ice")}
    layers = [replace(stack["carbon"], units="kg m-2"), replace(stack["cover"], categories=legend)]
    tb.save({"a.zarr": raster.healpix(stack=tb.Stack(layers), depth=17, coarsest=13)})

    areas = {
        "carbon_total": np.nan_to_num(carbon),
        "carbon_area": ~np.isnan(carbon),
        "cover_area": ~np.isnan(cover),
        "cover_wet_forest_area": cover <= 2,
        "cover_ice_area": cover == 3,
        "cover_5_area": cover == 5,
    }
    cells = pd.DataFrame({name: 900.0 * each.ravel() for name, each in areas.items()})
    assert sorted(path.name for path in Path("a.zarr").glob("[0-9]*")) == ["13", "14", "15", "16", "17"]
    for depth in range(13, 18):
        found = open_depth(depth)
        assert_holds(found, cells.assign(id=find_ids(stack.grid, depth))[cells.any(axis=1)])
        assert_allclose(found.carbon_mean, found.carbon_total / found.carbon_area)
        assert set(found.data_vars) == {*areas, "carbon_mean"}
    assert (found.carbon_mean.units, found.carbon_total.units) == ("kg m-2", "(kg m-2) m2")


def test_xdggs_opens_each_depth_of_a_world_whose_area_is_the_earth_s():
    values = np.random.default_rng(0).random((90, 180))
    tb.save({"a.zarr": raster.healpix(stack=placed({"a": values}, **lonlat(0, 90, 2)))})

    # The earth's area between parallels is that of its equal-area cylinder.
    x, y = pyproj.Proj("+proj=cea +ellps=WGS84")(np.full(91, 2), np.arange(90, -91, -2))
    total = (values * x[0] * -np.diff(y)[:, None]).sum()
    assert not Path("a.zarr/4").exists()
    for depth in range(4):
        found = xdggs.decode(open_depth(depth), convention="zarr", name="cell_ids")  # 0.6 needs the name.
        assert found.dggs.grid_info.level == depth and found.dggs.grid_info.indexing_scheme == "nested"
        assert_array_equal(found.cell_ids, np.arange(12 * 4**depth))
        assert_allclose([found.a_total.sum(), found.a_area.sum()], [total, 5.10065621724e14], rtol=1e-9)
        here = found.dggs.sel_latlon(np.array([41.0]), np.array([11.0])).cell_ids
        assert here == lonlat_to_healpix(np.array([11.0]), np.array([41.0]), depth, ellipsoid="WGS84")


PLACES = {
    "UTM": (UTM["crs"], 500_000, 4_600_000, 30),
    "the date line": ("EPSG:32660", 820_000, 30_000, 500),
    "the pole": ("EPSG:3413", -90_000, 80_000, 1000),
    "where base cells meet": ("EPSG:4326", -0.7, 42.6, 0.01),
    "a whole continent": ("EPSG:3035", 2e6, 5e6, 20_000),
    "another datum": ("EPSG:27700", 300_000, 500_000, 50),
    "Mercator": ("EPSG:3857", 19.9e6, 9e6, 2000),
}


@pytest.mark.parametrize("place", PLACES)
def test_interpolated_places_give_the_same_cells_as_projecting_each_centre(place):
    rng, (crs, west, north, cell) = np.random.default_rng(len(place)), PLACES[place]
    for angle, depth in zip([0, 0, 30], [24, *rng.integers(4, 18, 2).tolist()], strict=True):
        transform = Affine(cell, 0, west, 0, -cell, north) @ Affine.rotation(angle)
        stack = placed({"a": rng.random((150, 170))}, crs=crs, transform=transform)
        found = raster.zonal(stack=stack, depth=depth, statistics=["sum"])

        expected = pd.Series(filled(stack).ravel()).groupby(find_ids(stack.grid, depth)).sum()
        assert_array_equal(found["healpix"], expected.index)
        assert_allclose(found["a_sum"], expected)


def test_cells_whose_centre_is_off_the_earth_are_reported():
    stack = placed({"a": np.ones((18, 36))}, crs="ESRI:54009", transform=Affine(1e6, 0, -18e6, 0, -1e6, 9e6))
    off = (~np.isfinite(centres_in(stack.grid, 4326)[0])).sum()
    with feedback.collect_notes() as notes:
        tb.save({"a.zarr": raster.healpix(stack=stack, depth=1)})

    assert any(f"leaves out {off} cells" in note.text and note.is_warning for note in notes)


def test_a_map_without_values_gives_empty_depths():
    tb.save({"a.zarr": raster.healpix(stack=placed({"a": np.full((3, 3), np.nan)}), depth=1)})

    assert open_depth(0).a_total.size == open_depth(1).a_total.size == 0


@pytest.mark.parametrize(
    ("options", "settings", "message"),
    [
        ({}, {"depth": 18}, "depth 18 is finer than the cells of the stack.* Set depth to 17 or less"),
        ({}, {"coarsest": 18}, "Set coarsest to 17 or less"),
        ({}, {"depth": 5, "coarsest": 6}, "coarsest is 6, which is finer than depth 5"),
        ({"crs": "none"}, {}, "need a stack with a CRS"),
        ({"crs": "local"}, {}, "CRS that places it on the earth"),
    ],
)
def test_impossible_archives_are_refused_before_any_work(drivers, options, settings, message):
    with pytest.raises(tb.ToolboxError, match=message):
        raster.healpix(stack=tb.read_stack(drivers, **options), **settings)


def test_an_archive_replaces_an_archive_but_not_its_input_and_is_no_raster(layers):
    tb.save({"map.zarr": placed(layers)["rain"]})
    for depth in 3, 2:
        archive = raster.healpix(stack="map.zarr", depth=depth)
        tb.save({"a.zarr": archive})

    assert not Path("a.zarr/3").exists()
    with pytest.raises(tb.ToolboxError, match="is an input"):
        tb.save({"map.zarr": archive})
    with pytest.raises(tb.ToolboxError, match=r"End the name in one of: \.zarr"):
        tb.save({"a.nc": archive})
    with pytest.raises(tb.ToolboxError, match="HEALPix cells"):
        tb.read_stack("a.zarr")
    Path("a.zarr/2/notes.txt").touch()
    with pytest.raises(tb.ToolboxError, match=r"notes\.txt, which the toolbox did not write"):
        tb.save({"a.zarr": archive})


def test_a_graph_checks_the_depth_and_caches_the_archive(drivers):
    graph = """
    format: 1
    inputs: {drivers: {stack: drivers.tif, categorical: [soil]}}
    nodes: {cells: {tool: raster.healpix, inputs: {stack: drivers}, settings: {depth: 15, coarsest: 15}}}
    outputs: {a.zarr: cells}
    """
    Path("g.yaml").write_text(graph)
    for folder, computed in ("first", 1), ("second", 0):
        tb.run("g.yaml", folder)
        assert json.loads(Path(folder, "run.json").read_text())["blocks"]["computed"] == computed
        assert open_depth(15, f"{folder}/a.zarr").rain_area.sum() == 45 * 70 * 900

    Path("g.yaml").write_text(graph.replace("depth: 15", "depth: 19"))
    with pytest.raises(tb.ToolboxError, match=r"g\.yaml:4.* finer than the cells"):
        tb.run("g.yaml")


def assert_holds_support(predicted, depth, cell_area):
    states, found = filled(predicted.states).ravel(), open_depth(depth)
    words = {1: "supported", 2: "review", 3: "outside"}
    areas = {f"{predicted.name}_support_{word}_area": states == state for state, word in words.items()}
    cells = pd.DataFrame(areas) * cell_area
    assert_holds(found, cells.assign(id=find_ids(predicted.grid, depth))[states > 0])
    assert found[f"{predicted.name}_area"].ancillary_variables == " ".join(areas)


def test_support_states_get_their_areas_also_where_outside_cells_are_masked(model, layers):
    layers["height"][:20] += 30
    predicted = ml.predict(model=model, predictors=placed(layers), support="mask").map
    tb.save({"a.zarr": raster.healpix(stack=predicted, depth=15, coarsest=15)})

    assert_holds_support(predicted, 15, 900)
    assert open_depth(15).target_mean.isnull().any()


def test_north_carolina_s_land_cover_is_archived_with_its_support():
    folder = shared("real/north-carolina")
    bands = tb.read_stack(sorted(folder.glob("lsat7*.tif")))
    table = sample.points(table=folder / "landsat96_points.shp", stack=bands)
    model = ml.fit(table=table, column="label", n_estimators=5).model
    tb.save({"map.nc": ml.predict(model=model, predictors=bands).map})
    predicted = tb.read_map("map.nc")
    tb.save({"a.zarr": raster.healpix(stack=predicted, depth=16, coarsest=15)})

    assert_holds_support(predicted, 16, 28.5**2)
    for code, category in predicted.categories.items():
        area = open_depth(15)[f"label_{category.name}_area"].sum()
        assert_allclose(area, (filled(predicted) == code).sum() * 28.5**2, rtol=1e-9)
