from typing import Annotated, Any, Literal

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Captions, Name, Names, NamesOf, tool
from toolbox.spatial.places import Places
from toolbox.values import Table
from toolbox.values.table.columns import as_numbers
from toolbox.values.table.dates import as_dates, holds_dates
from toolbox.values.table.description import Column, TableDescription, describe_table, description_of
from toolbox.values.table.geometry import are_points, crs_of, has_geometry, list_attribute_names, make_points

Statistic = Literal["mean", "sum", "min", "max", "sd", "median", "count", "first"]


class Aggregate(Args):
    table: Table
    """The table of records."""
    by: Annotated[Names, NamesOf("table")]
    """The columns whose values make a group."""
    columns: Annotated[dict[Name, Statistic], NamesOf("table"), Captions("column", "statistic")]
    """The statistic of each column to keep. Missing values are skipped, and sd divides by n - 1."""
    weights: Annotated[Name | None, NamesOf("table")] = None
    """The column by which means are weighted, such as the thickness of a horizon."""


def _describe(args: Aggregate, by: list[str]) -> TableDescription:
    """Describe the result. Columns keep their roles, but a sum or a count loses its units and legend."""
    known = description_of(args.table)
    columns = {name: known[name] for name in by} | {"records": Column("result")}
    for given, statistic in args.columns.items():
        name = names.find(given, args.table.columns, "column")
        is_like = statistic in ("first", "min", "max") or (
            statistic in ("mean", "median") and known[name].holds != "classes"
        )
        columns[name] = known[name] if is_like else Column(known[name].role)
    return TableDescription(columns)


@tool("table.aggregate", Aggregate, keywords=["group by", "summarise"])
def aggregate(args: Aggregate) -> Table:
    """Summarise each group of records as one row.

    The row has the number of the group's records, and lies at the centre of their locations.
    """
    table = args.table.reset_index(drop=True)
    by = [names.find(name, list_attribute_names(table), "column") for name in args.by]
    if not by:
        raise ToolboxError('"by" names no column. Give the key.')
    keys = [table[name] for name in by]

    def group_column(column: Any) -> Any:
        return column.groupby(keys, dropna=False, observed=True)

    result = group_column(keys[0]).size().rename("records").to_frame()
    for given, statistic in args.columns.items():
        column = table[
            names.find(given, [name for name in list_attribute_names(table) if name not in by], "column")
        ]
        if holds_dates(column):
            column = as_dates(column)
            if statistic in ("sum", "sd") or (statistic == "mean" and args.weights):
                what = "weighted mean" if statistic == "mean" else statistic
                raise ToolboxError(
                    f'"{column.name}" holds dates, which have no {what}. Use min, max or median.'
                )
        elif statistic not in ("first", "count") and as_numbers(column) is None:
            raise ToolboxError(f'"{column.name}" holds text, which has no {statistic}. Use first or count.')
        if statistic == "mean" and args.weights:
            weights = as_numbers(table[names.find(args.weights, table.columns, "column")])
            if weights is None or (weights < 0).any():
                raise ToolboxError(
                    f'the weights "{args.weights}" must be numbers of 0 or more. Correct them.'
                )
            result[column.name] = (
                group_column(column * weights).sum(min_count=1)
                / group_column((column * 0 + 1) * weights).sum()
            )
        else:
            options = {"min_count": 1} if statistic == "sum" else {}
            result[column.name] = getattr(group_column(column), {"sd": "std"}.get(statistic, statistic))(
                **options
            )
    result = describe_table(result.reset_index(), _describe(args, by))
    if not has_geometry(table):
        return result
    from toolbox.spatial.centres import find_group_centres, find_shape_centres
    from toolbox.spatial.placing import make_valid_shapes

    groups, crs = group_column(keys[0]).ngroup().to_numpy(), crs_of(table)
    if are_points(table):
        centres = find_group_centres(Places.require_from(table).xy, groups, crs)
    else:
        shapes = table[[table.geometry.name]].set_geometry(make_valid_shapes(table))
        centres = find_shape_centres(np.asarray(shapes.dissolve(groups).geometry.array), crs)
    return result.set_geometry(make_points(centres), crs=table.crs)
