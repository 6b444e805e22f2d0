"""Defines the states of a support layer, and how maps that are made from a prediction inherit them.

A cell gets the worst state of the cells that it came from.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from toolbox.base import feedback
from toolbox.values.base import Cells, drop_none
from toolbox.values.blocks.operations import Block, Layer, Operation
from toolbox.values.raster.description import Category

# These also differ in lightness, so they survive a grey print.
STATES = {
    1: Category("supported", "#A6D8F0"),
    2: Category("review", "#E69F00"),
    3: Category("outside", "#7A1F3D"),
}
REVIEW, OUTSIDE, NO_STATE = 2, 3, 255
_MOSTLY = 0.5


def warn_if_mostly_outside(share: float, subject: str) -> None:
    if share > _MOSTLY:
        feedback.warn(
            f"{subject}: most of the prediction ({share:.0%}) is outside, where the model has seen nothing "
            "alike. Do not rely on it there. The output reason says why."
        )


def take_worst_state(states: Iterable[Cells]) -> Cells:
    """Take the worst state in each cell. A cell has no state only if none of the layers gives it one."""
    return as_states(reduce(np.maximum, (np.ma.filled(cells, 0) for cells in states)))


def as_states(codes: Any) -> Cells:
    """Make cells of states from numbers that are 0 or less where there is no state."""
    missing = ~(codes > 0)
    return np.ma.MaskedArray(np.where(missing, NO_STATE, codes).astype(np.uint8), missing)


class WorstState(Operation):
    """Computes the states of a result whose cells come from the same cell of its sources, plus a halo."""

    def __init__(self, result: Layer, states: Sequence[Layer], is_masking: bool) -> None:
        self.grid, self.halo = result.grid, result.operation.halo
        self.states, self.is_masking, self.is_per_cell = states, is_masking, not self.halo
        self.result = result if result.operation.is_per_cell else None
        self.parents = drop_none(*self.states, self.result)

    def sources_of(self, output: Any) -> Sequence[Any]:
        return ()

    def compute(self, block: Block, output: int) -> Cells:
        found = take_worst_state(map(block.read, self.states))
        if self.halo:
            from scipy.ndimage import maximum_filter

            around = take_worst_state(block.read_around(states, self.halo) for states in self.states).filled(
                0
            )
            inner = slice(self.halo, -self.halo)
            found = as_states(maximum_filter(around, 2 * self.halo + 1)[inner, inner] * ~found.mask)
        if self.result is not None:
            # A cell without a value has no state, unless it lost its value for being outside.
            is_explained = self.is_masking and found.data == OUTSIDE
            found = as_states(found.filled(0) * (~np.ma.getmaskarray(block.read(self.result)) | is_explained))
        return found
