"""Decides what may be published of a rule. An exact figure of one record would reveal its cell."""

import math
from typing import Any

import numpy as np

from toolbox.array_types import Floats

FEW_RECORDS = 5
"""A figure that is based on fewer records than this is not published exactly."""
_STEPS_IN_RANGE = 10
_MARGIN = 0.25  # This share of a step is added, so that no limit equals its record's value by chance.


def blur_scaling(figures: dict[str, Any], values: Floats) -> dict[str, Any]:
    """Round or leave out those figures of a predictor that would give a record away."""
    return _hide_rare_levels(figures, values) if "levels" in figures else _round_figures(figures, values)


def shorten(number: float, digits: int = 3) -> float:
    return float(f"{number:.{digits}g}")


def _hide_rare_levels(figures: dict[str, Any], positions: Floats) -> dict[str, Any]:
    """Leave out the means if a level is rare.

    The mean of a level is its share of the records, which reveals their count.
    """
    is_rare = np.unique(positions, return_counts=True)[1].min() < FEW_RECORDS
    return {"levels": figures["levels"]} if is_rare else figures


def _round_figures(figures: dict[str, float], values: Floats) -> dict[str, float]:
    step = _choose_step(values)
    outward = step if (values % 1).any() else max(step, 1)
    rounded = {"min": 0 - _round_up(-values, outward), "max": _round_up(values, outward)}
    if len(np.unique(values)) < FEW_RECORDS:  # So few values could be solved from their mean and spread.
        rounded |= {name: _multiply(round(figures[name] / step), step) for name in ("mean", "sd")}
    return figures | rounded


def _choose_step(values: Floats) -> float:
    """Choose 1, 2 or 5 times a power of ten, and at most a tenth of the range."""
    most = float(np.ptp(values) or abs(values[0]) or 1) / _STEPS_IN_RANGE
    power = 10.0 ** math.floor(math.log10(most))
    return max(factor * power for factor in (1, 2, 5) if factor == 1 or factor * power <= most)


def _round_up(values: Floats, step: float) -> float:
    """Round to beyond the highest value, unless that is round and shared by several records, as 100% is."""
    highest = float(values.max())
    is_shared = np.count_nonzero(values == highest) >= FEW_RECORDS
    if is_shared and _multiply(round(highest / step), step) == highest:
        return highest
    limit = max(_multiply(math.floor(highest / step + _MARGIN) + 1, step), highest)
    return min(limit, 0.0) if highest <= 0 else limit  # An amount stays on its side of zero.


def _multiply(count: int, step: float) -> float:
    return shorten(count * step, 15)
