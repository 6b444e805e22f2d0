"""Computes conformal intervals whose width depends on the prediction."""

import math

import numpy as np

from toolbox.array_types import Floats

_KNOTS = np.array([0, 0.01, 0.03, *np.arange(1, 20) / 20, 0.97, 0.99, 1])
_LEAST_NEAR, _LEAST_SHARE = 80, 0.1
# The least typical error, as a share of the mean error nearby. A fitted line could fall to zero.
_FLOOR = 0.25


def compute_half_widths(predicted: Floats, errors: Floats, share: float) -> tuple[Floats, Floats]:
    """Return ascending predictions, and at each the half width that covers this share of the errors.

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
    relative = np.sort(errors / np.interp(predicted, knots, typical))
    return knots, typical * relative[math.ceil(round(share * len(errors), 9)) - 1]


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
