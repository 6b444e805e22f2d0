"""The ROC curve and the picture of a confusion matrix."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods import scores
from toolbox.values import Table
from toolbox.values.table.chart_columns import group_rows, require_labels, require_numbers, split_into_panels
from toolbox.values.table.charts import Panel, Series, declare_chart
from toolbox.values.table.columns import Label, make_label_column

_RATES = ["false_positive_rate", "true_positive_rate"]


def tabulate_roc(classes: Sequence[Label], observed: Ints, response: Floats, weights: Floats | None) -> Table:
    """Tabulate the corners of the ROC curve of each class that enters the AUC."""
    import pandas as pd

    scored = scores.list_scored_classes(observed, response)
    curves = [_keep_corners(scores.trace_roc(observed == c, response[c], weights)) for c in scored]
    table = pd.DataFrame(np.hstack([np.empty((3, 0)), *curves]).T, columns=["cutoff", *_RATES])
    positions = np.repeat(np.array(scored, np.int64), [curve.shape[1] for curve in curves])
    table.insert(0, "positive", make_label_column(classes, positions))
    return table


def _keep_corners(curve: Floats) -> Floats:
    is_kept = np.ones(curve.shape[1], bool)
    is_kept[1:-1] = (curve[1:, 2:] != curve[1:, :-2]).all(axis=0)
    return curve[:, is_kept]


@declare_chart("ml.roc")
def chart_roc(table: Table, titles: dict[str, str]) -> list[Panel]:
    def trace(label: str, rows: Table) -> Series:
        x, y = (np.append(0, np.sort(require_numbers(rows, name))) for name in _RATES)
        area = np.diff(x) @ (y[1:] + y[:-1]) / 2
        return Series(x=x.tolist(), y=y.tolist(), name=f"{label}: AUC {area:.3f}" if x[-1] == 1 else label)

    panels = []
    for title, rows in split_into_panels(table, titles):
        series = [trace(title or label, own) for label, own in group_rows(rows, "positive").items()]
        panels.append(
            Panel(
                style="lines",
                series=series,
                title=series[0].name if len(series) == 1 else title,
                x_label="false positive rate (1 - specificity)",
                y_label="true positive rate (sensitivity)",
                diagonal=[0, 1],
            )
        )
    return panels


def make_matrix_rows(table: Table, heading: str, prefix: str, factor: float = 1) -> list[Series]:
    """Make a series for each row, from the columns whose names start with `prefix`."""
    columns = [name for name in table if name.startswith(prefix)]
    cells = np.array([require_numbers(table, name) for name in columns or [f"{prefix}<class>"]]).T
    return [
        Series(x=[name.removeprefix(prefix) for name in columns], y=(factor * row).tolist(), name=label)
        for label, row in zip(require_labels(table, heading), cells, strict=True)
    ]


@declare_chart("ml.confusion")
def chart_confusion(table: Table, titles: dict[str, str]) -> list[Panel]:
    return [
        Panel(
            style="matrix",
            series=make_matrix_rows(rows, "observed", "predicted_"),
            title=f"{title}: records" if title else "Records",
            x_label="predicted",
            y_label="observed",
        )
        for title, rows in split_into_panels(table, titles)
    ]
