from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Literal

import numpy as np

from toolbox.errors import ToolboxError, located
from toolbox.registry import Args, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.raster.shifting import Shifting
from toolbox.values import (
    Block,
    Cells,
    Map,
    Operation,
    Stack,
    Window,
)


class Mosaic(Args):
    tiles: list[Stack]
    """Maps, or stacks with the same layers, whose cells line up."""
    overlap: Literal["first", "last", "mean", "min", "max"] = "first"
    """The value where several tiles have one."""
    name: Name | None = None
    """For a mosaic of maps: its name. By default the first's."""


def _foresee(args: Mosaic) -> Foresight:
    return {"stack": Outline((args.name,) if args.name else next(iter(args.tiles), Outline()).names)}


@tool("raster.mosaic", Mosaic, foresee=_foresee)
def mosaic(args: Mosaic) -> Stack:
    """Join tiles into one raster that covers them all."""
    if not args.tiles or (args.name and len(args.tiles[0]) > 1):
        raise ToolboxError('it needs at least one tile, and "name" applies only to tiles of one layer.')
    first, edges = args.tiles[0], np.array([tile.grid.bounds for tile in args.tiles])
    corners = np.round(first.grid.positions(edges[:, ::2].ravel(), edges[:, 1::2].ravel())).astype(int)
    grid = first.grid.part(Window(*corners.min(axis=1).tolist(), *np.ptp(corners, axis=1).tolist()))
    shifted = []
    for number, tile in enumerate(args.tiles, start=1):
        with located(f"tile {number}"):
            layers = tile.layers if len(tile) == len(first) == 1 else [tile[name] for name in first.names]
            if any(
                a.categories
                and b.categories
                and any(a.categories.get(c, n).name != n.name for c, n in b.categories.items())
                for a, b in zip(first.layers, layers, strict=True)
            ):
                raise ToolboxError("its codes name other categories than the first's. Reclassify it.")
            shifted.append(Shifting(layers, grid))
    joining, layers = _Joining(shifted, args.overlap), []
    for i, layer in enumerate(first.layers):
        own = [tile.parents[i] for tile in shifted]
        legend = {code: category for each in own for code, category in each.categories.items()}
        if args.overlap == "mean" and any(each.is_categorical for each in own):
            raise ToolboxError(f'"{layer.name}" holds classes, which have no mean. Choose another overlap.')
        dtype = (
            np.dtype(np.float64) if args.overlap == "mean" else np.result_type(*(each.dtype for each in own))
        )
        nodata = layer.nodata if len({each.nodata for each in own}) == 1 else None
        joined = Map(joining, (i, dtype), args.name or layer.name, dtype, nodata, legend, layer.units)
        layers.append(replace(joined, holds_codes=layer.holds_codes))
    return Stack(layers)


class _Joining(Operation):
    def __init__(self, tiles: Sequence[Shifting], overlap: str) -> None:
        self.grid, self.tiles, self.overlap = tiles[0].grid, tiles[:: -1 if overlap == "last" else 1], overlap
        self.parents = [layer for tile in tiles for layer in tile.parents]

    def compute(self, block: Block, output: tuple[int, np.dtype[Any]]) -> Cells:
        position, dtype = output
        parts: list[Any] = [
            tile.compute(block, position).astype(dtype, copy=False)
            for tile in self.tiles
            if tile.covers(block.window)
        ]
        if len(parts) < 2:
            return parts[0] if parts else np.ma.MaskedArray(np.zeros(block.window.shape, dtype), True)
        if self.overlap in ("first", "last"):
            return reduce(lambda a, b: np.ma.where(np.ma.getmaskarray(a), b, a), parts)
        return getattr(np.ma.stack(parts), self.overlap)(axis=0)
