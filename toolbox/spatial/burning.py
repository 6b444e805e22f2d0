"""Finds the cells that points, lines and polygons cover. The shapes come from `placing.place_shapes_on`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from pydantic_core import from_json
from rasterio import features

from toolbox.base import feedback
from toolbox.base.garbage import pause_collection
from toolbox.spatial.cutting import list_simple_parts
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block, Operation
from toolbox.values.grid import Grid, Window
from toolbox.values.raster.maps import Map

_SLACK = 2  # A burnt line may stray by this many cells.
_TESTED_SIDE, _CELLS_AT_ONCE = 16, 2**20


class _Burning(Operation):
    """Burns shapes into cells. It indexes their parts, because the parts of a shape may lie far apart."""

    def __init__(self, shapes: Any, grid: Grid, all_touched: bool) -> None:
        parts, owners = _split(shapes)
        self.grid, self.all_touched, self.tree = grid, all_touched, shapely.STRtree(parts)
        with pause_collection():
            self.outlines = list(zip(map(from_json, shapely.to_geojson(parts)), owners.tolist(), strict=True))

    def select_windows(self, windows: Sequence[Window]) -> Sequence[Window]:
        touched = self.tree.query(_make_outline(self.grid, np.array(windows).T, _SLACK), "intersects")[0]
        return [windows[i] for i in np.unique(touched)]

    def compute(self, block: Block, output: None) -> Cells:
        part, around = self.grid.part(block.window), _make_outline(self.grid, block.window, _SLACK)
        near = np.sort(self.tree.query(around, "intersects")).tolist()
        rows = np.full(part.shape, -1, np.int32)
        if len(near) == 1 and self.tree.geometries[near[0]].contains(shapely.box(*part.bounds)):
            rows[:] = self.outlines[near[0]][1]
        elif near:
            features.rasterize(
                [self.outlines[i] for i in near],
                out=rows,
                transform=part.transform,
                all_touched=self.all_touched,
            )
        return np.ma.MaskedArray(rows, rows < 0)


def _split(shapes: Any) -> tuple[Any, Any]:
    """Split shapes into points, lines and polygons, and return these with the position of their shape."""
    owners = np.flatnonzero(~shapely.is_missing(shapes) & ~shapely.is_empty(shapes))
    parts = shapes[owners]
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, among = shapely.get_parts(parts, return_index=True)
        is_real = ~shapely.is_empty(parts)
        parts, owners = parts[is_real], owners[among[is_real]]
    return parts, owners


def _make_outline(grid: Grid, window: Any, margin: int = 0) -> Any:
    """Make the polygon around a window, or around each of many windows."""
    top, left, height, width = window
    top, left, bottom, right = top - margin, left - margin, top + height + margin, left + width + margin
    x, y = grid.coordinates([top, top, bottom, bottom], [left, right, right, left])
    return shapely.polygons(np.stack([x.T, y.T], axis=-1))


def burn_shape_rows(shapes: Any, grid: Grid, all_touched: bool = False) -> Map:
    """Make a map in which each cell holds the position of the last shape that covers its centre."""
    return Map(_Burning(shapes, grid, all_touched), None, "shape", np.dtype(np.int32), -1)


def find_cells_within(shape: Any, grid: Grid) -> Any:
    """Find the cells whose centre a polygon covers. Cells are numbered row by row."""
    found = [np.empty(0, np.int64)]
    for part in list_simple_parts(shape):
        if part.geom_type == "Polygon" and (window := grid.find_window_over(part.bounds)):
            for rows, columns in _find_cells_near(part, grid, window):
                inside = shapely.contains_xy(part, *grid.coordinates(rows + 0.5, columns + 0.5))
                found.append(rows[inside] * grid.width + columns[inside])
    cells = np.sort(np.concatenate(found))
    return cells[np.diff(cells, prepend=-1) > 0]  # the members of a collection may overlap


def _find_cells_near(polygon: Any, grid: Grid, window: Window) -> Iterator[tuple[Any, Any]]:
    """Yield the rows and columns of the cells near a polygon, some at a time.

    Squares that touch the polygon are quartered again and again, so the empty parts of its bounding box cost
    nothing.
    """
    if window.height * window.width <= (4 * _TESTED_SIDE) ** 2:
        yield tuple(np.mgrid[window.slices])
        return
    shapely.prepare(polygon)
    corners, side = np.array([[window.top], [window.left]]), 1 << (max(window.shape) - 1).bit_length()
    while side > _TESTED_SIDE:
        feedback.check_cancelled()
        side //= 2
        corners = _spread(corners, 2, side)
        corners = corners[:, shapely.intersects(polygon, _make_outline(grid, (*corners, side, side)))]
    for start in range(0, corners.shape[1], step := _CELLS_AT_ONCE // side**2):
        feedback.check_cancelled()
        rows, columns = _spread(corners[:, start : start + step], side, 1)
        is_inside = (rows < window.top + window.height) & (columns < window.left + window.width)
        yield rows[is_inside], columns[is_inside]


def _spread(corners: Any, count: int, step: int) -> Any:
    """Expand each (row, column) corner into `count` x `count` positions that lie `step` apart."""
    return (corners[:, :, None] + step * np.indices((count, count)).reshape(2, 1, -1)).reshape(2, -1)


def split_into_disjoint_sets(shapes: Any) -> list[Any]:
    """Divide the positions of the shapes into sets, so that no two shapes in a set overlap."""
    parts, owners = _split(shapes)
    first, second = shapely.STRtree(parts).query(parts, "intersects")
    first, second = (each[owners[first] > owners[second]] for each in (first, second))
    overlap = ~shapely.touches(parts[first], parts[second])
    first, second, sets = owners[first[overlap]], owners[second[overlap]], np.zeros(len(shapes), np.int64)
    later, starts = np.unique(first, return_index=True)
    for shape, earlier in zip(later, np.split(second, starts[1:]), strict=False):
        taken = set(sets[earlier].tolist())
        sets[shape] = min(set(range(len(taken) + 1)) - taken)
    return [np.flatnonzero(sets == number) for number in range(sets.max() + 1)]
