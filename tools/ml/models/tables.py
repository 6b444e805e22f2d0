"""Tables and charts about a model, with a part for each class where it is a model per class."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.errors import ToolboxError
from toolbox.spatial.places import make_located_table
from toolbox.tools.cv.split import chart_fold_map
from toolbox.tools.ml.learners.protocol import Learner
from toolbox.tools.ml.models.model import Model
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    group_rows,
    require_labels,
    require_numbers,
    split_into_panels,
)
from toolbox.values.table.charts import Panel, Series, add_background, declare_chart
from toolbox.values.table.columns import as_numbers, make_label_column


def make_importance_table(
    model: Model,
    columns: list[str],
    values: dict[Any, Floats],
    label: str,
    spreads: Mapping[Any, Floats] = {},
) -> Table:
    import pandas as pd

    table = model.join_tables({c: pd.DataFrame([row], columns=columns) for c, row in values.items()})
    _chart_importance.attach(table, label=label, titles=model.titles)
    shown = list(table.columns[-len(columns) :])
    known = {model.make_title(c): dict(zip(shown, row.tolist(), strict=True)) for c, row in spreads.items()}
    return add_background(table, shown, spreads=known) if spreads else table


@declare_chart("ml.importance")
def _chart_importance(
    table: Table, label: str, titles: dict[str, str], spreads: dict[str, dict[str, float]] | None = None
) -> list[Panel]:
    """Draw a panel for each row, and a bar for each column of numbers."""
    found = {name: as_numbers(table[name]) for name in table if not (titles and name == "class")}
    bars = {name: numbers for name, numbers in found.items() if numbers is not None}
    if not bars or (len(table) > 1 and not titles and table.index.dtype.kind not in "iu"):
        raise ToolboxError("the chart needs a column of numbers for each predictor. Keep the table's shape.")
    has_classes = titles and "class" in [*table, *table.index.names]
    labels, panels = require_labels(table, "class") if has_classes else [""] * len(table), []
    for row, title in enumerate(titles.get(each, each) for each in labels):
        known = (spreads or {}).get(title, {})
        spread = [known[name] for name in bars] if bars.keys() <= known.keys() else None
        series = Series(x=list(bars), y=[numbers[row] for numbers in bars.values()], spread=spread)
        panels.append(
            Panel(style="ranked", series=[series], x_label=f"{label}, ± SD" if spread else label, title=title)
        )
    return panels


def tabulate_learnt_importance(model: Model) -> Table:
    """Tabulate what the learner itself reports. The cells are empty if it reports nothing."""
    learner = model.first_member.learner
    shares = {
        label: member.importance if member.has_importance else np.full(len(model.names), np.nan)
        for label, member in model.members.items()
    }
    axis = (learner or Learner).importance_label
    if not model.first_member.has_importance:
        axis = "this model has no importance of its own: use ml.importance"
    return make_importance_table(model, list(model.names), shares, axis)


def make_model_charts(model: Model) -> dict[str, Table]:
    import pandas as pd

    reliability, folds = {}, {}
    for label, member in model.members.items():
        if (found := member.calibration) and found.before and found.after:
            reliability[label] = pd.concat(
                pd.DataFrame({"stage": stage, **asdict(each)})
                for stage, each in {"before": found.before, "after": found.after}.items()
            ).assign(prevalence=min(found.prevalence))
        if member.folds and (places := member.records.origin.places):
            first = member.folds.find_first_folds(len(member.records))
            folds[label] = make_located_table({"fold": make_label_column(member.folds.labels, first)}, places)
            source = member.folds.description
    titles, charts = model.titles, {}
    if reliability:
        charts["Reliability"] = _chart_reliability.attach(model.join_tables(reliability), titles=titles)
    charts["Importance"] = tabulate_learnt_importance(model)
    if folds:
        charts["Folds"] = chart_fold_map.attach(model.join_tables(folds), source=source, titles=titles)
    return charts


@declare_chart("ml.reliability")
def _chart_reliability(table: Table, titles: dict[str, str]) -> list[Panel]:
    return [
        Panel(
            style="lines",
            series=[
                Series(
                    x=require_numbers(own, "predicted").tolist(),
                    y=require_numbers(own, "observed").tolist(),
                    name=f"{stage}: Brier score {require_numbers(own, 'brier')[0]:.3g}",
                )
                for stage, own in group_rows(rows, "stage").items()
            ],
            title=title,
            x_label="predicted probability",
            y_label="observed share, at the true prevalence",
            diagonal=[0, 0.001, 1],
            is_logarithmic=require_numbers(rows, "prevalence")[0] < 0.1,
        )
        for title, rows in split_into_panels(table, titles)
    ]
