import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel import threads
from toolbox.registry import Args, Name, Names, NamesOf, Outline, QuantileRange, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.methods import inspection
from toolbox.tools.ml.explaining.partial_charts import add_chart
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.cases import RowReader
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.values import Table
from toolbox.values.table.columns import label_of, rename_clashing

_ROWS_PER_TASK = 2**15  # It is fixed, so that the sums do not depend on the number of threads.
_MOST_POINTS, _TILE = 250_000, 8


class Partial(Args):
    model: Model
    """The fitted model."""
    table: Table | None = None
    """The records over which the predictions are averaged. The default is the model's own records."""
    predictor: Annotated[Name | Names, NamesOf("model")]
    """The predictor to vary, or two for a surface that shows how they interact."""
    grid_resolution: Annotated[int, Field(ge=2, le=10_000)] = 100
    """How many values of each predictor are tried. A predictor with fewer distinct values gets just those."""
    percentiles: QuantileRange = [0.05, 0.95]
    """The two quantiles of each predictor between which the tried values lie."""


def _foresee(args: Partial) -> Foresight:
    if args.model.names:
        _find_varied(args.predictor, args.model.names)
        if args.table is not None and args.table.names:
            find_predictors(args.model.names, args.table.names, "table")
    return {"table": Outline()}


@tool(
    "ml.partial", Partial, foresee=_foresee, keywords=["response curve", "effect", "explain", "interaction"]
)
def partial(args: Partial) -> Table:
    """Compute the mean prediction as one or two predictors vary and the others keep their values.

    This is the partial dependence. The table has the predictor's value, followed by the column value or by a
    column p_<class> for each class. With two classes, only the second has a column. Saved as a picture, it
    shows the curves, with ticks along the axis at the training values. Two predictors give a row for each
    combination of their values, and the picture is a surface with the training records as dots.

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
    varied = _find_varied(args.predictor, model.names)
    given = None if args.table is None else _read_complete_rows(model, args.table)
    records = {c: m.records.values if given is None else given for c, m in model.members.items()}
    seen = np.hstack([values[varied] for values in records.values()]) if given is None else given[varied]
    grids = [_make_grid(model.predictors[j], row, args) for j, row in zip(varied, seen, strict=True)]
    if (count := math.prod(map(len, grids))) > _MOST_POINTS:
        raise ToolboxError(
            f"the two predictors make {count:,} combinations, and the limit is {_MOST_POINTS:,}. Lower "
            "grid_resolution."
        )
    points = np.array(np.meshgrid(*grids, indexing="ij")).reshape(len(grids), -1)
    curves: dict[str, Floats] = {}
    for label, member in model.members.items():
        means = _compute_means(member, records[label], varied, grids)
        outputs = {row: f"p_{c}" for row, c in model.list_outputs(label).items()} or {0: "value"}
        # Of two classes, the first is only the rest.
        curves |= {name: means[row] for row, name in outputs.items() if row or len(means) != 2}
    shown = {model.names[j]: _show(model.predictors[j], row) for j, row in zip(varied, points, strict=True)}
    renamed = rename_clashing(shown, curves)
    table = pd.DataFrame({renamed.get(name, name): column for name, column in shown.items()} | curves)
    return add_chart(table, model, varied, points)


def _find_varied(given: str | list[str], predictors: Sequence[str]) -> list[int]:
    wanted = [given] if isinstance(given, str) else given
    varied = [predictors.index(names.find(name, predictors, "predictor")) for name in wanted]
    if len(varied) not in (1, 2) or len(set(varied)) < len(varied):
        raise ToolboxError(
            '"predictor" takes one predictor, or two different ones for a surface. Correct it.'
        )
    return varied


def _show(predictor: Predictor, values: Floats) -> list[Any]:
    if predictor.is_text:
        return [*map(dict(zip(predictor.levels, predictor.labels, strict=True)).get, values.tolist())]
    return [*map(label_of, values.tolist())] if predictor.levels else values.tolist()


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


def _compute_means(model: SingleModel, values: Floats, varied: list[int], grids: list[Floats]) -> Floats:
    """Compute the mean response as (output, combination), with the last grid varying fastest."""
    positions = np.indices([len(grid) for grid in grids]).reshape(len(grids), -1)
    # Near combinations go together, in tiles, as the cells of a map do.
    order = np.lexsort((positions // _TILE)[::-1])
    points = [grid[row[order]] for grid, row in zip(grids, positions, strict=True)]
    step = max(1, _ROWS_PER_TASK // len(order))

    def sum_responses(start: int) -> Floats:
        # One record's grid values lie side by side: their paths part only at splits on the varied predictors.
        rows = np.repeat(values[:, start : start + step, None], len(order), axis=2)
        for j, row in zip(varied, points, strict=True):
            rows[j] = row
        response = model.response(model.sums(rows.reshape(len(rows), -1), regroup=False))
        return response.reshape(len(response), -1, len(order)).sum(axis=1)

    starts = range(0, values.shape[1], step)
    sums = feedback.track_progress(threads.map_in_threads(sum_responses, starts), "Varying", len(starts))
    return np.take(sum(sums), np.argsort(order), axis=1) / values.shape[1]
