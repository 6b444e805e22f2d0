"""The charts of partial dependence: curves for one predictor, and a surface for two."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.ml.models.model import Model
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    count_labels,
    make_series,
    require_labels,
    require_numbers,
    sort_along,
)
from toolbox.values.table.charts import Panel, Series, Surface, add_background, declare_chart, tell_subset

_RUG, _DOTS = 200, 1000


def add_chart(table: Table, model: Model, varied: list[int], points: Floats) -> Table:
    """Attach the chart. `points` has the values of the varied predictors in each row of the table."""
    columns, curves = list(table.columns[: len(varied)]), table.columns[len(varied) :]
    training = np.hstack([member.records.values[varied] for member in model.members.values()])
    classes = [f"class {model.target.name_class(c)}" for c in model.classes[-len(curves) :]] or [""]
    output = model.first_member.output
    what = f"{output} of {classes[0]}" if len(curves) == 1 else output
    labels = {
        "shown": dict(zip(curves, classes, strict=True)),
        "y_label": f"mean {what}" if model.classes else f"mean predicted {model.target.name}",
    }
    codes, levels = [], []
    for column, j, row in zip(columns, varied, points, strict=True):
        predictor = model.predictors[j]
        named = dict(zip(predictor.levels, predictor.list_level_names(), strict=True))
        codes.append(dict(zip(require_labels(table, column), row.tolist(), strict=True)) if named else {})
        levels.append({text: named.get(code, text) for text, code in codes[-1].items()})
    if len(varied) == 2:
        _chart_surfaces.attach(table, columns=columns, levels=levels, **labels)
        note = tell_subset(_DOTS, training.shape[1], "training records")
        return add_background(table, columns, records=_list_records(training, codes), note=note)
    _chart_curves.attach(table, column=columns[0], levels=levels[0], **labels)
    if codes[0]:
        counts = {text: int((training == code).sum()) for text, code in codes[0].items()}
        return add_background(table, columns, counts=counts)
    rug = np.sort(training[0])[:: 1 + training.size // _RUG].tolist()
    return add_background(
        table, columns, rug=rug, note=tell_subset(len(rug), training.size, "training values")
    )


def _list_records(training: Floats, codes: list[dict[str, float]]) -> list[list[Any]]:
    """List both predictors of some records, with a level as its text in the table."""
    some = training[:, np.random.default_rng(0).permutation(training.shape[1])[:_DOTS]].tolist()
    texts = [{code: text for text, code in own.items()} for own in codes]
    return [[*map(own.get, row)] if own else row for row, own in zip(some, texts, strict=True)]


@declare_chart("ml.partial_surface")
def _chart_surfaces(
    table: Table,
    columns: list[str],
    shown: dict[str, str],
    y_label: str,
    levels: list[dict[str, str]],
    records: list[list[Any]] | None = None,
    note: str = "",
) -> list[Panel]:
    import pandas as pd

    axes, cells, dots, rng = [], [], [], np.random.default_rng(0)
    for column, own, seen in zip(columns, levels, records or ([], []), strict=True):
        found = np.array(require_labels(table, column)) if own else require_numbers(table, column)
        positions, along = pd.factorize(found, sort=not own)
        cells.append(positions)
        axes.append([own.get(text, text) for text in along.tolist()] if own else along.tolist())
        if own:  # The records of a level are spread across its band.
            at = pd.Index(along).get_indexer(seen)
            seen = (np.where(at < 0, np.nan, at) + rng.uniform(-0.35, 0.35, len(at))).tolist()
        dots.append(seen)
    panels = []
    for series in make_series(table, [], shown):
        heights = np.full((len(axes[1]), len(axes[0])), np.nan)
        heights[cells[1], cells[0]] = series.y
        surface = Surface(x=axes[0], y=axes[1], heights=heights.tolist(), label=y_label)
        panels.append(
            Panel(
                style="surface",
                series=[Series(x=dots[0], y=dots[1])],
                surface=surface,
                title=series.name if len(shown) > 1 else "",
                x_label=columns[0] + (" (dots: training records)" if records else ""),
                y_label=columns[1],
                note=note,
            )
        )
    return panels


@declare_chart("ml.partial")
def _chart_curves(
    table: Table,
    column: str,
    shown: dict[str, str],
    y_label: str,
    levels: dict[str, str],
    counts: dict[str, int] | None = None,
    rug: list[float] | None = None,
    note: str = "",
) -> list[Panel]:
    x: list[Any]
    if levels:
        found = require_labels(table, column)
        x = [levels.get(text, text) for text in found]
        x = count_labels(x, [counts[text] for text in found]) if counts else x
    else:
        table, x = sort_along(table, column)
    hint = " (training records in brackets)" if counts else " (ticks: training values)" if rug else ""
    style: Any = "dots" if levels else "lines"
    series = make_series(table, x, shown)
    return [
        Panel(style=style, series=series, x_label=column + hint, y_label=y_label, rug=rug or [], note=note)
    ]
