"""What lies on, under and beside a map is in its right place, in any CRS."""

import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import carbon_plots, landscape, lonlat, shapes_of, write_raster
from matplotlib import colormaps
from numpy.testing import assert_allclose, assert_array_equal
from preview_helpers import Previews, colour_at, tile_server
from pyproj import Geod, Transformer

import toolbox as tb
from toolbox.tools import cv, ml

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

GRIDS = {
    "utm": {"crs": "EPSG:32618", "transform": Affine(300, 0, 500_000, 0, -300, 4_600_000)},
    "feet": {"crs": "EPSG:2264", "transform": Affine(1000, 0, 2_000_000, 0, -1000, 800_000)},
    "north": lonlat(10, 61, 0.004),
    "fiji": lonlat(179.5, -16, 0.004),
    "mercator": {"crs": "EPSG:3857", "transform": Affine(500, 0, 1_000_000, 0, -500, 8_400_000)},
    "turned": {"crs": "EPSG:3031", "transform": Affine(240, 180, -2_000_000, 180, -240, 1_000_000)},
}
FIRST_TILE = {"z": 0, "x": 0, "y": 0}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def locate(grid, rows, columns):
    """Longitudes and latitudes, by pyproj alone."""
    to_lonlat = Transformer.from_crs(grid["crs"], 4326, always_xy=True)
    return np.array(to_lonlat.transform(*(grid["transform"] @ (np.asarray(columns), np.asarray(rows)))))


def locate_pixels(grid, picture):
    """Of the first tile at zoom 0."""
    rows, columns = np.indices(picture.shape[:2]) + 0.5
    return locate(grid, rows * 256 / picture.shape[0], columns * 256 / picture.shape[1])


def open_map(folder, grid, more=""):
    write_raster(folder / "m.tif", {"m": np.random.default_rng(0).random((256, 256))}, **grid)
    previews = Previews(folder, f"inputs: {{m: {{map: m.tif}}, {more}}}")
    return previews, previews.compute("m")


def colours_at(picture, rows, columns, span=256):
    height, width, _ = picture.shape
    return picture[
        (np.asarray(rows) * height / span).astype(int), (np.asarray(columns) * width / span).astype(int)
    ]


@pytest.mark.parametrize("name", GRIDS)
def test_the_scale_is_true_on_the_ground_across_and_down(tmp_path, name):
    previews, value = open_map(tmp_path, GRIDS[name])

    scale = previews.get("/scale", value, row=128, column=128)

    lon, lat = locate(GRIDS[name], [128, 128, 129], [128, 129, 128])
    across, down = Geod(ellps="WGS84").inv([lon[0]] * 2, [lat[0]] * 2, lon[1:], lat[1:])[2]
    assert scale == {"length": pytest.approx(across, rel=1e-3), "unit": "m"}
    assert previews.get("", value)["grid"]["tileWidth"] / 256 == pytest.approx(across / down, rel=0.01)


@pytest.mark.parametrize("name", GRIDS)
def test_the_base_map_lies_right(tmp_path, name):
    previews, value = open_map(tmp_path, GRIDS[name])
    with tile_server(period=0.5) as server:
        picture = previews.get("/base/tile", value, address=server.address, **FIRST_TILE)

    expected = colour_at(*locate_pixels(GRIDS[name], picture), period=0.5)
    assert_allclose(
        picture[..., :2], np.moveaxis(expected, 0, -1), atol=2
    )  # A shift of a pixel gives 3 or more.
    assert (picture[..., 3] == 255).all() and len(server.asked) <= 9


def test_a_base_map_may_count_from_the_south_or_end_early_and_its_faults_are_named(tmp_path):
    previews, value = open_map(tmp_path, GRIDS["utm"])

    def ask(address):
        return previews.get("/base/tile", value, address=address, **FIRST_TILE)

    with tile_server(period=2, deepest=7) as server:
        picture = ask(server.origin + "/tms/{z}/{x}/{-y}")
        assert "has no tile for this place" in ask(server.origin + "/wrong/{z}/{x}/{y}")
        refusal = ask(server.origin + "/private/{z}/{x}/{y}?key=secret")
        assert "holds {z}, {x} and {y}" in ask(server.origin + "/xyz/0/0/0")
    assert_allclose(picture[..., 1], colour_at(*locate_pixels(GRIDS["utm"], picture), period=2)[1], atol=3)
    assert "403" in refusal and "secret" not in refusal
    assert "starts with http" in ask(f"{tmp_path.as_uri()}/{{z}}/{{x}}/{{y}}")


def test_without_a_crs_no_metres_are_claimed_and_no_base_map_is_asked_for(tmp_path):
    previews, value = open_map(tmp_path, GRIDS["utm"] | {"crs": None})
    with tile_server(period=1) as server:
        assert "reader option crs" in previews.get("/base/tile", value, address=server.address, **FIRST_TILE)
    assert not server.asked
    assert previews.get("/scale", value, row=0, column=0) == {"length": 300, "unit": "map units"}


@pytest.mark.parametrize("name", GRIDS)
def test_a_second_map_on_another_grid_shows_the_same_places(tmp_path, name):
    world = np.random.default_rng(1).integers(0, 256, (720, 1440)).astype("uint8")
    write_raster(tmp_path / "world.tif", {"world": world}, **lonlat(-180, 90, 0.25))
    previews, view = open_map(tmp_path, GRIDS[name], "world: {map: world.tif}")
    other = previews.compute("world")

    picture = previews.get(
        "/tile", other, view, low=0, high=255, ramp="magma", is_reversed=True, **FIRST_TILE
    )
    cell = previews.get("/cell", other, view, row=200.5, column=190.5)

    lon, lat = locate_pixels(GRIDS[name], picture)
    values = world[((90 - lat) * 4).astype(int), ((lon + 180) % 360 * 4).astype(int)]
    is_same = np.abs(picture - colormaps["magma"](255 - values, bytes=True)).max(axis=2) <= 3
    assert is_same.mean() > 0.99  # A pixel's centre may lie on the edge of a cell.
    assert cell["values"] == [["world", values[200, 190]]]


@pytest.mark.parametrize("name", GRIDS)
def test_shapes_are_outlined_where_they_lie(tmp_path, name):
    def place(rows, columns):
        lon, lat = locate(GRIDS[name], rows, columns)
        return np.c_[(lon + 180) % 360 - 180, lat]

    crossed = shapely.Polygon(place([20, 60, 20, 60], [20, 20, 60, 60]))
    mixed = shapely.GeometryCollection(
        [shapely.MultiPoint(place([200], [30])), shapely.LineString(place([100, 120], [100, 160]))]
    )
    shapes_of([crossed, None, mixed]).to_parquet(tmp_path / "s.parquet")
    previews, view = open_map(tmp_path, GRIDS[name], "s: {table: s.parquet}")

    picture = previews.get("/shapes/tile", previews.compute("s"), view, colour="#FF8800", **FIRST_TILE)

    assert_array_equal(colours_at(picture, [40, 40, 200, 110], [20, 40, 30, 130]), [[255, 136, 0, 255]] * 4)
    assert not colours_at(picture, [40, 20, 200, 110], [28, 40, 60, 30]).any()


def test_shapes_that_miss_the_map_say_so(tmp_path):
    shapes_of([shapely.Point(41.5, -75)]).to_parquet(tmp_path / "s.parquet")
    previews, view = open_map(tmp_path, GRIDS["utm"], "s: {table: s.parquet}")
    assert "Check their crs" in previews.get("/shapes/tile", previews.compute("s"), view, **FIRST_TILE)


RECORDS = """
inputs:
  plots: {table: plots.parquet}
  drivers: {stack: drivers.tif}
nodes:
  blocks: {tool: cv.blocks, settings: {size: 500}}
  fit: {tool: ml.fit, inputs: {table: plots, cv: blocks}, settings: {column: carbon, n_estimators: 4}}
  predict: {tool: ml.predict, inputs: {model: fit.model, predictors: drivers}}
  doubled: {tool: raster.calc, inputs: {layers: {c: predict.map}}, settings: {expression: 2 * c}}
"""


@pytest.mark.parametrize("task", ["values", "classes"])
def test_records_are_drawn_by_their_fold_and_their_error(tmp_path, task):
    layers = landscape(shape=(60, 60))
    write_raster(tmp_path / "drivers.tif", layers)
    plots = carbon_plots(layers, 600).query("(x // 30) % 3 == 0 and (y // 30) % 3 == 0")
    plots["carbon"] = plots.carbon if task == "values" else np.where(plots.carbon > 2, "rich", "poor")
    table = shapes_of(
        shapely.points(plots[["x", "y"]]), 32618, **plots.drop(columns=["x", "y"]).to_dict("list")
    )
    table.to_crs(4326).to_parquet(tmp_path / "plots.parquet")
    previews = Previews(tmp_path, RECORDS)
    value = previews.compute("doubled.map")
    read = tb.read_table(tmp_path / "plots.parquet")
    held = ml.fit(table=read, column="carbon", cv=cv.blocks(size=500), n_estimators=4).heldout

    def draw(by):
        picture = previews.get("/records/tile", value, by=by, z=2, x=0, y=0)
        legend = previews.get("/records/legend", value, by=by)
        named = {each["name"]: [*bytes.fromhex(each["colour"][1:]), 255] for each in legend["categories"]}
        return colours_at(picture, *np.add(np.divmod(plots.index, 60), 0.5), span=64), legend, named

    assert previews.get("/records", value)[0]["colourings"] == ["fold", "error", "observation"]
    assert previews.get("/records", previews.compute("drivers")) == []
    dots, _, named = draw("fold")
    assert_array_equal(dots, [named[str(fold)] for fold in held.fold])
    dots, legend, named = draw("error")
    if task == "values":
        shares = 0.5 + (held.observed - held.prediction) / (2 * legend["stretch"]["high"])
        assert_allclose(dots, colormaps["RdBu"](shares.clip(0, 1), bytes=True), atol=6)
    else:
        assert_array_equal(
            dots, [named["right" if same else "wrong"] for same in held.observed == held.prediction]
        )
