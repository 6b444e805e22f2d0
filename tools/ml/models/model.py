"""Fitted models: what predicts, and the records from which its applicability follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import names
from toolbox.base.versions import list_versions
from toolbox.errors import ToolboxError
from toolbox.parallel.threads import remembered
from toolbox.tools.cv.folds import Folds
from toolbox.tools.methods.trees import Trees
from toolbox.tools.methods.uncertainty.quantile_forest import MOST_TREES, QuantileForest
from toolbox.tools.methods.uncertainty.transforms import Transform
from toolbox.tools.ml.applicability.rule import (
    Measure,
    Rule,
    build_rule,
    derive_model_weights,
    make_default_folds,
)
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.protocol import Learner
from toolbox.tools.ml.learners.registry import restore_learner
from toolbox.tools.ml.models.calibration import Calibration
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.predictors import Predictor, merge_predictors
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.target import Target
from toolbox.values import Deferred, Table, Value
from toolbox.values.table.columns import Label


class Model(Value, ABC):
    """A fitted model, as tools take it: a `SingleModel`, or a `ModelPerClass`.

    A tool works on each of `members`. It asks the model what a member's label means, and so it need not
    know which of the two it has.
    """

    target: Target
    before: str | None = None
    """For a model of expansion, the name of the earlier map."""

    @property
    @abstractmethod
    def members(self) -> Mapping[Any, "SingleModel"]:
        """The fitted models by their label. A single model is its own only member, with the label None."""

    @abstractmethod
    def with_members(self, members: Mapping[Any, "SingleModel"]) -> "Model":
        """Make the same kind of model from other members, which have the same labels."""

    @abstractmethod
    def choose_member(self, model_class: str | None) -> tuple[Any, "SingleModel"]:
        """Find the label and the member that the setting `model_class` names."""

    @abstractmethod
    def make_title(self, label: Any) -> str:
        """Name a member in a chart or a note. A single model needs no name."""

    @abstractmethod
    def list_outputs(self, label: Any) -> dict[int, Label]:
        """List the model's classes that a member predicts, by their row in its response."""

    @abstractmethod
    def convert_observed(
        self, label: Any, observed: Floats, classes: Sequence[Label]
    ) -> tuple[Floats, Sequence[Label]]:
        """Convert observations of the model's target, and their classes, to those of a member."""

    @abstractmethod
    def read_design(self, table: Table, column: str, classes: Sequence[Label]) -> Design:
        """Find what the draw of a table says about the classes that the members predict."""

    @abstractmethod
    def join_tables(self, tables: Mapping[Any, Table]) -> Table:
        """Make one table from a table for each member."""

    @abstractmethod
    def select_rows(self, table: Table, label: Any) -> Table:
        """Take one member's table back out of what `join_tables` made."""

    @abstractmethod
    def check_rule(self, rule: Rule | None) -> None:
        """Refuse a rule that cannot take the place of the model's own."""

    def fit_folds(self) -> None:
        """Fit the models of the folds, unless the held-out predictions are known already."""
        for member in self.members.values():
            if member.heldout:
                member.heldout.get()

    @property
    def has_fitted_folds(self) -> bool:
        """Whether `fit_folds` has nothing left to do."""
        return all(member.heldout.is_ready for member in self.members.values() if member.heldout)

    @property
    def first_member(self) -> "SingleModel":
        """It stands for all members in what they share, such as the learner."""
        return next(iter(self.members.values()))

    @property
    def titles(self) -> dict[str, str]:
        """The titles of the members that have one, by their label as text."""
        return {str(label): title for label in self.members if (title := self.make_title(label))}

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        """The predictors, each with the levels that any member knows."""
        each = zip(*(member.records.predictors for member in self.members.values()), strict=True)
        return tuple(map(merge_predictors, each))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the predictors."""
        return tuple(predictor.name for predictor in self.predictors)

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.target.classes


@dataclass(frozen=True, eq=False, repr=False)
class SingleModel(Model):
    """One fitted learner, with the records that it learnt from."""

    records: Records
    target: Target
    observed: Floats | None
    """Each record's value, or the position of its class. An imported model may lack them."""
    settings: dict[str, Any]
    """The learner's settings, and those that chose the records."""
    trees: Estimator
    """What predicts. It holds trees unless the learner or the imported estimator is of another kind."""
    importance: Floats
    folds: Folds | None = None
    heldout: Deferred[Floats] | None = None
    """The response for each of `folds.held`, from the model of its fold, as (output, prediction)."""
    versions: dict[str, str] = field(default_factory=list_versions)
    calibration: Calibration | None = None
    """It applies to predictions. `heldout` stays as the trees gave it."""
    uncalibrated: "SingleModel | None" = None
    """The model that `with_calibration` made this one from. The two have one rule, which is made once."""
    refit_imported: Callable[[Ints], Estimator] | None = None
    """Fits an imported estimator on some of the records. A file does not keep it."""
    heldout_quantiles: Deferred[Floats] | None = None
    """For a forest of values, the quantiles at `LEVELS` that go with `heldout`, as (level, prediction)."""

    @property
    def members(self) -> Mapping[Any, "SingleModel"]:
        return {None: self}

    def with_members(self, members: Mapping[Any, "SingleModel"]) -> Model:
        return members[None]

    def choose_member(self, model_class: str | None) -> tuple[Any, "SingleModel"]:
        if model_class is not None:
            raise ToolboxError('"model_class" applies only to a model per class. Remove it.')
        return None, self

    def make_title(self, label: Any) -> str:
        return ""

    def list_outputs(self, label: Any) -> dict[int, Label]:
        return dict(enumerate(self.classes))

    def convert_observed(
        self, label: Any, observed: Floats, classes: Sequence[Label]
    ) -> tuple[Floats, Sequence[Label]]:
        return observed, classes

    def read_design(self, table: Table, column: str, classes: Sequence[Label]) -> Design:
        # A sample holds the names of a map's classes, where a model that learnt from the map has the codes.
        by_name = Design.from_table(table, column, self.target.labels)
        return by_name if by_name.prevalence else Design.from_table(table, column, classes)

    def join_tables(self, tables: Mapping[Any, Table]) -> Table:
        return tables[None]

    def select_rows(self, table: Table, label: Any) -> Table:
        return table

    def check_rule(self, rule: Rule | None) -> None:
        """It takes any rule."""

    @property
    def learner(self) -> Learner[Any] | None:
        """What fits it again. An imported model has none."""
        return restore_learner(self.settings)

    @property
    def transform(self) -> Transform | None:
        """What was done to the target before the fit. The model predicts in the target's own units."""
        return self.settings.get("transform")

    @property
    def has_importance(self) -> bool:
        """Whether `importance` was measured. Trees without a split give zeros, which are a measure."""
        return isinstance(self.trees.forest or self.trees, Trees) or bool(self.importance.any())

    @property
    def has_quantiles(self) -> bool:
        forest = self.trees.forest
        return bool(
            forest and len(forest.roots) <= MOST_TREES and not self.classes and self.observed is not None
        )

    @remembered
    def quantile_forest(self) -> QuantileForest:
        """The records in the leaves of a model that `has_quantiles`."""
        assert self.trees.forest and self.observed is not None
        records = self.records
        return QuantileForest(
            self.trees.forest, records.values, self.observed, records.weights, self._relevance
        )

    @property
    def target_for_folds(self) -> Any:
        return convert_target_for_folds(self.observed, self.target)

    def sums(self, values: Floats, regroup: bool = True) -> Floats:
        """Compute raw numbers for (predictor, row) values. `regroup` first puts like rows together."""
        return self.trees.sums(values, self._relevance if regroup else None)

    def response(self, sums: Floats) -> Floats:
        """Give one row of values, or a row of probabilities for each class."""
        scores = self.trees.response(sums)
        return self.calibration(scores) if self.calibration else scores

    def pick_winner(self, sums: Floats) -> Ints:
        """Give the position of the most probable class, and the first of equal ones."""
        return self.response(sums).argmax(axis=0) if self.calibration else self.trees.pick_winner(sums)

    def with_calibration(self, calibration: Calibration | None) -> "SingleModel":
        """Replace the calibration, or remove it with None."""
        raw = self.uncalibrated or (replace(self, calibration=None) if self.calibration else self)
        return replace(raw, calibration=calibration, uncalibrated=raw) if calibration else raw

    @property
    def design(self) -> Design:
        return self.records.design

    @property
    def has_class_weights(self) -> bool:
        """Whether its classes counted otherwise in the fit than their numbers of records do."""
        weights = self.records.weights
        is_uneven = self.classes and weights is not None and np.ptp(weights)
        return bool(is_uneven or self.settings.get("weighs_classes") or self.settings.get("class_weight"))

    @property
    def output(self) -> str:
        """What its numbers for a class are. Those of a sample that may misstate the shares are no
        probabilities."""
        is_fair = self.design.kind == "representative" and not self.has_class_weights
        return "probability" if self.calibration or is_fair else "score"

    @property
    def needs_cutoff(self) -> bool:
        """Whether its scores only rank places, as the user chose how many background points there are."""
        is_pair = len(self.classes) == 2 and self.trees.has_probability
        return is_pair and self.design.kind == "background" and not self.calibration

    @property
    def is_optimistic(self) -> bool:
        """Whether its predictors or settings were chosen on the folds of its held-out predictions."""
        return self.settings.get("estimate") == "optimistic"

    @remembered
    def rule(self) -> Rule:
        """The applicability rule that follows from the model alone."""
        if self.uncalibrated:
            return self.uncalibrated.rule
        folds = self.folds or make_default_folds(self.records)
        return build_rule(Measure(self.records, folds, *derive_model_weights(self.records, self.importance)))

    @cached_property
    def _relevance(self) -> Floats:
        spread = self.records.values.std(axis=1)
        return self.importance / np.where(spread > 0, spread, np.inf)

    def __repr__(self) -> str:
        what = f"classes {names.format_list(self.classes)}" if self.classes else "values"
        what += f", learnt as their {self.transform}" if self.transform else ""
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
