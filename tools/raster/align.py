from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from affine import Affine
from pydantic import Field, model_validator
from rasterio import warp
from rasterio.crs import CRS
from rasterio.errors import CRSError

from toolbox import feedback, names
from toolbox.errors import ToolboxError, located
from toolbox.registry import Args, Names, Outline, tool
from toolbox.tools.raster.warping import NO_CRS, Warping
from toolbox.values import Grid, Map, Stack, stream
from toolbox.values.raster.maps import Layers, joined_names, named_layers

_COARSER = 1.5  # source cells along a new cell, from which several are merged and not interpolated
_MOST_CLASSES, _MOST_CELLS = 50, 2**40


class Align(Args):
    layers: Layers
    """Maps and stacks, each on its own grid. They are named as in stack.of."""
    reference: Stack | None = None
    """A map or stack whose grid they get. Give this, or crs and cell_size."""
    crs: str | int | None = None
    """Of a new grid that covers the first input. By default its own."""
    cell_size: Annotated[float, Field(gt=0)] | None = None
    """Of that grid, in the units of its CRS: degrees on lon/lat."""
    method: Literal["auto", "nearest", "bilinear", "cubic", "average", "min", "max", "sum"] = "auto"
    """For layers of values. auto is bilinear, or average onto coarser cells. Categorical layers always get
    nearest, or the mode onto coarser cells."""
    categorical: Names | None = None
    """Layers of classes, besides those with category names. A model then takes them as categories too. By
    default a layer of at most 50 whole numbers is aligned as classes."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.reference is None) != bool(self.given("crs", "cell_size")):
            raise ToolboxError('give either the input "reference", or the settings crs and cell_size.')
        return self


@tool(
    "raster.align",
    Align,
    foresee=lambda args: {
        "stack": Outline(
            joined_names(args.layers), args.reference.grid if args.reference is not None else None
        )
    },
)
def align(args: Align) -> Stack:
    """Bring layers from any grids onto one, as one stack. Classes are never interpolated."""
    layers = named_layers(args.layers)
    if not layers:
        raise ToolboxError("it needs at least one layer.")
    grid = args.reference.grid if args.reference is not None else _new_grid(layers[0].grid, args)
    listed = {names.find(name, [layer.name for layer in layers], "layer") for name in args.categorical or ()}
    aligned = []
    for layer in layers:
        layer = replace(layer, holds_codes=True) if layer.name in listed else layer
        with located(f'layer "{layer.name}"'):
            aligned.append(
                _aligned(layer, grid, args, len(layers)) if layer.grid.differences(grid) else layer
            )
    return Stack(aligned)


def _new_grid(source: Grid, args: Align) -> Grid:
    try:
        crs = CRS.from_user_input(args.crs) if args.crs else source.crs
    except CRSError:
        raise ToolboxError(f'the crs "{args.crs}" is not known. Give a code such as EPSG:32618.') from None
    if args.crs and not source.crs:
        raise ToolboxError("the first input has no CRS to start from. Assign one to its file.")
    systems = source.crs or NO_CRS, crs or NO_CRS
    size = (
        args.cell_size
        or warp.calculate_default_transform(*systems, source.width, source.height, *source.bounds)[0].a
    )
    edges = np.round(np.array(warp.transform_bounds(*systems, *source.bounds)) / size, 6)
    (west, south), (east, north) = np.floor(edges[:2]), np.ceil(edges[2:])
    if not 1 < (east - west) * (north - south) <= _MOST_CELLS:
        raise ToolboxError(
            f"cells of {size:g} give {east - west:,.0f} x {north - south:,.0f} of them. Give cell_size in "
            "the units of the CRS."
        )
    return Grid(
        int(north - south), int(east - west), Affine(size, 0, west * size, 0, -size, north * size), crs
    )


def _aligned(layer: Map, grid: Grid, args: Align, count: int) -> Map:
    if not (layer.grid.is_placed and grid.is_placed) or bool(layer.grid.crs) != bool(grid.crs):
        raise ToolboxError(
            "it cannot be aligned, as it or the new grid has no CRS or no location. Assign one to its file."
        )
    warping = Warping(layer, grid)
    is_classes = layer.is_categorical or _is_taken_for_classes(layer, args, count)
    auto = (("bilinear", "average"), ("nearest", "mode"))[is_classes][max(warping.scales) >= _COARSER]
    method = auto if is_classes or args.method == "auto" else args.method
    feedback.note(f'"{layer.name}" is aligned as {"classes" if is_classes else "values"}, by {method}.')
    keeps_type = is_classes or layer.dtype.kind == "f"
    dtype = layer.dtype if keeps_type else np.dtype(np.float64)
    nodata = layer.nodata if keeps_type else None
    return replace(layer, operation=warping, output=(method, dtype), dtype=dtype, nodata=nodata, support=None)


def _is_taken_for_classes(layer: Map, args: Align, count: int) -> bool:
    """A method that is given for one layer alone, or that counts or picks cells, is meant for it."""
    is_open = args.method == "auto" or (count > 1 and args.method in ("bilinear", "cubic"))
    return args.categorical is None and is_open and _looks_like_classes(layer)


def _looks_like_classes(layer: Map) -> bool:
    """From blocks spread over it. Where they hold no data, the safe guess is classes."""
    windows = layer.grid.windows(128, 128)
    some = [windows[i] for i in np.random.default_rng(0).permutation(len(windows))[:64]]
    found = np.empty(0, layer.dtype)
    for _, values in stream(
        lambda block: np.unique(block.read(layer).compressed()), some, "Looking at a layer"
    ):
        found = np.union1d(found, values)
        if len(found) > _MOST_CLASSES or (found != np.round(found)).any():
            return False
    return True
