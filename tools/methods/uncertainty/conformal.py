"""Conformal intervals: around any prediction, or from the quantiles of a forest."""

import math
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.uncertainty.noise import Noise, fit_noise

_KNOTS = np.array([0, 0.01, 0.03, *np.arange(1, 20) / 20, 0.97, 0.99, 1])
_LEAST_NEAR, _LEAST_SHARE = 80, 0.1
# The least typical error, as a share of the mean error nearby. A fitted line could fall to zero.
_FLOOR = 0.25
# Quantiles may coincide, so each side of their range gains this share of the usual half width.
_PADDING = 0.1
_UNCLIPPED = 0.98


class Widths(NamedTuple):
    """Half widths along ascending predictions."""

    predictions: Floats
    half_widths: Floats

    def __call__(self, predicted: Floats) -> Floats:
        return np.interp(predicted, self.predictions, self.half_widths)


class Stretch(NamedTuple):
    """Moves a low and a high quantile away from their median, or towards it."""

    padding: Widths
    factor: Noise
    """It depends on the predictors, and then the prediction."""

    def __call__(self, values: Floats, predicted: Floats, quantiles: Floats) -> Floats:
        """Give the lower and the upper ends, from a row each of the low, the median and the high quantile."""
        return quantiles[1] + self.factor([*values, predicted]) * _measure_sides(
            quantiles, self.padding(predicted)
        )


def fit_stretch(
    values: Floats, predicted: Floats, quantiles: Floats, observed: Floats, once: Ints, share: float
) -> Stretch:
    """Find the stretch that covers this share of held-out records. `once` lists them without repeats.

    A forest splits on what moves the mean, so it partly misses a predictor that moves only the noise. The
    stretch therefore follows any predictor along which the records miss their quantiles by more.
    """
    usual = compute_half_widths(predicted, np.abs(observed - predicted), share)
    padding = Widths(
        usual.predictions, _PADDING * usual.half_widths + np.spacing(np.abs(observed).max() or 1)
    )
    needed = ((observed - quantiles[1]) / _measure_sides(quantiles, padding(predicted))).max(axis=0)
    rows, tamed = np.vstack([values, predicted]), np.minimum(needed, np.quantile(needed, _UNCLIPPED))
    shape = fit_noise(list(rows[:, once]), tamed[once])._replace(level=1.0)
    return Stretch(padding, shape._replace(level=_find_cutoff(needed / shape(list(rows)), share)))


def _measure_sides(quantiles: Floats, padding: Floats) -> Floats:
    low, median, high = quantiles
    return np.stack([low - median - padding, high - median + padding])


def _find_cutoff(scores: Floats, share: float) -> float:
    return float(np.sort(scores)[math.ceil(round(share * len(scores), 9)) - 1])


def compute_half_widths(predicted: Floats, errors: Floats, share: float) -> Widths:
    """Find the half widths that cover this share of the errors.

    The typical error is smoothed along the predictions, and then all of it is scaled by one conformal factor.
    """
    knots = np.unique(np.quantile(predicted, _KNOTS))
    order = np.sort(predicted)
    ranks = _compute_ranks(predicted, order)
    typical = np.array(
        [
            _estimate_typical_error(at, np.abs(ranks - _compute_ranks(at, order)), predicted, errors)
            for at in knots
        ]
    )
    typical = np.maximum(typical, 1e-3 * errors.mean() or 1.0)
    return Widths(knots, typical * _find_cutoff(errors / np.interp(predicted, knots, typical), share))


def _compute_ranks(values: Floats, order: Floats) -> Floats:
    """Compute the ranks of values among the sorted predictions. Ties get the middle of their ranks."""
    return (np.searchsorted(order, values) + np.searchsorted(order, values, "right")) / 2


def _estimate_typical_error(at: float, gaps: Floats, predicted: Floats, errors: Floats) -> float:
    """Estimate the typical error at the prediction `at`, from a line through the nearby errors.

    Each error is weighted by its distance in rank from `at`, which `gaps` holds.
    """
    count = len(errors)
    reach = max(_LEAST_SHARE * count, _LEAST_NEAR, 2.5 * count ** (2 / 3))
    weights = (1 - np.minimum(gaps / (reach + gaps.min()), 1) ** 3) ** 3
    centre, mean = np.average(predicted, weights=weights), np.average(errors, weights=weights)
    spread = np.average((predicted - centre) ** 2, weights=weights)
    slope = np.average((predicted - centre) * (errors - mean), weights=weights) / spread if spread else 0
    return float(max(mean + slope * (at - centre), _FLOOR * mean))
