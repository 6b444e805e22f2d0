"""The cells that points, lines and polygons cover. The shapes come from `placing.shapes_on`."""

from typing import Any

import numpy as np
import shapely
from pydantic_core import from_json
from rasterio import features

from toolbox.garbage import uncollected
from toolbox.spatial.cutting import simple_parts
from toolbox.values.base import Cells
from toolbox.values.blocks import Block, Operation
from toolbox.values.grid import Grid
from toolbox.values.raster.maps import Map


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


def cells_within(shape: Any, grid: Grid) -> Any:
    """Those whose centre a polygon covers, numbered row by row."""
    found = [np.empty(0, np.int64)]
    for part in simple_parts(shape):
        if part.geom_type == "Polygon" and (window := grid.window_over(part.bounds)):
            rows, columns = np.mgrid[window.slices]
            inside = shapely.contains_xy(part, *grid.coordinates(rows + 0.5, columns + 0.5))
            found.append(rows[inside] * grid.width + columns[inside])
    return np.unique(np.concatenate(found)) if len(found) > 2 else found[-1]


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
