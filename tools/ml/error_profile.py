from functools import partial
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.parallel.rows import run_over_rows
from toolbox.registry import Outputs, tool
from toolbox.spatial.distances import can_measure
from toolbox.tools.cv.neighbours import Neighbours
from toolbox.tools.methods import profiles, scores, support
from toolbox.tools.methods.support import State
from toolbox.tools.ml.applicability.assessment import Assessment
from toolbox.tools.ml.applicability.new_data import AssessmentOperation
from toolbox.tools.ml.files.kinds import Rule
from toolbox.tools.ml.models.arguments import OneClassArgs
from toolbox.tools.ml.models.known_records import ScoringArgs
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.prediction import FLOAT, mask_outside
from toolbox.tools.ml.models.validation import HeldOutPredictions, collect_heldout
from toolbox.tools.ml.records.cases import CellReader, RowReader
from toolbox.values import Cells, Map, Stack, Table
from toolbox.values.per_cell import PerCell
from toolbox.values.table.chart_columns import (
    count_labels,
    make_series,
    require_labels,
    require_numbers,
    sort_along,
)
from toolbox.values.table.charts import Panel, add_background, declare_chart

_MOST_CLASSES_DRAWN = 5


class ErrorProfile(OneClassArgs, ScoringArgs):
    table: Table | None = None
    """Independent records on which the rule is tested. Without them, the model's held-out predictions are
    used."""
    rule: Rule | None = None
    """The applicability rule. The default is the model's own. Without a table, it must have the model's
    folds."""
    predictors: Stack | None = None
    """The layers over which to map the expected error."""


class Profile(Outputs):
    by_di: Table
    """A row for each decile of the dissimilarity index. For values it has rmse, mae and bias. For classes it
    has error, balanced_error, and each class's error and share."""
    by_state: Table
    """The errors in the states supported, review and outside, with the columns of by_di."""
    by_distance: Table | None = None
    """The errors in each decile of the metres to the nearest training record, if the records have
    locations."""
    trend: Table
    """Whether the error rises with the dissimilarity index and with distance. It has rises, the correlation,
    p and a statement."""
    expected_error: Map | None = None
    """A map of the RMSE, or of the chance of a wrong class, of records with a similar dissimilarity index. It
    needs predictors, and has no value outside the area of applicability."""


class _Situation(NamedTuple):
    """Of each judged record, against the records that its model learnt from."""

    di: Floats
    states: Any
    metres: Floats | None


@tool("ml.error_profile", ErrorProfile, keywords=["uncertainty", "accuracy"])
def error_profile(args: ErrorProfile) -> Profile:
    """Measure how the error changes with the dissimilarity index (DI), the support state and distance.

    This tests whether the support layer is a guide to the error of this model. For classes, the error is also
    given for each class and as a balanced error, because the mix of classes changes with DI.
    """
    import pandas as pd

    label, model = args.model.choose_member(args.model_class)
    rule = args.rule or model.rule
    if args.table is None:
        predictions, found = _from_folds(model, rule)
    else:
        (data,) = args.read_labelled(only=[label])
        predictions = args.predict_labelled(data)
        found = _assess_situation(model, rule, args.table.iloc[predictions.rows], predictions)
    if not np.isfinite(predictions.response).all():
        raise ToolboxError("the model gave no prediction for some complete records. Check its estimator.")
    errors = _Errors(predictions)
    marks = {"threshold": rule.threshold}
    trends = [errors.trend("DI", found.di)]
    outputs: dict[str, Any] = {
        "by_di": errors.tabulate_by_decile(found.di, "di", "DI", marks),
        "by_state": errors.by_state(found.states),
    }
    if found.metres is not None and np.isfinite(found.metres).all():
        outputs["by_distance"] = errors.tabulate_by_decile(
            found.metres, "distance", "metres to the nearest training record", {}
        )
        trends.append(errors.trend("distance", found.metres))
    (feedback.note if trends[0]["rises"] else feedback.warn)(trends[0]["statement"])
    if args.predictors is not None:
        reader = CellReader(
            rule.measure.records.predictors, args.predictors, None, None, args.predictors.grid
        )
        outputs["expected_error"] = errors.expected(found, AssessmentOperation(reader, lambda: rule))
    return Profile(trend=pd.DataFrame(trends), **outputs)


def _from_folds(model: SingleModel, rule: Rule) -> tuple[HeldOutPredictions, _Situation]:
    folds, measure = model.folds, rule.measure
    if folds is None or model.heldout is None:
        raise ToolboxError(
            'it needs held-out predictions. Fit the model with a cv, or give an independent "table".'
        )
    if not folds.equals(measure.folds):
        raise ToolboxError(
            "the rule has other folds than the model, so its DIs are not those of the held-out predictions. "
            'Make the rule without its own cv, or give an independent "table".'
        )
    values, states = measure.records.indexed, []
    for fold, (train, test) in enumerate(folds.pairs(len(measure.records))):
        rows = values[:, test]
        for j in np.flatnonzero(measure.is_categorical):
            rows[j, ~np.isin(rows[j], values[j, train])] = -1
        limits = support.Limits.of(values[:, train], measure.is_categorical, measure.tails)
        di = rule.training_di[folds.fold == fold]
        ranges = support.classify_ranges(rows, limits, measure.is_categorical)
        flags = support.compute_flags(
            ranges, di, np.zeros(len(di), bool), rule.threshold, rule.review_threshold
        )
        states.append(
            support.assign_states(
                flags, (di > rule.threshold) | support.has_unseen_category(ranges, measure.is_categorical)
            )
        )
    places = model.records.origin.places
    is_located = places and can_measure(places) and np.isfinite(places.xy).all()
    metres = Neighbours(places).measure_across(folds) if places and is_located else None
    return collect_heldout(model), _Situation(rule.training_di, np.concatenate(states), metres)


def _assess_situation(
    model: SingleModel, rule: Rule, table: Table, predictions: HeldOutPredictions
) -> _Situation:
    reader = RowReader(rule.measure.records.predictors, table, None)

    def assess(rows: slice) -> tuple[Floats, Any]:
        verdict = Assessment(rule, reader.read(rows))
        return verdict.di, verdict.support

    di, states = map(
        np.concatenate, zip(*run_over_rows(len(table), assess, "Measuring applicability"), strict=True)
    )
    known, metres = model.records.origin.places, None
    if (
        known
        and predictions.places
        and can_measure(known, predictions.places)
        and (is_known := np.isfinite(known.xy).all(axis=0)).any()
    ):
        metres = Neighbours(known[is_known], predictions.places).from_places(predictions.places)
    return _Situation(di, states, metres)


class _Errors:
    def __init__(self, predictions: HeldOutPredictions) -> None:
        self.predictions = predictions
        self.classes, self.target = predictions.classes, predictions.model.target
        self.truth = (
            predictions.observed.astype(np.int64)
            if self.classes
            else np.zeros(len(predictions.observed), np.int64)
        )
        self.error = (
            (predictions.winner != self.truth) * 1.0
            if self.classes
            else predictions.response[0] - predictions.observed
        )
        weights = predictions.weights
        self.weights = np.ones(len(self.error)) if weights is None else weights + 1e-12

    def summarise_among(self, chosen: Any) -> dict[str, float]:
        error, truth, weights = self.error[chosen], self.truth[chosen], self.weights[chosen]
        if not len(error):
            return {"n": 0}
        if not self.classes:
            observed, predicted = self.predictions.observed[chosen], self.predictions.response[0, chosen]
            return {"n": len(error), **scores.summarise_errors(observed, predicted, weights)}
        sizes = np.bincount(truth, minlength=len(self.classes))
        shares = np.bincount(truth, weights, len(sizes)) / weights.sum()
        rates = np.bincount(truth, error, len(sizes)) / np.where(sizes, sizes, np.nan)
        return {
            "n": len(error),
            "error": np.average(error, weights=weights),
            "balanced_error": np.nanmean(rates),
            **{f"error_{name}": rate for name, rate in zip(self.classes, rates, strict=True)},
            **{f"share_{name}": share for name, share in zip(self.classes, shares, strict=True)},
        }

    def tabulate_by_decile(self, values: Floats, column: str, label: str, marks: dict[str, float]) -> Table:
        import pandas as pd

        deciles: Ints = profiles.assign_deciles(values)
        groups = {int(decile): deciles == decile for decile in np.unique(deciles)}
        table = pd.DataFrame(
            {
                "decile": decile + 1,
                "low": values[at].min(),
                "high": values[at].max(),
                column: np.median(values[at]),
                **self.summarise_among(at),
            }
            for decile, at in groups.items()
        )
        _chart_errors_along.attach(
            table, column=column, label=f"{label} (median of each decile)", **self._make_labels()
        )
        return add_background(table, [column], marks=marks) if marks else table

    def by_state(self, states: Any) -> Table:
        import pandas as pd

        table = pd.DataFrame(
            {"state": state.name, **self.summarise_among(states == state)} for state in list(State)[:3]
        )
        return _chart_errors_by_state.attach(table, **self._make_labels())

    def trend(self, by: str, values: Floats) -> dict[str, Any]:
        correlation, p, rises = profiles.compute_trend(values, np.abs(self.error), self.truth)
        figures = f"(correlation {correlation:.3f}{' within classes' if self.classes else ''}, p = {p:.2g})"
        statement = f"Error rises with {by} {figures}."
        if not rises:
            statement = (
                f"Error does not rise with {by} on these records {figures}, so {by} is no guide to it here."
            )
        return {"by": by.lower(), "rises": rises, "correlation": correlation, "p": p, "statement": statement}

    def expected(self, found: _Situation, assessing: AssessmentOperation) -> Map:
        inside = found.states != State.outside
        if not inside.any():
            raise ToolboxError(
                "every judged record is outside, so nothing tells the error inside. Use other records."
            )
        di, squared = profiles.fit_rising_means(
            found.di[inside], self.error[inside] ** 2, self.weights[inside]
        )
        at_di = partial(_interpolate_errors, di, squared if self.classes else np.sqrt(squared))
        operation = PerCell(at_di, assessing.map("di"), assessing.map("support"))
        return Map(operation, None, "expected error", FLOAT, units=self.target.units, holds="values")

    def _make_labels(self) -> dict[str, Any]:
        shown = {"rmse": "RMSE", "mae": "MAE"}
        if self.classes:
            each = self.classes if len(self.classes) <= _MOST_CLASSES_DRAWN else ()
            shown = {"error": "all", "balanced_error": "balanced"} | {
                f"error_{c}": f"class {self.target.name_class(c)}" for c in each
            }
        return {"shown": shown, "y_label": "share wrong" if self.classes else "error"}


@declare_chart("ml.errors_along")
def _chart_errors_along(
    table: Table, column: str, label: str, shown: dict[str, str], y_label: str, marks: Any = None
) -> list[Panel]:
    series = make_series(*sort_along(table, column), shown)
    return [
        Panel(style="lines", series=series, x_label=label, y_label=y_label, marks=marks or {}, from_zero=True)
    ]


@declare_chart("ml.errors_by_state")
def _chart_errors_by_state(table: Table, shown: dict[str, str], y_label: str) -> list[Panel]:
    x, label = require_labels(table, "state"), "support"
    if "n" in table:
        x, label = count_labels(x, require_numbers(table, "n")), "support (records in brackets)"
    series = make_series(table, x, shown)
    return [Panel(style="dots", series=series, x_label=label, y_label=y_label, from_zero=True)]


def _interpolate_errors(known_di: Floats, errors: Floats, di: Cells, states: Cells) -> Cells:
    return mask_outside(np.ma.MaskedArray(np.interp(di.data, known_di, errors), di.mask), states.data)
