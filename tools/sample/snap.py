"""The setting `snap` of the tools that read layers at points."""

from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import feedback, names
from toolbox.registry import Args
from toolbox.spatial.cell_picking import read_values_at
from toolbox.spatial.places import Places
from toolbox.values import Cells, Grid, Map, Stack, Table
from toolbox.values.table.columns import add_columns
from toolbox.values.table.description import Column

_DISTANCE = "snap_distance"


class Snaps(Args):
    snap: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """A distance in metres, for points that just miss the data, as on a coast. Such a point gets the values
    of the nearest cell where all layers have one, if its centre is this near. The point stays where it is,
    and the new column snap_distance says how far that centre lies."""

    @property
    def snap_columns(self) -> tuple[str, ...]:
        return (_DISTANCE,) if self.snap else ()


class Snapped(NamedTuple):
    cells: Ints
    metres: Floats
    """It is 0 where a point's own cell has data, and NaN where no cell near enough has."""

    def add_to(self, table: Table) -> Table:
        """Add the distances to a table that starts with these points. Any further rows get 0."""
        metres = np.pad(self.metres, (0, len(table) - len(self.metres)))
        return add_columns(table, {_DISTANCE: metres}, {_DISTANCE: Column("result", "values", "m")})


def find_gaps(values: Sequence[Cells]) -> Truths:
    return np.any([np.ma.getmaskarray(each) | ~np.isfinite(each.data) for each in values], axis=0)


def read_nearest(
    stack: Stack, table: Table, cells: Ints, reach: float | None
) -> tuple[list[Cells], Snapped | None]:
    """Read the layers in the points' cells, or within `reach` of those that have a gap."""
    values = read_values_at(stack.layers, cells)
    if reach is None:
        return values, None
    snapped = snap_points(
        stack.grid, table, cells, [(stack.layers, np.flatnonzero(find_gaps(values)))], reach
    )
    moved = np.flatnonzero(snapped.cells != cells)
    for own, nearest in zip(values, read_values_at(stack.layers, snapped.cells[moved]), strict=True):
        own[moved] = nearest
    return values, snapped


def snap_points(
    grid: Grid, table: Table, cells: Ints, searches: Iterable[tuple[Sequence[Map], Ints]], reach: float
) -> Snapped:
    """Each of `searches` has some layers, and the points that lack a value in them."""
    from toolbox.spatial.snapping import Snapping

    snapping, cells, metres = Snapping(grid, reach), cells.copy(), np.zeros(len(cells))
    xy = Places.require_from(table).on(grid)
    for layers, rows in searches:
        found, metres[rows] = snapping.find_nearest(layers, Places(xy[:, rows], grid.wkt))
        cells[rows] = np.where(found >= 0, found, cells[rows])
    if moved := int((metres > 0).sum()):
        feedback.note(
            f"Took the nearest cell with data for {names.format_count(moved, 'point')}, up to "
            f"{np.nanmax(metres):,.0f} m away."
        )
    if left := int(np.isnan(metres).sum()):
        feedback.warn(
            f"No cell with data has its centre within {reach:,.10g} m of {names.format_count(left, 'point')}."
        )
    return Snapped(cells, metres)
