from typing import Any

import numpy as np

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Grid, Map, Stack, Table
from toolbox.values.blocks import Cells
from toolbox.values.cell_picking import Ints, cells_at, values_at
from toolbox.values.columns import as_column, extended
from toolbox.values.places import Places, extent_text


class Points(Args):
    table: Table
    """Records with locations, in any CRS."""
    stack: Stack
    """The layers to read."""


def _foresee(args: Points) -> Foresight:
    is_known = args.table.names and args.stack.names
    return {"table": Outline((*args.table.names, *args.stack.names) if is_known else None)}


@tool("sample.points", Points, foresee=_foresee)
def points(args: Points) -> Table:
    """The table with a column for each layer: its value in the cell of each point.

    A point outside the stack, or on a cell without data, gets no value and is counted. A layer with
    category names gives the names.
    """
    return extended(args.table, layer_columns(args.stack, located_cells(args.table, args.stack.grid)))


def located_cells(table: Table, grid: Grid) -> Ints:
    places = Places.required(table)
    if not table.geom_type.dropna().eq("Point").all():
        raise ToolboxError("the table holds lines or polygons, and this needs points. Take their centroids.")
    cells = cells_at(grid, places)
    outside = int((cells < 0).sum())
    if not outside:
        return cells
    fits_swapped = (cells_at(grid, Places(places.xy[::-1], places.crs)) >= 0).sum() > len(cells) - outside
    hint = " They would fit with x and y swapped: longitude comes first." * bool(fits_swapped)
    if outside == len(cells):
        corners = grid.coordinates([0, grid.height], [0, grid.width])
        raise ToolboxError(
            f"no point lies on the stack. The points span {extent_text(*places.to_crs(grid.crs).xy)}, and "
            f"the stack {extent_text(*corners)}.{hint or ' Check their crs.'}"
        )
    feedback.warn(f"{outside:,} of {len(cells):,} points lie outside the stack or have no location.{hint}")
    return cells


def layer_columns(stack: Stack, cells: Ints) -> dict[str, Any]:
    values = values_at(stack.layers, cells)
    if gaps := int((np.any([found.mask for found in values], axis=0) & (cells >= 0)).sum()):
        feedback.warn(f"{names.counted(gaps, 'point')} on a cell where a layer has no data.")
    return {layer.name: _column(layer, found) for layer, found in zip(stack.layers, values, strict=True)}


def _column(layer: Map, values: Cells) -> Any:
    import pandas as pd

    if not layer.categories:
        return as_column(values)
    named = {code: category.name for code, category in layer.categories.items()}
    return pd.array([None if v is None else named.get(v, f"{v:.0f}") for v in values.tolist()], dtype="str")
