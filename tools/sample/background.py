from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.cell_drawing import NOTHING_TO_DRAW, DrawnCells, draw, draw_by_bias
from toolbox.spatial.cell_picking import find_point_cells, locate_centres, read_values_at
from toolbox.spatial.places import Places, make_located_table
from toolbox.tools.sample.points import describe_layers, make_layer_columns
from toolbox.tools.sample.snap import Snaps, read_nearest
from toolbox.values import Grid, Map, Stack, Table
from toolbox.values.table.description import TableDescription, describe_table
from toolbox.values.table.draws import mark_draw
from toolbox.values.table.geometry import split_multipoints


class Background(Snaps):
    stack: Stack
    """The layers to sample. A cell can be drawn if all of them have a value."""
    presences: Table | None = None
    """The points where the species was seen. They come first in the table, and their cells are not drawn."""
    cells: Map | None = None
    """A map that limits the draw to the cells where it is not zero."""
    bias: Map | None = None
    """A map of the survey effort, such as the density of all records of similar species. The background then
    has the same bias as the presences: a cell is drawn in proportion to its value, perhaps several times,
    and never where it is zero or missing."""
    n: Annotated[int, Field(ge=1)] = 10_000
    """The number of cells to draw."""
    seed: Annotated[int, Field(ge=0)] = 1
    """The seed of the random draw."""
    column: Name = "presence"
    """The name of the new column that is 1 for the presences and 0 for the background. It is added only if
    presences are given."""

    @model_validator(mode="after")
    def _check_has_points(self) -> Self:
        if self.snap and self.presences is None:
            raise ToolboxError('"snap" applies only to the input "presences". Give them, or remove it.')
        return self


def _foresee(args: Background) -> Foresight:
    args.one_grid("stack", "cells", "bias")
    marks = [] if args.presences is None else [args.column]
    return {
        "table": Outline(
            args.stack.names and (*marks, *args.stack.names, *args.snap_columns), predictors=args.stack.names
        )
    }


@tool(
    "sample.background",
    Background,
    foresee=_foresee,
    keywords=["pseudo-absence", "presence-only", "species distribution", "target group", "sampling bias"],
)
def background(args: Background) -> Table:
    """Draw background points at random cells, and read the layers' values there.

    Cells are drawn in proportion to their area. A model of presences against background points gives relative
    suitability, and not the probability of presence.
    """
    grid = args.one_grid("stack", "cells", "bias")
    seen, places = np.empty(0, np.int64), locate_centres(grid, np.empty(0, np.int64))
    at_presences, snapped = read_values_at(args.stack.layers, seen), None
    if args.presences is not None:
        if args.column in args.stack.names:
            raise ToolboxError(f'a layer is named "{args.column}" too. Change the setting column.')
        with locate_errors('input "presences"'):
            presences = split_multipoints(args.presences)
            seen, own = find_point_cells(presences, grid), Places.require_from(presences)
            places = Places(own.on(grid), grid.wkt or own.crs)
        at_presences, snapped = read_nearest(args.stack, presences, seen, args.snap)
        seen = snapped.cells if snapped else seen
    found = (
        _draw_evenly(args, grid, seen) if args.bias is None else _draw_by_bias(args, args.bias, grid, seen)
    )
    drawn = found.cells
    marks = {} if args.presences is None else {args.column: np.repeat([1, 0], [len(seen), len(drawn)])}
    xy = np.hstack([places.xy, locate_centres(grid, drawn).xy])
    values = [np.ma.concatenate(pair) for pair in zip(at_presences, found.values, strict=True)]
    columns = marks | make_layer_columns(args.stack, np.append(seen, drawn), values)
    table = describe_table(
        make_located_table(columns, Places(xy, places.crs)), TableDescription(describe_layers(args.stack))
    )
    table = snapped.add_to(table) if snapped else table
    return table if args.presences is None else mark_draw(table, "background", args.column)


def _draw_evenly(args: Background, grid: Grid, seen: Ints) -> DrawnCells:
    found = draw(grid, args.stack.layers, args.n, args.seed, args.cells, seen)
    if not (count := len(found.cells)):
        raise ToolboxError(NOTHING_TO_DRAW)
    if count < args.n:
        feedback.warn(f"Only {count:,} cells can be drawn, not {args.n:,}, so all of them are used.")
    return found


def _draw_by_bias(args: Background, bias: Map, grid: Grid, seen: Ints) -> DrawnCells:
    if bias.is_categorical:
        raise ToolboxError(
            '"bias" holds classes, and it needs amounts. Give each class its effort with raster.reclassify, '
            "or read the map with the option categorical: false."
        )
    found = draw_by_bias(grid, args.stack.layers, args.n, args.seed, args.cells, seen, bias)
    if not len(found.cells):
        raise ToolboxError(
            'no cell can be drawn: only those with a presence or a gap have a "bias" above zero.'
        )
    cells = names.format_count(len(np.unique(found.cells)), "cell")
    feedback.note(f"The background follows the bias: {args.n:,} points in {cells}.")
    if unvisited := int((~(read_values_at([bias], seen)[0].filled(0) > 0) & (seen >= 0)).sum()):
        feedback.warn(
            f"The bias is zero or missing at {names.format_count(unvisited, 'presence')}. Such places get no "
            "background, so they will look too suitable. Smooth the bias with raster.focal, or add a little."
        )
    return found
