"""Draws cells at random, in proportion to their area and with their values, in one pass.

Each cell's lot comes from its own number, and the lowest lots win. So the draw does not depend on the blocks.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.values.blocks import Block, plan_windows, stream
from toolbox.values.cell_picking import Ints
from toolbox.values.grid import Grid
from toolbox.values.masks import is_chosen, is_complete, positions_of
from toolbox.values.raster import Map

Floats = NDArray[np.float64]
NOTHING_TO_DRAW = "no cell can be drawn: none has a value in every layer. Look for an empty layer."
_MOST_STRATA = 1000
_SPARE = 100


class Drawn(NamedTuple):
    cells: Ints
    lots: Floats
    areas: Floats
    strata: Floats
    values: list[NDArray[Any]]
    """For each layer."""

    def where(self, chosen: Any) -> "Drawn":
        values = [each[chosen] for each in self.values]
        return Drawn(self.cells[chosen], self.lots[chosen], self.areas[chosen], self.strata[chosen], values)

    def ranks(self) -> Ints:
        """Of each lot within its stratum."""
        order, ranks = np.lexsort((self.lots, self.strata)), np.empty(len(self.cells), np.int64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.strata[order], self.strata[order])
        return ranks

    def weights(self, wanted: int) -> Floats:
        """The area that each cell of an unstratified draw stands for."""
        return self.areas / (-np.expm1(-self.areas * self.lots.max()) if len(self.cells) == wanted else 1)


def draw(
    grid: Grid, layers: Sequence[Map], count: int, seed: int, mask: Map | None = None, excluded: Any = ()
) -> Drawn:
    """Up to `count` sorted cells where all layers have a value."""
    return _Lottery(grid, layers, seed, mask, excluded, None).run(lambda lots, strata: (count, 0.0))[0]


def draw_strata(
    grid: Grid, layers: Sequence[Map], count: int, seed: int, mask: Map | None, is_proportional: bool
) -> tuple[Drawn, dict[float, Floats]]:
    """The first layer's classes are the strata. Gives the cells and the area of each, and enough of its cells
    for a sample of `count` that is in proportion, or else has no more of one class than of the second."""

    def enough(lots: Floats, strata: int) -> tuple[int, float]:
        if not is_proportional:
            return (count if strata <= 2 else count // strata + 1), 0.0
        # With twice the lots, the chance that a class of more than 100 falls short is under 1e-12.
        twice = 2 * count + _SPARE
        return _SPARE, float(np.partition(lots, twice)[twice]) if len(lots) > twice else np.inf

    return _Lottery(grid, layers, seed, mask, (), layers[0]).run(enough)


class _Lottery:
    def __init__(
        self,
        grid: Grid,
        layers: Sequence[Map],
        seed: int,
        mask: Map | None,
        excluded: Any,
        strata: Map | None,
    ) -> None:
        self.grid, self.layers, self.mask, self.excluded, self.strata = grid, layers, mask, excluded, strata
        self.salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        self.worst: dict[float, float] = {}
        """For each stratum that has enough, the lot that a new cell must beat."""

    def run(self, enough: Callable[[Floats, int], tuple[int, float]]) -> tuple[Drawn, dict[float, Floats]]:
        """`enough` gives how many to keep of each stratum, and a lot under which all are kept."""
        sizes: dict[float, Any] = {}
        parts: list[Drawn] = []
        windows, added = plan_windows([*self.layers, *filter(None, [self.mask])]), 0
        for window, (drawn, found) in stream(self._enter, windows, "Drawing cells"):
            sizes |= {stratum: sizes.get(stratum, 0) + size for stratum, size in found.items()}
            _refuse_values(list(sizes))
            parts.append(drawn)
            added += len(drawn.cells)
            if added >= len(parts[0].cells) or window == windows[-1]:
                parts, added = [self._pruned(_joined(parts), len(sizes), enough)], 0
        return parts[0].where(np.argsort(parts[0].cells)), dict(sorted(sizes.items()))

    def _pruned(self, drawn: Drawn, strata: int, enough: Callable[[Floats, int], tuple[int, float]]) -> Drawn:
        most, bar = enough(drawn.lots, strata)
        is_kept, worst = drawn.lots <= bar, {}
        for stratum in np.unique(drawn.strata).tolist():
            own = np.flatnonzero(drawn.strata == stratum)
            if len(own) >= most:
                own = own[np.argpartition(drawn.lots[own], most - 1)[:most]]
                worst[stratum] = max(bar, drawn.lots[own[-1]])
            is_kept[own] = True
        self.worst = worst
        return drawn.where(is_kept)

    def _enter(self, block: Block) -> tuple[Drawn, dict[float, Floats]]:
        from toolbox.values.ground import cell_weights

        (rows, columns), worst = np.ogrid[block.window.slices], self.worst
        usable = is_complete(block, self.layers, is_chosen(block, self.mask))
        at = np.flatnonzero(usable)
        cells, weights = (rows * self.grid.width + columns).take(at), cell_weights(self.grid, block.window)
        areas = (
            np.broadcast_to(weights, usable.shape)[usable]
            if weights.size > 1
            else np.broadcast_to(weights.item(), len(at))
        )
        with np.errstate(divide="ignore"):
            lots = -np.log(_uniform(cells, self.salt)) / areas
        classes, own, sizes = np.zeros(1), np.broadcast_to(0, len(at)), {}
        if self.strata and len(at):
            classes, own = positions_of(block.read(self.strata).data.take(at))
            counts = np.column_stack([np.bincount(own), np.bincount(own, areas)])
            sizes = {stratum: size for stratum, size in zip(classes.tolist(), counts, strict=True) if size[0]}
            _refuse_values(list(sizes))
        bars = np.array([worst.get(stratum, np.inf) for stratum in classes.tolist()])
        hopeful = np.flatnonzero(lots <= (bars[own] if len(bars) > 1 else bars))
        hopeful = hopeful[~np.isin(cells[hopeful], self.excluded)]
        values = [
            block.read(m).data.take(at[hopeful]) if len(hopeful) else np.empty(0, m.dtype)
            for m in self.layers
        ]
        return Drawn(
            cells[hopeful], lots[hopeful], areas[hopeful], classes[own[hopeful]] * 1.0, values
        ), sizes


def _joined(parts: list[Drawn]) -> Drawn:
    cells, lots, areas, strata, values = zip(*parts, strict=True)
    by_layer = [np.concatenate(each) for each in zip(*values, strict=True)]
    return Drawn(
        np.concatenate(cells), np.concatenate(lots), np.concatenate(areas), np.concatenate(strata), by_layer
    )


def _refuse_values(strata: list[float]) -> None:
    if len(strata) > _MOST_STRATA or any(stratum % 1 for stratum in strata):
        raise ToolboxError(
            f'this design needs a "target" of at most {_MOST_STRATA:,} classes, as whole numbers. Reclassify '
            "it."
        )


def _uniform(numbers: Ints, salt: NDArray[Any]) -> Any:
    """A number in (0, 1] for each, by the SplitMix64 mixing function."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) + 1.0) / 2**53
