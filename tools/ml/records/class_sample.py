"""Draws the cells from which each class's potential is learnt, as landschaft draws them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.tools.methods import sampling
from toolbox.tools.ml.records.cell_sample import CellSource, join_in_order
from toolbox.tools.ml.records.memory import refuse_too_large
from toolbox.tools.ml.records.target import MOST_CLASSES
from toolbox.values import Block, Window, stream
from toolbox.values.raster.masks import has_value
from toolbox.values.table.columns import label_of

ABSENT, PRESENT, EITHER = 0, 1, None
Drawn = tuple[Ints, Floats]


class ClassSampler:
    """The source's targets are the map alone, for presence; or it and the later map, for expansion."""

    def __init__(self, source: CellSource) -> None:
        self.source, self.is_expansion = source, len(source.targets) == 2
        surveyed = dict(stream(self._count, source.windows, "Counting cells", may_travel=True))
        self.classes = sorted({c for _, by_class in surveyed.values() for c in by_class})
        self._surveyed = {window: found for window, found in surveyed.items() if found[0].any()}
        self.usable = sum(int(rows.sum()) for rows, _ in self._surveyed.values())
        self._refuse_values(self.classes)

    def members(self, block: Block, group: Any) -> Truths:
        value, side = group
        first, last = (block.read(self.source.targets[i]).data for i in (0, -1))
        cells = (
            self.source.usable(block) & (first != value) if self.is_expansion else self.source.usable(block)
        )
        return cells if side is EITHER else cells & ((last == value) == bool(side))

    def sizes(self, value: Any) -> list[int]:
        """Count the cells that are absences, and those that are presences."""
        rows = self._count_per_row([value]).values()
        return [sum(int(found[value, side].sum()) for found in rows) for side in (ABSENT, PRESENT)]

    def draw(
        self, classes: Sequence[Any], sample: float | None, stratify: bool, balance: bool, seed: int
    ) -> dict[Any, Drawn]:
        """One generator serves the classes in turn. A class whose draw lacks a side is left out."""
        counts = (
            [sum(s), sampling.size_of(sum(s), sample), *([2 * min(s)] if balance else [])]
            for s in map(self.sizes, classes)
        )
        refuse_too_large(sum(map(min, counts)), len(self.source.layers))
        rng, left = np.random.default_rng(seed), list(classes)
        drawn: dict[Any, Drawn] = {}
        while left:
            # Classes are read together, up to one whose cells decide the next draws.
            ranks: dict[Any, Ints] = {}
            states = {}
            for value in left:
                states[value] = rng.bit_generator.state
                ranks |= self._draw_ranks(value, sample, stratify, balance, rng)
                if balance and (value, EITHER) in ranks:
                    break
            taken = self._take({group: some for group, some in ranks.items() if len(some)})
            for value, state in states.items():
                left.remove(value)
                if (value, EITHER) not in ranks:
                    drawn[value] = join_in_order([taken[value, ABSENT], taken[value, PRESENT]])
                    continue
                cells, values = taken.get((value, EITHER), (ranks[value, EITHER], np.empty((1, 0))))
                halves = [np.flatnonzero((values[-1] == value) == side) for side in (False, True)]
                if not all(map(len, halves)):
                    rng.bit_generator.state = state
                    break
                kept = np.sort(np.concatenate(sampling.draw_balanced(halves, rng) if balance else halves))
                drawn[value] = cells[kept], values[:, kept]
        return drawn

    def _draw_ranks(
        self, value: Any, sample: float | None, stratify: bool, balance: bool, rng: Any
    ) -> dict[Any, Ints]:
        sizes = self.sizes(value)
        sides: Sequence[Ints | range] = [range(size) for size in sizes]
        if sample is not None and stratify:
            sides = sampling.draw_stratified(sizes, sample, rng)
        elif sampling.size_of(sum(sizes), sample) < sum(sizes):
            return {(value, EITHER): sampling.draw_simple(sum(sizes), sample, rng)}
        sides = sampling.draw_balanced(sides, rng) if balance else sides
        return {(value, side): sampling.as_array(sides[side]) for side in (ABSENT, PRESENT)}

    def _take(self, ranks: dict[Any, Ints]) -> dict[Hashable, Drawn]:
        return self.source.take(self._count_per_row({value for value, _ in ranks}), ranks, self.members)

    def _count_per_row(self, classes: Any) -> dict[Window, dict[Hashable, Ints]]:
        counts: dict[Window, dict[Hashable, Ints]] = {}
        for window, (usable, by_class) in self._surveyed.items():
            counts[window] = {}
            for value in classes:
                either, present = by_class.get(value, (usable, 0 * usable))
                sides = {EITHER: either, PRESENT: present, ABSENT: either - present}
                counts[window] |= {(value, side): rows for side, rows in sides.items()}
        return counts

    def _count(self, block: Block) -> tuple[Ints, dict[Any, tuple[Ints, ...]]]:
        """Count per row the usable cells, and each class's candidates and presences."""
        found = [np.unique(block.read(m).data[has_value(block, m)]) for m in self.source.targets]
        classes = [label_of(value) for value in np.unique(np.concatenate(found))[: MOST_CLASSES + 1]]
        self._refuse_values(classes)
        rows = {
            value: tuple(self.members(block, (value, side)).sum(axis=1) for side in (EITHER, PRESENT))
            for value in classes
        }
        return self.source.usable(block).sum(axis=1), rows

    def _refuse_values(self, classes: Sequence[Any]) -> None:
        if len(classes) > MOST_CLASSES or any(isinstance(value, float) for value in classes):
            raise ToolboxError(
                f"the maps must hold at most {MOST_CLASSES:,} classes, as whole numbers, but they have "
                f"values such as {names.format_list(classes[:4])}. To model values, use ml.fit."
            )
