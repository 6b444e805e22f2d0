"""Finds cells by location or at random, and reads only the blocks that hold them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.values.blocks import Block, Cells, plan_windows, stream
from toolbox.values.grid import Grid
from toolbox.values.masks import is_chosen, is_complete
from toolbox.values.places import Places
from toolbox.values.raster import Map

Ints = NDArray[np.int64]

NOTHING_TO_DRAW = "no cell can be drawn: none has a value in every layer. Look for an empty layer."


def cells_at(grid: Grid, places: Places) -> Ints:
    """Each place's cell, numbered row by row; -1 outside the grid."""
    x, y = places.to_crs(grid.wkt).xy
    if grid.crs and grid.crs.is_geographic:  # a grid may run from 0 to 360
        west = min(grid.coordinates(0, 0)[0], grid.coordinates(0, grid.width)[0])
        x = np.where((x < west) | (x >= west + 360), (x - west) % 360 + west, x)
    row, column = grid.positions(x, y)
    is_inside = (row >= 0) & (row < grid.height) & (column >= 0) & (column < grid.width)
    return np.where(is_inside, np.floor(row) * grid.width + np.floor(column), -1).astype(np.int64)


def centres(grid: Grid, cells: Ints) -> Places:
    rows, columns = np.divmod(cells, grid.width)
    return Places(np.stack(grid.coordinates(rows + 0.5, columns + 0.5)), grid.wkt)


def values_at(layers: Sequence[Map], cells: Ints) -> list[Cells]:
    """For each layer, its value in each cell; masked for -1."""
    grid, windows = layers[0].grid, plan_windows(layers)
    height, width = windows[0].shape
    inside = np.flatnonzero(cells >= 0)
    rows, columns = np.divmod(cells, grid.width)
    owner = (rows // height * -(-grid.width // width) + columns // width)[inside]
    order = np.argsort(owner, kind="stable")
    owners, starts = np.unique(owner[order], return_index=True)
    wanted = dict(zip((windows[i] for i in owners), np.split(inside[order], starts[1:]), strict=False))
    values = [np.zeros(len(cells), layer.dtype) for layer in layers]
    missing = np.ones((len(layers), len(cells)), bool)

    def pick(block: Block) -> None:
        some = wanted[block.window]
        at = rows[some] - block.window.top, columns[some] - block.window.left
        for i, layer in enumerate(layers):
            found = block.read(layer)
            values[i][some], missing[i, some] = found.data[at], np.ma.getmaskarray(found)[at]

    for _ in stream(pick, list(wanted), "Reading cells"):
        pass
    return [np.ma.MaskedArray(*pair) for pair in zip(values, missing, strict=True)]


def random_cells(
    grid: Grid, layers: Sequence[Map], count: int, seed: int, mask: Map | None = None, excluded: Any = ()
) -> Ints:
    """Up to `count` sorted cells where all layers have a value, drawn in proportion to their area."""
    return weighted_cells(grid, layers, count, seed, mask, excluded)[0]


def weighted_cells(
    grid: Grid, layers: Sequence[Map], count: int, seed: int, mask: Map | None = None, excluded: Any = ()
) -> tuple[Ints, NDArray[np.float64]]:
    """Those cells, and the area that each stands for.

    Each cell's lot comes from its own number, so the draw does not depend on the blocks.
    """
    from toolbox.values.ground import cell_weights

    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    kept, worst = [np.empty((3, 0))], np.inf  # the rows are cell, lot and area

    def best(drawn: Any) -> Any:
        return drawn[:, np.argpartition(drawn[1], count)[:count]] if drawn.shape[1] > count else drawn

    def enter(block: Block) -> Any:
        rows, columns = np.ogrid[block.window.slices]
        usable = is_complete(block, layers, is_chosen(block, mask))
        numbers = (rows * grid.width + columns)[usable]
        areas = np.broadcast_to(cell_weights(grid, block.window), usable.shape)[usable]
        with np.errstate(divide="ignore"):
            lots = -np.log(_uniform(numbers, salt)) / areas
        hopeful = np.flatnonzero(lots <= worst)
        hopeful = hopeful[~np.isin(numbers[hopeful], excluded)]
        return best(np.stack([numbers[hopeful], lots[hopeful], areas[hopeful]]))

    for _, drawn in stream(enter, plan_windows([*layers, *filter(None, [mask])]), "Drawing cells"):
        kept.append(drawn)
        if sum(part.shape[1] for part in kept) >= 2 * count:
            kept = [best(np.hstack(kept))]
            worst = kept[0][1].max()
    cells, lots, areas = best(np.hstack(kept))
    chance = -np.expm1(-areas * lots.max()) if len(cells) == count else 1
    return np.sort(cells).astype(np.int64), (areas / chance)[np.argsort(cells)]


def _uniform(numbers: Ints, salt: NDArray[Any]) -> Any:
    """A number in (0, 1] for each, by the SplitMix64 mixing function."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) + 1.0) / 2**53
