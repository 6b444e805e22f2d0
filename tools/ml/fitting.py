"""Fits a model, and the models of its folds when their predictions are asked for."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from toolbox import feedback, names, processes
from toolbox.tools.cv.folds import Folds, Ints
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods.trees import Floats
from toolbox.tools.ml.learner import Learner
from toolbox.tools.ml.model import Engine, SingleModel, engine_sums, target_for_folds
from toolbox.tools.ml.records import Records
from toolbox.tools.ml.target import Target
from toolbox.tools.ml.training import Training
from toolbox.values import Deferred

Refit = Callable[[Ints], Engine]
"""Fits on some of the records. The engine knows only the classes among them, in order."""


def fit_model(
    learner: Learner, training: Training, cv: Scheme | None, sampling: dict[str, Any]
) -> SingleModel:
    records, target, observed = training
    learner = Learner(**learner.learner_settings())  # without the tool's inputs
    learner.check(records)
    folds = reported_folds(cv, records, observed, target)
    values = records.values if learner.is_forest else records.indexed
    levels, classes = [len(predictor.levels) for predictor in records.predictors], len(target.classes)
    trees, importance = learner.grow(values, observed, classes, levels)
    if trees.is_constant:
        cause = learner.why_constant(records, observed)
        feedback.warn(f"The model is constant: it predicts the same everywhere. Likely cause: {cause}.")
    refit = partial(_refit, learner, values, observed, bool(classes), levels)
    each = map if learner.is_forest else processes.each  # a forest keeps all threads busy by itself
    heldout = folds and Deferred(lambda: predict_heldout(refit, each, training, folds))
    settings = learner.learner_settings() | sampling
    return SingleModel(records, target, observed, settings, trees, importance, folds, heldout or None)


def _refit(
    learner: Learner, values: Floats, observed: Floats, has_classes: bool, levels: list[int], rows: Ints
) -> Engine:
    known, classes = observed[rows], 0
    if has_classes:
        present = np.unique(known)
        known, classes = np.searchsorted(present, known).astype(np.float64), len(present)
    return learner.grow(values[:, rows], known, classes, levels)[0]


def reported_folds(
    cv: Scheme | None, records: Records, observed: Floats | None, target: Target
) -> Folds | None:
    if cv is None:
        return None
    positions = target_for_folds(observed, target)
    folds = cv.folds(records.origin, positions)
    feedback.note(f"Folds: {len(folds):,}, from {folds.description}.")
    if positions is not None and target.classes:
        lacking = np.argwhere(_training_counts(folds, positions, len(target.classes)) == 0)
        lacking = lacking[np.isin(lacking[:, 1], positions)]
        cases = (f"{target.classes[c]} in fold {folds.labels[fold]}" for fold, c in lacking)
        if len(lacking):
            feedback.warn(
                f"A class is missing from the training records of a fold, which can never predict it: "
                f"{names.listed(cases, 5)}. Use more folds or smaller blocks, or merge rare classes."
            )
    return folds


def _training_counts(folds: Folds, positions: Ints, classes: int) -> Ints:
    """(fold, class)"""
    fold = np.repeat(np.arange(len(folds)), np.diff(folds.starts))
    barred = np.bincount(fold * classes + positions[folds.barred], minlength=len(folds) * classes)
    return np.bincount(positions, minlength=classes) - barred.reshape(-1, classes)


def predict_heldout(
    refit: Refit, each: Callable[..., Iterable[Any]], training: Training, folds: Folds
) -> Floats:
    records, target, observed = training
    classes = len(target.classes)
    response = np.zeros((classes or 1, len(folds.held)))
    known = np.ones((len(folds), 1), bool)
    if classes:
        known = _training_counts(folds, observed.astype(np.int64), classes) > 0
    is_fitted = known.sum(axis=1) > bool(classes)  # with one class there is nothing to learn
    engines = iter(each(partial(_fit_fold, refit, folds, len(records)), np.flatnonzero(is_fitted).tolist()))
    starts = np.searchsorted(folds.fold, np.arange(len(folds) + 1))
    for fold in feedback.tracked(range(len(folds)), "Fitting folds", len(folds)):
        held = slice(starts[fold], starts[fold + 1])
        response[known[fold], held] = 1
        if is_fitted[fold]:
            engine = next(engines)
            sums = engine_sums(engine, records.predictors, records.values[:, folds.held[held]])
            response[known[fold], held] = engine.response(sums)
    next(engines, None)  # lets a pool of processes finish
    return response


def _fit_fold(refit: Refit, folds: Folds, records: int, fold: int) -> Engine:
    return refit(folds.pair(fold, records)[0])
