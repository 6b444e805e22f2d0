"""Measures how a loss changes along another variable."""

import numpy as np

from toolbox.array_types import Floats, Ints

_SIGNIFICANT = 0.05
_LEAST_CORRELATION = 0.05  # With many records, even a useless trend would be significant.


def assign_deciles(values: Floats) -> Ints:
    """Return the decile of each value, counted from 0. Equal values are in the same decile."""
    return np.searchsorted(np.quantile(values, np.arange(1, 10) / 10), values)


def compute_trend(values: Floats, loss: Floats, groups: Ints) -> tuple[float, float, bool]:
    """Return the correlation of the loss with the values' ranks, its one-sided p, and whether it rises.

    The ranks and the loss are centred within each group.
    """
    from scipy import stats

    centred = np.zeros((2, len(values)))
    for group in np.unique(groups):
        at = groups == group
        centred[0, at] = (stats.rankdata(values[at]) - (at.sum() + 1) / 2) / at.sum()
        centred[1, at] = loss[at] - loss[at].mean()
    if len(values) < 3 or not centred.any(axis=1).all():
        return 0.0, 1.0, False
    correlation, p = map(float, stats.pearsonr(*centred, alternative="greater"))
    return correlation, p, p < _SIGNIFICANT and correlation >= _LEAST_CORRELATION


def fit_rising_means(values: Floats, loss: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the mean value and the mean loss of each decile. Deciles are pooled where the loss falls."""
    from scipy.optimize import isotonic_regression

    decile = np.unique(assign_deciles(values), return_inverse=True)[1]
    sizes = np.bincount(decile, weights)
    centres, means = (np.bincount(decile, part * weights) / sizes for part in (values, loss))
    return centres, isotonic_regression(means, weights=sizes).x
