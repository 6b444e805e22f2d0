"""The charts of scores and of held-out predictions."""

import numpy as np

from toolbox.values import Table
from toolbox.values.table.chart_columns import make_series, require_labels, require_numbers, split_into_panels
from toolbox.values.table.charts import Panel, Series, declare_chart, tell_subset

_MOST_DRAWN, _MOST_FOLDS_DRAWN = 2000, 30


@declare_chart("ml.scores")
def chart_scores(table: Table, has_classes: bool, titles: dict[str, str]) -> list[Panel]:
    """Draw the scores of the first folds, and of all folds pooled."""
    metrics = ("accuracy", "balanced_accuracy", "auc") if has_classes else ("rmse",)
    shown, panels = {name: name.replace("_", " ") for name in metrics}, []
    for title, rows in split_into_panels(table, titles):
        folds = np.array(require_labels(rows, "fold"))
        is_fold = ~np.isin(folds, ["pooled", "mean", "sd"])
        is_drawn = (is_fold & (np.cumsum(is_fold) <= _MOST_FOLDS_DRAWN)) | (folds == "pooled")
        panels.append(
            Panel(
                style="dots",
                series=make_series(rows[is_drawn], folds[is_drawn].tolist(), shown),
                note=tell_subset(_MOST_FOLDS_DRAWN, int(is_fold.sum()), "folds", "first"),
                x_label="fold",
                y_label="score" if has_classes else "RMSE",
                title=title or (require_labels(rows, "estimate")[0] if "estimate" in rows else ""),
            )
        )
    return panels


@declare_chart("ml.heldout")
def chart_heldout(table: Table) -> list[Panel]:
    observed, predicted = require_numbers(table, "observed"), require_numbers(table, "prediction")
    some, ends = (
        slice(None, None, 1 + len(table) // _MOST_DRAWN),
        [np.fmin.reduce(observed), np.fmax.reduce(observed)],
    )
    series = [Series(x=observed[some].tolist(), y=predicted[some].tolist())]
    note = tell_subset(len(series[0].x), len(table), "records")
    return [
        Panel(style="dots", series=series, x_label="observed", y_label="predicted", diagonal=ends, note=note)
    ]
