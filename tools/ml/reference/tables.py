"""The tables of an assessment, and their charts."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.scores import count_confusion
from toolbox.tools.methods.survey.estimation import Estimate, StratifiedSample
from toolbox.tools.ml.models.class_charts import make_matrix_rows
from toolbox.tools.ml.reference.labels import Comparison
from toolbox.values import Table
from toolbox.values.raster.support import STATES
from toolbox.values.table.chart_columns import group_rows, require_labels, require_numbers
from toolbox.values.table.charts import Panel, Series, declare_chart
from toolbox.values.table.columns import make_label_column

MEASURES = {"overall": "overall", "users": "user's", "producers": "producer's", "f1": "F1"}
"""The values of the column `measure`, and what people call them."""


def choose_area_unit(square_metres: float) -> tuple[str, float]:
    """Choose the unit in which to show the parts of this area, and give its square metres."""
    return ("km²", 1e6) if square_metres >= 1e11 else ("ha", 1e4) if square_metres >= 1e5 else ("m²", 1)


def tabulate_areas(found: Comparison, sample: StratifiedSample, confidence: float) -> Table:
    import pandas as pd

    shares = pd.DataFrame(
        sample.estimate_share(found.reference == c, found.mapped >= 0, confidence)
        for c in range(len(found.classes))
    )
    table = shares.drop(columns="n").rename(columns={"estimate": "area"}).astype(float) * found.areas.sum()
    table.insert(0, "mapped_area", found.areas)
    table.insert(0, "class", make_label_column(found.classes, np.arange(len(table))))
    return _chart_areas.attach(table, confidence=confidence)


def tabulate_accuracy(
    found: Comparison, states: Floats, sample: StratifiedSample, confidence: float
) -> Table:
    import pandas as pd

    is_on_map = found.mapped >= 0
    is_right = is_on_map & (found.mapped == found.reference)
    rows: list[tuple[str, int, str, Estimate]] = []
    domains = {state.name: states == code for code, state in STATES.items()} if (states > 0).any() else {}
    for name, among in {"all": is_on_map, **domains}.items():
        rows.append(("overall", -1, name, sample.estimate_accuracy(is_right & among, among, confidence)))
    for measure, (of_map, of_reference) in {"users": (1, 0), "producers": (0, 1), "f1": (0.5, 0.5)}.items():
        for c, area in enumerate(found.areas):
            whole = of_map * (found.mapped == c) + of_reference * (found.reference == c)
            # A class that is not mapped is never found, which is no matter of chance.
            estimate = sample.estimate_accuracy if area else sample.estimate_share
            rows.append((measure, c, "all", estimate(is_right & (found.mapped == c), whole, confidence)))
    measures, classes, support, estimates = zip(*rows, strict=True)
    labels = make_label_column(found.classes, np.ma.masked_less(classes, 0))
    keys = pd.DataFrame({"measure": measures, "class": labels, "support": support})
    return _chart_accuracy.attach(keys.join(pd.DataFrame(estimates)), confidence=confidence)


def tabulate_matrix(found: Comparison, sample: StratifiedSample) -> Table:
    import pandas as pd

    is_on_map, size = found.mapped >= 0, len(found.classes)
    pairs, weights = (found.mapped[is_on_map], found.reference[is_on_map]), sample.weights[is_on_map]
    columns: dict[str, Any] = {"mapped": make_label_column(found.classes, np.arange(size))}
    for prefix, amounts in {"count": None, "share": weights / weights.sum()}.items():
        cells = count_confusion(*pairs, size, amounts)
        columns |= {f"{prefix}_{name}": own for name, own in zip(found.classes, cells.T, strict=True)}
    return _chart_matrix.attach(pd.DataFrame(columns))


def _make_series(rows: Table, label: str, column: str, name: str = "", unit: float = 1) -> Series:
    y, lower, upper = ((require_numbers(rows, each) / unit).tolist() for each in (column, "lower", "upper"))
    return Series(x=require_labels(rows, label), y=y, lower=lower, upper=upper, name=name)


def _name_interval(confidence: float) -> str:
    return f"with {100 * confidence:g}% confidence interval"


@declare_chart("ml.assessed_areas")
def _chart_areas(table: Table, confidence: float) -> list[Panel]:
    unit, size = choose_area_unit(np.nansum(require_numbers(table, "area")))
    series = [_make_series(table, "class", "area", "estimated", size)]
    if "mapped_area" in table:
        mapped = require_numbers(table, "mapped_area") / size
        series.append(Series(x=series[0].x, y=mapped.tolist(), name="mapped"))
    label = f"area ({unit}), {_name_interval(confidence)}"
    return [Panel(style="intervals", series=series, x_label=label, from_zero=True)]


@declare_chart("ml.assessed_accuracy")
def _chart_accuracy(table: Table, confidence: float) -> list[Panel]:
    measures = group_rows(table, "measure")
    overall = [_make_series(measures.pop("overall"), "support", "estimate")] if "overall" in measures else []
    by_class = [_make_series(rows, "class", "estimate", MEASURES.get(m, m)) for m, rows in measures.items()]
    label = f"accuracy, {_name_interval(confidence)}"
    by_state = "Overall, by support state" if overall and len(overall[0].x) > 1 else "Overall"
    return [
        Panel(style="intervals", series=series, title=title, x_label=label, limits=[0, 1])
        for title, series in {"By class": by_class, by_state: overall}.items()
        if series
    ]


@declare_chart("ml.assessed_matrix")
def _chart_matrix(table: Table) -> list[Panel]:
    shown = {"count_": ("Points", 1), "share_": ("Share of the area (%)", 100)}
    left = [prefix for prefix in shown if any(name.startswith(prefix) for name in table)] or list(shown)
    return [
        Panel(
            style="matrix",
            series=make_matrix_rows(table, "mapped", prefix, shown[prefix][1]),
            title=shown[prefix][0],
            x_label="reference",
            y_label="map",
        )
        for prefix in left
    ]
