"""Guards whole numbers that are too long for a float, such as 64-bit ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError

EXACT_BELOW = 2**53
"""A float64 holds every whole number up to this one."""

_FOR_A_MAP = (
    "Keep that layer in its own integer type: only clip, mosaic, sample or save it, or use it as zones."
)


def is_rounded(whole: NDArray[Any], dtype: Any = np.float64) -> NDArray[np.bool_]:
    """Find the integers that would change if they were converted to floats of this type."""
    floats = whole.astype(dtype)
    fits = floats < float(np.iinfo(whole.dtype).max + 1)
    changed: NDArray[np.bool_] = np.where(fits, floats, 0).astype(whole.dtype) != whole
    return changed


def refuse_rounding(values: Any, place: str = "a layer", remedy: str = _FOR_A_MAP) -> None:
    """Raise an error if converting an array to float64 would round an integer. The array may be masked."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return
    known = np.ma.compressed(values)
    if (
        known.size
        and max(int(known.max()), -int(known.min())) > EXACT_BELOW
        and (at := is_rounded(known)).any()
    ):
        keep_exact(known[at][0], place, remedy)


def keep_exact(number: Any, place: str = "it", remedy: str = "Use a shorter number.") -> Any:
    """Return a value unchanged, or raise an error if converting it to float64 would round it.

    A number beyond 64 bits is allowed, because it is a magnitude and not an id.
    """
    if isinstance(number, int | np.integer) and abs(int(number)) < 2**64 and float(number) != int(number):
        raise ToolboxError(
            f"{place} holds {number}, which would be rounded here, as float64 cannot hold it. {remedy}"
        )
    return number
