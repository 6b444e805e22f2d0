"""What `ml.select` and `ml.tune` share: scoring candidates on folds, and judging the one that is chosen."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError, locate_errors
from toolbox.parallel import spread
from toolbox.registry import Outline
from toolbox.registry.tool import Foresight
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods import scores
from toolbox.tools.ml.learners.fitting import check_training, refit
from toolbox.tools.ml.learners.protocol import Learner
from toolbox.tools.ml.models.cross_fitting import (
    choose_how_fits_run,
    fit_on_folds,
    make_and_report_folds,
    predict_pair,
    predict_rows_from,
    with_heldout,
)
from toolbox.tools.ml.models.cutoff import warn_if_cut_at_half
from toolbox.tools.ml.models.fit_arguments import Fit, Fitted, foresee_fit, outputs_of
from toolbox.tools.ml.models.known_records import check_scoring
from toolbox.tools.ml.models.model import SingleModel, convert_target_for_folds
from toolbox.tools.ml.records.training import Training
from toolbox.values import Deferred, Table


class Candidate(NamedTuple):
    learner: Learner[Any]
    columns: tuple[int, ...]


class Searched(Fitted):
    trials: Table
    """A row for each candidate, with its mean score over the folds. These scores chose the winner, so the
    best is optimistic. Its picture is a chart of them."""


class Search(Fit):
    usual_rounds: ClassVar[int] = 1
    """About how many sets of candidates one search scores."""
    cv: Scheme
    """The folds on which candidates are scored. Use spatial ones where the records are clustered."""
    scoring: Literal["accuracy", "balanced_accuracy", "roc_auc", "brier", "rmse", "mae", "r2"] | None = None
    """The score whose mean over the folds decides between candidates. The default is roc_auc for classes, and
    rmse for values."""
    nested: bool = False
    """Whether the search is repeated within each fold, so that the scores are honest. That multiplies the
    time by the number of folds. Otherwise the scores are labelled optimistic."""

    @abstractmethod
    def search(self, scorer: "CandidateScorer") -> tuple[Candidate, Table]:
        """Return the chosen candidate, and a table of all trials."""

    @abstractmethod
    def describe_choice(self, chosen: Candidate, training: Training) -> str: ...

    def outputs(self, model: SingleModel | None, trials: Table | None) -> Searched:
        """Search, unless the cache had both the model and the trials."""
        if model is None or trials is None:
            model, trials = self._run_search()
        return Searched(trials=trials, **outputs_of(model))

    def foresee_outputs(self, keeps_predictors: bool) -> Foresight:
        outputs = {**foresee_fit(self), "trials": Outline()}
        return outputs if keeps_predictors else dict.fromkeys(outputs, Outline(code=(self.learner_class,)))

    def _run_search(self) -> tuple[SingleModel, Table]:
        training = self.training()
        check_training(self.make_learner(), training)
        folds = make_and_report_folds(self.cv, training.records, training.observed, training.target)
        assert folds
        if training.records.design.kind == "background":
            warn_if_cut_at_half(self.scoring)
        rounds = self.usual_rounds * (1 + len(folds) if self.nested else 1)
        chosen, trials = self.search(CandidateScorer(training, folds, self.scoring, rounds))
        feedback.note(self.describe_choice(chosen, training))
        settings = self.sampling() | {"estimate": "nested" if self.nested else "optimistic"}
        model = fit_on_folds(chosen.learner, training.with_columns(chosen.columns), folds, settings)
        if self.nested:
            pairs = feedback.track_progress(folds.pairs(len(training.records)), "Nested folds", len(folds))
            rows = [self._predict_nested(training, *pair, model.has_quantiles) for pair in pairs]
            model = with_heldout(model, Deferred.of(np.hstack(rows)))
        return model, trials

    def _predict_nested(self, training: Training, train: Ints, test: Ints, with_quantiles: bool) -> Floats:
        inner = training.with_rows(train)
        with locate_errors("nested"), feedback.silence_notes():
            folds = self.cv.folds(
                inner.records.origin, convert_target_for_folds(inner.observed, inner.target)
            )
            chosen = self.search(CandidateScorer(inner, folds, self.scoring))[0]
        own = training.with_columns(chosen.columns)
        return predict_pair(partial(refit, chosen.learner, own), own, train, test, with_quantiles)


class CandidateScorer:
    """Scores candidates on the same folds."""

    def __init__(self, training: Training, folds: Folds, scoring: str | None, rounds: int = 1) -> None:
        """`rounds` is about how often it will be called."""
        self.training, self.folds, self.rounds = training.without_table(), folds, rounds
        self.scoring = check_scoring(scoring, bool(training.target.classes), "roc_auc", "rmse")
        self.sign = -1 if self.scoring in scores.LOSSES else 1
        """A score times this sign is higher when it is better."""

    def __call__(self, candidates: Sequence[Candidate]) -> Floats:
        """Return a row for each candidate: its mean score over the folds, and the standard deviation."""
        tasks = [(candidate, fold) for candidate in candidates for fold in range(len(self.folds))]
        found = spread(self._score, tasks, choose_how_fits_run(candidates[0].learner), rounds=self.rounds)
        by_fold = np.reshape(
            list(feedback.track_progress(found, "Scoring candidates", len(tasks))), (len(candidates), -1)
        )
        if np.isnan(by_fold).all(axis=1).any():
            raise ToolboxError(
                f"{self.scoring} is not defined in any fold, as each has one record or one class. Choose "
                "another scoring, or larger folds."
            )
        return np.column_stack([np.nanmean(by_fold, axis=1), np.nanstd(by_fold, axis=1)])

    def score(self, response: Floats, rows: Ints) -> float:
        """As in scikit-learn's searches, the weights of the records count here too."""
        weights = self.training.records.weights
        return scores.compute_score(
            self.scoring,
            self.training.observed[rows],
            response,
            weights=None if weights is None else weights[rows],
        )

    def _score(self, task: tuple[Candidate, int]) -> float:
        train, test = self.folds.pair(task[1], len(self.training.records))
        return self.score(
            _fit_and_predict(self.training, task[0], train, test, self.scoring == "roc_auc"), test
        )


def _fit_and_predict(
    training: Training, candidate: Candidate, train: Ints, test: Ints, for_auc: bool
) -> Floats:
    own = training.with_columns(candidate.columns)
    return predict_rows_from(partial(refit, candidate.learner, own), own, train, for_auc)(
        own.records.values[:, test]
    )
