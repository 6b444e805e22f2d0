"""Sorts each predictor once, so that the trees of a forest compare small whole numbers."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.growing import RESOLUTION


class Ranks(NamedTuple):
    ranks: NDArray[np.uint32]
    """For each (predictor, record), the number of distinct float32 values below its own."""
    bits: Ints
    """For each predictor, the number of bits of its highest rank."""
    tie_reach: Ints
    """For each predictor, the most ranks by which two values can differ and still be too close to split."""

    @classmethod
    def allocate(cls, predictors: int, records: int) -> Self:
        return cls(np.empty((predictors, records), np.uint32), *np.zeros((2, predictors), np.int64))

    def fill(self, values: Floats, predictors: slice) -> None:
        single = np.ascontiguousarray(values[predictors], np.float32)
        order = np.argsort(single)
        order += np.arange(0, single.size, single.shape[1])[:, None]
        ordered = single.ravel()[order]
        lower, upper = ordered[:, :-1], ordered[:, 1:]
        ranks = np.zeros(single.shape, np.uint32)
        np.cumsum(upper != lower, axis=1, out=ranks[:, 1:])
        self.ranks[predictors].ravel()[order] = ranks
        self.bits[predictors] = np.frexp(ranks[:, -1])[1]
        after_gap = np.maximum.accumulate(ranks[:, 1:] * (upper > lower + RESOLUTION), axis=1)
        self.tie_reach[predictors] = (ranks[:, 1:] - after_gap).max(axis=1, initial=0)
