"""The earth as a sphere."""

from typing import Any

import numpy as np

EARTH_RADIUS = 6_371_010.0
"""The radius of the sphere that R's sf, and so CAST, uses. Lengths on it are within 0.6% of true."""


def convert_chord_to_arc(chord: Any, radius: float) -> Any:
    return 2 * radius * np.arcsin(np.minimum(chord / (2 * radius), 1))


def convert_arc_to_chord(arc: float, radius: float) -> float:
    return float(2 * radius * np.sin(min(arc / (2 * radius), np.pi / 2)))
