from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.tools.raster.shifting import Shifting
from toolbox.values import Block, Cells, Map, Operation, Stack, Table


class Clip(Args):
    stack: Stack
    """A map or stack."""
    polygons: Table | None = None
    """The area to keep, in any CRS. Cells whose centre is outside get no value."""
    bounds: Annotated[list[float], Field(min_length=4, max_length=4)] | None = None
    """In place of polygons: west, south, east and north, in the stack's CRS."""

    @model_validator(mode="after")
    def _one_area(self) -> Self:
        if len(self.given("polygons", "bounds")) != 1:
            raise ToolboxError('give either the input "polygons" or the setting bounds.')
        return self


@tool("raster.clip", Clip, foresee=lambda args: {"stack": Outline(args.stack.names)})
def clip(args: Clip) -> Stack:
    """Cut a raster down to an area. Its cells stay where they are."""
    import shapely

    from toolbox.spatial.shapes import shape_rows, shapes_on

    own = args.stack.grid
    shapes = None if args.polygons is None else shapes_on(args.polygons, own)
    window = own.window_over(args.bounds or shapely.total_bounds(shapes))
    if window is None:
        raise ToolboxError(
            f"the bounds miss the stack, whose own are {names.listed(f'{b:.8g}' for b in own.bounds)}. Check "
            "their order."
        )
    layers = Shifting(args.stack.layers, own.part(window)).maps()
    if shapes is not None:
        within = _Within(layers, shape_rows(shapes, own.part(window)))
        layers = [replace(layer, operation=within, output=i) for i, layer in enumerate(layers)]
    return Stack(layers)


class _Within(Operation):
    """Blocks that no shape covers are not read."""

    def __init__(self, layers: list[Map], shapes: Map) -> None:
        self.grid, self.parents = shapes.grid, [*layers, shapes]

    def compute(self, block: Block, position: int) -> Cells:
        layer, outside = self.parents[position], block.read(self.parents[-1]).mask
        if outside.all():
            return np.ma.MaskedArray(np.zeros(outside.shape, layer.dtype), outside)
        cells = block.read(layer)
        return np.ma.MaskedArray(cells.data, np.ma.getmaskarray(cells) | outside)
