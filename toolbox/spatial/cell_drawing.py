"""Draws cells at random in one pass, in proportion to their area and together with their values.

Each cell gets a lot, which is a random number that is derived from the cell's own number. The cells with the
lowest lots are drawn. So the result does not depend on the blocks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints, Truths
from toolbox.errors import ToolboxError
from toolbox.values.base import drop_none
from toolbox.values.blocks.operations import Block
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.blocks.streaming import stream
from toolbox.values.exact import refuse_rounding
from toolbox.values.grid import Grid, Window
from toolbox.values.raster.maps import Map
from toolbox.values.raster.masks import has_value, is_chosen, is_complete, positions_of

NOTHING_TO_DRAW = "no cell can be drawn: none has a value in every layer. Look for an empty layer."
_MOST_STRATA = 1000
_SPARE = 100
"""If twice the needed cells plus this many are expected, the chance of getting too few is below 1e-12."""


class DrawnCells(NamedTuple):
    cells: Ints
    lots: Floats
    areas: Floats
    strata: Floats
    values: list[NDArray[Any]]
    """The values in those cells, for each layer."""
    whole: float = 0.0
    """The area that they were drawn from."""

    def where(self, chosen: Any) -> "DrawnCells":
        values = [each[chosen] for each in self.values]
        return DrawnCells(
            self.cells[chosen], self.lots[chosen], self.areas[chosen], self.strata[chosen], values
        )

    def ranks(self) -> Ints:
        """Return the rank of each lot within its stratum."""
        order, ranks = np.lexsort((self.lots, self.strata)), np.empty(len(self.cells), np.int64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.strata[order], self.strata[order])
        return ranks

    def weights(self, wanted: int) -> Floats:
        """Return the area that each cell of an unstratified draw represents."""
        return self.areas / (-np.expm1(-self.areas * self.lots.max()) if len(self.cells) == wanted else 1)


Enough = Callable[[Floats, int], tuple[int, float]]
"""A function of some lots and their number of strata. It returns how many cells to keep of each stratum, and
a lot below which all cells are kept."""


def draw(
    grid: Grid, layers: Sequence[Map], count: int, seed: int, mask: Map | None = None, excluded: Any = ()
) -> DrawnCells:
    """Draw up to `count` cells where all layers have a value, and return them sorted."""
    return _Lottery(grid, layers, seed, mask, excluded, None, lambda lots, strata: (count, 0.0)).run()[0]


def draw_by_bias(
    grid: Grid, layers: Sequence[Map], count: int, seed: int, mask: Map | None, excluded: Any, bias: Map
) -> DrawnCells:
    """Draw `count` times, in proportion to area times `bias`. A cell is listed as often as it is drawn.

    Without replacement the cells with a high bias would run out, and a large sample would lose its bias. A
    lot is the time of a cell's first draw. Between two such times, the cells so far are drawn again.
    """
    lottery = _Lottery(grid, layers, seed, mask, excluded, None, lambda lots, strata: (count, 0.0), bias)
    firsts = lottery.run()[0]
    if not len(firsts.cells):
        return firsts
    firsts, rng = firsts.where(np.argsort(firsts.lots, kind="stable")), np.random.default_rng(seed)
    rates = np.cumsum(firsts.areas)
    with np.errstate(over="ignore", invalid="ignore"):
        expected = np.fmin(rates * np.diff(firsts.lots, append=np.inf), 2 * count + _SPARE)
    ends = np.cumsum(1 + rng.poisson(expected))
    newest = np.searchsorted(ends, np.arange(count), "right")
    again = np.searchsorted(rates, rng.random(count) * rates[newest])
    drawn = firsts.where(np.where(np.diff(newest, prepend=-1) > 0, newest, again))
    return drawn.where(np.argsort(drawn.cells))


def draw_strata(
    grid: Grid,
    layers: Sequence[Map],
    count: int,
    seed: int,
    mask: Map | None,
    is_proportional: bool,
    least: int = 0,
) -> tuple[DrawnCells, dict[float, Floats]]:
    """Draw cells from each stratum. The strata are the classes of the first layer.

    The result holds enough cells for a sample of `count` that is proportional to the strata, or otherwise for
    one that has no more of any class than of the second. It has at `least` so many of each stratum that is
    large enough. The number of cells and the area of each stratum are returned too.
    """

    def enough(lots: Floats, strata: int) -> tuple[int, float]:
        if not is_proportional:
            return max(least, count if strata <= 2 else count // strata + 1), 0.0
        twice = 2 * count + _SPARE
        bar = float(np.partition(lots, twice)[twice]) if len(lots) > twice else np.inf
        return max(least, _SPARE), bar

    return _Lottery(grid, layers, seed, mask, (), layers[0], enough).run()


@dataclass
class _Lottery:
    grid: Grid
    layers: Sequence[Map]
    seed: int
    mask: Map | None
    excluded: Any
    strata: Map | None
    enough: Enough
    bias: Map | None = None
    """A factor for the area of each cell."""
    worst: dict[float, float] = field(default_factory=dict)
    """For each stratum that has enough cells, the lot that a new cell must be below."""

    def run(self) -> tuple[DrawnCells, dict[float, Floats]]:
        sizes: dict[float, Any] = {}
        parts: list[DrawnCells] = []
        windows, added, whole = plan_windows(drop_none(*self.layers, self.mask, self.bias)), 0, 0.0
        for window, (drawn, found) in stream(self._enter, windows, "Drawing cells"):
            sizes |= {stratum: sizes.get(stratum, 0) + size for stratum, size in found.items()}
            _refuse_values(list(sizes))
            parts.append(drawn)
            whole += drawn.whole
            added += len(drawn.cells)
            if added >= len(parts[0].cells) or window == windows[-1]:
                joined = _join_draws(parts)
                is_kept, self.worst = self._pick_winners(joined, len(sizes))
                parts, added = [joined.where(is_kept)], 0
        return parts[0].where(np.argsort(parts[0].cells))._replace(whole=whole), dict(sorted(sizes.items()))

    def _pick_winners(self, drawn: DrawnCells, strata: int) -> tuple[Truths, dict[float, float]]:
        most, bar = self.enough(drawn.lots, strata)
        is_kept, worst = drawn.lots <= bar, {}
        for stratum in np.unique(drawn.strata).tolist():
            own = np.flatnonzero(drawn.strata == stratum)
            if len(own) >= most:
                own = own[np.argpartition(drawn.lots[own], most - 1)[:most]]
                worst[stratum] = max(bar, drawn.lots[own[-1]])
            is_kept[own] = True
        return is_kept, worst

    def _enter(self, block: Block) -> tuple[DrawnCells, dict[float, Floats]]:
        """Return the block's cells that may still be drawn, and the size of each stratum in the block."""
        from toolbox.spatial.ground import compute_cell_weights

        window, usable = block.window, is_complete(block, self.layers, is_chosen(block, self.mask))
        weights, sizes = compute_cell_weights(self.grid, window), {}
        if self.bias is not None:
            factors = _read_bias(block, self.bias, usable)
            weights, usable = weights * factors, factors > 0
        classes = np.broadcast_to(0, window.shape)
        if self.strata is not None and usable.any():
            refuse_rounding(block.read(self.strata), f'"{self.strata.name}"')
            classes = block.read(self.strata).data
            sizes = measure_classes(classes, weights, usable)
            _refuse_values(list(sizes))
        at, chances = _draw_luckiest(
            self.grid, window, self.seed, usable, self._compute_least_chance(usable, weights, sizes)
        )
        rows, columns = np.divmod(at, window.width)
        cells = (rows + window.top) * self.grid.width + columns + window.left
        areas = np.broadcast_to(weights, window.shape)[rows, columns]
        with np.errstate(divide="ignore", over="ignore"):
            drawn = DrawnCells(cells, -np.log(chances) / areas, areas, classes[rows, columns] * 1.0, [])
        if len(self.excluded):
            drawn = drawn.where(~np.isin(cells, self.excluded))
        drawn = drawn.where(self._pick_winners(drawn, len(sizes))[0])
        at = window.positions_of(*np.divmod(drawn.cells, self.grid.width))
        values = [block.read(m).data.take(at) if len(at) else np.empty(0, m.dtype) for m in self.layers]
        area = np.count_nonzero(usable) * weights.item() if weights.size == 1 else (weights * usable).sum()
        return drawn._replace(values=values, whole=float(area)), sizes

    def _compute_least_chance(self, usable: Truths, weights: Floats, sizes: dict[float, Floats]) -> float:
        """Compute the chance below which no cell of a block can be drawn. A lot is -log(chance) / area."""
        bar = max(self.worst.get(stratum, np.inf) for stratum in sizes or [0])
        least = np.exp(-bar * weights.max()) if bar < np.inf else 0.0
        if self.strata is not None or weights.size > 1:
            return least
        ample = 2 * (self.enough(np.empty(0), 1)[0] + len(self.excluded)) + _SPARE
        return max(least, 1 - ample / max(1, int(np.count_nonzero(usable))))


def _read_bias(block: Block, bias: Map, usable: Truths) -> Floats:
    factors = np.where(usable & has_value(block, bias), block.read(bias).data, 0).astype(np.float64)
    if (lowest := factors.min()) < 0:
        raise ToolboxError(
            f'"bias" has negative values, such as {lowest:.6g}. It needs an effort of 0 or more. If that '
            "number marks missing cells, give it as the reader option nodata."
        )
    return factors


def measure_classes(classes: NDArray[Any], weights: Floats, usable: Truths) -> dict[float, Floats]:
    """Count the usable cells of each class, and measure their area."""
    chosen = ... if usable.all() else usable
    found, own = positions_of(classes[chosen].ravel())
    cells = np.bincount(own)
    areas: Any
    if weights.size > 1:
        areas = np.bincount(own, np.broadcast_to(weights, usable.shape)[chosen].ravel())
    else:
        areas = cells * weights.item()
    return dict(zip(found[cells > 0].tolist(), np.column_stack([cells, areas])[cells > 0], strict=True))


def _join_draws(parts: list[DrawnCells]) -> DrawnCells:
    cells, lots, areas, strata, values, _ = zip(*parts, strict=True)
    by_layer = [np.concatenate(each) for each in zip(*values, strict=True)]
    return DrawnCells(
        np.concatenate(cells), np.concatenate(lots), np.concatenate(areas), np.concatenate(strata), by_layer
    )


def _refuse_values(strata: list[float]) -> None:
    if len(strata) > _MOST_STRATA or any(stratum % 1 for stratum in strata):
        raise ToolboxError(
            f'this design needs a "target" or "strata" of at most {_MOST_STRATA:,} classes, as whole '
            "numbers. Reclassify it."
        )


def _draw_luckiest(
    grid: Grid, window: Window, seed: int, usable: Truths, least: float
) -> tuple[Ints, Floats]:
    """Return the positions in the window and the chances of the usable cells whose chance reaches `least`.

    A few other usable cells may be included. A chance lies in (0, 1], and is the SplitMix64 mix of the cell's
    number. The last step of that mix leaves the top 31 bits as they are.
    """
    if not usable.any():
        return np.empty(0, np.int64), np.empty(0)
    rows, columns = (each.astype(np.uint64) for each in np.ogrid[window.slices])
    step, salt = np.uint64(0x9E3779B97F4A7C15), np.random.SeedSequence(seed).generate_state(1, np.uint64)
    bits = (rows * np.uint64(grid.width) * step + salt) + columns * step
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    at = np.flatnonzero(usable & (bits >= max(0, int(least * 2**31) - 1) << 33))
    bits = bits.take(at)
    return at, (((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) + 1.0) / 2**53
