"""Short names for the types of arrays. The engine and the methods share them, so this imports neither."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Truths = NDArray[np.bool_]
