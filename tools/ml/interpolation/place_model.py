"""A model that predicts from location alone, so that interpolation gets support as any model does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from toolbox.array_types import Floats
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.models.cross_fitting import make_and_report_folds
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.target import Target


@dataclass(frozen=True, eq=False)
class FunctionEstimator(Estimator):
    """Predicts a value with a plain function."""

    predict: Callable[[Floats], Floats]

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        return self.predict(values)[None]


def make_place_model(
    predict: Callable[[Floats], Floats],
    method: str,
    origin: Origin,
    observed: Floats,
    metric: Metric,
    cv: Scheme | None,
) -> SingleModel:
    """Wrap a function that predicts a value for each column of points, in the coordinates of `metric`."""
    points = metric.points(origin.require_places())
    records = Records(tuple(map(Predictor, "xyz"[: len(points)])), points, origin, metric=metric)
    target = Target(str(origin.target))
    folds = make_and_report_folds(cv, records, observed, target)
    estimator = FunctionEstimator(predict)
    return SingleModel(records, target, observed, {"method": method}, estimator, np.zeros(len(points)), folds)
