from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Ints, Truths
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Name, NamesOf, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.cell_picking import find_cells_at, find_point_cells
from toolbox.spatial.places import make_points_of_columns
from toolbox.spatial.training import find_records
from toolbox.tools.ml.reference import design, tables
from toolbox.tools.ml.reference.census import Census, take_census
from toolbox.tools.ml.reference.labels import compare_labels
from toolbox.values import Grid, Map, Table, later
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import crs_of, list_attribute_names, split_multipoints


class Assess(Args):
    map: Map
    """The map of classes to assess. It may come from any program."""
    table: Table
    """The reference points with their true class, in any CRS. They must be a random sample of the map, or of
    each stratum."""
    strata: Map | None = None
    """The strata that the points were drawn from, on the map's grid. By default they are those that a table
    from sample.cells records, or else the map's classes."""
    column: Annotated[Name | None, NamesOf("table")] = None
    """The column of true classes, as names or as the map's codes. By default it is named like the map."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The confidence level of the intervals, between 0 and 1."""
    drawn_by: design.DrawnBy | None = None
    """Whether a point's chance was in proportion to area, or the same for each cell. It matters only where
    cells differ in area, as on lon/lat. By default the table tells it, or else where the points lie."""

    @model_validator(mode="after")
    def _check_grids(self) -> Self:
        self.one_grid("map", "strata")
        return self


class Assessed(Outputs):
    areas: Table
    """A row for each class, with its mapped_area, its estimated area, the standard error se, and the interval
    from lower to upper. All are in true square metres."""
    accuracy: Table
    """A row for the overall accuracy, also by support state, and for each class's user's accuracy, producer's
    accuracy and F1. Each has its n, estimate, se, lower and upper."""
    matrix: Table
    """The error matrix. It has a row for each mapped class, and for each reference class the count of points
    and the share of the whole area."""


def _foresee(args: Assess) -> Foresight:
    if args.column and args.table.names:
        names.find(args.column, args.table.names, "column")
    return dict.fromkeys(Assessed.model_fields, Outline())


@tool(
    "ml.assess",
    Assess,
    foresee=_foresee,
    keywords=["accuracy assessment", "area estimation", "error matrix", "Olofsson", "confidence interval"],
)
def assess(args: Assess) -> Assessed:
    """Estimate a map's accuracy and the true area of its classes, with confidence intervals.

    The estimators are those of Olofsson et al. (2014), and of Stehman (2014) for strata that are not the
    map's classes. They describe the cells that have a value. Points elsewhere, and points without a label,
    are counted and left out. Each stratum needs at least two points.
    """
    table = split_multipoints(make_points_of_columns(args.table))
    column = _choose_column(args, table)
    design.refuse_unfit_sample(table)
    cells = find_point_cells(table, args.one_grid("map", "strata"), "map")
    grid = args.one_grid("map", "strata").with_crs(crs_of(table))
    training = _find_training_cells(args.map, grid)
    census = take_census(args.map, args.strata, grid, cells, training)
    _report_cells_left_out(census, cells)
    found = compare_labels(table, column, census.mapped)
    is_used = found.reference >= 0
    _report_missing_labels(census, is_used, column)
    design.check_independence(census, np.isin(cells, training), is_used)
    has_strata = args.strata is not None
    sample, rows = design.settle_design(table, column, census, is_used, has_strata, args.drawn_by)
    found = found._replace(mapped=found.mapped[rows], reference=found.reference[rows])
    accuracy = tables.tabulate_accuracy(found, census.states[rows], sample, args.confidence)
    overall = accuracy.iloc[0]
    feedback.note(
        f"Overall accuracy: {overall['estimate']:.3f} ({100 * args.confidence:g}% interval "
        f"{overall['lower']:.3f} to {overall['upper']:.3f}), from {overall['n']:,} points."
    )
    areas = tables.tabulate_areas(found, sample, args.confidence) if grid.crs else later(_refuse_areas)
    if grid.crs and (certain := areas["class"][areas["se"] == 0].tolist()):
        feedback.warn(
            f"The points show no variation for the classes {names.format_list(certain)}, so the intervals of "
            "their areas have no width. That does not make them certain: more points may find errors."
        )
    return Assessed(areas=areas, accuracy=accuracy, matrix=tables.tabulate_matrix(found, sample))


def _choose_column(args: Assess, table: Table) -> str:
    with locate_errors('setting "column"'):
        column = names.find(args.column or args.map.name, list_attribute_names(table), "column")
    if not args.column and description_of(table)[column].role in ("target", "predictor"):
        raise ToolboxError(
            f'the column "{column}" was read from a layer, which may be this very map. Name the column of '
            "true classes with the setting column.",
            about="column",
        )
    return column


def _find_training_cells(map: Map, grid: Grid) -> Ints:
    """Find where the model behind the map learnt. A map from a file does not tell."""
    found = [find_cells_at(grid, records.places) for records in find_records(map)]
    return np.unique(np.concatenate([np.empty(0, np.int64), *found]))


def _report_cells_left_out(census: Census, cells: Ints) -> None:
    is_lost = census.mapped.positions < 0
    if is_lost.all():
        raise ToolboxError("no point lies on a cell with data. Check the map and the crs of the points.")
    if gaps := int((is_lost & (cells >= 0)).sum()):
        feedback.warn(f"Left out {gaps:,} of {len(cells):,} points, which lie on cells without data.")
    if census.unstratified:
        share = census.unstratified / (census.unstratified + census.mapped.areas.sum())
        feedback.warn(
            f"Left out {names.format_percent(share)} of the map's area, which has no stratum and so could "
            "not be sampled."
        )


def _report_missing_labels(census: Census, is_used: Truths, column: str) -> None:
    if count := int(((census.mapped.positions >= 0) & ~is_used).sum()):
        feedback.warn(
            f'Left out {names.format_count(count, "point")} without a label in "{column}". The estimates '
            "take them to be like the other points of their stratum."
        )


def _refuse_areas() -> Table:
    raise ToolboxError("areas need a CRS, and the map has none. Give it with the reader option crs.")
