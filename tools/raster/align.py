from typing import Annotated, Any, Literal, Self

import numpy as np
from affine import Affine
from pydantic import Field, model_validator
from rasterio import warp
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.errors import CRSError

from toolbox import feedback, names
from toolbox.errors import ToolboxError, located
from toolbox.registry import Args, Names, Outline, tool
from toolbox.values import Block, Grid, Map, Stack, Window, stream
from toolbox.values.blocks import Cells
from toolbox.values.masks import as_floats, from_floats
from toolbox.values.places import extent_text
from toolbox.values.raster import Layers, joined_names, named_layers
from toolbox.values.tiles import FixedTiles

_COARSER = 1.5  # source cells along a new cell, from which several are merged and not interpolated
_MOST_CLASSES, _SOURCE_SIDE, _MOST_CELLS = 50, 2048, 2**40
_NO_CRS = CRS.from_wkt('LOCAL_CS["unknown",UNIT["metre",1]]')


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
    """Layers of classes, besides those with category names. By default, under auto, those that hold at most
    50 whole numbers."""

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
        with located(f'layer "{layer.name}"'):
            aligned.append(_aligned(layer, grid, args, listed) if layer.grid.differences(grid) else layer)
    return Stack(aligned)


def _new_grid(source: Grid, args: Align) -> Grid:
    try:
        crs = CRS.from_user_input(args.crs) if args.crs else source.crs
    except CRSError:
        raise ToolboxError(f'the crs "{args.crs}" is not known. Give a code such as EPSG:32618.') from None
    if args.crs and not source.crs:
        raise ToolboxError("the first input has no CRS to start from. Assign one to its file.")
    systems = source.crs or _NO_CRS, crs or _NO_CRS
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


def _aligned(layer: Map, grid: Grid, args: Align, listed: set[str]) -> Map:
    if not (layer.grid.is_placed and grid.is_placed) or bool(layer.grid.crs) != bool(grid.crs):
        raise ToolboxError(
            "it cannot be aligned, as it or the new grid has no CRS or no location. Assign one to its file."
        )
    warping = Warping(layer, grid)
    is_guessed = args.categorical is None and args.method == "auto" and not layer.categories
    is_classes = bool(layer.categories) or layer.name in listed or (is_guessed and _looks_like_classes(layer))
    auto = (("bilinear", "average"), ("nearest", "mode"))[is_classes][max(warping.scales) >= _COARSER]
    method = auto if is_classes or args.method == "auto" else args.method
    feedback.note(f'"{layer.name}" is aligned as {"classes" if is_classes else "values"}, by {method}.')
    keeps_type = is_classes or layer.dtype.kind == "f"
    dtype = layer.dtype if keeps_type else np.dtype(np.float64)
    return Map(
        warping,
        (method, dtype),
        layer.name,
        dtype,
        layer.nodata if keeps_type else None,
        layer.categories,
        layer.units,
    )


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


class Warping(FixedTiles):
    """GDAL approximates a projection within each piece that it warps, to an eighth of a cell."""

    def __init__(self, layer: Map, grid: Grid) -> None:
        self.grid, self.parents, self.source = grid, [layer], layer.grid
        self.systems = self.source.crs or _NO_CRS, grid.crs or _NO_CRS
        whole = self._under(grid, 0)
        if whole is None:
            ours, theirs = (
                np.array(warp.transform_bounds(*self.systems, *self.source.bounds)),
                np.array(grid.bounds),
            )
            raise ToolboxError(
                f"it does not overlap the new grid. It spans {extent_text(ours[::2], ours[1::2])}, and the "
                f"grid {extent_text(theirs[::2], theirs[1::2])}. Check their CRS."
            )
        self.scales = self._scales(whole)
        self.side = int(2 ** np.clip(np.floor(np.log2(_SOURCE_SIDE / max(self.scales))), 0, 9))

    def _scales(self, shared: Window) -> tuple[float, float]:
        """Source cells along one new cell, across and down, in the middle of what both cover."""
        middle = self.source.coordinates([shared.top + shared.height / 2], [shared.left + shared.width / 2])
        (x,), (y,) = warp.transform(*self.systems, *middle)
        t = self.grid.transform
        steps = warp.transform(*self.systems[::-1], [x, x + t.a, x + t.b], [y, y + t.d, y + t.e])
        rows, columns = self.source.positions(*np.array(steps))
        across, down = np.nan_to_num(np.hypot(rows[1:] - rows[0], columns[1:] - columns[0]), nan=1, posinf=1)
        return float(across), float(down)

    def _under(self, part: Grid, margin: int) -> Window | None:
        """The source's cells under a part of the new grid."""
        west, south, east, north = warp.transform_bounds(*self.systems[::-1], *part.bounds)
        own = self.source.bounds
        if not np.isfinite([west, south, east, north]).all():
            west, south, east, north = own
        elif self.systems[0].is_geographic:  # either may run from 0 to 360, or across the antimeridian
            turn = 360 * round(((own[0] + own[2]) - (west + east)) / 720)
            is_cut = west > east or (
                own[2] - own[0] > 359 and not own[0] <= west + turn <= east + turn <= own[2]
            )
            west, east = (own[0], own[2]) if is_cut else (west + turn, east + turn)
        return self.source.window_over((west, south, east, north), margin)

    def compute_tile(self, block: Block, output: tuple[str, np.dtype[Any]]) -> Cells:
        (method, dtype), part = output, self.grid.part(block.window)
        work = np.result_type(dtype, np.float32)
        warped = np.full(part.shape, np.nan, work)
        if window := self._under(part, 2 + int(np.ceil(2 * max(self.scales)))):
            cells = block.at(window).read(self.parents[0])
            nodata = np.nan if np.ma.getmaskarray(cells).any() else None  # GDAL is faster without one
            warp.reproject(
                as_floats(cells, work), warped, init_dest_nodata=False,
                src_transform=self.source.part(window).transform, src_crs=self.systems[0], src_nodata=nodata,
                dst_transform=part.transform, dst_crs=self.systems[1], dst_nodata=nodata,
                resampling=Resampling[method], XSCALE=1 / self.scales[0], YSCALE=1 / self.scales[1],
            )  # fmt: skip
        return from_floats(warped, dtype)
