"""Measures the distance to the nearest record from other records, from new places, and across folds."""

import numpy as np

from toolbox.array_types import Floats
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places
from toolbox.tools.cv.folds import Folds

MUCH_NEARER = 0.5
"""Folds are too optimistic if their median distance is less than this share of the map's."""


class Neighbours:
    def __init__(self, records: Places, *others: Places) -> None:
        from toolbox.tools.methods.nearest import Index

        self.metric = Metric(records, *others)
        self.points = self.metric.points(records)
        self._index = Index.from_points(self.points)

    def from_places(self, places: Places) -> Floats:
        """Measure the metres from each place to the nearest record. A place without a location gets NaN."""
        points = self.metric.points(places)
        is_known, metres = np.isfinite(points).all(axis=0), np.full(points.shape[1], np.nan)
        metres[is_known] = self.metric.metres(self._index.nearest(points[:, is_known], 1.0)[0])
        return metres

    def measure_across(self, folds: Folds) -> Floats:
        """Measure the metres from each record in `folds.held` to the nearest training record of its fold."""
        barred = self._index.bar_records(folds.fold, folds.starts, folds.barred)
        return self.metric.metres(self._index.nearest(self.points[:, folds.held], 1.0, barred)[0])

    def measure_among_records(self) -> Floats:
        count = self.points.shape[1]
        return self.measure_across(Folds.partition("", range(count), np.arange(count)))
