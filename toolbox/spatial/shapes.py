"""Points, lines and polygons on a grid."""

from typing import Any

import numpy as np
import shapely
from pydantic_core import from_json
from rasterio import features

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.garbage import uncollected
from toolbox.spatial.places import extent_text
from toolbox.values.base import Cells, Table
from toolbox.values.blocks import Block, Operation
from toolbox.values.grid import Grid
from toolbox.values.places import NO_LOCATIONS, attribute_names, has_geometry
from toolbox.values.raster.maps import Map


def shapes_on(table: Table, grid: Grid) -> Any:
    """The table's geometries in the grid's CRS. All must be valid, and one must touch the grid."""
    if not has_geometry(table):
        raise ToolboxError(NO_LOCATIONS)
    own = np.asarray(table.geometry.array)
    if (invalid := np.flatnonzero(~shapely.is_valid(own) & ~shapely.is_missing(own))).size:
        row = int(invalid[0])
        label = "".join(f" ({name}: {table[name].iloc[row]})" for name in attribute_names(table)[:1])
        others = f" So are rows {names.listed(invalid[1:])}." * (len(invalid) > 1)
        raise ToolboxError(
            f"the shape in row {row}{label}, counted from 0, is invalid: {shapely.is_valid_reason(own[row])}."
            f"{others} Repair it, for example with Fix geometries in QGIS."
        )
    shapes = np.asarray(table.geometry.to_crs(grid.crs.to_wkt()).array) if grid.crs and table.crs else own
    if not shapely.intersects(shapely.envelope(shapes), shapely.box(*grid.bounds)).any():
        ours, theirs = shapely.total_bounds(shapes), np.array(grid.bounds)
        raise ToolboxError(
            f"no shape lies on the grid. They span {extent_text(ours[::2], ours[1::2])}, and the grid "
            f"{extent_text(theirs[::2], theirs[1::2])}. Check their crs."
        )
    return shapes


class _Burning(Operation):
    def __init__(self, shapes: Any, grid: Grid, all_touched: bool) -> None:
        self.grid, self.all_touched, self.tree = grid, all_touched, shapely.STRtree(shapes)
        with uncollected():
            self.outlines = [text and from_json(text) for text in shapely.to_geojson(shapes)]

    def compute(self, block: Block, output: None) -> Cells:
        part = self.grid.part(block.window)
        box = shapely.box(*part.bounds)
        near = np.sort(self.tree.query(box)).tolist()
        rows = np.full(part.shape, -1, np.int32)
        if len(near) == 1 and self.tree.geometries[near[0]].contains(box):
            rows[:] = near[0]
        elif near:
            features.rasterize(
                [(self.outlines[i], i) for i in near],
                out=rows,
                transform=part.transform,
                all_touched=self.all_touched,
            )
        return np.ma.MaskedArray(rows, rows < 0)


def shape_rows(shapes: Any, grid: Grid, all_touched: bool = False) -> Map:
    """In each cell, the position of the last shape that covers its centre."""
    return Map(_Burning(shapes, grid, all_touched), None, "shape", np.dtype(np.int32), -1)


def disjoint_sets(shapes: Any) -> list[Any]:
    """Positions of shapes, in sets within which no two overlap."""
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    first, second = first[first > second], second[first > second]
    overlap = ~shapely.touches(shapes[first], shapes[second])
    first, second, sets = first[overlap], second[overlap], np.zeros(len(shapes), np.int64)
    for shape in np.unique(first):
        taken = set(sets[second[first == shape]].tolist())
        sets[shape] = min(set(range(len(taken) + 1)) - taken)
    return [np.flatnonzero(sets == number) for number in range(sets.max() + 1)]
