"""Quantile regression forests (Meinshausen 2006).

The training records are sent down every tree. The distribution at a new row gives each tree the same mass,
which the records in the row's leaf share by their weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.trees import Trees
from toolbox.tools.methods.uncertainty.leaves import fill_leaves, make_leaf_finder

MOST_TREES = 2**16

_LANES = 64
_VISITS_AT_ONCE = 2**19  # A visit is one row in one tree.


class Distribution(NamedTuple):
    quantiles: Floats
    """(level, row). Each is the lowest training value at which the distribution reaches the level."""
    exceedance: Floats
    """The chance of a value above the limit."""


class QuantileForest:
    """A forest of values, with the records in each of its leaves."""

    def __init__(
        self, trees: Trees, values: Floats, observed: Floats, weights: Floats | None, relevance: Floats | None
    ) -> None:
        """`values` are the records' predictors, and `relevance` is as for `Trees.sums`."""
        self._relevance = relevance
        order = self._order_rows(values)
        self._distinct, ranks = np.unique(observed[order], return_inverse=True)
        weights = np.ones(len(order)) if weights is None else weights[order]
        self._leaves, addresses = fill_leaves(trees, values.take(order, axis=1), ranks, weights)
        self._finder = make_leaf_finder(trees, numbers=addresses)

    def predict(self, values: Floats, levels: Sequence[float], limit: float | None = None) -> Distribution:
        """Read the distribution of each row. It is NaN if none of the row's leaves holds a record."""
        from toolbox.tools.methods.kernels.quantile_kernel import SUMMED, read_distributions

        trees, leaves, order = len(self._finder.roots), self._leaves, self._order_rows(values)
        shapes = (2, trees * leaves.most_read + SUMMED), trees, leaves.bins + 1
        scratch = [np.empty(shape, np.uint32) for shape in shapes]
        first_above = -1 if limit is None else int(np.searchsorted(self._distinct, limit, "right"))
        by_rank, wanted = np.append(self._distinct, np.nan), np.array(levels, np.float64)
        found = Distribution(np.empty((len(levels), len(order))), np.empty(len(order)))
        # With an even number of groups, the leaves of one row would compete for one place in the CPU's cache.
        step = _LANES * (_VISITS_AT_ONCE // (_LANES * trees) | 1)
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            reached = np.ascontiguousarray(self._finder.sums(values.take(rows, axis=1)))
            ranks, shares = np.zeros((len(rows), len(levels)), np.int64), np.full(len(rows), np.nan)
            read_distributions(reached, *leaves, wanted, first_above, *scratch, ranks, shares)
            found.quantiles[:, rows], found.exceedance[rows] = by_rank.take(ranks.T, mode="clip"), shares
        return found

    def _order_rows(self, values: Floats) -> Ints:
        from toolbox.tools.methods.grouping import regroup_if_better

        order = None
        if self._relevance is not None:
            order = regroup_if_better(np.ascontiguousarray(values), self._relevance, _LANES)
        return np.arange(values.shape[1]) if order is None else order
