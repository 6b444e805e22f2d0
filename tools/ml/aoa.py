from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import (
    Args,
    Captions,
    Name,
    Names,
    NamesOf,
    Needs,
    Outline,
    Outputs,
    Quantile,
    QuantileRange,
    tool,
)
from toolbox.registry.tool import Foresight
from toolbox.spatial.places import Places, make_located_table
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.ml.applicability import assessment
from toolbox.tools.ml.applicability.coverage import Coverage
from toolbox.tools.ml.applicability.new_data import AssessmentOperation, NewData, assess_rows
from toolbox.tools.ml.applicability.rule import (
    REVIEW_QUANTILE,
    TAILS,
    Distance,
    Measure,
    build_rule,
    derive_model_weights,
    make_default_folds,
    read_named_weights,
)
from toolbox.tools.ml.files.kinds import Model, Rule
from toolbox.tools.ml.models.arguments import OneClassArgs
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.records import Records, TableSource, TagArgs
from toolbox.values import Map, Stack, Table, later
from toolbox.values.table.columns import add_columns, as_column, as_numbers, make_label_column

_MAKE_A_RULE = "importance", "cv", "weights", "distance", "review_quantile", "tails"


class _Basis(Args):
    model: Model | None = None
    """A fitted model. Give one of model, training and rule."""
    training: Table | None = None
    """The training records, if there is no model."""
    rule: Rule | None = None
    """An applicability rule that was made before. It is used as it is."""
    importance: Table | None = None
    """A table of one row, with a column of weights for each predictor. Take it from held-out development
    records, and never from a final test set."""
    cv: Scheme | None = None
    """The folds from which the threshold is found. The default is the model's folds. Without any, a model
    that was fitted on maps gets blocks, and otherwise each record is compared with all others."""
    compare: list[Scheme] | dict[str, Scheme] | None = None
    """Other cross-validation schemes whose thresholds are reported, as a list or by name. They change no
    other output."""


class Aoa(OneClassArgs, TagArgs, NewData, _Basis):
    columns: Annotated[Names | None, Needs("training"), NamesOf("training")] = None
    """The predictor columns of the input training. The default is those that ml.fit would take."""
    categorical: Annotated[Names | None, Needs("training"), NamesOf("training")] = None
    """The columns of the input training whose numbers are codes of categories."""
    weights: Annotated[
        dict[Name, float] | Literal["equal"] | None,
        NamesOf("model", "training", "rule"),
        Captions("predictor", "weight"),
    ] = None
    """A weight for each predictor by name, or the word equal. By default the weights come from the input
    importance, or else from the model, or else they are equal. A negative weight counts as 0."""
    distance: Distance = "euclidean"
    """How the distance between records is measured. mahalanobis allows for correlated predictors, and cancels
    out positive weights. It takes at most 500 categories in all."""
    review_quantile: Quantile = REVIEW_QUANTILE
    """The quantile of the training records' dissimilarity index above which a cell gets the state review."""
    tails: QuantileRange = list(TAILS)
    """The two quantiles of each predictor beyond which a value is flagged as sparse."""
    lpd: bool = False
    """Whether to compute the local point density, which is the number of training records within the
    threshold."""

    @model_validator(mode="after")
    def _check_one_basis(self) -> Self:
        if len(self.given("model", "training", "rule")) != 1:
            raise ToolboxError('it needs exactly one of the inputs "model", "training" and "rule".')
        if self.rule is not None and (given := self.given(*_MAKE_A_RULE)):
            raise ToolboxError(
                f"a rule is frozen, so {names.quote_names(given)} cannot change it. Remove that, or make "
                "a new rule from the model."
            )
        return self


class Applicability(Outputs):
    di: Map | None = None
    """A map of the dissimilarity index, which is the distance to the nearest training record divided by the
    mean distance between records."""
    aoa: Map | None = None
    """A map that is 1 inside the area of applicability and 0 outside it."""
    lpd: Map | None = None
    """A map of the number of training records within the threshold, if the setting lpd is on."""
    support: Map | None = None
    """A map of the support: 1 is supported, 2 is review and 3 is outside."""
    reason: Map | None = None
    """A map of the first reason for review or outside that applies, or 0 where none does."""
    flags: Map | None = None
    """A map of all reasons that apply. Reason n adds 2 ** (n - 1)."""
    analogue: Map | None = None
    """A map of the nearest training record, or the first of several that are equally near. It is the record's
    row, from 0, in the table that was passed, as in the column record of the output training."""
    limiting: Map | None = None
    """A map of the predictor that adds most to the distance, numbered from 0."""
    analogue_site: Map | None = None
    """A map of the site of the nearest training record, if the sites are known."""
    analogue_distance: Map | None = None
    """A map of the metres to the nearest training record, if the records have locations."""
    ranges: Stack | None = None
    """A layer for each predictor: 0 is within its training range, 1 below it, 2 above it, 3 in the lower
    tail, 4 in the upper tail, and 5 an unseen category."""
    table: Table | None = None
    """The input table with a column for each of the outputs above, if a table is given in place of a
    stack."""
    training: Table
    """A row for each training record, with its fold, di, any lpd, its row number as record, and any id and
    site."""
    summary: Table | None = None
    """The cells, the area in square metres and the share of each state, of each reason, and of each predictor
    that is out of range. It needs a stack or a table."""
    sites: Table | None = None
    """How many cells or rows have their nearest record in each site. It needs a stack or a table, and known
    sites."""
    thresholds: Table | None = None
    """The thresholds under the rule's own folds, and then under each scheme of the input compare."""
    rule: Rule
    """The applicability rule, which can be saved and used again. It has threshold, review_threshold and
    mean_distance."""


def _list_wanted(args: Aoa) -> list[str]:
    return [name for name in assessment.list_layers(()) if args.lpd or name != "lpd"]


def _foresee(args: Aoa) -> Foresight:
    basis = args.model or args.rule
    needed = basis.names if basis else args.columns
    grid = args.check(needed)
    if needed and isinstance(args.weights, dict):
        _choose_weights(args, tuple(needed))
    outputs = {"rule": Outline(tuple(needed) if needed else None), "training": Outline()}
    outputs |= {"thresholds": Outline()} if args.compare else {}
    if args.predictors is not None:
        return outputs | dict.fromkeys(
            [*_list_wanted(args), "ranges", "summary", "analogue_site", "analogue_distance", "sites"],
            Outline(grid=grid),
        )
    return outputs | dict.fromkeys(["table", "summary", "sites"] if args.table is not None else [], Outline())


@tool("ml.aoa", Aoa, foresee=_foresee, keywords=["area of applicability", "extrapolation", "dissimilarity"])
def aoa(args: Aoa) -> Applicability:
    """Find the area of applicability, where new data resemble the training records.

    For each place that does not resemble them, the tool gives the reason. The dissimilarity index (DI), its
    threshold and the local point density (LPD) are those of the R package CAST. The scaling and the
    thresholds come from the training records alone. A place where a predictor is missing has the state no
    data, and does not count as outside.

    Example:
        >>> import numpy as np
        >>> from toolbox.tools import ml
        >>> height, noise = np.random.default_rng(0).random((2, 20, 20))
        >>> model = ml.fit(predictors={"height": height, "noise": noise}, target=10 * height).model
        >>> found = ml.aoa(model=model, predictors={"height": height + 5, "noise": noise})
        >>> (found.support == "outside").mean()
        1.0
    """
    model = args.model.choose_member(args.model_class)[1] if args.model else None
    rule = _make_rule(args, model).report_choices()
    outputs: dict[str, Any] = {"rule": rule, "training": later(lambda: _tabulate_training(rule, args.lpd))}
    if args.compare:
        outputs["thresholds"] = _tabulate_thresholds(rule, _list_compared_schemes(args), model)
    if args.predictors is not None:
        outputs |= _assess_maps(args, rule)
    if args.table is not None:
        outputs |= _assess_table(args, rule, args.table)
    return Applicability(**outputs)


def _assess_maps(args: Aoa, rule: Rule) -> dict[str, Any]:
    records = rule.measure.records
    assessing = AssessmentOperation(args.make_cell_reader(records), lambda: rule)
    outputs: dict[str, Any] = {name: assessing.map(name) for name in _list_wanted(args)}
    outputs |= rule.analogues.make_maps(outputs["analogue"])
    if "site" in records.origin.tags:
        outputs["sites"] = rule.analogues.tally_sites(outputs["analogue"])
        assessing.tallies = [*assessing.tallies, outputs["sites"]]
    return outputs | {"ranges": assessing.ranges(), "summary": assessing.tally(Coverage.table, True)}


def _assess_table(args: Aoa, rule: Rule, table: Table) -> dict[str, Any]:
    import pandas as pd

    records = rule.measure.records
    columns, coverage = assess_rows(
        rule, args.make_row_reader(records.predictors), _list_wanted(args), with_ranges=True
    )
    analogue = np.ma.masked_less(pd.Series(columns["analogue"]).fillna(-1).to_numpy(np.int64), 0)
    columns |= rule.analogues.make_columns(analogue, Places.of(table))
    outputs = {"table": add_columns(table, columns), "summary": coverage.table()}
    if "site" in records.origin.tags:
        outputs["sites"] = rule.analogues.make_site_table(rule.analogues.count_by_site(analogue))
    return outputs


def _make_rule(args: Aoa, model: SingleModel | None) -> Rule:
    is_own = model and not args.given(*_MAKE_A_RULE)
    rule = args.rule or (model.rule if model and is_own else build_rule(_measure(args, model)))
    if not args.tag_columns:
        return rule
    return replace(rule, measure=replace(rule.measure, records=args.with_tags(rule.measure.records)))


def _list_compared_schemes(args: Aoa) -> dict[str, Scheme]:
    return args.compare if isinstance(args.compare, dict) else {repr(s): s for s in args.compare or ()}


def _tabulate_thresholds(rule: Rule, schemes: dict[str, Scheme], model: SingleModel | None) -> Table:
    import pandas as pd

    rules = {"used": rule}
    for name, scheme in schemes.items():
        folds = scheme.folds(rule.measure.records.origin, model.target_for_folds if model else None)
        rules[name] = build_rule(replace(rule.measure, folds=folds), rule)
        feedback.note(
            f"The threshold would be {rules[name].threshold:.4g} with folds from {folds.description}."
        )
    return pd.DataFrame(
        {
            "scheme": name,
            "folds": r.measure.folds.description,
            "threshold": r.threshold,
            "review_threshold": r.review_threshold,
        }
        for name, r in rules.items()
    )


def _measure(args: Aoa, model: SingleModel | None) -> Measure:
    records = model.records if model else _read_records(args)
    folds = model.folds if model else None
    if args.cv:
        folds = args.cv.folds(records.origin, model.target_for_folds if model else None)
    return Measure(
        records,
        folds or make_default_folds(records),
        *_choose_weights(args, records.names, model),
        args.distance,
        args.review_quantile,
        (args.tails[0], args.tails[1]),
    )


def _read_records(args: Aoa) -> Records:
    schemes = [*filter(None, [args.cv]), *_list_compared_schemes(args).values()]
    reserved = [*(name for scheme in schemes for name in scheme.names), *args.tag_columns]
    reserved += [args.quality] if isinstance(args.quality, str) else []
    with locate_errors('input "training"'):
        source = TableSource(args.training, args.columns, args.categorical, None, reserved)
        rows = source.find_complete_rows()
        if len(rows) < 2:
            raise ToolboxError("applicability needs at least two complete records. Add more.")
        return source.records(rows)


def _choose_weights(
    args: Aoa, predictors: tuple[str, ...], model: SingleModel | None = None
) -> tuple[Floats, str]:
    if isinstance(args.weights, dict):
        with locate_errors('setting "weights"'):
            return read_named_weights(args.weights, predictors), "as set"
    if args.weights is None and args.importance is not None:
        with locate_errors('input "importance"'):
            return _read_importance_row(args.importance, predictors), "the input importance"
    if args.weights is None and model:
        return derive_model_weights(model.records, model.importance)
    return np.ones(len(predictors)), "equal"


def _read_importance_row(table: Table, predictors: tuple[str, ...]) -> Floats:
    if len(table) != 1:
        raise ToolboxError(f"it needs one row, with a column per predictor, but has {len(table)} rows.")
    weights = {}
    for name, column in zip(predictors, find_predictors(predictors, table.columns, "table"), strict=True):
        weight = as_numbers(table[column])
        if weight is None or not np.isfinite(weight[0]):
            raise ToolboxError(f'the weight of "{column}" is not a number. Correct it.')
        weights[name] = weight[0]
    return read_named_weights(weights, predictors)


def _tabulate_training(rule: Rule, with_lpd: bool) -> Table:
    """Tabulate the training records. One that several folds hold out shows its first fold."""
    origin, folds = rule.measure.records.origin, rule.measure.folds
    columns = {
        "fold": make_label_column(folds.labels, folds.find_first_folds(len(origin))),
        "di": as_column(folds.arrange_by_record(rule.training_di, len(origin))),
        **({"lpd": as_column(folds.arrange_by_record(rule.training_lpd(), len(origin)))} if with_lpd else {}),
        "record": origin.rows,
        **{
            role: make_label_column(tag.labels, np.ma.masked_less(tag.positions, 0))
            for role, tag in origin.tags.items()
            if role != "group"
        },
    }
    return make_located_table(columns, origin.places)
