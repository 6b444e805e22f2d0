from typing import Any, Literal, Self

from pydantic import model_validator

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.ml.companion import companion
from toolbox.tools.ml.kinds import Model, Rule
from toolbox.tools.ml.new_data import Assessing, NewData, assess_rows, extended
from toolbox.tools.ml.prediction import Predicting, predict_rows
from toolbox.values import Deferred, Map, Stack, Table

_SUPPORT = ("di", "support", "reason")


class _Model(Args):
    model: Model
    """What to predict with."""


class Predict(NewData, _Model):
    rule: Rule | None = None
    """The applicability rule, from ml.aoa. By default the one that follows from the model."""
    support: Literal["flag", "mask", "none"] = "flag"
    """flag: predict everywhere, and say where that is supported. mask: also give no value where
    it is outside. none: no support layer."""

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if not self.given("predictors", "table"):
            raise ToolboxError('it needs the input "predictors" or "table".')
        if self.support == "none" and (unused := self.given("rule", "quality")):
            raise ToolboxError(f"{names.quoted(unused)} has no effect with support none. Remove one.")
        needed, ruled = self.model.names, self.rule and self.rule.names
        if needed and ruled and {*map(names.plain, needed)} != {*map(names.plain, ruled)}:
            raise ToolboxError(
                f"the rule is for the predictors {names.listed(ruled)}, but the model has "
                f"{names.listed(needed)}. Make the rule from this model, or from its records."
            )
        return self


class Predicted(Outputs):
    map: Map | None = None
    """With a stack: the value, or the most probable class (the first on ties)."""
    probability: Stack | None = None
    """With a stack and a model of classes: a layer per class, named by the class."""
    support: Map | None = None
    """With a stack, unless support is none: 1 supported, 2 review, 3 outside."""
    reason: Map | None = None
    """Alongside support: the first reason that applies."""
    di: Map | None = None
    """Alongside support: the dissimilarity index."""
    table: Table | None = None
    """With a table: its columns, prediction, p_<class>, then di, support and reason."""


def _foresee(args: Predict) -> Foresight:
    grid = args.check(args.model.names)
    if args.table is not None:
        return {"table": Outline()}
    outputs = ("map", "probability", *(_SUPPORT if args.support != "none" else ()))
    return dict.fromkeys(outputs, Outline(grid=grid))


@tool("ml.predict", Predict, foresee=_foresee)
def predict(args: Predict) -> Predicted:
    """Predict over a stack or a table, with the support of each prediction.

    Predictors are matched by name, and never clipped to the training range. Where one is missing
    there is no value. Saving a map as NAME.tif also writes NAME.support.tif and NAME.support.json.
    """
    return _maps(args) if args.table is None else Predicted(table=_table(args, args.table))


def _maps(args: Predict) -> Predicted:
    model, rule = args.model, args.rule
    reader = args.cell_reader(model.records.predictors)
    if args.support == "none":
        alone = Predicting(model, reader, None)
        return Predicted(map=alone.map(None), probability=alone.probability(None))
    is_alike = rule is None or rule.measure.records.predictors == model.records.predictors
    ruled = args.cell_reader(rule.measure.records.predictors) if rule and not is_alike else reader
    assessing = Assessing(ruled, Deferred(lambda: (rule or model.rule).reported()).get)
    support = companion(assessing, args.support)
    predicting = Predicting(model, reader, assessing.map("support") if args.support == "mask" else None)
    return Predicted(
        map=predicting.map(support),
        probability=predicting.probability(support),
        **{name: assessing.map(name) for name in _SUPPORT},
    )


def _table(args: Predict, table: Table) -> Table:
    reader = args.row_reader(args.model.records.predictors)
    support: dict[str, Any] = {}
    if args.support != "none":
        rule = (args.rule or args.model.rule).reported()
        ruled = args.row_reader(rule.measure.records.predictors) if args.rule else reader
        support, _ = assess_rows(rule, ruled, _SUPPORT)
    states = support["support"] if args.support == "mask" else None
    return extended(table, predict_rows(args.model, reader, states) | support)
