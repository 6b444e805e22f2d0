"""New data as kernels see it: the complete rows of a block or a table. Gaps are handled only here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.values import Block, Cells, Grid, Map, Stack, Support, Table
from toolbox.values.raster.maps import states_of
from toolbox.values.raster.masks import is_chosen, is_complete
from toolbox.values.raster.series import name_variable
from toolbox.values.table.columns import as_numbers
from toolbox.values.table.geometry import list_attribute_names

_OUTSIDE = np.uint8(Support.OUTSIDE)
_TILE = 8  # 8 x 8 neighbouring cells fill the 64 lanes of the tree kernel


@dataclass(frozen=True, eq=False)
class Cases:
    positions: Ints
    """The positions of the complete rows in the flattened block or table."""
    values: Floats
    """The predictors, as (predictor, complete row)."""
    upstream: NDArray[np.uint8]
    """For each complete row, the worst state of predicted predictors. Failed checks are outside."""
    chosen: Truths
    """Which rows were asked for, in the shape of the block or table."""
    is_gap: Truths
    """Which rows get no value, in the same shape."""

    @classmethod
    def complete(cls, values: Floats) -> "Cases":
        none = np.zeros(values.shape[1], bool)
        return cls(np.arange(len(none)), values, none.view(np.uint8), ~none, none)

    def spread(self, values: NDArray[Any], fill: Any = 0) -> Cells:
        """Put a value for each complete row back in its place."""
        whole = np.full(self.is_gap.size, fill, values.dtype)
        whole[self.positions] = values
        return np.ma.MaskedArray(whole.reshape(self.is_gap.shape), self.is_gap)


class CellReader:
    """Finds the predictors in a stack, and reads a block of them."""

    def __init__(
        self,
        predictors: Sequence[Predictor],
        stack: Stack,
        cells: Map | None,
        quality: Map | None,
        grid: Grid,
    ) -> None:
        _refuse_time_steps(predictors, stack)
        found = find_predictors((p.name for p in predictors), stack.names, "stack")
        self.predictors, self.layers = predictors, [stack[name] for name in found]
        self.cells, self.quality, self.grid = cells, quality, grid
        self.states = states_of(self.layers)
        self.maps = [m for m in (*self.layers, *self.states, cells, quality) if m is not None]
        for predictor, layer in zip(predictors, self.layers, strict=True):
            predictor.check_layer(layer)
        sources = (None if m is None else (m.operation, m.output) for m in (*self.layers, cells, quality))
        self.key = tuple(predictors), *sources
        """Equal for readers that give the same cases, so that two tools share their work."""

    def read(self, block: Block) -> Cases:
        return block.once(self.key, lambda: self._read(block))

    def _read(self, block: Block) -> Cases:
        chosen = is_chosen(block, self.cells)
        complete = is_complete(block, self.layers, chosen)
        positions = _order_by_tile(*block.window.shape)
        if not complete.all():
            positions = positions[complete.ravel()[positions]] if complete.any() else positions[:0]
        values, upstream = np.empty((len(self.layers), len(positions))), np.zeros(0, np.uint8)
        if len(positions):
            for row, predictor, layer in zip(values, self.predictors, self.layers, strict=True):
                row[:] = predictor.from_layer(layer, block.read(layer).data.take(positions))
            upstream = _OUTSIDE * ~is_chosen(block, self.quality).take(positions)
            for states in self.states:
                np.maximum(upstream, block.read(states).filled(0).take(positions), out=upstream)
        return Cases(positions, values, upstream, chosen, ~complete)


def _refuse_time_steps(predictors: Sequence[Predictor], stack: Stack) -> None:
    variables = {name_variable(layer) for layer in stack.layers if layer.time}
    for name in (p.name for p in predictors if variables and not names.match(p.name, stack.names)):
        if names.match(name, variables):
            raise ToolboxError(
                f'the predictor "{name}" has time steps, and this tool takes one time. Choose it with the '
                "reader option time. ml.predict gives support, reason and di for each step."
            )


@lru_cache(maxsize=8)
def _order_by_tile(height: int, width: int) -> Ints:
    """List the cells of a block tile by tile, so that those next in order are near on the map."""
    cells = np.arange(height * width).reshape(height, width)
    padded = np.pad(cells, [(0, -height % _TILE), (0, -width % _TILE)], constant_values=-1)
    order = padded.reshape(len(padded) // _TILE, _TILE, -1, _TILE).swapaxes(1, 2).ravel()
    return order[order >= 0]


class RowReader:
    """Finds the predictors in a table, and reads some rows of them."""

    def __init__(self, predictors: Sequence[Predictor], table: Table, quality: str | None) -> None:
        found = find_predictors((p.name for p in predictors), list_attribute_names(table), "table")
        self.columns = [p.from_column(table[name]) for p, name in zip(predictors, found, strict=True)]
        self.failed = np.zeros(len(table), bool)
        if quality is not None:
            marks = as_numbers(table[names.find(quality, table.columns, "quality column")])
            if marks is None:
                raise ToolboxError(f'the quality column "{quality}" must hold numbers, with 0 for failed.')
            self.failed = np.nan_to_num(marks) == 0

    def read(self, rows: slice) -> Cases:
        values = np.stack([column[rows] for column in self.columns])
        complete = np.asarray(np.isfinite(values).all(axis=0))
        values = values if complete.all() else np.compress(complete, values, axis=1)
        chosen = np.ones(len(complete), bool)
        return Cases(
            np.flatnonzero(complete), values, _OUTSIDE * self.failed[rows][complete], chosen, ~complete
        )
