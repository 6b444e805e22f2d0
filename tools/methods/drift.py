"""Kriging with a linear trend in predictors, which is also called external drift or universal kriging.

It equals the trend, fitted by generalised least squares, plus the ordinary kriging of its residuals.
Predictors have the shape (predictor, record).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.interpolation import GLOBAL_UP_TO, Interpolator
from toolbox.tools.methods.variogram import VariogramModel

_NEGLIGIBLE = 1e-11  # This share of the largest variance is rounding, not a direction of its own.
_PLACES_PER_GROUP = 256


def count_terms(levels: Sequence[Sequence[float]]) -> int:
    """Count the coefficients of a trend, given the levels of each predictor. Numbers have none."""
    return sum(len(own) - 1 if own else 1 for own in levels)


class Terms:
    """The terms of a linear trend: each number, and each level as 0 or 1, less their mean in the records.

    Their `basis` is uncorrelated among the records. It leaves out what is constant or repeats other terms.
    """

    def __init__(self, predictors: Floats, is_categorical: Sequence[bool]) -> None:
        pairs = list(zip(predictors, is_categorical, strict=True))
        self._levels = [np.unique(row) if is_levels else None for row, is_levels in pairs]
        self._means = [
            row.mean(keepdims=True) if levels is None else (row == levels[:, None]).mean(axis=1)
            for row, levels in zip(predictors, self._levels, strict=True)
        ]
        terms = np.vstack(list(self._expand(predictors)))
        scale = np.where(np.ptp(terms, axis=1) > 0, terms.std(axis=1), np.inf)[:, None]
        variances, axes = np.linalg.eigh((terms / scale) @ (terms / scale).T / terms.shape[1])
        kept = variances > _NEGLIGIBLE * variances.max()
        self._to_basis = axes[:, kept] / np.sqrt(variances[kept]) / scale

    def compute_basis(self, predictors: Floats) -> Floats:
        """Return a (record, term) array."""
        return np.vstack(list(self._expand(predictors))).T @ self._to_basis

    def compute_effects(self, predictors: Floats, coefficients: Floats) -> Iterator[Floats]:
        """Yield what each predictor adds to the trend, given the coefficients of the basis."""
        ends = np.cumsum([len(means) for means in self._means])
        slopes = np.split(self._to_basis @ coefficients, ends[:-1])
        for row, levels, means, own in zip(predictors, self._levels, self._means, slopes, strict=True):
            if levels is None:
                yield (row - means[0]) * own[0]
            else:
                at = np.searchsorted(levels[:-1], row)
                yield np.where(levels[at] == row, own[at] - own @ means, 0)

    def fit_plainly(self, predictors: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients by ordinary least squares, and the residuals."""
        basis = self.compute_basis(predictors)
        coefficients = (values - values.mean()) @ basis / len(values)
        return coefficients, values - values.mean() - basis @ coefficients

    def _expand(self, predictors: Floats) -> Iterator[Floats]:
        """An unseen level counts as the mean of the levels."""
        for row, levels, means in zip(predictors, self._levels, self._means, strict=True):
            if levels is None:
                yield row[None] - means
            else:
                yield ((row == levels[:, None]) - means[:, None]) * np.isin(row, levels)


class KrigingWithDrift(Interpolator):
    """As an `Interpolator` it krigs the residuals, so a prediction is `predict` plus `compute_trend`.

    The variogram is that of the residuals from ordinary least squares. The trend is the same everywhere,
    also where only the nearest records are kriged, as a few neighbours could not settle its coefficients.
    """

    def __init__(
        self,
        points: Floats,
        values: Floats,
        predictors: Floats,
        is_categorical: Sequence[bool],
        metres: Callable[[Any], Any],
        neighbours: int | None = None,
        variogram: VariogramModel | None = None,
    ) -> None:
        self.terms, self._level = Terms(predictors, is_categorical), values.mean()
        plain, residuals = self.terms.fit_plainly(predictors, values)
        super().__init__("kriging", points, residuals, metres, neighbours, variogram=variogram)
        columns = np.column_stack([self.terms.compute_basis(predictors), residuals])
        merged = np.column_stack([self.average_by_place(column) for column in columns.T])
        products = self._multiply_between_places(merged) + self._multiply_within_places(columns, merged)
        self._basis = merged[:, :-1]
        self._covariance = np.linalg.pinv(products[:-1, :-1], _NEGLIGIBLE, hermitian=True)
        correction = self._covariance @ products[:-1, -1]
        self._coefficients = plain + correction
        self.set_values(self.values - self._basis @ correction)

    def compute_effects(self, predictors: Floats) -> Iterator[Floats]:
        return self.terms.compute_effects(predictors, self._coefficients)

    def compute_trend(self, predictors: Floats) -> Floats:
        return self._level + sum(self.compute_effects(predictors))

    def _compute_variance(self, rows: Floats) -> Floats:
        """Add the uncertainty of the coefficients. Each row has a point and then its predictors."""
        points, predictors = np.split(rows, [self.points.shape[1]], axis=1)
        weights, sides, records = self._find_weights(points)
        own = weights[:, :-1]
        kriged = own @ self._basis if records is None else np.einsum("ij,ijk->ik", own, self._basis[records])
        gap = self.terms.compute_basis(predictors.T) - kriged
        return np.einsum("ij,ij->i", weights, sides) + np.einsum("ij,ij->i", gap @ self._covariance, gap)

    def _multiply_between_places(self, columns: Floats) -> Floats:
        """Give the products of the columns, weighted by the inverse covariance of the places.

        With many places, compact groups of them count as independent, each with a mean of its own.
        """
        if self.is_global:
            return -columns.T @ self._inverse[:-1, :-1] @ columns
        products = np.zeros((columns.shape[1],) * 2)
        for group in self._group_places():
            sides = np.pad(columns[group] - columns[group].mean(axis=0), [(0, 1), (0, 0)])
            products -= sides.T @ np.linalg.solve(self._build_systems(group[None])[0], sides)
        return products

    def _group_places(self) -> list[Ints]:
        count = len(self.points)
        size = count if count <= GLOBAL_UP_TO else _PLACES_PER_GROUP
        return np.split(self._order_by_place(self.points.T, size), range(size, count, size))

    def _multiply_within_places(self, columns: Floats, merged: Floats) -> Floats:
        """Records at one place, such as those of several depths, also tell how a predictor acts."""
        assert self.variogram
        apart, sill = columns - merged[self.place], self.variogram.sill
        noise = (apart[:, -1] ** 2).sum() / max(len(columns) - len(merged), 1)
        return apart.T @ apart / (max(noise / sill, self.variogram.nugget / sill, 1e-6) if sill else 1)
