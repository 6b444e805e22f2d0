"""Predicts from location alone. Points have the shape (dimension, record)."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods import variogram as variograms
from toolbox.tools.methods.variogram import VariogramModel

Method = Literal["mean", "nearest", "local_mean", "idw", "kriging"]
METHODS: tuple[Method, ...] = "mean", "nearest", "local_mean", "idw", "kriging"
GLOBAL_UP_TO = 1000
"""With more places than this, kriging uses only the nearest ones."""
_NEIGHBOURS = {"nearest": 1, "local_mean": 8, "idw": 12, "kriging": 32}
_SOLVABLE = 1e-10  # the least nugget of a Gaussian variogram, as a share of the sill
_VALUES_AT_ONCE, _RECORDS_FOR_VARIOGRAM = 2**17, 5000


class Interpolator:
    """Interpolates between records.

    Records at the same place count as one. The function `metres` turns a straight distance into a distance on
    the ground.
    """

    def __init__(
        self,
        method: Method,
        points: Floats,
        values: Floats,
        metres: Callable[[Any], Any],
        neighbours: int | None = None,
        power: float = 2.0,
        variogram: VariogramModel | None = None,
    ) -> None:
        from scipy.spatial import cKDTree

        self.method, self.metres, self.power, self.mean = method, metres, power, float(values.mean())
        if method == "kriging":
            variogram = variogram or _fit_default_variogram(points, values, metres)
        self.variogram = variogram
        self.points, self.place = _merge_duplicates(points)
        self.values = self.average_by_place(values)
        is_global = method == "kriging" and len(self.values) <= GLOBAL_UP_TO
        self.neighbours = min(
            len(self.values), neighbours or (GLOBAL_UP_TO if is_global else _NEIGHBOURS.get(method, 1))
        )
        self.is_global = method == "kriging" and self.neighbours == len(self.values)
        self.tree = None if method == "mean" or self.is_global else cKDTree(self.points, balanced_tree=False)
        if self.is_global:
            from scipy.linalg import inv

            self._inverse = inv(self._build_systems(np.arange(len(self.values))[None])[0], check_finite=False)
        self.set_values(self.values)

    def average_by_place(self, values: Floats) -> Floats:
        return np.bincount(self.place, values) / np.bincount(self.place)

    def set_values(self, values: Floats) -> None:
        """Set the value of each distinct place."""
        self.values = values
        if self.is_global:
            self._weights = self._inverse[:, :-1] @ values

    def predict(self, points: Floats) -> Floats:
        if self.method == "mean":
            return np.full(points.shape[1], self.mean)
        return self._run_in_pieces(
            self._krige if self.method == "kriging" else self._weigh_by_distance, points
        )

    def variance(self, points: Floats) -> Floats:
        """Compute the kriging variance at the points. With a drift, their predictors are further rows."""
        assert self.variogram
        return np.maximum(self._run_in_pieces(self._compute_variance, points), 0) * self.variogram.sill

    def _run_in_pieces(self, work: Callable[[Floats], Floats], points: Floats) -> Floats:
        order, step = np.arange(points.shape[1]), self._step
        if self.method == "kriging" and not self.is_global:  # near places share their neighbours
            order = self._order_by_place(points, step)
        rows, found = np.ascontiguousarray(points.T[order]), np.empty(len(order))
        for start in range(0, len(rows), step):
            found[order[start : start + step]] = work(rows[start : start + step])
        return found

    def _order_by_place(self, points: Floats, size: int) -> NDArray[np.int64]:
        """Order the points so that each run of `size` is compact."""
        from toolbox.tools.methods.grouping import order_by_similarity

        scale = np.ones(self.points.shape[1])
        axes = np.ascontiguousarray(points[: len(scale)])
        return order_by_similarity(axes, scale, scale * np.inf, size, pairs=16)

    @property
    def _step(self) -> int:
        return max(
            128, _VALUES_AT_ONCE // self.neighbours // (4 if self.method == "kriging" else 1) // 64 * 64
        )

    def _find_nearest(self, rows: Floats) -> tuple[Floats, NDArray[np.int64]]:
        assert self.tree
        straight, found = self.tree.query(rows, self.neighbours)
        return self.metres(straight).reshape(len(rows), -1), found.reshape(len(rows), -1)

    def _weigh_by_distance(self, rows: Floats) -> Floats:
        distance, found = self._find_nearest(rows)
        if self.method != "idw":
            return self.values[found].mean(axis=1)
        # Relative to the nearest, so that no power overflows and a record's own place gets its value.
        weights = (
            np.divide(distance[:, :1], distance, out=np.ones(distance.shape), where=distance > 0)
            ** self.power
        )
        return (weights * self.values[found]).sum(axis=1) / weights.sum(axis=1)

    def _compute_semivariance(self, distance: Floats) -> Floats:
        """Compute the semivariance as a share of the sill, which keeps the system well scaled.

        If the sill is 0, all records get the same weight.
        """
        assert self.variogram
        shape, nugget, sill, reach, _ = self.variogram
        return VariogramModel(
            shape, max(nugget / sill, _SOLVABLE * (shape == "gaussian")) if sill else 1, 1, reach
        )(distance)

    def _compute_semivariances_among(self, sets: NDArray[np.int64]) -> Floats:
        """Compute the semivariances between the records of each set. `sets` has the shape (set, record)."""
        squared = sum((axis[sets][:, :, None] - axis[sets][:, None]) ** 2 for axis in self.points.T)
        return self._compute_semivariance(self.metres(np.sqrt(squared)))

    def _build_systems(self, sets: NDArray[np.int64]) -> Floats:
        """Build the kriging matrix of each set of records."""
        systems = np.ones((len(sets), sets.shape[1] + 1, sets.shape[1] + 1))
        used, at = np.unique(sets, return_inverse=True)
        if len(used) ** 2 < sets.size * sets.shape[1]:
            systems[:, :-1, :-1] = self._compute_semivariances_among(used[None]).take(
                at[:, :, None] * len(used) + at[:, None]
            )
        else:
            systems[:, :-1, :-1] = self._compute_semivariances_among(sets)
        systems[:, -1, -1] = 0
        return systems

    def _to_all(self, rows: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return self._compute_semivariance(self.metres(cdist(rows, self.points)))

    def _find_neighbourhoods(self, rows: Floats) -> tuple[Floats, NDArray[np.int64], NDArray[np.int64]]:
        """Return the semivariances to each row's neighbours, the sets of neighbours, and each row's set."""
        distance, found = self._find_nearest(rows)
        order = np.argsort(found, axis=1)
        distance, found = np.take_along_axis(distance, order, 1), np.take_along_axis(found, order, 1)
        _, first, own = np.unique(
            found.view(f"V{found[0].nbytes}").ravel(), return_index=True, return_inverse=True
        )
        return self._compute_semivariance(distance), found[first], own

    def _krige(self, rows: Floats) -> Floats:
        """Predict by kriging. The system is solved once for each set of records, not for each place."""
        if self.is_global:
            return np.einsum("ij,j->i", self._to_all(rows), self._weights[:-1]) + self._weights[-1]
        sides, sets, own = self._find_neighbourhoods(rows)
        known = np.pad(self.values[sets], [(0, 0), (0, 1)])[..., None]
        weights = np.linalg.solve(self._build_systems(sets), known)[own, :, 0]
        return np.einsum("ij,ij->i", sides, weights[:, :-1]) + weights[:, -1]

    def _compute_variance(self, rows: Floats) -> Floats:
        weights, sides, _ = self._find_weights(rows)
        return np.einsum("ij,ij->i", weights, sides)

    def _find_weights(self, rows: Floats) -> tuple[Floats, Floats, NDArray[np.int64] | None]:
        """Return each row's solution and right side, and its records unless it uses all."""
        if self.is_global:
            # BLAS rounds a row by its place in the batch, so the last digits depend on the other rows.
            sides = np.pad(self._to_all(rows), [(0, 0), (0, 1)], constant_values=1)
            return sides @ self._inverse, sides, None
        sides, sets, own = self._find_neighbourhoods(rows)
        sides = np.pad(sides, [(0, 0), (0, 1)], constant_values=1)
        weights = np.linalg.solve(self._build_systems(sets)[own], sides[..., None])[..., 0]
        return np.asarray(weights, np.float64), sides, sets[own]


def _merge_duplicates(points: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Return the distinct places as (place, dimension) in order of first occurrence, and each record's."""
    from toolbox.tools.methods.grouping import find_distinct_records

    first, place = find_distinct_records(points)
    order = np.argsort(first)
    return np.ascontiguousarray(points.T[first[order]]), np.argsort(order)[place]


def _fit_default_variogram(points: Floats, values: Floats, metres: Callable[[Any], Any]) -> VariogramModel:
    """Fit a variogram. With too few places it is a pure nugget, for which kriging gives the mean."""
    some = np.sort(np.random.default_rng(1).permutation(len(values))[:_RECORDS_FOR_VARIOGRAM])
    edges = np.linspace(0, variograms.measure_half_span(points) or 1, variograms.BINS + 1)
    found = variograms.compute_empirical(points[:, some], values[some], edges)
    if len(found.pairs) < 3:
        return VariogramModel("spherical", float(values.var()), float(values.var()), 1.0)
    return variograms.rank_fits(found._replace(distance=metres(found.distance)))[0]
