"""The colours of matplotlib's ramps, for pictures that are painted without it."""

from typing import Any

import numpy as np


def make_ramp_colours(ramp: str) -> Any:
    """Give 256 rows of red, green, blue and alpha, as bytes."""
    from matplotlib import colormaps

    return colormaps[ramp](np.arange(256), bytes=True)
