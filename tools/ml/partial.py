from typing import Annotated, Any

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel import threads
from toolbox.registry import Args, Name, NamesOf, Outline, QuantileRange, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.methods import inspection
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.cases import RowReader
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    count_labels,
    make_series,
    require_labels,
    sort_along,
)
from toolbox.values.table.charts import Panel, add_background, declare_chart
from toolbox.values.table.columns import label_of, rename_clashing

_ROWS_PER_TASK = 2**15  # It is fixed, so that the sums do not depend on the number of threads.
_RUG = 200


class Partial(Args):
    model: Model
    """The fitted model."""
    table: Table | None = None
    """The records over which the predictions are averaged. The default is the model's own records."""
    predictor: Annotated[Name, NamesOf("model")]
    """The predictor to vary."""
    grid_resolution: Annotated[int, Field(ge=2, le=10_000)] = 100
    """How many values of the predictor are tried. A predictor with fewer distinct values gets just those."""
    percentiles: QuantileRange = [0.05, 0.95]
    """The two quantiles of the predictor between which the tried values lie."""


def _foresee(args: Partial) -> Foresight:
    if args.model.names:
        names.find(args.predictor, args.model.names, "predictor")
        if args.table is not None and args.table.names:
            find_predictors(args.model.names, args.table.names, "table")
    return {"table": Outline()}


@tool("ml.partial", Partial, foresee=_foresee, keywords=["response curve", "effect", "explain"])
def partial(args: Partial) -> Table:
    """Compute the mean prediction as one predictor varies and the others keep their values.

    This is the partial dependence. The table has the predictor's value, followed by the column value or by a
    column p_<class> for each class. With two classes, only the second has a column. Saved as a picture, it
    shows the curves, with ticks along the axis at the training values.

    Example:
        >>> import numpy as np
        >>> from toolbox.tools import ml
        >>> height, noise = np.random.default_rng(0).random((2, 20, 20))
        >>> model = ml.fit(predictors={"height": height, "noise": noise}, target=10 * height).model
        >>> curve = ml.partial(model=model, predictor="height")
        >>> round(curve["value"].corr(curve["height"]), 2).item()
        1.0
    """
    import pandas as pd

    model = args.model
    j = model.names.index(names.find(args.predictor, model.names, "predictor"))
    predictor = model.predictors[j]
    given = None if args.table is None else _read_complete_rows(model, args.table)
    records = {c: m.records.values if given is None else given for c, m in model.members.items()}
    grid = _make_grid(
        predictor,
        np.concatenate([values[j] for values in records.values()]) if given is None else given[j],
        args,
    )
    curves: dict[str, Floats] = {}
    for label, member in model.members.items():
        means = _compute_means(member, records[label], j, grid)
        outputs = {row: f"p_{c}" for row, c in model.list_outputs(label).items()} or {0: "value"}
        # Of two classes, the first is only the rest.
        curves |= {name: means[row] for row, name in outputs.items() if row or len(means) != 2}
    shown: list[Any] = grid.tolist()
    if predictor.levels:
        named_levels = dict(zip(predictor.levels, predictor.labels, strict=False))
        shown = [named_levels[level] if predictor.is_text else label_of(level) for level in shown]
    name = rename_clashing([predictor.name], curves).get(predictor.name, predictor.name)
    return _add_chart(pd.DataFrame({name: shown, **curves}), model, j, grid)


def _read_complete_rows(model: Model, table: Table) -> Floats:
    values = RowReader(model.predictors, table, None).read(slice(None)).values
    if not values.size:
        raise ToolboxError(
            "no record is complete. Fill the gaps, or leave out the table to use the model's own."
        )
    if left_out := len(table) - values.shape[1]:
        feedback.warn(
            f"Left out {left_out:,} of {len(table):,} records with a missing or infinite predictor."
        )
    return values


def _make_grid(predictor: Predictor, values: Floats, args: Partial) -> Floats:
    if predictor.levels:
        known = np.unique(values[values >= 0] if predictor.is_text else values)
        return known if len(known) else np.array(predictor.levels)
    grid, is_dominated = inspection.make_value_grid(values, args.grid_resolution, args.percentiles)
    if is_dominated:
        feedback.note(
            f'"{predictor.name}" nearly always has one value, so the percentiles are of its others.'
        )
    return grid


def _compute_means(model: SingleModel, values: Floats, j: int, grid: Floats) -> Floats:
    """Compute the mean response as (output, grid value)."""
    step = max(1, _ROWS_PER_TASK // len(grid))

    def sum_responses(start: int) -> Floats:
        # One record's grid values lie side by side: their paths part only at splits on this predictor.
        rows = np.repeat(values[:, start : start + step, None], len(grid), axis=2)
        rows[j] = grid
        response = model.response(model.sums(rows.reshape(len(rows), -1), regroup=False))
        return response.reshape(len(response), -1, len(grid)).sum(axis=1)

    starts = range(0, values.shape[1], step)
    return (
        sum(feedback.track_progress(threads.map_in_threads(sum_responses, starts), "Varying", len(starts)))
        / values.shape[1]
    )


def _add_chart(table: Table, model: Model, j: int, grid: Floats) -> Table:
    predictor, (column, *curves) = model.predictors[j], table.columns
    training = np.concatenate([member.records.values[j] for member in model.members.values()])
    classes = [f"class {model.target.name_class(c)}" for c in model.classes[-len(curves) :]] or [""]
    output = model.first_member.output
    what = f"{output} of {classes[0]}" if len(curves) == 1 else output
    levels = dict(zip(require_labels(table, column), grid.tolist(), strict=True)) if predictor.levels else {}
    named = dict(zip(predictor.levels, predictor.list_level_names(), strict=True))
    _chart_curves.attach(
        table,
        column=column,
        shown=dict(zip(curves, classes, strict=True)),
        y_label=f"mean {what}" if model.classes else f"mean predicted {model.target.name}",
        levels={text: named.get(level, text) for text, level in levels.items()},
    )
    if levels:
        counts = {text: int((training == level).sum()) for text, level in levels.items()}
        return add_background(table, [column], counts=counts)
    return add_background(table, [column], rug=np.sort(training)[:: 1 + len(training) // _RUG].tolist())


@declare_chart("ml.partial")
def _chart_curves(
    table: Table,
    column: str,
    shown: dict[str, str],
    y_label: str,
    levels: dict[str, str],
    counts: dict[str, int] | None = None,
    rug: list[float] | None = None,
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
    return [Panel(style=style, series=series, x_label=column + hint, y_label=y_label, rug=rug or [])]
