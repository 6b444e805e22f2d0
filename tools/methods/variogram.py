"""How far a variable stays alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_RECORDS, _BINS, _LEAST_PLACES = 2500, 20, 10


def autocorrelation_range(points: NDArray[np.float64], values: NDArray[Any], seed: int) -> float:
    """The range of a spherical variogram, or NaN. Floats are values, and anything else is classes."""
    from scipy.optimize import nnls
    from scipy.spatial.distance import pdist

    some = np.random.default_rng(seed).permutation(len(values))[:_MOST_RECORDS]
    if len(np.unique(points[:, some], axis=1).T) < _LEAST_PLACES or len(np.unique(values[some])) < 2:
        return np.nan
    apart = pdist(points[:, some].T)
    if values.dtype.kind == "f":
        unlike = pdist(values[some, None], "sqeuclidean")
    else:
        unlike = pdist(np.unique(values[some], return_inverse=True)[1][:, None], "hamming")
    is_near = (apart > 0) & (apart <= apart.max() / 2)
    # Bins widen with distance, because a short range shows only in the first few.
    bins = (np.sqrt(apart[is_near] / (apart.max() / 2)) * _BINS).astype(np.int64)
    pairs = np.bincount(bins)
    if np.count_nonzero(pairs) < 3:
        return np.nan
    lag, semivariance = (
        np.bincount(bins, part[is_near])[pairs > 0] / pairs[pairs > 0] for part in (apart, unlike)
    )
    weight = np.sqrt(pairs[pairs > 0] / lag)

    def misfit(reach: float) -> float:
        share = np.minimum(lag / reach, 1)
        design = np.column_stack([np.ones(len(lag)), 1.5 * share - 0.5 * share**3])
        return float(nnls(design * weight[:, None], semivariance * weight)[1])

    return float(min(np.geomspace(lag[0], lag[-1], 100), key=misfit))
