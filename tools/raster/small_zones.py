"""Finds the parts of cells that lie under polygons which are too small or thin to cover a cell's centre."""

from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.values import Grid, Window


class CellParts(NamedTuple):
    zones: Ints
    rows: Ints
    columns: Ints
    fractions: Floats
    """The share of the cell that the zone covers."""

    def within(self, window: Window) -> "CellParts":
        """Select the parts in a window, with the rows and columns of that window."""
        near = slice(*np.searchsorted(self.rows, [window.top, window.top + window.height]))
        zones, rows, columns = self.zones[near], self.rows[near], self.columns[near]
        fractions = self.fractions[near]
        here = (columns >= window.left) & (columns < window.left + window.width)
        return CellParts(zones[here], rows[here] - window.top, columns[here] - window.left, fractions[here])


def cut_into_cell_parts(shapes: Any, zones: Ints, grid: Grid) -> CellParts:
    """Cut these shapes along the cells, and sort the parts by row. Each such cell lies on an outline."""
    import shapely

    in_cells = shapely.transform(shapes[zones], lambda xy: np.column_stack(grid.positions(*xy.T)))
    polygons = shapely.intersection(shapely.make_valid(in_cells), shapely.box(0, 0, *grid.shape))
    corners, owners = shapely.get_coordinates(shapely.segmentize(polygons, 0.5), return_index=True)
    rows, columns = np.minimum(corners.astype(np.int64), np.array(grid.shape) - 1).T
    # Between two of its corners, an outline may cut across a third cell.
    steps = np.flatnonzero((np.diff(owners) == 0) & (np.diff(rows) != 0) & (np.diff(columns) != 0))
    beside = [[rows[steps + i], columns[steps + 1 - i], owners[steps]] for i in (0, 1)]
    rows, columns, owners = np.unique(np.hstack([[rows, columns, owners], *beside]), axis=1)
    cells = shapely.box(rows, columns, rows + 1, columns + 1)
    fractions = shapely.area(shapely.intersection(polygons[owners], cells))
    return CellParts(*(each[fractions > 0] for each in (zones[owners], rows, columns, fractions)))
