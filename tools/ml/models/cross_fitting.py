"""Fits a model, and the models of its folds when their predictions are asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from toolbox import cache
from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.parallel import Locally, spread
from toolbox.tools.cv.folds import ARRAYS, Folds
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods.trees import Trees
from toolbox.tools.ml.learners.settings import Grown, Learner
from toolbox.tools.ml.models.model import Engine, SingleModel, compute_engine_sums, convert_target_for_folds
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.target import Target
from toolbox.tools.ml.records.training import Training
from toolbox.values import Deferred

Refit = Callable[[Ints], Engine]
"""Fits on some of the records. The engine knows only the classes among them, in order."""


def fit_model(
    learner: Learner, training: Training, cv: Scheme | None, sampling: dict[str, Any]
) -> SingleModel:
    learner = Learner.of(learner.collect_learner_settings())  # without the tool's inputs
    learner.check(training.records)
    folds = make_and_report_folds(cv, training.records, training.observed, training.target)
    return fit_on_folds(learner, training, folds, sampling)


def fit_on_folds(
    learner: Learner, training: Training, folds: Folds | None, sampling: dict[str, Any]
) -> SingleModel:
    records, target, observed = training
    trees, importance = grow_trees(learner, training)
    if trees.is_constant:
        cause = learner.explain_constant(records, observed)
        feedback.warn(f"The model is constant: it predicts the same everywhere. Likely cause: {cause}.")
    heldout = defer_heldout(learner, training, folds) if folds else None
    settings = learner.collect_learner_settings() | sampling
    return SingleModel(records, target, observed, settings, trees, importance, folds, heldout)


def grow_trees(learner: Learner, training: Training, rows: Ints | slice = slice(None)) -> Grown:
    """From some of the records. The trees know only the classes among them, in order."""
    records, target, observed = training
    known, classes = observed[rows], 0
    if target.classes:
        present = np.unique(known)
        known, classes = np.searchsorted(present, known).astype(np.float64), len(present)
    values = records.values if learner.is_forest else records.indexed
    return learner.grow(values[:, rows], known, classes, [len(p.levels) for p in records.predictors])


def defer_heldout(learner: Learner, training: Training, folds: Folds) -> Deferred[Floats]:
    records, target, observed = training
    bare = training.without_table()

    def compute() -> Floats:
        return predict_heldout(partial(refit, learner, bare), choose_how_fits_run(learner), bare, folds)

    described = (
        learner.collect_learner_settings(),
        len(target.classes),
        [p.levels for p in records.predictors],
    )
    arrays = [records.values, observed, *(getattr(folds, name) for name in ARRAYS)]
    return Deferred(lambda: cache.memoise(compute, described, *arrays))


def choose_how_fits_run(learner: Learner) -> Locally:
    """A forest keeps all threads busy by itself, while boosting holds the GIL."""
    return "in turn" if learner.is_forest else "processes"


def refit(learner: Learner, training: Training, rows: Ints) -> Engine:
    return grow_trees(learner, training, rows)[0]


def make_and_report_folds(
    cv: Scheme | None, records: Records, observed: Floats | None, target: Target
) -> Folds | None:
    if cv is None:
        return None
    positions = convert_target_for_folds(observed, target)
    folds = cv.folds(records.origin, positions)
    feedback.note(f"Folds: {len(folds):,}, from {folds.description}.")
    if positions is not None and target.classes:
        lacking = np.argwhere(_count_training_classes(folds, positions, len(target.classes)) == 0)
        lacking = lacking[np.isin(lacking[:, 1], positions)]
        cases = (f"{target.classes[c]} in fold {folds.labels[fold]}" for fold, c in lacking)
        if len(lacking):
            feedback.warn(
                f"A class is missing from the training records of a fold, which can never predict it: "
                f"{names.format_list(cases, 5)}. Use more folds or smaller blocks, or merge rare classes."
            )
    return folds


def _count_training_classes(folds: Folds, positions: Ints, classes: int) -> Ints:
    """(fold, class)"""
    fold = np.repeat(np.arange(len(folds)), np.diff(folds.starts))
    barred = np.bincount(fold * classes + positions[folds.barred], minlength=len(folds) * classes)
    return np.bincount(positions, minlength=classes) - barred.reshape(-1, classes)


def predict_heldout(fit: Refit, locally: Locally, training: Training, folds: Folds) -> Floats:
    responses = spread(partial(_predict_fold, fit, training, folds), range(len(folds)), locally)
    return np.hstack(list(feedback.track_progress(responses, "Fitting folds", len(folds))))


def _predict_fold(fit: Refit, training: Training, folds: Folds, fold: int) -> Floats:
    train, test = folds.pair(fold, len(training.records))
    return predict_rows_from(fit, training, train)(training.records.values[:, test])


def predict_rows_from(
    fit: Refit, training: Training, train: Ints, for_auc: bool = False
) -> Callable[[Floats], Floats]:
    """Fits on some records, and gives the response for any values. A class that they lack gets 0."""
    records, target, observed = training
    known = np.unique(observed[train]).astype(np.int64) if target.classes else np.zeros(1, np.int64)
    engine = None if target.classes and len(known) == 1 else fit(train)

    def predict(values: Floats) -> Floats:
        response = np.zeros((len(target.classes) or 1, values.shape[1]))
        response[known] = 1
        if engine:
            answer = engine.ranking if for_auc and isinstance(engine, Trees) else engine.response
            response[known] = answer(compute_engine_sums(engine, records.predictors, values))
        return response

    return predict
