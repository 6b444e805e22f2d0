"""The colours of matplotlib's ramps, for pictures that are painted without it."""

from typing import Any

import numpy as np

from toolbox.base import names


def make_ramp_colours(ramp: str) -> Any:
    """Give 256 rows of red, green, blue and alpha, as bytes."""
    from matplotlib import colormaps

    return colormaps[ramp](np.arange(256), bytes=True)


def check_ramp(given: str) -> str:
    """Give the name of one of matplotlib's ramps, or raise the error that a validator needs."""
    from matplotlib import colormaps

    if found := names.match(given, colormaps):
        return found
    near = names.find_nearest_name(given, colormaps) or "viridis"
    raise ValueError(f"it should name a colour map of matplotlib, such as {near}")
