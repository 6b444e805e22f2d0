"""Draws training records from maps in two passes, holding only the drawn cells in memory.

The first pass counts the usable cells in each row of each block. That gives every cell its rank
row by row, whatever the blocks are, and the second pass picks out the drawn ranks.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints, Truths
from toolbox.errors import ToolboxError
from toolbox.spatial.cell_picking import locate_centres
from toolbox.tools.cv.origin import Origin
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.tools.ml.records.records import Records
from toolbox.values import Block, Grid, Map, Window, stream
from toolbox.values.base import drop_none
from toolbox.values.blocks.planning import expect_more_passes, plan_windows
from toolbox.values.raster.masks import is_chosen, is_complete
from toolbox.values.table.columns import label_of

_MEASURED_CELLS = 500


class CellSource:
    """Cells where all `layers` and `targets` have a value, and `cells` is not zero."""

    def __init__(self, grid: Grid, layers: Sequence[Map], targets: Sequence[Map], cells: Map | None) -> None:
        self.grid, self.layers, self.targets, self.cells = grid, layers, targets, cells
        self.windows = plan_windows(drop_none(*layers, *targets, cells))
        expect_more_passes(layers)

    def usable(self, block: Block) -> Truths:
        return block.once(
            self, lambda: is_complete(block, [*self.targets, *self.layers], is_chosen(block, self.cells))
        )

    def make_nothing_usable_error(self) -> ToolboxError:
        within = ', and "cells" is not zero' if self.cells is not None else ""
        return ToolboxError(
            "no record is complete: there is no cell where the target and every predictor have a "
            f"value{within}. Look for an empty layer, or a wrong nodata value."
        )

    def survey(self, look: Callable[[Block], Any]) -> Iterator[tuple[Window, Any]]:
        """Yield what `look` finds in each block that has a usable cell."""

        def task(block: Block) -> Any:
            return look(block) if self.usable(block).any() else None

        found = stream(task, self.windows, "Counting cells", may_travel=True)
        return ((window, result) for window, result in found if result is not None)

    def take(
        self,
        counts: Mapping[Window, Mapping[Hashable, Ints]],
        ranks: Mapping[Hashable, Ints],
        members: Callable[[Block, Any], Truths],
    ) -> dict[Hashable, tuple[Ints, Floats]]:
        """For each group, the drawn cells and their (layer, cell) values: `layers`, then `targets`.

        `counts` has each block's cells per row by group, and `members` marks a group's cells.
        """
        wanted: dict[Window, dict[Hashable, Ints]] = {}
        for group, drawn in ranks.items():
            rows = {window: found[group] for window, found in counts.items() if group in found}
            for window, within in _split_by_block(rows, drawn, self.grid).items():
                wanted.setdefault(window, {})[group] = within

        def pick(block: Block) -> dict[Hashable, tuple[Ints, Floats]]:
            picked = {}
            for group, within in wanted[block.window].items():
                at = np.flatnonzero(members(block, group))[within]
                row, column = np.divmod(at, block.window.width)
                cells = (row + block.window.top) * self.grid.width + column + block.window.left
                values = [block.read(m).data[row, column] for m in (*self.layers, *self.targets)]
                picked[group] = cells, np.array(values, np.float64)
            return picked

        parts = [part for _, part in stream(pick, sorted(wanted), "Reading the sample", may_travel=True)]
        return {group: join_in_order([p[group] for p in parts if group in p]) for group in ranks}

    def area_of(self, count: int, sampled: Ints) -> float:
        """Estimate the area of `count` cells, of which `sampled` is a random sample."""
        from toolbox.spatial.ground import compute_cell_weights

        some = np.divmod(sampled[:: 1 + len(sampled) // _MEASURED_CELLS], self.grid.width)
        return count * float(
            np.mean([compute_cell_weights(self.grid, Window(*at, 1, 1)) for at in zip(*some, strict=True)])
        )

    def records(self, cells: Ints, values: Floats, categorical: set[str]) -> Records:
        predictors = []
        for layer, row in zip(self.layers, values, strict=False):
            levels = np.unique(row).tolist() if layer.name in categorical or layer.is_categorical else []
            labels = find_category_names(layer, levels)
            predictors.append(Predictor(layer.name, tuple(levels), labels, units=layer.units))
        origin = Origin(
            np.arange(len(cells)), len(cells), locate_centres(self.grid, cells), is_from_maps=True
        )
        return Records(tuple(predictors), np.ascontiguousarray(values[: len(self.layers)]), origin)


def find_category_names(layer: Map, codes: Sequence[Any]) -> tuple[str, ...]:
    """Find the name of each code. There are none if the layer gives one name to several codes."""
    found = (layer.categories.get(code) for code in codes)
    labels = tuple(c.name if c else str(label_of(v)) for c, v in zip(found, codes, strict=True))
    return labels if layer.categories and len(set(labels)) == len(labels) else ()


def join_in_order(parts: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    cells = np.concatenate([cells for cells, _ in parts])
    order = np.argsort(cells, kind="stable")
    return cells[order], np.hstack([values for _, values in parts])[:, order]


def _split_by_block(rows: Mapping[Window, Ints], ranks: Ints, grid: Grid) -> dict[Window, Ints]:
    """Turn sorted ranks over the whole grid into ranks within the blocks that hold them."""
    windows = list(rows)
    sizes = np.concatenate([rows[window] for window in windows])
    owner = np.repeat(np.arange(len(windows)), [window.height for window in windows])
    before_in_block = np.concatenate([np.cumsum(rows[w]) - rows[w] for w in windows])
    order = np.argsort(
        np.concatenate([np.arange(w.top, w.top + w.height) * grid.width + w.left for w in windows])
    )
    ends = np.cumsum(sizes[order])
    at = np.searchsorted(ends, ranks, side="right")
    piece = order[at]
    within = before_in_block[piece] + ranks - (ends[at] - sizes[piece])
    by_owner = np.argsort(owner[piece], kind="stable")
    owners, starts = np.unique(owner[piece][by_owner], return_index=True)
    return dict(zip((windows[i] for i in owners), np.split(within[by_owner], starts[1:]), strict=True))
