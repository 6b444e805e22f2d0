"""Computes a statistic of the values in each of many bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def reduce_bins(
    values: NDArray[Any], bins: NDArray[np.int64], count: int, method: str
) -> NDArray[np.float64]:
    """Compute the average, sum, min, max or mode in bins 0 to `count` - 1. An empty bin gets NaN.

    A value that is NaN, or whose bin is `count`, is left out. A tie for the mode goes to the lowest.
    """
    if (is_missing := np.isnan(values)).any():
        bins = np.where(is_missing, count, bins)
    found = np.full(count + 1, np.nan)
    if method in ("average", "sum"):
        sizes, totals = np.bincount(bins, minlength=count + 1), np.bincount(bins, values, count + 1)
        np.divide(totals, sizes if method == "average" else 1, out=found, where=sizes > 0)
    elif method == "mode":
        # Neighbours mostly agree, so there are far fewer runs to sort than values.
        starts = np.flatnonzero(
            np.append(True, (bins[1:] != bins[:-1]) | (values[1:] != values[:-1]) & (bins[1:] < count))
        )
        codes, own = np.unique(values[starts], return_inverse=True)
        pairs, pair = np.unique(bins[starts] * len(codes) + own, return_inverse=True)
        sizes = np.bincount(pair, np.diff(starts, append=len(bins)))
        owner, code = np.divmod(pairs[np.lexsort([-sizes, pairs // len(codes)])], len(codes))
        is_first = np.append(True, owner[1:] != owner[:-1])
        found[owner[is_first]] = codes[code[is_first]]
    else:
        (np.fmin if method == "min" else np.fmax).at(found, bins, values.astype(np.float64))
    return found[:count]
