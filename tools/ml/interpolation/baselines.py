"""The held-out predictions of the baselines in `ml.compare`. A fold sees only its training records."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.parallel import spread
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.folds import Folds
from toolbox.tools.methods.interpolation import Interpolator, Method
from toolbox.tools.ml.interpolation.residuals import predict_within
from toolbox.tools.ml.interpolation.trend import TrendRecords
from toolbox.tools.ml.models.cross_fitting import Refitting
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.training import Training


class Baselines:
    def __init__(self, training: Training, folds: Folds, needs_places: bool) -> None:
        origin, classes, observed = training.records.origin, len(training.target.classes), training.observed
        metric = Metric(origin.require_places()) if needs_places else None
        self.points = metric.points(origin.require_places()) if metric else np.zeros((1, len(observed)))
        self.metres: Callable[[Any], Any] = metric.metres if metric else abs
        self.rows = (observed == np.arange(classes)[:, None]) * 1.0 if classes else observed[None]
        self.folds = folds

    def interpolate(self, method: Method) -> Floats:
        return self._run_folds(partial(self._interpolate_fold, method))

    def krige_with_drift(self, records: Records) -> Floats:
        trends = [TrendRecords(records, row) for row in self.rows]
        trends[0].check(len(records) - int(np.diff(self.folds.starts).max()))
        return self._run_folds(partial(self._krige_fold, trends))

    def krige_residuals(self, refitting: Refitting, training: Training) -> Floats:
        """Give what kriging adds to a model's held-out predictions.

        The model's own held-out residuals will not do, as the models behind them saw the fold's test records.
        """
        found = []
        for train, test in self.folds.pairs(len(training.records)):
            residuals = training.observed[train] - predict_within(refitting, training, train)
            kriging = Interpolator("kriging", self.points[:, train], residuals, self.metres)
            found.append(kriging.predict(self.points[:, test]))
        return np.concatenate(found)[None]

    def _run_folds(self, work: Callable[[int], list[Floats]]) -> Floats:
        parts = spread(work, range(len(self.folds)))
        found = np.hstack(list(feedback.track_progress(parts, "Interpolating", len(self.folds))))
        return found if len(found) == 1 else found.clip(1e-12) / found.clip(1e-12).sum(axis=0)

    def _interpolate_fold(self, method: Method, fold: int) -> list[Floats]:
        train, test = self.folds.pair(fold, self.points.shape[1])
        known, new = self.points[:, train], self.points[:, test]
        return [Interpolator(method, known, row[train], self.metres).predict(new) for row in self.rows]

    def _krige_fold(self, trends: list[TrendRecords], fold: int) -> list[Floats]:
        train, test = self.folds.pair(fold, self.points.shape[1])
        fitted = (trend.krige(self.points, self.metres, train) for trend in trends)
        predictors = trends[0].records.values[:, test]
        return [each.compute_trend(predictors) + each.predict(self.points[:, test]) for each in fitted]
