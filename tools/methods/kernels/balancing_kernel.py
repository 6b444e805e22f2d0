"""Deals groups of records to folds, so that each fold gets an equal share of each class."""

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.lanes import compile_kernel

_ROUNDS = 8
_TIE = 1e-18


@compile_kernel
def deal_evenly(order: Ints, starts: Ints, classes: Ints, shares: Floats, k: int) -> Ints:
    """Give each group's fold. Group g holds `shares[starts[g] : starts[g + 1]]` of those `classes`.

    In `order`, each group goes where it adds least to the squares of the folds' shares, and on a tie to the
    emptiest fold. Later rounds take each group out and place it again.
    """
    held, totals = np.zeros((k, classes.max() + 1)), np.zeros(k, np.int64)
    folds = np.full(len(order), -1, np.int64)
    for _ in range(_ROUNDS):
        for group in order:
            first, last, best = starts[group], starts[group + 1], folds[group]
            if best >= 0:
                if totals[best] == 1:  # No fold may become empty.
                    continue
                totals[best] -= 1
                for at in range(first, last):
                    held[best, classes[at]] -= shares[at]
            least = np.inf
            for fold in range(k):
                cost = 0.0
                for at in range(first, last):
                    cost += held[fold, classes[at]] * shares[at]
                if cost < least - _TIE or (cost <= least + _TIE and totals[fold] < totals[best]):
                    best = fold
                    least = cost
            folds[group] = best
            totals[best] += 1
            for at in range(first, last):
                held[best, classes[at]] += shares[at]
    return folds
