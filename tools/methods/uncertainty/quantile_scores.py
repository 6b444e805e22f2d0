"""Scores of predicted quantiles, which are (level, record) at `LEVELS`."""

import numpy as np

from toolbox.array_types import Floats

LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99)
"""Model files hold held-out quantiles at these levels, so another list needs another format."""
RANGES = tuple(round(1 - 2 * level, 9) for level in reversed(LEVELS) if level < 0.5)
"""The share of the values that each pair of levels should enclose."""


def find_rows(share: float) -> list[int]:
    """Find the low end, the median and the high end of the range that is nearest to enclosing this share."""
    middle = len(RANGES)
    steps = 1 + int(np.abs(np.subtract(RANGES, share)).argmin())
    return [middle - steps, middle, middle + steps]


def summarise_quantiles(observed: Floats, quantiles: Floats, weights: Floats | None) -> dict[str, float]:
    """Compute the coverage of the quantiles 0.05 to 0.95, and the pinball loss of these and the median."""
    rows = find_rows(0.9)
    levels, gaps = np.take(LEVELS, rows)[:, None], observed - quantiles[rows]
    losses = np.maximum(levels * gaps, (levels - 1) * gaps).mean(axis=0)
    return {
        "coverage_90": measure_range(observed, quantiles, 0.9, weights)["coverage"],
        "pinball": float(np.average(losses, weights=weights)),
    }


def measure_range(
    observed: Floats, quantiles: Floats, share: float, weights: Floats | None
) -> dict[str, float]:
    """Measure the shares of the records within, below and above a range, and its mean width."""
    low, _, high = quantiles[find_rows(share)]
    found = {
        "coverage": (low <= observed) & (observed <= high),
        "below": observed < low,
        "above": observed > high,
        "width": high - low,
    }
    return {name: float(np.average(values, weights=weights)) for name, values in found.items()}
