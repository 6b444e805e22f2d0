"""How the size of errors varies with the predictors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints

_MOST_CURVES, _MOST_BINS, _LEAST_IN_BIN = 6, 12, 30
_FALSE_ALARMS = 0.05
# Each bin gets this many imaginary errors of the usual size, so that a small one has no extreme factor.
_PRIOR_COUNT = 4


class Curve(NamedTuple):
    predictor: int
    knots: Floats
    factors: Floats
    """The curve is straight between the knots, and level beyond them."""


class Noise(NamedTuple):
    """The typical size of an error: a level, times a curve along each predictor that it varies with."""

    level: float
    curves: tuple[Curve, ...] = ()

    def __call__(self, values: Sequence[Floats]) -> Floats:
        """`values` has a row for each predictor."""
        sizes = np.full(len(values[0]), self.level)
        for predictor, knots, factors in self.curves:
            sizes *= np.interp(values[predictor], knots, factors)
        return sizes


def fit_noise(values: Sequence[Floats], sizes: Floats) -> Noise:
    """Add the curve that explains most of what is left, while chance is an unlikely cause of it."""
    from scipy.special import chdtrc

    noise, bins = Noise(float(sizes.mean())), [_assign_bins(row) for row in values]
    counts = [np.bincount(each) for each in bins]
    freedom = np.array([len(each) - 1 for each in counts])
    while len(noise.curves) < _MOST_CURVES and noise.level > 0 and freedom.any():
        ratios = sizes / noise(values)
        mean, variance = ratios.mean(), ratios.var()
        gaps = [np.bincount(each, ratios - mean) for each in bins]
        explained = np.array([(gap**2 / count).sum() for gap, count in zip(gaps, counts, strict=True)])
        with np.errstate(all="ignore"):
            chances = np.where(freedom > 0, chdtrc(freedom, explained / variance), 1)
        best = int(np.lexsort((-explained, chances))[0])
        if not chances[best] < _FALSE_ALARMS / len(bins):
            break
        knots = np.bincount(bins[best], values[best]) / counts[best]
        factors = 1 + gaps[best] / mean / (counts[best] + _PRIOR_COUNT)
        noise = Noise(float(noise.level * mean), (*noise.curves, Curve(best, knots, factors)))
    return noise


def _assign_bins(values: Floats) -> Ints:
    """Give a few distinct values a bin each, as they may be categories. Others get bins of equal counts."""
    count = int(np.clip(np.sqrt(len(values) / _LEAST_IN_BIN * 2), 1, _MOST_BINS))
    distinct, positions = np.unique(values, return_inverse=True)
    if len(distinct) <= min(len(values) / _LEAST_IN_BIN, 2 * _MOST_BINS):
        return positions
    edges = np.quantile(values, np.arange(1, count) / count)
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
