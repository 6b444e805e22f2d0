"""Checks of the arrays that come from a file, before a kernel trusts them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]


class UnsoundFile(ValueError):
    """A file's content contradicts itself."""


def require(condition: Any, what: str) -> None:
    if not condition:
        raise UnsoundFile(f"invalid {what}")


def require_array(arrays: Arrays, name: str, dtype: Any, *shape: int | None, finite: bool = True) -> Any:
    """Return an array that has exactly this type and shape, where None is any length."""
    found = arrays[name]
    fits = found.ndim == len(shape) and all(a in (b, None) for a, b in zip(shape, found.shape, strict=True))
    require(found.dtype == dtype and fits, name)
    require(not finite or found.dtype.kind != "f" or np.isfinite(found).all(), name)
    return np.ascontiguousarray(found)
