"""The inputs, settings and outputs that `ml.fit` shares with `ml.select` and `ml.tune`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Name, Names, NamesOf, Needs, Outline, Outputs
from toolbox.registry.tool import Foresight
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.ml.learners.losses import find_loss_for_values
from toolbox.tools.ml.learners.protocol import Learner
from toolbox.tools.ml.learners.registry import LearnerChoice
from toolbox.tools.ml.models import validation
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.models.tables import tabulate_learnt_importance
from toolbox.tools.ml.records.cell_sample import CellSource
from toolbox.tools.ml.records.predictor_columns import choose_predictor_columns, require_predictors
from toolbox.tools.ml.records.records import TableSource, TagArgs, find_categorical
from toolbox.tools.ml.records.target import Task
from toolbox.tools.ml.records.training import Sampling, Training, from_maps, from_table
from toolbox.tools.ml.records.weights import find_weight_column
from toolbox.values import Map, Stack, Table, later
from toolbox.values.base import drop_none
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import list_attribute_names


class Data(Args):
    table: Table | None = None
    """The training records. Give either this, or predictors and a target."""
    predictors: Stack | None = None
    """The layers to learn from. The model takes them in the order of their names."""
    target: Map | None = None
    """The map to learn, on the grid of the predictors."""
    cells: Map | None = None
    """A map that limits the training records to the cells where it is not zero."""
    cv: Scheme | None = None
    """The cross-validation scheme. The model keeps its folds, and they set the threshold of its
    applicability."""
    column: Annotated[Name, Needs("table"), NamesOf("table")] = "target"
    """The column of the table that the model learns to predict."""
    columns: Annotated[Names | None, Needs("table"), NamesOf("table")] = None
    """The predictor columns of the table, in order. The default is those that were sampled from layers. In
    any other table it is all columns but the target, the weight, dates and those that cv names. A column that
    looks like an id or a coordinate is used only if it is listed."""
    task: Task = "auto"
    """What the target holds. With auto it is classes for text, and for at most 50 whole numbers that
    look like codes. If they look like counts or other amounts, the fit asks. With the setting loss or
    transform, numbers are values."""


class Fit(LearnerChoice, Sampling, TagArgs, Data):
    id: Annotated[Name | None, Needs("table"), NamesOf("table")] = None
    """The column of record ids. It is no predictor, and the model keeps it to name the nearest records."""
    site: Annotated[Name | None, Needs("table"), NamesOf("table")] = None
    """The column of sites. It is no predictor, and the records of one site are held out together."""
    weight: Annotated[Name | None, Needs("table"), NamesOf("table")] = None
    """The column that says how much each record counts in the fit. It is no predictor. A record with a weight
    of 0 is left out. The held-out scores do not use these weights."""

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        maps = self.given("predictors", "target", "cells")
        if self.table is not None and maps:
            raise ToolboxError(f"give a table or maps, not both. Remove {names.quote_names(maps)}.")
        if self.table is None and maps[:2] != ["predictors", "target"]:
            raise ToolboxError('it needs the input "table", or both "predictors" and "target".')
        return self

    def make_learner(self, changes: Mapping[str, Any] = {}) -> Learner[Any]:
        return super().make_learner({**self._find_background_defaults(), **changes})

    def _find_background_defaults(self) -> dict[str, Any]:
        is_table = self.table is not None and not isinstance(self.table, Outline)
        draw = description_of(self.table).draw if is_table else None
        usual = self.learner_class.background_defaults if draw and draw.kind == "background" else {}
        return {name: value for name, value in usual.items() if getattr(self, name) is None}

    def sampling(self) -> dict[str, Any]:
        return self.model_dump(include={"sample", "stratify", "seed", *self.given("weight")})

    def expects_values(self) -> bool:
        """Whether the settings show that the target holds values, even if they are few and whole."""
        learner = self.make_learner()
        return bool(find_loss_for_values(learner) or learner.transform)

    def training(self) -> Training:
        if self.table is not None:
            available = list_attribute_names(self.table)
            column = _choose_target_column(self, available)
            weight = find_weight_column(self.weight, available, self.columns, column)
            reserved = [*(self.cv.names if self.cv else ()), *self.tag_columns]
            source = TableSource(
                self.table, self.columns, self.categorical, column, reserved, weights=drop_none(weight)
            )
            for name, value in self._find_background_defaults().items():
                feedback.note(f"Against a background, the default of {name} is {value}.")
            drawn = from_table(source, self.task, self, self.expects_values())
            return drawn._replace(records=self.with_tags(source.weigh(drawn.records, weight)))
        assert self.predictors is not None and self.target is not None
        layers = sorted(self.predictors.layers, key=lambda layer: layer.name)
        cells = CellSource(self.one_grid("predictors", "target", "cells"), layers, [self.target], self.cells)
        categorical = find_categorical(self.categorical, self.predictors.names)
        return from_maps(cells, self.task, self, categorical, self.expects_values())


class Fitted(Outputs):
    model: Model
    """The model, with its records, their locations and their folds."""
    importance: Table
    """One row with each predictor's share of the importance. That is the decrease in impurity for a forest,
    the gain for boosting, and the standard deviation of its curve for a gam."""
    scores: Table | None = None
    """The cross-validation scores, if a cv is given. It has a column for each metric, and a row for each
    fold, then pooled, mean and sd."""
    heldout: Table | None = None
    """A row for each held-out record, with its fold, the observed value, the prediction and any
    probabilities. It needs a cv."""
    confusion: Table | None = None
    """A row for each observed class, with the count of each predicted class. It needs a cv and a target of
    classes."""
    roc: Table | None = None
    """The ROC curve of the held-out predictions, with the rates of false and true positives at each cutoff.
    It needs a cv and a target of classes."""
    coverage: Table | None = None
    """How often the held-out values lie between two predicted quantiles, against how often they should. It
    needs a cv and a forest of values. Its picture is a plot of the two."""


def _choose_target_column(args: Fit, available: Sequence[str]) -> str:
    with locate_errors('setting "column"'):
        return names.find(args.column, available, "target column")


def foresee_fit(args: Fit) -> Foresight:
    args.one_grid("predictors", "target", "cells")
    known = args.predictors.names if args.predictors is not None else args.columns
    reserved = args.cv.names if args.cv else ()
    if args.table is not None and args.table.names and reserved is not None:
        available, reserved = args.table.names, (*reserved, *args.tag_columns)
        for name in reserved:
            names.find(name, available, "column")
        reserved += args.table.dates
        if args.table.predictors is not None:
            reserved += tuple(name for name in available if name not in args.table.predictors)
        target = _choose_target_column(args, available)
        if weight := find_weight_column(args.weight, available, args.columns, target):
            reserved += (weight,)
        known = choose_predictor_columns(available, args.columns, target, reserved)
        require_predictors(known)
    if known:
        find_categorical(args.categorical, known)
    validation_outputs = dict.fromkeys(validation.OUTPUTS if args.cv else (), Outline())
    return validation_outputs | dict.fromkeys(
        ("model", "importance"), Outline(tuple(known) if known else None, code=(args.learner_class,))
    )


def outputs_of(model: SingleModel) -> dict[str, Any]:
    validation_outputs = validation.make_validation_outputs(model) if model.folds else {}
    return {
        "model": model,
        "importance": later(lambda: tabulate_learnt_importance(model)),
        **validation_outputs,
    }
