"""A model that predicts from location alone, so that interpolation gets support as any model does."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.ml.models.cross_fitting import make_and_report_folds
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.target import Target


def make_place_model(
    estimator: Any, method: str, origin: Origin, observed: Floats, metric: Metric, cv: Scheme | None
) -> SingleModel:
    """Wrap an estimator of values, whose predictors are the coordinates of `metric`."""
    points = metric.points(origin.require_places())
    records = Records(tuple(map(Predictor, "xyz"[: len(points)])), points, origin, metric=metric)
    target = Target(str(origin.target))
    folds = make_and_report_folds(cv, records, observed, target)
    return SingleModel(records, target, observed, {"method": method}, estimator, np.zeros(len(points)), folds)
