"""Far-apart shapes, wide strips, many tiles, zones and categories cost what the job needs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import UTM, filled, peak_megabytes, placed, shapes_of, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import features

import toolbox as tb
from toolbox.tools import ml, raster, sample
from toolbox.values import Map, Operation

pytestmark = pytest.mark.usefixtures("here")
SIDE = 20_000


class Rows(Operation):
    """A huge map that holds each cell's row, and counts the cells that are asked for."""

    def __init__(self, side):
        self.grid, self.cells = tb.Grid(side, side, UTM["transform"], rasterio.CRS.from_epsg(32618)), 0
        self.stored_width = 256

    def compute(self, block, output):
        self.cells += block.window.height * block.window.width
        rows = np.arange(block.window.height, dtype=np.float32)[:, None] + block.window.top
        return np.ma.MaskedArray(np.broadcast_to(rows, block.window.shape), False)


def huge(side=SIDE):
    return Map(Rows(side), None, "row", np.dtype(np.float32), holds="values")


def on_grid(*shapes, transform=UTM["transform"]):
    """From shapes in columns and rows."""
    moved = shapely.transform(shapes, lambda xy: np.column_stack(transform @ tuple(xy.T)))
    return shapes_of(moved, UTM["crs"], k=np.arange(len(shapes)))


PARTS = shapely.MultiPolygon([shapely.box(at, at, at + 10, at + 10) for at in (0, SIDE - 10)])
SLIVER = shapely.Polygon([(0, -0.4), (SIDE, SIDE - 0.4), (SIDE, SIDE + 0.4), (0, 0.4)])
ROWS = [np.r_[0:10, SIDE - 10 : SIDE].repeat(10), np.arange(SIDE)]


@pytest.mark.parametrize(("shape", "rows"), zip([PARTS, SLIVER], ROWS, strict=True), ids=["parts", "sliver"])
def test_a_polygon_costs_only_the_blocks_that_it_touches(shape, rows):
    layer = huge()
    with tb.use_threads(1), peak_megabytes() as peak:
        records = sample.points(table=on_grid(shape), stack=layer)
        table = raster.zonal(polygons=on_grid(shape), stack=layer, statistics=["sum"])
    assert_array_equal(records["row"], rows)
    assert table[["cells", "row_sum"]].to_numpy().tolist() == [[len(rows), rows.sum()]]
    assert layer.operation.cells < SIDE**2 / 10
    assert peak() < 100


def test_a_saved_table_of_far_zones_leaves_out_the_blocks_between():
    on_grid(PARTS).to_file("parts.gpkg")
    Path("g.yaml").write_text(
        "format: 1\ninputs: {parts: {table: parts.gpkg}, row: {stack: parts.gpkg}}\n"
        "nodes: {sums: {tool: raster.zonal, inputs: {polygons: parts, stack: row}}}\n"
        "outputs: {sums.csv: sums}"
    )
    layer = huge()
    assert tb.read_table(tb.run("g.yaml", set={"row": layer}).files[0])["cells"].tolist() == [200]
    assert layer.operation.cells <= 2 * 512**2


def test_a_polygon_of_more_cells_than_memory_holds_is_refused():
    with pytest.raises(tb.ToolboxError, match=r"1,000,000,000,000 cells.*raster\.zonal"):
        sample.points(table=on_grid(shapely.box(0, 0, 10**6, 10**6)), stack=huge(10**6))


@pytest.mark.parametrize("turn", [0, 25])
def test_shapes_in_parts_cover_the_cells_that_gdal_burns(turn):
    rng, transform = np.random.default_rng(turn), UTM["transform"] @ Affine.rotation(turn)
    line = shapely.LineString(rng.uniform(0, 200, (4, 2)))
    blobs = shapely.MultiPoint(rng.uniform(-10, 210, (9, 2)))
    shapes = on_grid(
        line.buffer(1.3), blobs.buffer(14), line.envelope.boundary.buffer(2), transform=transform
    )
    layer = placed({"cell": np.arange(40_000.0).reshape(200, 200)}, transform=transform)
    burnt = [features.rasterize([shape], (200, 200), transform=transform) for shape in shapes.geometry]
    expected = [np.flatnonzero(cells) for cells in burnt]
    assert_array_equal(sample.points(table=shapes, stack=layer)["cell"], np.concatenate(expected))
    sums = raster.zonal(polygons=shapes, stack=layer, statistics=["sum"])["cell_sum"]
    assert sums.tolist() == [cells.sum() for cells in expected]

    mixed = on_grid(
        shapely.GeometryCollection([blobs, line.buffer(1.3)]), blobs.buffer(3), transform=transform
    )
    pairs = zip(mixed.geometry, mixed["k"], strict=True)
    found = raster.rasterize(table=mixed, reference=layer, column="k", fill=9).read(block=32)
    assert_array_equal(found, features.rasterize(pairs, (200, 200), fill=9, transform=transform))


def test_wide_rows_of_many_layers_wait_on_the_disk(monkeypatch):
    monkeypatch.setattr("toolbox.io.one_pass.MOST_BYTES_IN_MEMORY", 2**20)
    cells = (np.arange(300)[:, None] + np.arange(6000) % 97).astype(np.float32)
    layers = {f"b{i}": cells + i for i in range(8)}  # a row of tiles takes 49 MB
    wide = tb.read_stack(write_raster("wide.tif", layers))
    with tb.use_threads(1), peak_megabytes() as peak:
        tb.save({"out/all.tif": wide, "out/one.tif": wide["b3"]})
    assert peak() < 35
    assert sorted(file.name for file in Path("out").iterdir()) == ["all.tif", "one.tif"]
    with rasterio.open("out/all.tif") as saved:
        assert np.array_equal(saved.read(), list(layers.values()))


@pytest.mark.parametrize("overlap", ["first", "last", "mean", "min", "max"])
def test_small_tiles_of_a_mosaic_cost_only_their_own_cells(overlap):
    rng, tiles, whole = np.random.default_rng(0), [], np.full((60, 200, 200), np.nan)
    for own, (top, left) in zip(whole, [(0, 0), (170, 170), *rng.integers(170, size=(58, 2))], strict=True):
        own[top : top + 30, left : left + 30] = cells = rng.choice([np.nan, -1.5, 2, 7], (30, 30))
        tiles.append(placed({"v": cells}, transform=UTM["transform"] @ Affine.translation(left, top)))
    joined = raster.mosaic(tiles=tiles, overlap=overlap)
    with peak_megabytes() as peak:
        found = filled(joined)[0]
    whole = whole[::-1] if overlap == "last" else whole
    expected = np.take_along_axis(whole, np.isfinite(whole).argmax(axis=0)[None], 0)[0]
    if overlap not in ("first", "last"):
        expected = getattr(np.ma.masked_invalid(whole), overlap)(axis=0).filled(np.nan)
    assert_allclose(found, expected)
    assert peak() < 8


def test_zones_all_over_a_map_of_many_blocks_equal_pandas():
    rng, shape = np.random.default_rng(0), (10, 256 * 40)
    layers = {"v": rng.normal(1e6, 1, shape), "cover": rng.integers(300, size=shape)}
    layers["v"][rng.random(shape) < 0.1] = np.nan
    zone = rng.integers(40, size=shape) * 50
    table = raster.zonal(
        stack=tb.read_stack(placed(layers), categorical=["cover"]),
        zones=placed({"zone": zone})["zone"],
        statistics=["mean", "sd", "min", "max", "sum"],
    )
    groups = pd.Series(layers["v"].ravel()).groupby(zone.ravel())
    expected = [groups.mean(), groups.std(ddof=0), groups.min(), groups.max(), groups.sum()]
    assert_allclose(table.filter(regex="^v_").T, expected, rtol=1e-5)
    counts = pd.crosstab(zone.ravel(), layers["cover"].ravel())
    assert_allclose(table.filter(regex="^cover_"), counts * 900, rtol=0.01)


def test_zones_do_not_pile_up_a_part_for_each_block():
    rows = huge(4096)
    zones = raster.calc(layers=rows, expression="row * 0 + 1")
    cover = replace(
        placed({"c": np.resize(np.arange(20_000, dtype=np.int16), (4096, 4096))})["c"], holds="classes"
    )
    with tb.use_threads(1), peak_megabytes() as peak:
        table = raster.zonal(stack=cover, zones=zones)
    assert table.shape == (1, 20_003)
    assert peak() < 60


def test_nested_zones_each_get_all_their_cells():
    squares = on_grid(*(shapely.box(0, 0, side, side) for side in range(1, 101)))
    with peak_megabytes() as peak:
        table = raster.zonal(polygons=squares, stack=huge(256))
    assert table["cells"].tolist() == [side**2 for side in range(1, 101)]
    assert peak() < 15


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
def test_thousands_of_classes_are_reclassified_by_looking_up(dtype):
    cells = np.random.default_rng(0).integers(-5, 6000, (200, 200)).astype(dtype)
    rules = {
        "classes": {code: code % 7 for code in range(5000)},
        "ranges": [[4990, 5500, 8], [5400, 5600, 9]],
    }
    with peak_megabytes() as peak:
        found = filled(raster.reclassify(map=placed({"v": cells})["v"], **rules))
    assert_array_equal(
        found,
        np.select([cells < 0, cells < 5000, cells < 5500, cells < 5600], [cells, cells % 7, 8, 9], cells),
    )
    assert peak() < 30


def soils(levels):
    return pd.DataFrame({"a": np.sin(np.arange(2 * levels)), "soil": np.arange(2 * levels) // 2})


def test_mahalanobis_refuses_thousands_of_categories_unless_they_have_no_weight():
    given = {"training": soils(5000), "categorical": ["soil"], "distance": "mahalanobis"}
    with pytest.raises(tb.ToolboxError, match=r'at most 500 categories.*"soil" has 5,000'):
        _ = ml.aoa(**given).rule
    assert ml.aoa(**given, weights={"a": 1, "soil": 0}).rule.threshold > 0


def test_mahalanobis_in_pieces_is_the_same(monkeypatch):
    new = soils(20).assign(a=np.cos(np.arange(40)))
    given = {
        "training": soils(20),
        "table": new,
        "categorical": ["soil"],
        "distance": "mahalanobis",
        "lpd": True,
    }
    whole = ml.aoa(**given).table
    monkeypatch.setattr("toolbox.tools.methods.space._VALUES_AT_ONCE", 150)
    pd.testing.assert_frame_equal(ml.aoa(**given).table, whole)


def test_suggesting_makes_no_column_for_each_category():
    rule = ml.aoa(training=soils(3000), categorical=["soil"]).rule
    rng = np.random.default_rng(0)
    layers = placed({"a": rng.normal(0, 3, (50, 50)), "soil": rng.integers(3000, size=(50, 50))})
    with peak_megabytes() as peak:
        assert len(sample.suggest(rule=rule, predictors=layers, n=3)) == 3
    assert peak() < 40
