"""Finds cells by location, and reads only the blocks that hold them."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places, format_extent
from toolbox.values.base import Cells, Table
from toolbox.values.blocks.operations import Block
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.blocks.streaming import stream
from toolbox.values.grid import Grid
from toolbox.values.raster.maps import Map
from toolbox.values.table.geometry import are_points


def find_cells_at(grid: Grid, places: Places) -> Ints:
    """Find the cell of each place, numbered row by row. A place outside the grid gets -1."""
    row, column = grid.positions(*places.on(grid))
    is_inside = (row >= 0) & (row < grid.height) & (column >= 0) & (column < grid.width)
    return np.where(is_inside, np.floor(row) * grid.width + np.floor(column), -1).astype(np.int64)


def locate_centres(grid: Grid, cells: Ints) -> Places:
    rows, columns = np.divmod(cells, grid.width)
    return Places(
        np.stack(grid.coordinates(rows + 0.5, columns + 0.5)), grid.wkt, is_plane=not grid.is_placed
    )


def read_values_at(layers: Sequence[Map], cells: Ints) -> list[Cells]:
    """Read the value of each layer in each cell. The value is masked where the cell is -1."""
    grid, windows = layers[0].grid, plan_windows(layers)
    height, width = windows[0].shape
    inside = np.flatnonzero(cells >= 0)
    rows, columns = np.divmod(cells, grid.width)
    owner = (rows // height * -(-grid.width // width) + columns // width)[inside]
    order = np.argsort(owner.astype(np.min_scalar_type(len(windows))), kind="stable")  # a radix sort
    groups = np.split(inside[order], np.cumsum(np.bincount(owner)))
    wanted = {window: some for window, some in zip(windows, groups, strict=False) if len(some)}
    values = [np.zeros(len(cells), layer.dtype) for layer in layers]
    missing = np.ones((len(layers), len(cells)), bool)

    def pick(block: Block) -> None:
        some = wanted[block.window]
        at = block.window.positions_of(rows[some], columns[some])
        for i, layer in enumerate(layers):
            found = block.read(layer)
            values[i][some], missing[i, some] = found.data.take(at), np.ma.getmaskarray(found).take(at)

    for _ in stream(pick, list(wanted), "Reading cells"):
        pass
    return [np.ma.MaskedArray(*pair) for pair in zip(values, missing, strict=True)]


def find_point_cells(table: Table, grid: Grid, what: str = "stack") -> Ints:
    """Find the cell of each point, and report those that miss the grid. `what` names the grid."""
    places = Places.require_from(table)
    if not are_points(table):
        raise ToolboxError("the table holds other shapes, and this needs points. Take their centroids.")
    cells = find_cells_at(grid, places)
    outside = int((cells < 0).sum())
    if not outside:
        return cells
    fits_swapped = (find_cells_at(grid, Places(places.xy[::-1], places.crs)) >= 0).sum() > len(
        cells
    ) - outside
    hint = " They would fit with x and y swapped: longitude comes first." if fits_swapped else ""
    if outside == len(cells):
        if places.crs and (find_cells_at(grid, Places(places.xy, None)) >= 0).any():
            hint = (
                " They would fit as they are: if their own CRS is wrong, give the reader option assign_crs."
            )
        corners = grid.sample_lattice()
        raise ToolboxError(
            f"no point lies on the {what}. The points span {format_extent(*places.to_crs(grid.crs).xy)}, and "
            f"the {what} {format_extent(*corners)}.{hint or ' Check their crs.'}",
            about="x" if fits_swapped else "crs",
        )
    feedback.warn(f"{outside:,} of {len(cells):,} points lie outside the {what} or have no location.{hint}")
    return cells
