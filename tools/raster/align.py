from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.base import feedback
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Crs, Names, NamesOf, Outline, tool
from toolbox.tools.raster.shifting import Shifting, list_misfits
from toolbox.values import Grid, Map, Stack
from toolbox.values.raster.class_evidence import ask_what_they_hold, find_possible_codes
from toolbox.values.raster.maps import Layers, declare_classes, group_by_grid, relocate
from toolbox.values.raster.naming import join_names, name_layers

if TYPE_CHECKING:
    from toolbox.tools.raster.warping import Warping

_COARSER = 1.5  # If a new cell is this many source cells wide, they are merged instead of interpolated.


class Align(Args):
    layers: Layers
    """The maps and stacks to align, each on its own grid. The layers are named as in stack.of."""
    reference: Stack | None = None
    """A map or stack whose grid all layers get. Give either this, or crs and cell_size."""
    crs: Crs | None = None
    """The CRS of a new grid that covers the first input. The default is that input's own CRS."""
    cell_size: Annotated[float, Field(gt=0)] | None = None
    """The cell size of the new grid, in the units of its CRS. For longitude and latitude those are
    degrees."""
    method: Literal["auto", "nearest", "bilinear", "cubic", "average", "min", "max", "sum"] = "auto"
    """How measurements are resampled. auto is bilinear, or average onto coarser cells. Classes always get
    nearest, or the mode onto coarser cells."""
    categorical: Annotated[bool | Names | None, NamesOf("layers")] = None
    """The layers that hold classes but do not say so, or true for all. The others then count as measurements,
    so give false if there are none. It is needed where a layer of whole numbers could be either."""

    @model_validator(mode="after")
    def _check_one_target(self) -> Self:
        if (self.reference is None) != bool(self.given("crs", "cell_size")):
            raise ToolboxError('give either the input "reference", or the settings crs and cell_size.')
        return self


@tool(
    "raster.align",
    Align,
    foresee=lambda args: {
        "stack": Outline(join_names(args.layers), args.reference.grid if args.reference is not None else None)
    },
    keywords=["reproject", "resample", "warp", "projection", "resolution"],
)
def align(args: Align) -> Stack:
    """Bring layers from different grids onto one grid, as one stack.

    Layers of classes are never interpolated.
    """
    from toolbox.tools.raster.covering_grid import make_covering_grid
    from toolbox.tools.raster.warping import Warping

    layers = name_layers(args.layers)
    if not layers:
        raise ToolboxError("it needs at least one layer.")
    layers = layers if args.categorical is None else declare_classes(layers, args.categorical)
    grid = (
        make_covering_grid(layers[0].grid, args.crs, args.cell_size)
        if args.reference is None
        else args.reference.grid
    )
    aligned: dict[Map, Map] = {}
    warpings = {}
    for own in group_by_grid(layers).values():
        with locate_errors(f'layer "{own[0].name}"'):
            if moved := _move(own, grid):
                aligned |= zip(own, moved, strict=True)
            else:
                warpings[Warping(own[0].grid, grid)] = own
    resampled = [layer for own in warpings.values() for layer in own]
    # A method is taken as meant for a layer if it is the only layer, or if the method counts or picks cells.
    is_open = args.method == "auto" or (len(layers) > 1 and args.method in ("bilinear", "cubic"))
    if is_open and (doubtful := [layer.name for layer in find_possible_codes(resampled)]):
        remedy = "List the layers of classes in the setting categorical, or give false if there are none."
        raise ask_what_they_hold(doubtful, remedy)
    for warping, own in warpings.items():
        aligned |= zip(own, _resample(own, warping, args.method, is_open), strict=True)
    return Stack([aligned[layer] for layer in layers])


def _move(layers: list[Map], grid: Grid) -> list[Map] | None:
    """Put layers on the grid without resampling, or return None if their cells do not line up with it."""
    own = layers[0].grid
    if not own.list_differences(grid):
        return relocate(layers, grid) if own != grid and own.detail <= grid.detail else layers
    if not (own.is_placed and grid.is_placed) or bool(own.crs) != bool(grid.crs):
        raise ToolboxError(
            "it cannot be aligned, as it or the new grid has no CRS or no location. Give a CRS with the "
            "reader option crs."
        )
    if list_misfits(grid, own):
        return None
    from toolbox.spatial.ground import turn_of
    from toolbox.spatial.seams import Extent

    turn = turn_of(own.wkt)
    wanted = Extent(*grid.bounds).pad(-1e-9)
    copies = wanted.repeat_over(Extent(*own.bounds), turn)
    return Shifting(layers, grid, wrap=True).maps() if copies == [wanted] or (copies and own.wraps) else None


def _resample(layers: list[Map], warping: "Warping", given: str, is_open: bool) -> Iterator[Map]:
    from toolbox.tools.raster.resampling import Resampling

    operations: dict[str, Resampling] = {}
    for position, layer in enumerate(layers):
        is_classes = layer.is_categorical or (layer.holds == "truth" and is_open)
        auto = (("bilinear", "average"), ("nearest", "mode"))[is_classes][max(warping.scales) >= _COARSER]
        method = auto if is_classes or given == "auto" else given
        feedback.note(f'"{layer.name}" is aligned as {"classes" if is_classes else "values"}, by {method}.')
        if not is_classes and layer.dtype.kind != "f":
            layer = replace(layer, dtype=np.dtype(np.float64), nodata=None)
        if not is_classes and method not in ("nearest", "min", "max"):
            layer = replace(layer, holds="values", palette={})
        operation = operations.setdefault(method, Resampling(warping, layers, method))
        yield layer.remake(operation, (position, layer.dtype))
