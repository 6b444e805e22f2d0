from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.cell_drawing import NOTHING_TO_DRAW
from toolbox.spatial.cell_picking import locate_centres
from toolbox.spatial.places import make_located_table
from toolbox.tools import ml
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.methods.covering import cover_greedily
from toolbox.tools.sample.points import make_layer_column
from toolbox.values import Map, Stack, Table
from toolbox.values.per_cell import make_selection
from toolbox.values.table.chart_columns import (
    require_numbers,
    sort_along,
)
from toolbox.values.table.charts import Panel, Series, add_background, declare_chart
from toolbox.values.table.columns import rename_clashing

_CELLS, _VALUES, _MOST_OUTSIDE, _MOST_CANDIDATES = 200_000, 5_000_000, 20_000, 2500


class _Inputs(Args):
    model: ml.Model | None = None
    """A fitted model. Give either this or a rule."""
    rule: ml.Rule | None = None
    """The applicability rule. The default is the model's own."""
    predictors: Stack
    """The layers that the map is made from."""
    cells: Map | None = None
    """A map that limits the area that counts to the cells where it is not zero."""
    access: Map | None = None
    """A map of the places that can be reached. Samples are suggested only where it is not zero."""
    landscape: Map | None = None
    """The map of classes that a model of expansion starts from. Cells that have the class already do not
    count."""


class Suggest(ml.OneClassArgs, _Inputs):
    n: Annotated[int, Field(ge=1, le=_MOST_CANDIDATES)] = 20
    """The number of places to suggest. There are fewer if more would add nothing."""
    seed: Annotated[int, Field(ge=0)] = 1
    """The seed of the random draw of the cells that stand for a large map."""

    @model_validator(mode="after")
    def _has_basis(self) -> Self:
        if not self.given("model", "rule"):
            raise ToolboxError('it needs the input "model" or "rule".')
        self.one_grid("predictors", "cells", "access", "landscape")
        return self


def _foresee(args: Suggest) -> Foresight:
    basis = args.rule or args.model
    if basis and basis.names and args.predictors.names:
        find_predictors(basis.names, args.predictors.names, "stack")
    return {"table": Outline()}


@tool("sample.suggest", Suggest, foresee=_foresee, keywords=["fieldwork", "survey design", "active learning"])
def suggest(args: Suggest) -> Table:
    """Suggest places where new field samples would enlarge the area of applicability the most.

    Each row has the rank of a place, its di and its predictors. The column added_area is the area in square
    metres that the place adds to those before it, and total_area is the running sum. The current
    applicability rule is used, although a new fit will change it a little. On a large map, the areas are
    estimated from up to 200,000 random cells. Without a CRS, they are counts of cells.
    """
    rule = args.rule or args.model.choose_member(args.model_class)[1].rule  # type: ignore[union-attr]
    grid = args.one_grid("predictors", "cells", "access", "landscape")
    cells = args.choose_cells(args.model, args.landscape, args.cells)
    count = min(_CELLS, _VALUES // len(rule.names))
    wanted = candidates = ml.AssessedCells(rule, args.predictors, grid, cells, count, args.seed)
    if not len(wanted.cells):
        raise ToolboxError(NOTHING_TO_DRAW)
    areas = wanted.drawn.weights(count)
    if args.access is not None:
        reachable = make_selection("access", lambda access: access != 0, args.access, cells)
        candidates = ml.AssessedCells(rule, args.predictors, grid, reachable, count // 4, args.seed)
        if not len(candidates.cells):
            raise ToolboxError('"access" is zero wherever the predictors have a value. Check it.')
    rng = np.random.default_rng(args.seed)
    outside = np.flatnonzero(wanted.is_outside)
    some, outside_area = rng.permutation(outside)[:_MOST_OUTSIDE], areas[outside].sum()
    # Cells that are outside come first, followed by those with the highest DI.
    order = np.lexsort(
        (rng.random(len(candidates.di)), -np.where(candidates.is_outside, np.inf, candidates.di))
    )
    tried = order[:_MOST_CANDIDATES]
    chosen, added = cover_greedily(
        candidates.place_in_space(tried), wanted.place_in_space(some),
        areas[some] * outside_area / (areas[some].sum() or 1),
        rule.threshold * rule.mean_distance, args.n,
    )  # fmt: skip
    _report(added, outside_area, grid.crs is not None)
    at, rank = tried[chosen], np.arange(1, len(chosen) + 1)
    columns = {"rank": rank, "added_area": added, "total_area": np.cumsum(added), "di": candidates.di[at]}
    renamed = rename_clashing((layer.name for layer in candidates.layers), columns)
    for layer, values in zip(candidates.layers, candidates.stored, strict=True):
        columns[renamed.get(layer.name, layer.name)] = make_layer_column(layer, np.ma.asarray(values[at]))
    table = make_located_table(columns, locate_centres(grid, candidates.cells[at]))
    _chart_gains.attach(table, has_area=grid.crs is not None)
    return add_background(table, ["total_area"], outside_area=float(outside_area))


@declare_chart("sample.suggest")
def _chart_gains(table: Table, has_area: bool, outside_area: float | None = None) -> list[Panel]:
    table, ranks = sort_along(table, "rank")
    scale, label = (1e4, "hectares") if has_area else (1, "cells")
    if outside_area:
        scale, label = outside_area / 100, "% of the outside area"
    series = [Series(x=[0.0, *ranks], y=[0.0, *require_numbers(table, "total_area") / scale])]
    return [Panel(style="lines", series=series, x_label="new samples", y_label=f"{label} brought in")]


def _report(added: Floats, outside_area: float, has_area: bool) -> None:
    if not outside_area:
        feedback.note("Nothing was found outside, so no place is suggested.")
        return
    gained, whole = (
        names.format_number(amount / (1e4 if has_area else 1)) for amount in (added.sum(), outside_area)
    )
    unit = "ha" if has_area else "cells"
    feedback.note(
        f"{names.format_count(len(added), 'place')} would bring {gained} of the {whole} {unit} outside in."
    )
