"""Turns scores into probabilities. Scores have the shape (class, record), and classes are positions."""

import numpy as np

from toolbox.array_types import Floats, Ints

Curve = tuple[tuple[float, ...], tuple[float, ...]]
"""Ascending scores, and the probability at each."""

_EDGES = np.array([0.001, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10])


def compute_shares(observed: Ints, classes: int) -> Floats:
    return np.bincount(observed, minlength=classes) / len(observed)


def shift_prior(scores: Floats, factors: Floats) -> Floats:
    """Apply Bayes' rule for new shares of the classes. A factor is the new share divided by the old one."""
    return _normalise(scores * factors[:, None])


def fit_isotonic_curves(scores: Floats, observed: Ints, weights: Floats) -> tuple[Curve, ...]:
    """Fit a curve for the second of two classes, or with more classes for each against the rest.

    Each step of the isotonic regression then gets one extra record, split by the prevalence. Without it, a
    top step that happens to hold no absence is 1, and areas of a rare class come out 5% too large.
    """
    from scipy.optimize import isotonic_regression

    curves, one_more = [], weights**2 / weights.sum()
    for position in [1] if len(scores) == 2 else range(len(scores)):
        x, group = np.unique(scores[position].round(14), return_inverse=True)  # sums differ in the last bit
        hits, totals = np.bincount(group, weights * (observed == position)), np.bincount(group, weights)
        steps = isotonic_regression(hits / totals, weights=totals).blocks
        hits = np.add.reduceat(hits, steps[:-1]) + one_more[observed == position].sum()
        totals = np.add.reduceat(totals, steps[:-1]) + one_more.sum()
        levels = np.repeat(isotonic_regression(hits / totals, weights=totals).x.clip(0, 1), np.diff(steps))
        ends = np.union1d(steps[:-1], steps[1:] - 1)
        curves.append((tuple(x[ends].tolist()), tuple(levels[ends].tolist())))
    return tuple(curves)


def apply_curves(scores: Floats, curves: tuple[Curve, ...]) -> Floats:
    if len(curves) == 1:
        second = np.interp(scores[1], *curves[0])
        return np.stack([1 - second, second])
    return _normalise(np.stack([np.interp(row, *curve) for row, curve in zip(scores, curves, strict=True)]))


def compute_reliability(scores: Floats, observed: Ints, weights: Floats) -> tuple[Floats, Floats, Ints]:
    """Compute the mean score, the observed share and the number of records in each bin of scores.

    Three or more classes are pooled.
    """
    scored_classes = np.arange(len(scores))[len(scores) == 2 :]
    values, hits = scores[scored_classes].ravel(), (observed == scored_classes[:, None]).ravel()
    bins, weights = np.searchsorted(_EDGES, values), np.tile(weights, len(scored_classes))
    counts = np.bincount(bins)
    totals, predicted, found = (np.bincount(bins, weights * part)[counts > 0] for part in (1, values, hits))
    return predicted / totals, found / totals, counts[counts > 0]


def _normalise(parts: Floats) -> Floats:
    total = sum(parts)  # np.sum adds in another order when there is one record
    return np.divide(parts, total, out=np.full(parts.shape, 1 / len(parts)), where=total != 0)
