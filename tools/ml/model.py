"""A fitted model: its trees, and the records from which its applicability follows."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from toolbox import feedback, names
from toolbox.tools.cv.folds import Folds
from toolbox.tools.ml.learner import Learner
from toolbox.tools.methods.trees import Floats, Trees
from toolbox.tools.ml.predictors import with_levels
from toolbox.tools.ml.records import Records
from toolbox.tools.ml.rule import Measure, Rule, build_rule, default_folds, model_weights
from toolbox.tools.ml.target import Target
from toolbox.values import Deferred, Value


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("geoml-toolbox", "scikit-learn", "numpy")}


@dataclass(frozen=True, eq=False, repr=False)
class Model(Value):
    records: Records
    target: Target
    observed: Floats
    """Each record's value, or the position of its class."""
    learner: Learner
    trees: Trees
    importance: Floats
    folds: Folds | None
    heldout: Deferred[Floats] | None
    """(output, prediction): the response for each of `folds.held`, from the model of its fold."""
    sampling: dict[str, Any]
    """The settings that chose the records."""
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the predictors."""
        return self.records.names

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.target.classes

    def sums(self, values: Floats) -> Floats:
        """The trees' sums for (predictor, row) values."""
        if not self.learner.is_forest:
            values = with_levels(values, self.records.predictors)
        return self.trees.sums(values, self._relevance)

    @cached_property
    def rule(self) -> Rule:
        """The rule that follows from the model alone."""
        folds = self.folds or default_folds(self.records)
        return build_rule(Measure(self.records, folds, *model_weights(self.importance)))

    @cached_property
    def _relevance(self) -> Floats:
        spread = self.records.values.std(axis=1)
        return self.importance / np.where(spread > 0, spread, np.inf)

    def __repr__(self) -> str:
        what = f"classes {names.listed(self.classes)}" if self.classes else "values"
        folds = f"\n  folds: {len(self.folds)}, from {self.folds.description}" if self.folds else ""
        return (
            f'Model of "{self.target.name}" ({what})\n  {self.learner.method}, '
            f"{len(self.trees.roots):,} trees, {len(self.records):,} records\n"
            f"  predictors: {names.listed(self.names)}{folds}"
        )


def fit_model(
    learner: Learner,
    records: Records,
    target: Target,
    observed: Floats,
    folds: Folds | None,
    sampling: dict[str, Any],
) -> Model:
    learner = Learner(**learner.learner_settings())  # without the tool's inputs
    learner.check(records)
    trees, importance = learner.grow(records.values if learner.is_forest else records.indexed, observed, len(target.classes), [len(p.levels) for p in records.predictors])
    if trees.is_constant:
        cause = learner.why_constant(records, observed)
        feedback.warn(f"The model is constant: it predicts the same everywhere. Likely cause: {cause}.")
    heldout = None
    if folds is not None:
        heldout = Deferred(lambda: _heldout(learner, records, observed, len(target.classes), folds))
    return Model(records, target, observed, learner, trees, importance, folds, heldout, sampling)


def _heldout(learner: Learner, records: Records, observed: Floats, classes: int, folds: Folds) -> Floats:
    values = records.values if learner.is_forest else records.indexed

    def predicted(position: int) -> Floats:
        train, test = folds.pair(position, len(records))
        response = np.zeros((classes or 1, len(test)))
        present, known = np.arange(1), observed[train]
        if classes:
            present = np.unique(known).astype(np.int64)
            known = np.searchsorted(present, known).astype(np.float64)
        if classes and len(present) == 1:
            response[present] = 1
        else:
            trees, _ = learner.grow(values[:, train], known, classes and len(present), [len(p.levels) for p in records.predictors])
            response[present] = trees.response(trees.sums(values[:, test]))
        return response

    parts = feedback.tracked(map(predicted, range(len(folds))), "Fitting folds", len(folds))
    return np.hstack(list(parts))
