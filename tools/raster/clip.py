from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Captions, Outline, tool
from toolbox.spatial.seams import Extent, find_shortest_span
from toolbox.tools.raster.shifting import Shifting
from toolbox.values import Block, Cells, Grid, Map, Operation, Stack, Table, Window
from toolbox.values.raster.maps import relocate, states_of
from toolbox.values.table.geometry import crs_of


class Clip(Args):
    stack: Stack
    """The map or stack to cut down."""
    polygons: Table | None = None
    """The area to keep, in any CRS. Cells whose centre is outside get no value."""
    bounds: Annotated[
        Annotated[list[float], Field(min_length=4, max_length=4)] | None,
        Captions("west", "south", "east", "north"),
    ] = None
    """The area to keep as west, south, east and north in the stack's CRS, in place of polygons. Longitudes
    wrap, so 170 to -170 crosses the antimeridian."""

    @model_validator(mode="after")
    def _check_one_area(self) -> Self:
        if len(self.given("polygons", "bounds")) != 1:
            raise ToolboxError('give either the input "polygons" or the setting bounds.')
        return self


@tool(
    "raster.clip",
    Clip,
    foresee=lambda args: {"stack": Outline(args.stack.names)},
    keywords=["crop", "mask", "study area"],
)
def clip(args: Clip) -> Stack:
    """Cut a raster down to an area, without moving or resampling its cells."""
    from toolbox.spatial.burning import burn_shape_rows
    from toolbox.spatial.placing import place_shapes_on

    layers, shapes = args.stack.layers, None
    if args.polygons is not None:
        shapes = place_shapes_on(args.polygons, args.stack.grid)
        layers = relocate(layers, args.stack.grid.with_crs(crs_of(args.polygons)))
    own = layers[0].grid
    extents = _stretches_of(args.bounds, own) if shapes is None else _bounds_of(shapes)
    window = _find_window_over(own, extents)
    if window is None:
        raise ToolboxError(
            "the bounds miss the stack, whose own are "
            f"{names.format_list(f'{b:.8g}' for b in own.bounds)}. Check "
            "their order."
        )
    grid = own.part(window)
    layers = Shifting(layers, grid, wrap=True).maps()
    if shapes is not None:
        crosses_seam = window.left < 0 or window.left + window.width > own.width
        shapes = place_shapes_on(args.polygons, grid) if crosses_seam else shapes
    elif len(extents) > 1 and not own.wraps:  # the bounds meet both ends of the grid, and not what is between
        shapes = _make_boxes_over(grid, extents)
    if shapes is not None:
        within = _Within(layers, burn_shape_rows(shapes, grid))
        layers = [layer.remake(within, i) for i, layer in enumerate(layers)]
    return Stack(layers, dimension=args.stack.dimension)


def _bounds_of(shapes: Any) -> list[Extent]:
    import shapely

    return [Extent(*bounds) for bounds in shapely.bounds(shapely.get_parts(shapes)).tolist()]


def _make_boxes_over(grid: Grid, extents: list[Extent]) -> Any:
    """Make a box for each extent, which covers all cells that the extent reaches into."""
    import shapely

    windows = filter(None, map(grid.find_window_over, extents))
    return np.array([shapely.box(*grid.part(window).bounds) for window in windows])


def _stretches_of(bounds: Any, grid: Grid) -> list[Extent]:
    """List the copies of the bounds, whole turns apart, that meet the grid.

    On a lon/lat grid, bounds whose west is greater than their east cross the antimeridian.
    """
    from toolbox.spatial.ground import turn_of

    wanted, turn = Extent(*bounds), turn_of(grid.wkt)
    if not turn:
        return [wanted]
    wanted = wanted._replace(
        east=min(wanted.east + turn * (wanted.east < wanted.west), wanted.west + 2 * turn)
    )
    return wanted.repeat_over(Extent(*grid.bounds), turn)


def _find_window_over(grid: Grid, extents: list[Extent]) -> Window | None:
    """Find the window that covers the extents.

    On a global grid it may continue across the seam, so that an area that lies on both sides stays in one
    piece.
    """
    if not extents:
        return None
    wests, souths, easts, norths = np.array(extents).T
    window = grid.find_window_over((np.nanmin(wests), np.nanmin(souths), np.nanmax(easts), np.nanmax(norths)))
    if window and grid.wraps and window.width == grid.width:
        west, east = find_shortest_span(wests[np.isfinite(wests)], easts[np.isfinite(wests)], 360)
        left, right = np.round(grid.positions([west, east], [0, 0])[1], 6)
        if (width := int(np.ceil(right) - np.floor(left))) < grid.width:
            return window._replace(left=int(np.floor(left)), width=width)
    return window


class _Within(Operation):
    """Masks the cells that no shape covers. A block without any covered cell is not read."""

    def __init__(self, layers: Sequence[Map], shapes: Map) -> None:
        self.grid, self.parents = shapes.grid, [*layers, shapes]

    def sources_of(self, position: int) -> Sequence[Map]:
        return [self.parents[position]]

    def carry_states(self, position: int) -> "_Within":
        return _Within(states_of(self.sources_of(position)), self.parents[-1])

    def compute(self, block: Block, position: int) -> Cells:
        layer, outside = self.parents[position], block.read(self.parents[-1]).mask
        if outside.all():
            return np.ma.MaskedArray(np.zeros(outside.shape, layer.dtype), outside)
        cells = block.read(layer)
        return np.ma.MaskedArray(cells.data, np.ma.getmaskarray(cells) | outside)
