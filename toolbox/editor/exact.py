"""Brings values to the page unchanged, though JSON has no infinity and JavaScript no long integers."""

import math
from typing import Any

import numpy as np

from toolbox.values.exact import EXACT_BELOW


def keep_exact(content: Any) -> Any:
    """What a JavaScript number cannot hold becomes text."""
    if isinstance(content, dict):
        return {key: keep_exact(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [keep_exact(value) for value in content]
    if isinstance(content, np.generic):
        content = content.item()
    if isinstance(content, float):
        return _keep_float(content)
    if isinstance(content, int) and abs(content) >= EXACT_BELOW:
        return str(content)
    return content


def _keep_float(number: float) -> float | str:
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if number.is_integer() and abs(number) < EXACT_BELOW:
        return number
    # The float32 243.4 becomes 243.39999389648438 as a float64, and those digits say nothing.
    with np.errstate(over="ignore"):
        single = np.float32(number)
    is_widened = float(single) == number and float(f"{number:.13g}") != number
    return float(str(single)) if is_widened else number
