"""Dates and ids pass through every tool and a file unchanged, or are refused."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from helpers import UTM, placed, shapes_of, write_band

import toolbox as tb
from toolbox.tools import raster, sample, stack, table

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

PATCHES = np.kron(np.arange(4).reshape(2, 2), np.ones((6, 6), int))
SQUARES = [
    shapely.box(*UTM["transform"] @ (column, row + 6), *UTM["transform"] @ (column + 6, row))
    for row in (0, 6)
    for column in (0, 6)
]


def jobs(path, ids):
    """Each gives the ids again. Those in the second group have no need of floats."""
    layer, classes = tb.read_map(path), tb.read_map(path, categorical=True)
    patches, zones = placed({"patch": PATCHES * 1.0}), shapes_of(SQUARES, UTM["crs"], id=ids, key=range(4))
    with_floats = [
        partial(raster.calc, layers=layer, expression="where(id > 0, id, nodata)"),
        partial(raster.reclassify, map=layer, classes={1: 2}),
        partial(raster.reclassify, map=patches, classes=dict(enumerate(ids.tolist()))),
        partial(raster.rasterize, table=zones, reference=layer, column="id"),
        partial(raster.mosaic, tiles=[layer, patches]),
        partial(raster.align, layers=classes, cell_size=20),
        partial(raster.align, layers=classes, cell_size=60),
        partial(raster.focal, map=layer, radius=30, statistic="majority"),
        partial(raster.focal, map=layer, radius=30, statistic="max"),
        partial(stack.reduce, stack=stack.of(layers={"a": layer, "b": layer}), statistic="median"),
        partial(stack.of, layers=[layer, patches]),
        lambda: raster.zonal(stack=layer, polygons=zones, statistics=["max"])["id_max"],
        lambda: sample.cells(stack=patches, target=classes, n=8, design="balanced")["id"],
        lambda: table.calc(table=zones, columns={"copy": "id"})["copy"],
    ]
    return with_floats, [
        partial(raster.clip, stack=layer, polygons=zones),
        partial(raster.mosaic, tiles=[layer, layer], overlap="max"),
        lambda: sample.points(table=zones[["geometry"]], stack=layer)["id"],
        lambda: raster.zonal(stack=patches, zones=layer, statistics=["min"])["zone"],
        lambda: [
            name.split("_")[1] for name in raster.zonal(stack=classes, polygons=zones) if "_area" in name
        ],
        lambda: table.join(table=pd.DataFrame({"key": range(5)}), other=zones, on="key")["id"].dropna(),
    ]


@pytest.mark.parametrize(
    ("dtype", "first"),
    [
        ("int32", 20200101),
        ("uint32", 2**32 - 4),
        ("float64", 7120034521),
        ("int64", 2**60 + 1),
        ("uint64", 2**64 - 4),
    ],
)
def test_ids_are_kept_or_refused(tmp_path, dtype, first):
    ids = np.array([first + i for i in range(4)], dtype)
    with_floats, without = jobs(write_band(tmp_path / "id.tif", ids[PATCHES]), ids)

    def numbers(job):
        if isinstance(found := job(), tb.Map | tb.Stack):
            with rasterio.open(tb.save({tmp_path / "out.tif": found})[0]) as file:
                found = file.read(1, masked=True).compressed()
        return sorted(set(map(int, found)))

    for job in [*with_floats, *without]:
        if first > 2**53 and job in with_floats:
            with pytest.raises(tb.ToolboxError, match="float64 cannot hold"):
                numbers(job)
        else:
            assert numbers(job) == ids.tolist(), job


def test_an_id_that_is_typed_is_not_rounded_onto_another():
    layer = tb.read_map(np.array([[2**53]]))
    with pytest.raises(tb.ToolboxError, match=f"expression holds {2**53 + 1}"):
        raster.calc(layers={"id": layer}, expression=f"id == {2**53 + 1}")
    with pytest.raises(tb.ToolboxError, match=f"classes holds {2**53 + 1}"):
        raster.reclassify(map=layer, classes={2**53 + 1: 0})


def test_ids_beside_the_nodata_value_are_not_missing():
    cells = np.array([[99_999_998.0, 99_999_999, 99_999_997]])
    assert tb.read_map(cells, nodata=99_999_999).read().tolist() == [[99_999_998, None, 99_999_997]]


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        ("20200101.0 0.5", "float64"),
        ("20200101 7120034521", "float64"),
        ("20200101 -2147483647", "int32"),
        ("0.123456791043281555 0.5", "float32"),
    ],
)
def test_an_ascii_grid_is_read_in_a_type_that_holds_its_ids(tmp_path, cells, dtype):
    (tmp_path / "a.asc").write_text(
        f"ncols 2\nnrows 1\nxllcorner 20200101\nyllcorner 0\ncellsize 1\n{cells}\n"
    )
    found = tb.read_map(tmp_path / "a.asc", nodata="none").read()
    assert (found.dtype, found.tolist()) == (dtype, [np.array(cells.split(), float).astype(dtype).tolist()])
