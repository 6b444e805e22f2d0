"""Scores, held-out predictions and confusion counts, from folds or from an independent table."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from toolbox import feedback
from toolbox.spatial.places import Places, located_table
from toolbox.tools.cv.folds import Ints
from toolbox.tools.methods import scores
from toolbox.tools.ml.calibration_evidence import heldout_response
from toolbox.tools.ml.design import BIASED, weights_for
from toolbox.tools.ml.model import Model, SingleModel
from toolbox.tools.ml.model_tables import by_class, class_titles, titled
from toolbox.tools.ml.predictors import Floats
from toolbox.tools.ml.validation_charts import heldout_dots, score_dots
from toolbox.values import Table, later
from toolbox.values.columns import Label, label_column
from toolbox.values.table.description import Column, TableDescription, describe_table

OUTPUTS = ("scores", "heldout", "confusion")

_TOP_PERCENTS = [1, 5, 10]


class Judgement(NamedTuple):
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

    @property
    def weights(self) -> Floats:
        return weights_for(self.prevalence, self.observed)

    def metrics(self, chosen: slice = slice(None)) -> dict[str, float]:
        """A missing prediction is counted, and enters no metric."""
        has_value = np.isfinite(self.response[:, chosen]).all(axis=0)
        observed, response = self.observed[chosen][has_value], self.response[:, chosen][:, has_value]
        counts = {"n": len(observed), "missing": int((~has_value).sum()) + self.missing}
        if not len(observed):
            return dict(counts)
        if not self.classes:
            errors = response[0] - observed
            found = (
                scores.rmse(observed, response[0]),
                np.abs(errors).mean(),
                errors.mean(),
                scores.r2(observed, response[0]),
            )
            return dict(zip(("rmse", "mae", "bias", "r2"), found, strict=True)) | counts
        truth = observed.astype(np.int64)
        weights = self.weights[chosen][has_value] if self.prevalence else None
        table = scores.confusion(truth, self.winner[chosen][has_value], len(self.classes), weights)
        recalls, tops = scores.recalls(table), scores.top_precision(truth, response, _TOP_PERCENTS, weights)
        return {
            "accuracy": np.trace(table) / table.sum(),
            "balanced_accuracy": np.nanmean(recalls),
            **{f"accuracy_{name}": recall for name, recall in zip(self.classes, recalls, strict=True)},
            "kappa": scores.kappa(table),
            "auc": scores.auc(truth, response, weights),
            "brier": scores.brier(truth, response, weights),
            **{f"precision_top_{percent}": top for percent, top in zip(_TOP_PERCENTS, tops, strict=True)},
            **counts,
        }


def heldout_of(model: SingleModel) -> Judgement:
    """This fits the fold models, the first time."""
    assert model.folds and model.heldout and model.observed is not None
    held, origin, response = model.folds.held, model.records.origin, heldout_response(model)
    places = origin.places and origin.places[held]
    observed, winner = model.observed[held], response.argmax(axis=0)
    prevalence = (
        model.calibration.prevalence
        if model.calibration and model.design.kind not in BIASED
        else model.design.true_shares
    )
    return Judgement(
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
    )


def outputs(model: Model, judgements: Callable[[], Mapping[Any, Judgement]] | None = None) -> dict[str, Any]:
    """Each is made when it is asked for. By default they are of the model's own folds."""
    judged = judgements or (lambda: {label: heldout_of(member) for label, member in model.members.items()})
    makers = {"scores": _scores, "heldout": _heldout} | ({"confusion": _confusion} if model.classes else {})
    return {name: later(partial(_joined, make, model, judged)) for name, make in makers.items()}


def _joined(make: Any, model: Model, judged: Callable[[], Mapping[Any, Judgement]]) -> Table:
    found = judged()
    table = by_class({label: make(judgement, titled(model, label)) for label, judgement in found.items()})
    if make is _scores and any(judgement.fold is not None for judgement in found.values()):
        describe_table(table, TableDescription({"fold": Column(is_text=True)}))
        return score_dots.attach(table, has_classes=bool(model.classes), titles=class_titles(model))
    return heldout_dots.attach(table) if make is _heldout and not model.classes else table


def _scores(judged: Judgement, title: str) -> Table:
    import pandas as pd

    pooled, folds = judged.metrics(), judged.model.folds
    shown = ("accuracy", "balanced_accuracy", "auc") if judged.model.classes else ("rmse", "r2")
    figures = ", ".join(f"{name} {pooled.get(name, np.nan):.3g}" for name in shown)
    missing = f"; {pooled['missing']:,} more got no prediction" * bool(pooled["missing"])
    what = "Held out" if judged.fold is not None else "On the table"
    estimate = judged.model.settings.get("estimate") if judged.fold is not None else None
    what += f" ({estimate})" if estimate else ""
    what += ", weighted to the true prevalence" if judged.prevalence else ""
    feedback.note(f"{what}{', ' * bool(title)}{title}: {figures} ({pooled['n']:,} records{missing}).")
    if judged.fold is None or folds is None:
        return pd.DataFrame([{"fold": "pooled", **pooled}])
    starts = np.searchsorted(judged.fold, np.arange(len(folds) + 1))
    each = pd.DataFrame([judged.metrics(slice(*ends)) for ends in pairwise(starts)], columns=list(pooled))
    table = pd.concat(
        [each, pd.DataFrame([pooled, each.mean().to_dict(), each.std().to_dict()])], ignore_index=True
    )
    table.insert(0, "fold", [*map(str, folds.labels), "pooled", "mean", "sd"])
    if estimate:
        table.insert(1, "estimate", estimate)
    if estimate == "optimistic":
        feedback.warn("These scores are optimistic, as the model was chosen on the same folds. Set nested.")
    return table


def _heldout(judged: Judgement, title: str) -> Table:
    order, model = np.argsort(judged.rows, kind="stable"), judged.model
    columns: dict[str, Any] = {}
    if judged.fold is not None and model.folds:
        columns["fold"] = label_column(model.folds.labels, judged.fold[order])
    observed, response = judged.observed[order], judged.response[:, order]
    if model.classes:
        columns["observed"] = label_column(judged.classes, observed.astype(np.int64))
        columns["prediction"] = label_column(judged.classes, judged.winner[order])
        columns |= {f"p_{name}": row for name, row in zip(model.classes, response, strict=True)}
    else:
        columns |= {"observed": observed, "prediction": response[0]}
    return located_table(columns | {"record": judged.rows[order]}, judged.places and judged.places[order])


def _confusion(judged: Judgement, title: str) -> Table:
    import pandas as pd

    counts = scores.confusion(judged.observed.astype(np.int64), judged.winner, len(judged.classes))
    predicted = {f"predicted_{name}": column for name, column in zip(judged.classes, counts.T, strict=True)}
    return pd.DataFrame({"observed": label_column(judged.classes, np.arange(len(counts))), **predicted})
