"""Measures how records differ as a function of their distance. Points are (dimension, record)."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats

Shape = Literal["spherical", "exponential", "gaussian"]
SHAPES: tuple[Shape, ...] = "spherical", "exponential", "gaussian"
BINS, MOST_RECORDS = 15, 20_000
_RECORDS_FOR_RANGE, _BINS_FOR_RANGE, _LEAST_PLACES = 2500, 20, 10
# This is a share of the sill. With less, kriging is unstable between nearby records.
_LEAST_GAUSSIAN_NUGGET = 0.01


class EmpiricalVariogram(NamedTuple):
    """The mean distance, the semivariance and the number of pairs of each bin that holds pairs."""

    distance: Floats
    semivariance: Floats
    pairs: NDArray[np.int64]


class VariogramModel(NamedTuple):
    """One of PyKrige's models. The sill includes the nugget, and is almost reached at the range."""

    shape: Shape
    nugget: float
    sill: float
    range: float
    misfit: float = np.nan

    def __call__(self, distance: Floats) -> Floats:
        from pykrige import variogram_models

        model = getattr(variogram_models, f"{self.shape}_variogram_model")
        found: Floats = model([self.sill - self.nugget, self.range, self.nugget], distance)
        found[distance == 0] = 0
        return found


def measure_half_span(points: Floats) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=1)) / 2)


def compute_empirical(
    points: Floats, values: NDArray[Any], edges: Floats, each: Callable[..., Any] = map
) -> EmpiricalVariogram:
    """Compute the empirical variogram.

    Floats count as values, and anything else as classes. Pairs of records at the same place are left out.
    """
    from toolbox.tools.methods.kernels.variogram_kernel import sum_pairs

    are_classes, order = values.dtype.kind != "f", np.argsort(points[0], kind="stable")
    numbers = np.unique(values, return_inverse=True)[1] * 1.0 if are_classes else values
    given = np.ascontiguousarray(points[:, order]), numbers[order], are_classes, edges
    tasks = 1 + len(values) // 1000
    pairs, distance, squares = np.sum(
        list(each(lambda task: sum_pairs(*given, task, tasks), range(tasks))), axis=0
    )
    used = pairs > 0
    return EmpiricalVariogram(
        distance[used] / pairs[used], squares[used] / pairs[used] / 2, pairs[used].astype(np.int64)
    )


def fit_variogram(found: EmpiricalVariogram, shape: Shape, furthest: float) -> VariogramModel:
    """Fit a variogram by weighted least squares, to at least three bins.

    Bins at short distances and bins with many pairs get more weight.
    """
    from scipy.optimize import minimize_scalar, nnls

    weight, scale = np.sqrt(found.pairs / found.distance), found.semivariance.max() or 1.0
    weight /= np.linalg.norm(weight)

    def fit_at(reach: float) -> VariogramModel:
        design = np.column_stack([weight, VariogramModel(shape, 0, 1, reach)(found.distance) * weight])
        (nugget, rise), misfit = nnls(design, found.semivariance / scale * weight)
        nugget = max(nugget, _LEAST_GAUSSIAN_NUGGET * rise * (shape == "gaussian"))
        return VariogramModel(
            shape, float(nugget * scale), float((nugget + rise) * scale), float(reach), misfit * scale
        )

    tried = np.geomspace(found.distance[0], furthest, 16)
    best = int(np.argmin([fit_at(reach).misfit for reach in tried]))
    bounds, precision = (
        tried[[max(best - 1, 0), min(best + 1, len(tried) - 1)]],
        {"xatol": tried[best] / 1000},
    )
    return fit_at(minimize_scalar(lambda reach: fit_at(reach).misfit, bounds=bounds, options=precision).x)


def rank_fits(found: EmpiricalVariogram, shapes: tuple[Shape, ...] = SHAPES) -> list[VariogramModel]:
    return sorted(
        (fit_variogram(found, shape, 3 * found.distance[-1]) for shape in shapes), key=lambda v: v.misfit
    )


def estimate_autocorrelation_range(points: Floats, values: NDArray[Any], seed: int) -> float:
    """Estimate the range of a spherical variogram. Return NaN if the data are too few or do not vary."""
    some = np.random.default_rng(seed).permutation(len(values))[:_RECORDS_FOR_RANGE]
    if len(np.unique(points[:, some], axis=1).T) < _LEAST_PLACES or len(np.unique(values[some])) < 2:
        return np.nan
    # Bins widen with distance, because a short range shows only in the first few.
    edges = np.linspace(0, 1, _BINS_FOR_RANGE + 1) ** 2 * measure_half_span(points[:, some])
    found = compute_empirical(points[:, some], values[some], edges)
    return fit_variogram(found, "spherical", found.distance[-1]).range if len(found.pairs) >= 3 else np.nan
