from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox import names
from toolbox.errors import ToolboxError, located
from toolbox.registry import Args, Name, Names, Outline, Outputs, tool
from toolbox.registry.args import BadArguments
from toolbox.registry.tool import Foresight
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.ml import assessment
from toolbox.tools.ml.coverage import Coverage
from toolbox.tools.ml.kinds import Model, Rule
from toolbox.tools.ml.new_data import Assessing, NewData, as_column, assess_rows, extended
from toolbox.tools.ml.prediction import class_column
from toolbox.tools.ml.predictors import Floats, find_predictors
from toolbox.tools.ml.records import Records, TableSource
from toolbox.tools.ml.rule import (
    REVIEW_QUANTILE,
    TAILS,
    Distance,
    Measure,
    build_rule,
    default_folds,
    model_weights,
    weights_by_name,
)
from toolbox.values import Map, Stack, Table, later
from toolbox.values.columns import as_numbers

Quantile = Annotated[float, Field(ge=0, le=1)]


_MAKE_A_RULE = "importance", "cv", "weights", "distance", "review_quantile", "tails"


class _Basis(Args):
    model: Model | None = None
    """A fitted model. Give one of model, training and rule."""
    training: Table | None = None
    """Training records, where there is no model."""
    rule: Rule | None = None
    """A rule made before, which is used as it is."""
    importance: Table | None = None
    """One row of weights, a column per predictor. Take it from held-out development records, and
    never from a final test set."""
    cv: Scheme | None = None
    """The folds for the threshold. By default the model's; without any, blocks for a model fitted
    on maps, and otherwise each record against all others."""


class Aoa(NewData, _Basis):
    columns: Names | None = None
    """With training: its predictor columns. By default all, except one that cv or quality names."""
    categorical: Names | None = None
    """With training: predictors whose numbers are codes of categories."""
    weights: dict[Name, float] | Literal["equal"] | None = None
    """A weight for each predictor by name, or equal. By default the input importance, else the
    model's importance, else equal. A negative weight counts as 0."""
    distance: Distance = "euclidean"
    """mahalanobis allows for correlated predictors, and cancels out positive weights."""
    review_quantile: Quantile = REVIEW_QUANTILE
    """DI above this quantile of the training DI is for review."""
    tails: Annotated[list[Quantile], Field(min_length=2, max_length=2)] = list(TAILS)
    """Values beyond these quantiles of a predictor are flagged as sparse."""
    lpd: bool = False
    """Also count the training records within the threshold: the local point density."""

    @model_validator(mode="after")
    def _one_basis(self) -> Self:
        if len(self.given("model", "training", "rule")) != 1:
            raise ToolboxError('it needs exactly one of the inputs "model", "training" and "rule".')
        if self.rule is not None and (given := self.given(*_MAKE_A_RULE)):
            raise ToolboxError(
                f"a rule is frozen, so {names.quoted(given)} cannot change it. Remove that, or make "
                "a new rule from the model."
            )
        if self.training is None and (given := self.given("columns", "categorical")):
            raise ToolboxError(f'{names.quoted(given)} applies only with "training". Remove it.')
        if self.tails[0] >= self.tails[1]:
            raise BadArguments({"tails": '"tails" is a low and then a high quantile: [0.01, 0.99].'})
        return self


class Applicability(Outputs):
    di: Map | None = None
    """With a stack: the dissimilarity index, the distance to the nearest training record over the
    mean distance between records."""
    aoa: Map | None = None
    """With a stack: 1 inside the area of applicability, 0 outside."""
    lpd: Map | None = None
    """With a stack and the setting lpd: the training records within the threshold."""
    support: Map | None = None
    """With a stack: 1 supported, 2 review, 3 outside."""
    reason: Map | None = None
    """With a stack: the first reason that applies, or 0."""
    flags: Map | None = None
    """With a stack: all reasons that apply. Reason n adds 2 ** (n - 1)."""
    analogue: Map | None = None
    """With a stack: the nearest training record (the first on ties), as its row from 0 in the table
    that was passed: the column record of the output training."""
    limiting: Map | None = None
    """With a stack: the predictor that adds most to the distance, numbered from 0."""
    ranges: Stack | None = None
    """With a stack: for each predictor 0 within its training range, 1 below, 2 above, 3 in the lower
    tail, 4 in the upper tail, 5 an unseen category."""
    table: Table | None = None
    """With a table: its columns, then the outputs above."""
    training: Table
    """A row per training record: fold, di, perhaps lpd, and record."""
    summary: Table | None = None
    """With new data: cells, area in square metres and share by state, by reason, and by predictor
    out of range."""
    rule: Rule
    """The frozen rule, with threshold, review_threshold and mean_distance."""


def _wanted(args: Aoa) -> list[str]:
    return [name for name in assessment.layers(()) if args.lpd or name != "lpd"]


def _foresee(args: Aoa) -> Foresight:
    basis = args.model or args.rule
    needed = basis.names if basis else args.columns
    grid = args.check(needed)
    if needed and isinstance(args.weights, dict):
        _weights(args, tuple(needed))
    outputs = {"rule": Outline(tuple(needed) if needed else None), "training": Outline()}
    if args.predictors is not None:
        return outputs | dict.fromkeys([*_wanted(args), "ranges", "summary"], Outline(grid=grid))
    return outputs | dict.fromkeys(["table", "summary"] if args.table is not None else [], Outline())


@tool("ml.aoa", Aoa, foresee=_foresee)
def aoa(args: Aoa) -> Applicability:
    """The area of applicability: where new data are like the training records, and if not, why.

    DI, the threshold and LPD are those of the R package CAST. Scaling and thresholds come from the
    training records alone. Where a predictor is missing there is no data, which is not outside.
    """
    rule = _rule(args).reported()
    outputs: dict[str, Any] = {"rule": rule, "training": later(lambda: _training(rule, args.lpd))}
    predictors = rule.measure.records.predictors
    if args.predictors is not None:
        assessing = Assessing(args.cell_reader(predictors), lambda: rule)
        outputs |= {name: assessing.map(name) for name in _wanted(args)}
        outputs |= {"ranges": assessing.ranges(), "summary": assessing.tally(Coverage.table, True)}
    if args.table is not None:
        columns, coverage = assess_rows(rule, args.row_reader(predictors), _wanted(args), with_ranges=True)
        outputs |= {"table": extended(args.table, columns), "summary": coverage.table()}
    return Applicability(**outputs)


def _rule(args: Aoa) -> Rule:
    if args.model and not args.given(*_MAKE_A_RULE):
        return args.model.rule
    return args.rule or build_rule(_measure(args))


def _measure(args: Aoa) -> Measure:
    model = args.model
    records = model.records if model else _records(args)
    folds = model.folds if model else None
    if args.cv:
        folds = args.cv.folds(records.origin, model.observed if model else None)
    return Measure(
        records,
        folds or default_folds(records),
        *_weights(args, records.names),
        args.distance,
        args.review_quantile,
        (args.tails[0], args.tails[1]),
    )


def _records(args: Aoa) -> Records:
    reserved = [*(args.cv.names if args.cv else ())]
    reserved += [args.quality] if isinstance(args.quality, str) else []
    with located('input "training"'):
        source = TableSource(args.training, args.columns, args.categorical, None, reserved)
        rows = source.complete_rows()
        if len(rows) < 2:
            raise ToolboxError("applicability needs at least two complete records. Add more.")
        return source.records(rows)


def _weights(args: Aoa, predictors: tuple[str, ...]) -> tuple[Floats, str]:
    if isinstance(args.weights, dict):
        with located('setting "weights"'):
            return weights_by_name(args.weights, predictors), "as set"
    if args.weights is None and args.importance is not None:
        with located('input "importance"'):
            return _importance_row(args.importance, predictors), "the input importance"
    if args.weights is None and args.model:
        return model_weights(args.model.importance)
    return np.ones(len(predictors)), "equal"


def _importance_row(table: Table, predictors: tuple[str, ...]) -> Floats:
    if len(table) != 1:
        raise ToolboxError(f"it needs one row, with a column per predictor, but has {len(table)} rows.")
    weights = {}
    for name, column in zip(predictors, find_predictors(predictors, table.columns, "table"), strict=True):
        weight = as_numbers(table[column])
        if weight is None or not np.isfinite(weight[0]):
            raise ToolboxError(f'the weight of "{column}" is not a number. Correct it.')
        weights[name] = weight[0]
    return weights_by_name(weights, predictors)


def _training(rule: Rule, with_lpd: bool) -> Table:
    """A record that repeats hold out several times shows its first fold."""
    import pandas as pd

    records, folds = rule.measure.records, rule.measure.folds
    held, first = np.unique(folds.held, return_index=True)

    def by_record(values: Any) -> Any:
        column = np.ma.masked_array(np.zeros(len(records), values.dtype), True)
        column[held] = values[first]
        return column

    columns = {
        "fold": class_column(tuple(folds.labels), by_record(folds.fold)),
        "di": as_column(by_record(rule.training_di)),
        **({"lpd": as_column(by_record(rule.training_lpd()))} if with_lpd else {}),
        "record": records.origin.rows,
    }
    return pd.DataFrame(columns)
