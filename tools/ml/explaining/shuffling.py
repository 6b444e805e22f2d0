"""Scores a model with its predictors shuffled, on given records or within its held-out folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.parallel import spread, threads
from toolbox.tools.cv.folds import Folds
from toolbox.tools.methods import scores
from toolbox.tools.methods.inspection import draw_shuffles
from toolbox.tools.ml.models.cross_fitting import Refit, Refitting, predict_rows_from
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.training import Training

_ROWS_PER_TASK = 2**17

Variant = tuple[list[int], Ints]
"""The predictors that are shuffled, and the record from which each scored record gets their values."""


@dataclass(frozen=True, eq=False)
class Shuffler:
    """A higher score is better. The first is without shuffling, and then come those of each group."""

    model: SingleModel
    groups: list[list[int]]
    scoring: str
    repeats: int
    random_state: int

    def score_records(self, values: Floats, observed: Floats) -> Floats:
        model, rows = self.model, np.arange(len(observed))
        sources = draw_shuffles(len(rows), self.repeats, self.random_state)
        variants = [([], rows), *((group, source) for group in self.groups for source in sources)]

        def score_sums(sums: Floats) -> float:
            if self.scoring == "roc_auc" and not model.calibration:
                return self._score(observed, model.trees.ranking(sums))
            if "accuracy" in self.scoring:
                return self._score(observed, sums, model.pick_winner(sums))
            return self._score(observed, model.response(sums))

        tasks = _split_variants(variants, len(rows))
        found = threads.map_in_threads(
            lambda some: [*map(score_sums, _predict_variants(model.sums, values, rows, some))], tasks
        )
        return np.concatenate(list(feedback.track_progress(found, "Shuffling", len(tasks))))

    def score_folds(self, refitting: Refitting, training: Training, folds: Folds) -> Floats:
        """Score the predictions of all folds together, as a small fold may have no score of its own."""
        fit, locally = refitting
        shuffling = self.groups, self.repeats, self.random_state
        parts = spread(partial(_predict_fold, fit, training, folds, *shuffling), range(len(folds)), locally)
        by_fold = list(feedback.track_progress(parts, "Shuffling in folds", len(folds)))
        calibration, observed = self.model.calibration, training.observed[folds.held]
        responses = (np.hstack(variant) for variant in zip(*by_fold, strict=True))
        return np.array([self._score(observed, calibration(r) if calibration else r) for r in responses])

    def _score(self, observed: Floats, response: Floats, winner: Ints | None = None) -> float:
        sign = -1 if self.scoring in scores.LOSSES else 1
        return sign * scores.compute_score(self.scoring, observed, response, winner)


def _predict_fold(
    fit: Refit, training: Training, folds: Folds, groups: list[list[int]], repeats: int, seed: int, fold: int
) -> list[Floats]:
    values = training.records.values
    train, test = folds.pair(fold, values.shape[1])
    within = test[draw_shuffles(len(test), repeats, seed)]
    # A shuffle would change nothing where a fold has one record, or one site with its predictors.
    spans = np.ptp(values[:, test], axis=1)
    is_fixed = [not spans[group].any() for group in groups]
    across = draw_shuffles(values.shape[1], repeats, seed)[:, test] if any(is_fixed) else within
    variants: list[Variant] = [([], test)]
    for group, needs_others in zip(groups, is_fixed, strict=True):
        variants += [(group, source) for source in (across if needs_others else within)]
    predict = predict_rows_from(fit, training, train)
    parts = threads.map_in_threads(
        lambda some: list(_predict_variants(predict, values, test, some)),
        _split_variants(variants, len(test)),
    )
    return [response for part in parts for response in part]


def _split_variants(variants: list[Variant], rows: int) -> list[list[Variant]]:
    tasks = threads.split_among_threads(len(variants), 1, max(1, _ROWS_PER_TASK // rows))
    return [variants[some] for some in tasks]


def _predict_variants(
    predict: Callable[[Floats], Floats], values: Floats, rows: Ints, variants: list[Variant]
) -> Iterator[NDArray[Any]]:
    # The variants of one record lie side by side: they take nearly the same path down a tree.
    varied = np.repeat(values[:, rows, None], len(variants), axis=2)
    for i, (group, source) in enumerate(variants):
        for j in group:
            varied[j, :, i] = values[j, source]
    found = predict(varied.reshape(len(values), -1))
    return map(np.ascontiguousarray, found.reshape(len(found), len(rows), -1).transpose(2, 0, 1))
