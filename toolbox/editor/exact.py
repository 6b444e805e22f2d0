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
    if isinstance(content, np.floating):
        content = float(str(content))  # A float32 keeps its own few digits.
    elif isinstance(content, np.generic):
        content = content.item()
    if isinstance(content, float) and math.isinf(content):
        return "Infinity" if content > 0 else "-Infinity"
    if isinstance(content, int) and abs(content) >= EXACT_BELOW:
        return str(content)
    return content
