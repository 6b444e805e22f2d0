"""Scores, held-out predictions and confusion counts, from folds or from an independent table."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.spatial.places import Places, make_located_table
from toolbox.tools.methods import scores
from toolbox.tools.methods.uncertainty.quantile_scores import summarise_quantiles
from toolbox.tools.ml.models.calibration_evidence import compute_heldout_response
from toolbox.tools.ml.models.class_charts import chart_confusion, chart_roc, tabulate_roc
from toolbox.tools.ml.models.cutoff import Cutoff, choose_scoring_cutoff
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.models.uncertainty.coverage import chart_coverage, tabulate_coverage
from toolbox.tools.ml.models.validation_charts import chart_heldout, chart_scores
from toolbox.tools.ml.records.design import BIASED, compute_record_weights
from toolbox.values import Deferred, Table, later
from toolbox.values.raster.titles import find_presence
from toolbox.values.table.columns import Label, make_label_column
from toolbox.values.table.description import Column, TableDescription, describe_table

OUTPUTS_OF_CLASSES = ("scores", "heldout", "confusion", "roc")
OUTPUTS = (*OUTPUTS_OF_CLASSES, "coverage")


class HeldOutPredictions(NamedTuple):
    """Predictions for records that the predicting model did not learn from."""

    model: Any
    """The `SingleModel`, where there is one."""
    classes: Sequence[Label]
    """The model's, then any others that were observed."""
    observed: Floats
    response: Floats
    winner: Ints
    rows: Ints
    places: Places | None
    fold: Ints | None = None
    """Sorted positions among the model's folds."""
    missing: int = 0
    """How many more records have a target but got no prediction."""
    prevalence: Sequence[float] = ()
    """The true shares of the classes, where those of the records differ. The metrics are weighted to them."""
    design_weights: Floats | None = None
    """The area that each record of a stratified sample stands for. The metrics are weighted by it."""
    quantiles: Deferred[Floats] | None = None
    """A forest's quantiles at `LEVELS`, as (level, record)."""
    cutoff: Cutoff | None = None
    """What gave `winner`, if that is not the most probable class."""

    def cut(self, cutoff: Cutoff | None) -> "HeldOutPredictions":
        """Predict the classes by a cutoff. A model that needs one and is given none gets that of tss."""
        cutoff = cutoff or choose_scoring_cutoff(self.model, self.observed, self.response)
        return self._replace(winner=cutoff.pick_winner(self.response), cutoff=cutoff) if cutoff else self

    @property
    def weights(self) -> Floats | None:
        if self.prevalence:
            return compute_record_weights(self.prevalence, self.observed)
        return self.design_weights

    def metrics(self, chosen: slice = slice(None)) -> dict[str, float]:
        """Compute the metrics. A missing prediction is counted, and enters none of them."""
        has_value = np.isfinite(self.response[:, chosen]).all(axis=0)
        observed, response = self.observed[chosen][has_value], self.response[:, chosen][:, has_value]
        counts = {"n": len(observed), "missing": int((~has_value).sum()) + self.missing}
        if not len(observed):
            return dict(counts)
        weights = self.weights
        weights = None if weights is None else weights[chosen][has_value]
        if not self.classes:
            r2 = scores.compute_r2(observed, response[0], weights)
            found = {**scores.summarise_errors(observed, response[0], weights), "r2": r2}
            if self.quantiles:
                found |= summarise_quantiles(observed, self.quantiles.get()[:, chosen][:, has_value], weights)
            return found | counts
        truth, winner = observed.astype(np.int64), self.winner[chosen][has_value]
        pair = (self.model and self.model.target.labels) or [str(label) for label in self.classes[:2]]
        presence = find_presence(pair) if len(response) == 2 else 1
        found = scores.summarise_classes(self.classes, truth, response, winner, weights, presence)
        return found | ({"cutoff": self.cutoff.value} if self.cutoff else {}) | counts


def collect_heldout(model: SingleModel, cutoff: Cutoff | None = None) -> HeldOutPredictions:
    """Collect a model's held-out predictions. The first call fits the models of its folds."""
    assert model.folds and model.heldout and model.observed is not None
    held, origin, response = model.folds.held, model.records.origin, compute_heldout_response(model)
    places = origin.places and origin.places[held]
    observed, winner = model.observed[held], response.argmax(axis=0)
    prevalence = (
        model.calibration.prevalence
        if model.calibration and model.design.kind not in BIASED
        else model.design.true_shares
    )
    return HeldOutPredictions(
        model,
        model.classes,
        observed,
        response,
        winner,
        origin.rows[held],
        places,
        model.folds.fold,
        0,
        prevalence,
        quantiles=model.heldout_quantiles,
    ).cut(cutoff)


def make_validation_outputs(
    model: Model,
    get_predictions: Callable[[], Mapping[Any, HeldOutPredictions]] | None = None,
    cutoff: Cutoff | None = None,
) -> dict[str, Any]:
    """Make the tables of scores and predictions, each on first use.

    By default they are of the model's folds.
    """
    predictions = get_predictions or (
        lambda: {label: collect_heldout(member, cutoff) for label, member in model.members.items()}
    )
    makers = {"scores": _tabulate_scores, "heldout": _tabulate_heldout} | (
        {"confusion": _tabulate_confusion, "roc": _tabulate_roc} if model.classes else {}
    )
    if model.first_member.has_quantiles if get_predictions else model.first_member.heldout_quantiles:
        makers["coverage"] = _tabulate_coverage
    return {name: later(partial(_join_members, make, model, predictions)) for name, make in makers.items()}


def _join_members(
    make: Any, model: Model, predictions: Callable[[], Mapping[Any, HeldOutPredictions]]
) -> Table:
    found = predictions()
    table = model.join_tables(
        {
            label: make(member_predictions, model.make_title(label))
            for label, member_predictions in found.items()
        }
    )
    if make is _tabulate_scores and any(
        member_predictions.fold is not None for member_predictions in found.values()
    ):
        describe_table(table, TableDescription({"fold": Column(is_text=True)}))
        return chart_scores.attach(table, has_classes=bool(model.classes), titles=model.titles)
    if chart := {_tabulate_confusion: chart_confusion, _tabulate_roc: chart_roc}.get(make):
        return chart.attach(table, titles=model.titles)
    if make is _tabulate_coverage:
        return chart_coverage.attach(table)
    return chart_heldout.attach(table) if make is _tabulate_heldout and not model.classes else table


def _tabulate_scores(predictions: HeldOutPredictions, title: str) -> Table:
    import pandas as pd

    pooled, folds = predictions.metrics(), predictions.model.folds
    shown: tuple[str, ...] = (
        ("accuracy", "balanced_accuracy", "auc") if predictions.model.classes else ("rmse", "r2")
    )
    shown = ("auc", "tss", "boyce") if predictions.model.needs_cutoff else shown
    figures = ", ".join(f"{name} {pooled.get(name, np.nan):.3g}" for name in shown)
    missing = f"; {pooled['missing']:,} more got no prediction" if pooled["missing"] else ""
    what = "Held out" if predictions.fold is not None else "On the table"
    estimate = predictions.model.settings.get("estimate") if predictions.fold is not None else None
    what += f" ({estimate})" if estimate else ""
    what += ", weighted to the true prevalence" if predictions.prevalence else ""
    what += ", weighted by the areas of its strata" if predictions.design_weights is not None else ""
    feedback.note(f"{what}{', ' if title else ''}{title}: {figures} ({pooled['n']:,} records{missing}).")
    if cutoff := predictions.cutoff:
        is_own = cutoff.rule == "tss" and not predictions.model.heldout
        feedback.note(
            f"Accuracy and the confusion matrix are for a cutoff of {cutoff.value:.6g} ({cutoff.rule})."
            + (" The model has no cv, so it was chosen on this table, which flatters them." if is_own else "")
        )
    if predictions.fold is None or folds is None:
        return pd.DataFrame([{"fold": "pooled", **pooled}])
    starts = np.searchsorted(predictions.fold, np.arange(len(folds) + 1))
    each = pd.DataFrame(
        [predictions.metrics(slice(*ends)) for ends in pairwise(starts)], columns=list(pooled)
    )
    table = pd.concat(
        [each, pd.DataFrame([pooled, each.mean().to_dict(), each.std().to_dict()])], ignore_index=True
    )
    table.insert(0, "fold", [*map(str, folds.labels), "pooled", "mean", "sd"])
    if estimate:
        table.insert(1, "estimate", estimate)
    if estimate == "optimistic":
        feedback.warn("These scores are optimistic, as the model was chosen on the same folds. Set nested.")
    return table


def _tabulate_heldout(predictions: HeldOutPredictions, title: str) -> Table:
    order, model = np.argsort(predictions.rows, kind="stable"), predictions.model
    columns: dict[str, Any] = {}
    if predictions.fold is not None and model.folds:
        columns["fold"] = make_label_column(model.folds.labels, predictions.fold[order])
    observed, response = predictions.observed[order], predictions.response[:, order]
    if model.classes:
        columns["observed"] = make_label_column(predictions.classes, observed.astype(np.int64))
        columns["prediction"] = make_label_column(predictions.classes, predictions.winner[order])
        columns |= {f"p_{name}": row for name, row in zip(model.classes, response, strict=True)}
    else:
        columns |= {"observed": observed, "prediction": response[0]}
    return make_located_table(
        columns | {"record": predictions.rows[order]}, predictions.places and predictions.places[order]
    )


def _tabulate_coverage(predictions: HeldOutPredictions, title: str) -> Table:
    assert predictions.quantiles
    return tabulate_coverage(predictions.observed, predictions.quantiles.get(), predictions.weights)


def _tabulate_roc(predictions: HeldOutPredictions, title: str) -> Table:
    has_value, weights = np.isfinite(predictions.response).all(axis=0), predictions.weights
    return tabulate_roc(
        predictions.classes,
        predictions.observed[has_value].astype(np.int64),
        predictions.response[:, has_value],
        None if weights is None else weights[has_value],
    )


def _tabulate_confusion(predictions: HeldOutPredictions, title: str) -> Table:
    import pandas as pd

    counts = scores.count_confusion(
        predictions.observed.astype(np.int64), predictions.winner, len(predictions.classes)
    )
    predicted = {
        f"predicted_{name}": column for name, column in zip(predictions.classes, counts.T, strict=True)
    }
    return pd.DataFrame(
        {"observed": make_label_column(predictions.classes, np.arange(len(counts))), **predicted}
    )
