from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.seams import Extent, find_shortest_span
from toolbox.tools.raster.shifting import Shifting, TileLayout, corner_of, list_misfits
from toolbox.values import (
    Block,
    Cells,
    Grid,
    Map,
    Operation,
    Stack,
    Window,
)
from toolbox.values.exact import refuse_rounding
from toolbox.values.raster.description import find_common_facts
from toolbox.values.raster.maps import relocate, states_of
from toolbox.values.raster.support import as_states

_COMBINE = {"mean": np.add, "min": np.minimum, "max": np.maximum}


class Mosaic(Args):
    tiles: list[Stack]
    """The tiles to join, whose cells must line up. They are maps, or stacks with the same layers."""
    overlap: Literal["first", "last", "mean", "min", "max"] = "first"
    """Which value a cell gets where several tiles have one."""
    name: Name | None = None
    """The name of the new layer, if the tiles are maps. The default is the name of the first tile."""


def _foresee(args: Mosaic) -> Foresight:
    return {"stack": Outline((args.name,) if args.name else next(iter(args.tiles), Outline()).names)}


@tool("raster.mosaic", Mosaic, foresee=_foresee, keywords=["merge", "join tiles"])
def mosaic(args: Mosaic) -> Stack:
    """Join tiles into one raster that covers them all."""
    if not args.tiles or (args.name and len(args.tiles[0]) > 1):
        raise ToolboxError('it needs at least one tile, and "name" applies only to tiles of one layer.')
    first, own = args.tiles[0], max((tile.grid for tile in args.tiles), key=lambda grid: grid.detail)
    grids = [tile.grid for tile in args.tiles]
    grid, places = _wrap_round_the_earth(grids, own) or (
        _make_covering_grid(grids, own),
        [[each] for each in grids],
    )
    shifted = []
    for number, (tile, copies) in enumerate(zip(args.tiles, places, strict=True), start=1):
        with locate_errors(f"tile {number}"):
            layers = tile.layers if len(tile) == len(first) == 1 else [tile[name] for name in first.names]
            shifted += [Shifting(layers if at == tile.grid else relocate(layers, at), grid) for at in copies]
    joining, layers = _MosaicOperation(shifted, args.overlap), []
    for i, layer in enumerate(first.layers):
        parts = [tile.parents[i] for tile in shifted]
        with locate_errors(f'layer "{layer.name}"'):
            facts = find_common_facts(parts)
        if args.overlap == "mean":
            if facts.get("holds") == "classes":
                raise ToolboxError(
                    f'"{layer.name}" holds classes, which have no mean. Choose another overlap.'
                )
            facts["holds"] = "values"
        dtype = np.result_type(
            np.float64 if args.overlap == "mean" else parts[0].dtype, *(p.dtype for p in parts)
        )
        nodata = layer.nodata if len({part.nodata for part in parts}) == 1 and dtype.kind != "f" else None
        layers.append(Map(joining, (i, dtype), args.name or layer.name, dtype, nodata, **facts))
    return Stack(layers, dimension=first.dimension)


def _make_covering_grid(grids: Sequence[Grid], own: Grid) -> Grid:
    starts = np.array([corner_of(grid, own) for grid in grids])
    start, end = starts.min(axis=0), (starts + [grid.shape for grid in grids]).max(axis=0)
    return own.part(Window(*start.tolist(), *(end - start).tolist()))


def _wrap_round_the_earth(grids: Sequence[Grid], own: Grid) -> tuple[Grid, list[list[Grid]]] | None:
    """Return the mosaic's grid and the places of each tile on it, or None if longitudes need not wrap.

    They must if a meridian would be there twice, or if the tiles lie within a hemisphere across the seam.
    """
    if not (own.crs and own.crs.is_geographic) or own.is_rotated:
        return None
    turn, cell = 2 * np.pi / own.crs.units_factor[1], own.transform.a
    wests, _, easts, _ = np.array([grid.bounds for grid in grids]).T
    west, east = find_shortest_span(wests, easts, turn)
    plain = easts.max() - wests.min()
    if plain < turn + cell / 2 and not east - west < min(plain, turn / 2 + cell) - cell / 2:
        return None
    if east - west > turn - cell / 2:
        west, east = wests.min(), wests.min() + turn
    span = Extent(west + cell / 2, -np.inf, east - cell / 2, np.inf)
    places = [
        [grid.move_east(copy.west - grid.bounds[0]) for copy in Extent(*grid.bounds).repeat_over(span, turn)]
        for grid in grids
    ]
    every = [grid for copies in places for grid in copies]
    among = replace(every[0], crs=own.crs)
    if not all(places) or any(list_misfits(grid, among) for grid in every):
        return None
    whole = _make_covering_grid(every, among)
    left = round((west - whole.bounds[0]) / cell)
    return whole.part(Window(0, left, whole.height, round((east - west) / cell))), places


class _MosaicOperation(Operation):
    def __init__(self, tiles: Sequence[Shifting], overlap: str) -> None:
        self.grid, self.tiles, self.overlap = tiles[0].grid, tiles[:: -1 if overlap == "last" else 1], overlap
        self.parents = [layer for tile in tiles for layer in tile.parents]
        self.layout = TileLayout(self.tiles)

    def sources_of(self, output: tuple[int, np.dtype[Any]]) -> Sequence[Map]:
        return [tile.parents[output[0]] for tile in self.tiles]

    def carry_states(self, output: tuple[int, np.dtype[Any]]) -> Operation:
        return _MosaicStates(
            [tile.maps()[output[0]] for tile in self.tiles], self.layout, self.overlap in ("first", "last")
        )

    def compute(self, block: Block, output: tuple[int, np.dtype[Any]]) -> Cells:
        position, dtype = output
        values, counts = np.zeros(block.window.shape, dtype), np.zeros(block.window.shape, np.int32)
        near = self.layout.find_tiles(block.window)
        for i, window in near:
            cells = self.tiles[i].compute(block.at(window), position)
            if dtype.kind == "f":
                refuse_rounding(cells, "a tile", "Give all tiles one integer type, and take no mean.")
            if len(near) == 1 and window == block.window:
                return np.ma.asarray(cells, dtype)
            at, has_value = block.window.slices_of(window), ~np.ma.getmaskarray(cells)
            if combine := _COMBINE.get(self.overlap):
                combine(values[at], cells.data, out=values[at], where=has_value)
            np.copyto(values[at], cells.data, where=has_value & (counts[at] == 0))
            counts[at] += has_value
        return np.ma.MaskedArray(
            values / np.maximum(counts, 1) if self.overlap == "mean" else values, counts == 0
        )


class _MosaicStates(Operation):
    """Computes the support of a mosaic: the state of the tile that wins, or else the worst of all tiles."""

    def __init__(self, tiles: Sequence[Map], layout: TileLayout, has_winner: bool) -> None:
        self.grid, self.tiles, self.has_winner = tiles[0].grid, tiles, has_winner
        self.parents, self.layout = [*tiles, *states_of(tiles)], layout

    def sources_of(self, output: int) -> Sequence[Map]:
        return ()

    def compute(self, block: Block, output: int) -> Cells:
        found, is_won = np.zeros(block.window.shape, np.uint8), np.zeros(block.window.shape, bool)
        for i, window in self.layout.find_tiles(block.window):
            tile, part, at = self.tiles[i], block.at(window), block.window.slices_of(window)
            own = part.read(tile.states).filled(0) if tile.states is not None else 0
            np.copyto(found[at], np.maximum(found[at], own), where=~is_won[at], casting="unsafe")
            if self.has_winner:
                wins = ~np.ma.getmaskarray(part.read(tile)) & ~is_won[at]
                np.copyto(found[at], own, where=wins, casting="unsafe")
                is_won[at] |= wins
        return as_states(found)
