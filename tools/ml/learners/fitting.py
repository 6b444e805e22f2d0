"""Calls any learner on the records of a model."""

from functools import partial
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.parallel.threads import safe_openmp
from toolbox.tools.methods.uncertainty.transforms import apply_transform
from toolbox.tools.ml.learners.estimator import Estimator, make_estimator, make_protocol_error, make_read_only
from toolbox.tools.ml.learners.losses import adapt_loss, check_loss
from toolbox.tools.ml.learners.protocol import Learner, Packed, TrainingData, WeightedLearner
from toolbox.tools.ml.learners.transformed import TransformedEstimator, check_transform, correct_mean
from toolbox.tools.ml.records.memory import refuse_too_large
from toolbox.tools.ml.records.training import Training


def check_training(learner: Learner[Any], training: Training) -> None:
    """Refuse records that the learner or this machine cannot handle."""
    task = "classes" if training.target.classes else "values"
    if task not in learner.tasks:
        raise ToolboxError(
            f'{learner.method} cannot learn {task}, which "{training.target.name}" holds. Choose another '
            "method."
        )
    refuse_too_large(len(training.records), len(training.records.predictors))
    _check_weights(learner, training)
    check_loss(learner, training)
    check_transform(learner, training)
    learner.check(_select_data(learner, training))


def fit_all_records(learner: Learner[Any], training: Training) -> tuple[Estimator, Floats]:
    """Return the estimator, and each predictor's share of the importance. Unknown shares are 0."""
    data = _select_data(learner, training)
    with safe_openmp():
        state = learner.fit(data)
    learner.review(state, data)
    estimator = _undo_transform(
        make_estimator(learner, state, data), learner, training, np.arange(len(data.observed))
    )
    return estimator, _compute_shares(learner, state, len(data.predictors))


def refit(learner: Learner[Any], training: Training, rows: Ints) -> Estimator:
    """Fit on some of the records. The estimator knows only the classes among them, in order."""
    return _undo_transform(_fit_rows(learner, training, rows), learner, training, rows)


def _fit_rows(learner: Learner[Any], training: Training, rows: Ints) -> Estimator:
    data = _select_data(learner, training, rows)
    with safe_openmp(), feedback.silence_notes(warnings_too=False):
        return make_estimator(learner, adapt_loss(learner, data).fit(data), data)


def _undo_transform(estimator: Estimator, learner: Learner[Any], training: Training, rows: Ints) -> Estimator:
    if learner.transform is None:
        return estimator
    return correct_mean(estimator, partial(_fit_rows, learner, training), learner.transform, training, rows)


def unpack_estimator(learner: Learner[Any], packed: Packed, training: Training) -> Estimator:
    data = _select_data(learner, training)

    def unpack(own: Packed) -> Estimator:
        return make_estimator(learner, learner.unpack(own, data), data)

    if learner.transform is None:
        return unpack(packed)
    return TransformedEstimator.unpack(packed, unpack, learner.transform, len(data.predictors))


def _check_weights(learner: Learner[Any], training: Training) -> None:
    if not isinstance(learner, WeightedLearner):
        if training.records.weights is not None:
            raise ToolboxError(
                f"{learner.method} takes no weights, so it would ignore them. Remove the setting weight, or "
                "choose another method. A plug-in's learner takes them if it subclasses WeightedLearner."
            )
    elif learner.class_weight and not training.target.classes:
        raise ToolboxError(
            f'class_weight needs classes, but "{training.target.name}" holds values. Remove it, or set task.'
        )


def _select_data(learner: Learner[Any], training: Training, rows: Ints | slice = slice(None)) -> TrainingData:
    values, observed, classes = training.records.values[:, rows], training.observed[rows], 0
    weights = None if training.records.weights is None else training.records.weights[rows]
    if training.target.classes:
        present, positions = np.unique(observed, return_inverse=True)
        observed, classes = positions.astype(np.float64), len(present)
        if isinstance(learner, WeightedLearner) and learner.class_weight:
            factors = learner.balance_classes(positions, weights)[positions]
            weights = factors if weights is None else weights * factors
    return TrainingData(
        make_read_only(values),
        make_read_only(apply_transform(learner.transform, observed)),
        classes,
        training.records.predictors,
        None if weights is None else make_read_only(weights),
    )


def _compute_shares(learner: Learner[Any], state: Any, predictors: int) -> Floats:
    found = learner.measure_importance(state)
    amounts = np.zeros(predictors) if found is None else np.array(found, np.float64)
    if amounts.shape != (predictors,) or not np.isfinite(amounts).all() or amounts.min() < -1e-12:
        raise make_protocol_error(learner, "measure_importance must give each predictor 0 or more")
    total = amounts.sum()
    # Dividing shares once more would change their last bits.
    return amounts if total == 0 or abs(total - 1) < 1e-12 else amounts / total
