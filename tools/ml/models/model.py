"""Fitted models: what predicts, and the records from which its applicability follows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import names
from toolbox.base.versions import list_versions
from toolbox.errors import ToolboxError
from toolbox.tools.cv.folds import Folds
from toolbox.tools.methods.trees import Trees
from toolbox.tools.ml.applicability.rule import (
    Measure,
    Rule,
    build_rule,
    derive_model_weights,
    make_default_folds,
)
from toolbox.tools.ml.learners.foreign import ForeignEstimator
from toolbox.tools.ml.learners.settings import Learner
from toolbox.tools.ml.models.calibration import Calibration
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.predictors import Predictor, merge_predictors, with_levels
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.target import Target
from toolbox.values import Deferred, Value
from toolbox.values.table.columns import Label

Engine = Trees | ForeignEstimator


class Model(Value):
    """One model, or one for each class."""

    target: Target

    @property
    def members(self) -> Mapping[Any, "SingleModel"]:
        """By class. A single model is its own only member, under None."""
        raise NotImplementedError

    def with_members(self, members: Mapping[Any, "SingleModel"]) -> "Model":
        return replace(self, models=members) if isinstance(self, ModelPerClass) else members[None]

    def check_rule(self, rule: Rule | None) -> None:
        if rule and isinstance(self, ModelPerClass):
            raise ToolboxError('a model per class judges each class by its own rule. Remove "rule".')

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        """With the levels of all members."""
        each = zip(*(member.records.predictors for member in self.members.values()), strict=True)
        return tuple(map(merge_predictors, each))

    @property
    def names(self) -> tuple[str, ...]:
        """Of the predictors."""
        return tuple(predictor.name for predictor in self.predictors)

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.target.classes


@dataclass(frozen=True, eq=False, repr=False)
class SingleModel(Model):
    records: Records
    target: Target
    observed: Floats | None
    """Each record's value, or the position of its class. An imported model may lack them."""
    settings: dict[str, Any]
    """The learner's, and those that chose the records."""
    trees: Engine
    importance: Floats
    folds: Folds | None = None
    heldout: Deferred[Floats] | None = None
    """(output, prediction): the response for each of `folds.held`, from the model of its fold."""
    versions: dict[str, str] = field(default_factory=list_versions)
    calibration: Calibration | None = None
    """It applies to predictions. `heldout` stays as the trees gave it."""

    @property
    def members(self) -> Mapping[Any, "SingleModel"]:
        return {None: self}

    @property
    def learner(self) -> Learner | None:
        """What fits it again. An imported model has none."""
        return None if "estimator" in self.settings else Learner.of(self.settings)

    @property
    def target_for_folds(self) -> Any:
        return convert_target_for_folds(self.observed, self.target)

    def sums(self, values: Floats, regroup: bool = True) -> Floats:
        """The engine's sums for (predictor, row) values. `regroup` first puts like rows together."""
        return compute_engine_sums(
            self.trees, self.records.predictors, values, self._relevance if regroup else None
        )

    def response(self, sums: Floats) -> Floats:
        """One row of values, or a row of probabilities for each class."""
        scores = self.trees.response(sums)
        return self.calibration(scores) if self.calibration else scores

    def pick_winner(self, sums: Floats) -> Ints:
        """The position of the most probable class, the first on ties."""
        return self.response(sums).argmax(axis=0) if self.calibration else self.trees.pick_winner(sums)

    def with_calibration(self, calibration: Calibration | None) -> "SingleModel":
        """With the same rule, which is then made only once."""
        model = replace(self, calibration=calibration)
        vars(model)["_rule"] = self._rule
        return model

    @property
    def design(self) -> Design:
        return self.records.design

    @property
    def has_class_weights(self) -> bool:
        # A model file of an earlier release has only the printed form of its forest or booster.
        return bool(
            self.settings.get("weighs_classes", "class_weight=" in self.settings.get("estimator", ""))
        )

    @property
    def output(self) -> str:
        """What its numbers for a class are. Those of a sample that may misstate the shares are no
        probabilities."""
        is_fair = self.design.kind == "representative" and not self.has_class_weights
        return "probability" if self.calibration or is_fair else "score"

    @property
    def is_optimistic(self) -> bool:
        """Whether its predictors or settings were chosen on the folds of its held-out predictions."""
        return self.settings.get("estimate") == "optimistic"

    @property
    def rule(self) -> Rule:
        """The rule that follows from the model alone."""
        if not self._rule:
            self._rule.append(self._make_own_rule())
        return self._rule[0]

    @cached_property
    def _rule(self) -> list[Rule]:
        return []

    def _make_own_rule(self) -> Rule:
        folds = self.folds or make_default_folds(self.records)
        return build_rule(Measure(self.records, folds, *derive_model_weights(self.importance)))

    @cached_property
    def _relevance(self) -> Floats:
        spread = self.records.values.std(axis=1)
        return self.importance / np.where(spread > 0, spread, np.inf)

    def __repr__(self) -> str:
        what = f"classes {names.format_list(self.classes)}" if self.classes else "values"
        folds = f"\n  folds: {len(self.folds)}, from {self.folds.description}" if self.folds else ""
        if found := self.calibration:
            folds += f"\n  calibrated ({found.method})"
            if found.before and found.after:
                folds += f": Brier score {found.before.brier:.4g} before, {found.after.brier:.4g} after"
        return (
            f'Model of "{self.target.name}" ({what})\n  {self.settings.get("method")}, '
            f"{names.format_count(len(self.records), 'record')}\n  predictors: "
            f"{names.format_list(self.names)}{folds}"
        )


def convert_target_for_folds(observed: Floats | None, target: Target) -> Any:
    """A scheme takes integers for classes, and floats for values."""
    return observed.astype(np.int64) if observed is not None and target.classes else observed


def compute_engine_sums(
    engine: Engine, predictors: tuple[Predictor, ...], values: Floats, relevance: Floats | None = None
) -> Floats:
    if not isinstance(engine, Trees):
        return engine.sums(values)
    return engine.sums(with_levels(values, predictors, engine.by_level), relevance)


@dataclass(frozen=True, eq=False, repr=False)
class ModelPerClass(Model):
    """Each member tells its class (1) from the rest (0). Their probabilities do not sum to 1."""

    target: Target
    models: Mapping[Label, SingleModel]
    before: str | None
    """For expansion, the name of the earlier map: a member knows only cells that lacked its class."""

    @property
    def members(self) -> Mapping[Any, SingleModel]:
        return self.models

    def __repr__(self) -> str:
        what = "presence" if self.before is None else "expansion"
        sizes = (f"{name} ({len(model.records):,} records)" for name, model in self.models.items())
        return (
            f"Model per class of {what}: {names.format_list(sizes)}\n  predictors: "
            f"{names.format_list(self.names)}"
        )
