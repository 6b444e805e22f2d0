"""The space in which applicability is measured: standardised, weighted predictors, as in CAST."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.covering import Embedded
from toolbox.tools.methods.nearest import Index, Mapper

EXACT_UP_TO = 50_000
"""With more records than this, the mean distance is estimated from random pairs."""
MOST_WHITENED_LEVELS = 500
"""The most levels, over all categorical predictors, in the Mahalanobis distance. Each is a dimension."""
_VALUES_AT_ONCE = 2**21
_FAR = 1e100  # Beyond this value, sums could overflow to NaN, which is never above a threshold.
_PAIRS, _PAIRS_AT_ONCE = 2_000_000, 100_000


class Space(ABC):
    """A space of predictors with a distance.

    Rows hold a number for each predictor. For a predictor with `levels` > 0 they hold the position of a
    level, which is -1 for an unseen level.

    A categorical predictor counts as one standardised 0/1 column per level.
    """

    index: Index

    def __init__(self, records: Floats, levels: Sequence[int], weights: Floats) -> None:
        self.records, self.levels = records, np.array(levels)
        self.used: list[int] = np.flatnonzero(counts_in_distance(records, weights)).tolist()
        self.numbers = [j for j in self.used if not levels[j]]
        self.categories = [j for j in self.used if levels[j]]

    @abstractmethod
    def coordinates(self, rows: Floats) -> Floats:
        """Convert rows to the coordinates that `index` takes."""

    def embed(self, rows: Floats) -> Embedded:
        return Embedded(self.coordinates(rows), rows[:0], rows[:0])

    def pieces(self, count: int) -> list[slice]:
        """Divide `count` rows into pieces whose coordinates take little memory."""
        return [slice(None)]

    @abstractmethod
    def parts(self, rows: Floats, records: NDArray[np.int64]) -> Floats:
        """Compute what each predictor adds to the squared distance from each row to its record.

        The result has the shape (predictor, row).
        """

    def mean_distance(self, each: Mapper = map) -> tuple[float, float]:
        """Return the mean distance over all pairs of records, and its standard error."""
        count = self.records.shape[1]
        if count <= EXACT_UP_TO:
            return self.index.mean_distance(each), 0.0

        def distances(seed: int) -> Floats:
            rng = np.random.default_rng(seed)
            first = rng.integers(count, size=_PAIRS_AT_ONCE)
            second = (first + rng.integers(1, count, size=_PAIRS_AT_ONCE)) % count
            squared = self.parts(self.records[:, first], second).sum(axis=0)
            return np.sqrt(np.maximum(squared, 0))

        drawn = np.concatenate(list(each(distances, range(_PAIRS // _PAIRS_AT_ONCE))))
        return float(drawn.mean()), float(drawn.std(ddof=1) / np.sqrt(_PAIRS))


def counts_in_distance(records: Floats, weights: Floats) -> NDArray[np.bool_]:
    varies: NDArray[np.bool_] = records.min(axis=1) < records.max(axis=1)
    return varies & (weights > 0)


def measure_level_spread(positions: Floats, levels: int) -> tuple[Floats, Floats]:
    """Compute the mean and the standard deviation of each level's 0/1 column."""
    count = len(positions)
    share = np.bincount(positions.astype(np.int64), minlength=levels) / count
    return share, np.sqrt(share * (1 - share) * count / (count - 1))


class Euclidean(Space):
    def __init__(self, records: Floats, levels: Sequence[int], weights: Floats) -> None:
        super().__init__(records, levels, weights)
        self.factor = weights[self.numbers] / records[self.numbers].std(axis=1, ddof=1)
        self.cost = np.zeros((len(self.categories), self.levels.max() + 1))
        for cost, j in zip(self.cost, self.categories, strict=True):
            cost[: levels[j]] = (weights[j] / measure_level_spread(records[j], levels[j])[1]) ** 2
        self._order = self.numbers + self.categories
        self.index = Index(self.coordinates(records), self.factor, self.cost)

    def coordinates(self, rows: Floats) -> Floats:
        return rows if self._order == list(range(len(rows))) else rows[self._order]

    def embed(self, rows: Floats) -> Embedded:
        points, levels = (
            np.clip(rows[self.numbers], -_FAR, _FAR) * self.factor[:, None],
            rows[self.categories],
        )
        return Embedded(points, levels, np.take_along_axis(self.cost, levels.astype(np.int64), axis=1))

    def parts(self, rows: Floats, records: NDArray[np.int64]) -> Floats:
        parts = np.zeros(rows.shape)
        for j, factor in zip(self.numbers, self.factor, strict=True):
            parts[j] = ((rows[j] - self.records[j, records]) * factor) ** 2
        for j, cost in zip(self.categories, self.cost, strict=True):
            ours, theirs = rows[j].astype(np.int64), self.records[j, records].astype(np.int64)
            parts[j] = (cost[ours] + cost[theirs]) * (ours != theirs)
        return parts


class Mahalanobis(Space):
    """The Mahalanobis distance. Positive weights cancel out of it, so they only choose the predictors."""

    _RANK_TOLERANCE = np.sqrt(np.finfo(np.float64).eps)  # This is the tolerance of R's ginv.

    def __init__(self, records: Floats, levels: Sequence[int], weights: Floats) -> None:
        super().__init__(records, levels, weights)
        columns = [
            records[j] == np.arange(levels[j])[:, None] if levels[j] else records[j : j + 1]
            for j in self.used
        ]
        expanded = np.vstack(columns).astype(np.float64)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(expanded)))
        kept = variances > self._RANK_TOLERANCE * variances.max()
        whitening = (axes[:, kept] / np.sqrt(variances[kept])).T / expanded.std(axis=1, ddof=1)
        loadings = np.split(whitening, np.cumsum([len(c) for c in columns[:-1]]), axis=1)
        unseen = np.zeros((len(whitening), 1))
        self._loadings = {j: np.hstack([w, unseen]) for j, w in zip(self.used, loadings, strict=True)}
        self._centre = records.mean(axis=1)
        self.index = Index.from_points(self.coordinates(records))

    def _compute_term(self, j: int, values: Floats) -> Floats:
        if self.levels[j]:
            return self._loadings[j][:, values.astype(np.int64)]
        term: Floats = self._loadings[j][:, :1] * np.clip(values - self._centre[j], -_FAR, _FAR)
        return term

    def coordinates(self, rows: Floats) -> Floats:
        # A matrix product would round differently at different block sizes.
        total = self._compute_term(self.used[0], rows[self.used[0]])
        for j in self.used[1:]:
            total += self._compute_term(j, rows[j])
        return total

    def pieces(self, count: int) -> list[slice]:
        step = max(1, _VALUES_AT_ONCE // len(self._loadings[self.used[0]]))
        return [slice(start, start + step) for start in range(0, max(count, 1), step)]

    def parts(self, rows: Floats, records: NDArray[np.int64]) -> Floats:
        parts = np.zeros(rows.shape)
        for piece in self.pieces(len(records)):
            own, others = rows[:, piece], self.records[:, records[piece]]
            whole = self.coordinates(own) - self.coordinates(others)
            for j in self.used:
                parts[j, piece] = sum(
                    (self._compute_term(j, own[j]) - self._compute_term(j, others[j])) * whole
                )
        return parts
