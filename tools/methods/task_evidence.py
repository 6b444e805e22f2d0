"""Decides whether whole numbers are amounts, such as counts or percentages, or codes of classes."""

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats

_LOOKED_AT, _FEW_PAIRS = 2000, 20
_ORDERED, _WELL_ORDERED = 0.75, 0.6
_TOLD_APART = 0.25


def look_like_amounts(target: Floats, predictors: Floats) -> bool:
    """Tell whether a target of whole numbers looks like amounts. `predictors` is (predictor, record).

    Amounts run in even steps, their frequencies have one peak, and similar records have similar numbers. A
    few classes can do all that by chance. So up to three distinct numbers count as classes, and so do four
    unless they start at 0 and tail off.
    """
    values, ranks, counts = np.unique(target, return_inverse=True, return_counts=True)
    if len(values) < 4:
        return False
    steps = np.diff(values)
    is_regular = np.mean(steps == steps.min()) >= 0.75
    are_shares = (
        len(values) >= 8 and values[0] >= 0 and not (values[values > 10] % 5).any() and values[-1] > 10
    )
    if len(values) == 4 and not (values.tolist() == [0, 1, 2, 3] and counts[3] < 0.03 * len(target)):
        return False
    if not (is_regular or are_shares):
        return False
    agreement, step = _compare_neighbours(ranks, predictors)
    if len(values) >= 8 and step < _WELL_ORDERED:
        return True
    are_unordered_classes = agreement > _TOLD_APART and step > _ORDERED
    is_peaked = counts.max() > 3 * counts.min() or len(values) > 20
    may_be_amounts = is_regular and not are_unordered_classes and (is_peaked or step < _ORDERED)
    return bool(may_be_amounts and _rises_and_falls_once(counts))


def _rises_and_falls_once(counts: NDArray[np.int64]) -> bool:
    """Tell whether the counts have a single peak, allowing for sampling noise."""
    from scipy.optimize import isotonic_regression

    peak = int(counts.argmax())
    rising, falling = (
        isotonic_regression(counts[: peak + 1]),
        isotonic_regression(counts[peak:], increasing=False),
    )
    smooth = np.append(rising.x[:-1], falling.x)
    return bool(np.sum((counts - smooth) ** 2 / smooth) < 4 + 1.5 * len(counts))


def _compare_neighbours(ranks: NDArray[np.int64], predictors: Floats) -> tuple[float, float]:
    """Compare each record with its most similar record, and return two figures.

    The first is how much more often than by chance their ranks agree. The second is how far apart their ranks
    lie where they differ, relative to any two ranks that differ.
    """
    rng = np.random.default_rng(0)
    some = rng.permutation(len(ranks))[:_LOOKED_AT]
    ranks, points = ranks[some], predictors[:, some]
    points = (points - points.mean(axis=1, keepdims=True)) / np.maximum(
        points.std(axis=1, keepdims=True), 1e-300
    )
    # Predictors that tell the numbers apart count most, so that those of pure noise do not hide the others.
    sizes = np.maximum(np.bincount(ranks), 1)
    between = np.array([np.sum(np.bincount(ranks, row) ** 2 / sizes) for row in points]) / len(ranks)
    points = points * np.sqrt(between)[:, None]
    squared = (points**2).sum(axis=0) - 2 * points.T @ points
    np.fill_diagonal(squared, np.inf)
    near = np.abs(ranks - ranks[squared.argmin(axis=1)])
    any_two = np.abs(ranks[:, None] - rng.choice(ranks, (len(ranks), 20)))
    agreement = 1 - np.mean(near > 0) / max(np.mean(any_two > 0), 1e-9)
    if np.count_nonzero(near) < _FEW_PAIRS:
        return float(agreement), 1.0
    return float(agreement), float(near[near > 0].mean() / any_two[any_two > 0].mean())
