from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.places import Places
from toolbox.tools.ml.applicability.new_data import SUPPORT_OUTPUTS, AssessmentOperation, NewData, assess_rows
from toolbox.tools.ml.applicability.support_layer import make_support
from toolbox.tools.ml.files.kinds import Model, Rule
from toolbox.tools.ml.models.arguments import SupportArgs
from toolbox.tools.ml.models.class_maps import ClassMaps, PreparedRules, predict_class_rows, prepare_rules
from toolbox.tools.ml.models.cutoff import NEEDS_CUTOFF, Cutoff, CutoffSetting, choose_cutoff
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.per_class import ModelPerClass
from toolbox.tools.ml.models.prediction import PredictionOperation, mask_layer, predict_rows
from toolbox.tools.ml.models.time_steps import find_timeline, predict_steps
from toolbox.tools.ml.models.uncertainty import intervals
from toolbox.tools.ml.models.uncertainty.layers import (
    ENDS,
    DistributionOperation,
    IntervalOperation,
    predict_distribution_rows,
    predict_interval_rows,
)
from toolbox.tools.ml.models.uncertainty.quantiles import EXCEEDANCE, Levels, check_has_quantiles, list_names
from toolbox.values import Map, Prepared, Stack, Table, later
from toolbox.values.base import drop_none
from toolbox.values.table.columns import add_columns


class _Model(Args):
    model: Model
    """The fitted model that predicts."""


class Predict(SupportArgs, NewData, _Model):
    rule: Rule | None = None
    """The applicability rule, as ml.aoa makes it. The default is the one that follows from the model."""
    cutoff: CutoffSetting = None
    """For a model of two classes, the score from which a place counts as presence. It is a number, or is
    chosen on the held-out predictions of the model's cv: tss gives the highest sum of sensitivity and
    specificity, and p10 is the tenth percentile of the presences. A model of presences and background
    predicts classes only with a cutoff."""
    quantiles: Levels | None = None
    """The quantiles to predict, such as [0.05, 0.5, 0.95]. They need a forest of values, and come from the
    training records that share its leaves with each place."""
    exceeds: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """A limit in the target's units. The output exceedance is then the chance that the true value is above
    it. It needs a forest of values."""
    interval: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of the true values that the outputs lower and upper should enclose, such as 0.9. It is for a
    model of values. A forest's interval widens where its records disagree, and any other follows the
    prediction. The model needs folds that lie as far apart as the map does, as cv.knndm makes them."""

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if not self.given("predictors", "table"):
            raise ToolboxError('it needs the input "predictors" or "table".')
        if self.support == "none" and (unused := self.given("rule", "quality", "interval")):
            raise ToolboxError(f"{names.quote_names(unused)} has no effect with support none. Remove one.")
        needed, ruled = self.model.names, self.rule and self.rule.names
        if needed and ruled and {*map(names.simplify_name, needed)} != {*map(names.simplify_name, ruled)}:
            raise ToolboxError(
                f"the rule is for the predictors {names.format_list(ruled)}, but the model has "
                f"{names.format_list(needed)}. Make the rule from this model, or from its records."
            )
        return self


class Predicted(Outputs):
    map: Map | Stack | None = None
    """A map of the predicted value, or of the most probable class (the first on ties). For a model per class,
    it carries the support of the winning class. A model of presences and background gives this map only with
    the setting cutoff, such as tss, and its suitability is in the output probability."""
    probability: Stack | None = None
    """A layer of probabilities for each class, named by the class. It needs a stack and a model of
    classes."""
    support: Map | Stack | None = None
    """A map of the support, unless support is none: 1 is supported, 2 is review and 3 is outside."""
    reason: Map | Stack | None = None
    """A map of the first reason for review or outside that applies. It comes with the support."""
    di: Map | Stack | None = None
    """A map of the dissimilarity index. It comes with the support."""
    lower: Map | Stack | None = None
    """A map of the lower end of the interval, if one is asked for. It has no value where the support is
    outside."""
    upper: Map | Stack | None = None
    """A map of the upper end of the interval, if one is asked for."""
    quantiles: Stack | None = None
    """A layer for each of the quantiles that are asked for, named q_0.05 and so on."""
    exceedance: Map | Stack | None = None
    """A map of the chance, from 0 to 1, that the true value is above the limit in exceeds."""
    table: Table | None = None
    """The input table with the new columns prediction, p_<class> or any q_<quantile>, exceedance, lower and
    upper, then di, support and reason. A model of presences and background needs a cutoff for prediction."""
    cutoff: Table | None = None
    """One row with the rule, the cutoff and its class, and the held-out sensitivity, specificity and tss
    there. It needs the setting cutoff."""


def _foresee(args: Predict) -> Foresight:
    grid = args.check(args.model.names)
    cutoff = {"cutoff": Outline()} if args.cutoff else {}
    if args.table is not None:
        return {"table": Outline()} | cutoff
    outputs = ("map", "probability", *(SUPPORT_OUTPUTS if args.support != "none" else ()))
    outputs += (*(ENDS if args.interval else ()), *list_names([], args.exceeds))
    is_named = args.quantiles and not getattr(args.predictors, "has_time", False)
    levels = tuple(list_names(args.quantiles or [], None)) if is_named else None
    stack = {"quantiles": Outline(levels, grid=grid)} if args.quantiles else {}
    return dict.fromkeys(outputs, Outline(grid=grid)) | stack | cutoff


@tool(
    "ml.predict",
    Predict,
    foresee=_foresee,
    keywords=[
        "classification",
        "regression",
        "apply",
        "map",
        "quantile regression forest",
        "uncertainty",
        "exceedance",
        "interval",
        "threshold",
        "species range",
    ],
)
def predict(args: Predict) -> Predicted:
    """Predict over a stack or a table, with the support of each prediction.

    Predictors are matched by name, and are never clipped to the training range. Where a predictor is missing,
    the prediction has no value. Saving a map as NAME.tif also writes NAME.support.tif and NAME.support.json.

    If predictors are variables with time steps, each map becomes a stack with a layer for each step, and each
    step has its own support. Layers without a time serve all steps.

    Example:
        >>> import numpy as np
        >>> from toolbox.tools import ml
        >>> height, noise = np.random.default_rng(0).random((2, 20, 20))
        >>> model = ml.fit(predictors={"height": height, "noise": noise}, target=10 * height).model
        >>> result = ml.predict(model=model, predictors={"height": height, "noise": noise})
        >>> round(result.map.mean())
        5
    """
    for setting in args.given("quantiles", "exceeds"):
        check_has_quantiles(args.model, setting)
    if args.interval:
        intervals.check_model(args.model)
    args.model.check_rule(args.rule)
    cutoff, member = choose_cutoff(args.model, args.cutoff), args.model.first_member
    if cutoff:
        feedback.note(cutoff.describe(member))
    outputs: dict[str, Any] = {"cutoff": later(partial(cutoff.tabulate, member))} if cutoff else {}
    if args.predictors is not None:
        outputs |= _predict_each_time(args, args.predictors, cutoff)
    elif isinstance(args.model, ModelPerClass):
        columns = predict_class_rows(args.model, args.make_row_reader(args.model.predictors), args.support)
        outputs["table"] = add_columns(args.table, columns)
    else:
        outputs["table"] = _predict_table(args, member, cutoff)
    result = Predicted(**outputs)
    if args.model is member and member.needs_cutoff and not cutoff:
        feedback.note("No classes are predicted, only relative suitability. For a range, set cutoff.")
        result._withhold("map", NEEDS_CUTOFF)
    return result


def _predict_each_time(args: Predict, predictors: Stack, cutoff: Cutoff | None) -> Mapping[str, Map | Stack]:
    """Predict once, or for each time step. All steps share their rule, their interval and their cutoff."""
    timeline, quality = find_timeline(predictors, args.model.names), args.read_quality()

    def select_step(stack: Stack) -> Predict:
        return args.model_copy(update={"predictors": stack, "quality": quality})

    if isinstance(args.model, ModelPerClass):
        make_maps = partial(_predict_class_maps, model=args.model, rules=prepare_rules(args.model))
    else:
        model = args.model.first_member
        rule = Prepared(lambda: (args.rule or model.rule).report_choices())
        interval = _find_map_interval(select_step(timeline.stacks[0]), model)
        make_maps = partial(_predict_maps, model=model, get_rule=rule.get, interval=interval, cutoff=cutoff)
    masks = drop_none(args.cells, quality)
    return predict_steps(timeline, lambda stack: make_maps(select_step(stack)).available, masks)


def _find_map_interval(args: Predict, model: SingleModel) -> intervals.Interval | None:
    if not args.interval:
        return None
    with feedback.silence_notes():  # The prediction's own reader says it.
        reader = args.make_cell_reader(model.records)
    return intervals.find_interval(
        model, args.rule or model.rule, args.interval, intervals.sample_places(reader)
    )


def _predict_maps(
    args: Predict,
    model: SingleModel,
    get_rule: Callable[[], Any],
    interval: intervals.Interval | None,
    cutoff: Cutoff | None,
) -> Predicted:
    reader, rule = args.make_cell_reader(model.records), args.rule
    predicting = PredictionOperation(model, reader, cutoff)
    support = None
    outputs: dict[str, Any] = {}
    if args.support != "none":
        ruled = args.make_cell_reader(rule.measure.records) if rule else reader
        assessing = AssessmentOperation(ruled, get_rule)
        support = make_support(assessing, args.support, model.output if model.classes else None)
        outputs = {name: assessing.map(name) for name in SUPPORT_OUTPUTS}
    if interval:
        for name, end in IntervalOperation(interval, reader).maps().items():
            outputs[name] = mask_layer(end, outputs["support"]).with_support(support)

    def add_support(layer: Map) -> Map:
        layer = mask_layer(layer, outputs["support"]) if args.support == "mask" else layer
        return layer.with_support(support) if support else layer

    if args.given("quantiles", "exceeds"):
        operation = DistributionOperation(model, reader, args.quantiles or [], args.exceeds)
        found = {name: add_support(layer) for name, layer in operation.maps().items()}
        outputs[EXCEEDANCE] = found.pop(EXCEEDANCE, None)
        outputs["quantiles"] = Stack(list(found.values()), dimension="quantile") if found else None
    first, *others = map(add_support, [predicting.map(), *predicting.probabilities()])
    outputs["map"] = first if cutoff or not model.needs_cutoff else None
    return Predicted(probability=Stack(others, dimension="class") if others else None, **outputs)


def _predict_table(args: Predict, model: SingleModel, cutoff: Cutoff | None) -> Table:
    reader = args.make_row_reader(model.predictors)
    support: dict[str, Any] = {}
    if args.support != "none":
        rule = (args.rule or model.rule).report_choices()
        ruled = args.make_row_reader(rule.measure.records.predictors) if args.rule else reader
        support, _ = assess_rows(rule, ruled, SUPPORT_OUTPUTS)
    states = support["support"] if args.support == "mask" else None
    columns = predict_rows(model, reader, states, cutoff)
    if args.given("quantiles", "exceeds"):
        columns |= predict_distribution_rows(model, reader, args.quantiles or [], args.exceeds, states)
    if args.interval:
        interval = intervals.find_interval(
            model, args.rule or model.rule, args.interval, Places.of(args.table)
        )
        columns |= predict_interval_rows(
            interval, reader, np.asarray(columns["prediction"]), support["support"]
        )
    return add_columns(args.table, columns | support)


def _predict_class_maps(args: Predict, model: ModelPerClass, rules: PreparedRules) -> Predicted:
    reader = args.make_cell_reader(replace(model.first_member.records, predictors=model.predictors))
    maps = ClassMaps(model, reader, dict.fromkeys(model.classes, reader), args.support, rules)
    winner: dict[str, Any] = maps.map_winner()
    return Predicted(probability=maps.probability(), **winner)
