"""Fits a model, and the models of its folds when their predictions are asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from toolbox import cache
from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.cache.plug_in_code import identify_code
from toolbox.parallel import Locally, spread
from toolbox.tools.cv.folds import ARRAYS, Folds, report_missing_classes
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods.uncertainty.quantile_forest import QuantileForest
from toolbox.tools.methods.uncertainty.quantile_scores import LEVELS
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.fitting import check_training, fit_all_records, refit
from toolbox.tools.ml.learners.protocol import Learner
from toolbox.tools.ml.models.model import SingleModel, convert_target_for_folds
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.target import Target
from toolbox.tools.ml.records.training import Training
from toolbox.values import Deferred

Refit = Callable[[Ints], Estimator]
"""Fits on some of the records. The estimator knows only the classes among them, in order."""
Refitting = tuple[Refit, Locally]


def fit_model(
    learner: Learner[Any], training: Training, cv: Scheme | None, sampling: dict[str, Any]
) -> SingleModel:
    check_training(learner, training)
    folds = make_and_report_folds(cv, training.records, training.observed, training.target)
    return fit_on_folds(learner, training, folds, sampling)


def fit_on_folds(
    learner: Learner[Any], training: Training, folds: Folds | None, sampling: dict[str, Any]
) -> SingleModel:
    estimator, importance = fit_all_records(learner, training)
    settings = learner.collect_settings() | sampling
    model = SingleModel(*training, settings, estimator, importance, folds)
    return (
        with_heldout(model, defer_heldout(learner, training, folds, model.has_quantiles)) if folds else model
    )


def with_heldout(model: SingleModel, rows: Deferred[Floats]) -> SingleModel:
    """Give a model its held-out response. If it has quantiles, they are in the rows after the first."""
    if not model.has_quantiles:
        return replace(model, heldout=rows)
    return replace(
        model, heldout=_SomeRows(rows, slice(1)), heldout_quantiles=_SomeRows(rows, slice(1, None))
    )


class _SomeRows(Deferred[Floats]):
    """A part of an array, which is ready as soon as the whole is."""

    def __init__(self, whole: Deferred[Floats], rows: slice) -> None:
        super().__init__(whole.get)
        self._whole, self._rows = whole, rows

    @property
    def is_ready(self) -> bool:
        return self._whole.is_ready

    def get(self) -> Floats:
        return self._whole.get()[self._rows]


def defer_heldout(
    learner: Learner[Any], training: Training, folds: Folds, with_quantiles: bool = False
) -> Deferred[Floats]:
    # A partial can be pickled, unlike a local function, so the model can go to another process.
    return Deferred(
        partial(_recall_or_predict_heldout, learner, training.without_table(), folds, with_quantiles)
    )


def _recall_or_predict_heldout(
    learner: Learner[Any], training: Training, folds: Folds, with_quantiles: bool
) -> Floats:
    records, target, observed = training
    fit = partial(refit, learner, training)
    compute = partial(predict_heldout, fit, choose_how_fits_run(learner), training, folds, with_quantiles)
    code, levels = repr(identify_code(type(learner))), [p.levels for p in records.predictors]
    described = code, learner.collect_settings(), len(target.classes), levels, with_quantiles
    arrays = [records.values, observed, *(getattr(folds, name) for name in ARRAYS)]
    arrays += [] if records.weights is None else [records.weights]
    return cache.memoise(compute, described, *arrays)


def find_refitting(model: SingleModel, training: Training) -> Refitting | None:
    """Find how to fit a model again on some of these records. An imported one knows only its own."""
    if learner := model.learner:
        return partial(refit, learner, training), choose_how_fits_run(learner)
    is_own = training.records.values is model.records.values
    return (model.refit_imported, "in turn") if model.refit_imported and is_own else None


def choose_how_fits_run(learner: Learner[Any]) -> Locally:
    return "in turn" if learner.uses_all_threads else "processes"


def make_and_report_folds(
    cv: Scheme | None, records: Records, observed: Floats | None, target: Target
) -> Folds | None:
    if cv is None:
        return None
    positions = convert_target_for_folds(observed, target)
    folds = cv.folds(records.origin, positions)
    feedback.note(f"Folds: {len(folds):,}, from {folds.description}.")
    if positions is not None and target.classes:
        report_missing_classes(folds, positions, target.classes)
    return folds


def predict_heldout(
    fit: Refit, locally: Locally, training: Training, folds: Folds, with_quantiles: bool = False
) -> Floats:
    responses = spread(
        partial(_predict_fold, fit, training, folds, with_quantiles), range(len(folds)), locally
    )
    return np.hstack(list(feedback.track_progress(responses, "Fitting folds", len(folds))))


def _predict_fold(fit: Refit, training: Training, folds: Folds, with_quantiles: bool, fold: int) -> Floats:
    return predict_pair(fit, training, *folds.pair(fold, len(training.records)), with_quantiles)


def predict_pair(fit: Refit, training: Training, train: Ints, test: Ints, with_quantiles: bool) -> Floats:
    """Fit on some records and predict others. A forest's quantiles at `LEVELS` may follow its response."""
    records, values = training.records, training.records.values[:, test]
    if not with_quantiles:
        return predict_rows_from(fit, training, train)(values)
    estimator = fit(train)
    assert estimator.forest
    weights = None if records.weights is None else records.weights[train]
    forest = QuantileForest(
        estimator.forest, records.values[:, train], training.observed[train], weights, None
    )
    return np.vstack([estimator.response(estimator.sums(values)), forest.predict(values, LEVELS).quantiles])


def predict_rows_from(
    fit: Refit, training: Training, train: Ints, for_auc: bool = False
) -> Callable[[Floats], Floats]:
    """Fit on some records, and return a function that predicts. A class that they lack gets 0."""
    _, target, observed = training
    known = np.unique(observed[train]).astype(np.int64) if target.classes else np.zeros(1, np.int64)
    estimator = None if target.classes and len(known) == 1 else fit(train)

    def predict(values: Floats) -> Floats:
        response = np.zeros((len(target.classes) or 1, values.shape[1]))
        response[known] = 1
        if estimator:
            answer = estimator.ranking if for_auc else estimator.response
            response[known] = answer(estimator.sums(values))
        return response

    return predict
