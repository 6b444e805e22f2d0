from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.base.memory import find_memory_limit
from toolbox.errors import ToolboxError
from toolbox.registry import Name, NamesOf, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.cell_picking import find_point_cells, locate_centres, read_values_at
from toolbox.tools.sample.dated import read_dated
from toolbox.tools.sample.snap import Snaps, find_gaps, read_nearest, snap_points
from toolbox.values import Cells, Grid, Map, Stack, Table
from toolbox.values.raster.series import split_by_time
from toolbox.values.table.columns import add_columns, as_column
from toolbox.values.table.description import Column, describe_table, description_of
from toolbox.values.table.geometry import (
    are_points,
    crs_of,
    has_geometry,
    list_attribute_names,
    make_points,
    split_multipoints,
)

_BYTES_PER_RECORD = 100  # A record's place and cell were measured to need at least this.


class Points(Snaps):
    table: Table
    """The points or polygons at which the layers are read, in any CRS."""
    stack: Stack
    """The layers to read."""
    time: Annotated[Name | None, NamesOf("table")] = None
    """The column of dates. Each record then gets the nearest time step of each variable, in a column that is
    named after the variable. Without it, each step gives a column."""
    tolerance: Annotated[float, Field(ge=0)] | None = None
    """How many days a date may lie from its step. By default a step with time bounds, or of a month or a
    year, holds only within that period, and any other for half the usual time between steps."""
    allow_outside: bool = False
    """Whether a record with a date outside the layers' range gets no value. By default that is an error."""

    @model_validator(mode="after")
    def _check_has_time(self) -> Self:
        if self.time is None and (unused := self.given("tolerance", "allow_outside")):
            raise ToolboxError(f'"{unused[0]}" applies only with the setting time. Name the column of dates.')
        return self


def _foresee(args: Points) -> Foresight:
    own, layers = args.table, args.stack.names
    if args.time and own.names:
        names.find(args.time, own.names, "column")
    if args.time or not (own.names and layers):
        return {"table": Outline()}
    return {
        "table": Outline(
            (*own.names, *layers, *args.snap_columns), predictors=(*(own.predictors or ()), *layers)
        )
    }


@tool("sample.points", Points, foresee=_foresee, keywords=["extract", "overlay", "point sampling", "date"])
def points(args: Points) -> Table:
    """Add a column for each layer to a table, with the layer's value at each point.

    A point outside the stack, or on a cell without data, gets no value and is counted. A layer with category
    names gives those names. A multipoint gives a record for each of its points. A polygon gives a point for
    each cell whose centre it covers, or one point inside it if it covers no centre. Those points keep the
    polygon's columns, get its row number in the column polygon, and are held out together in
    cross-validation. By default, only the layers are predictors.
    """
    table, grid = args.table, args.stack.grid
    if has_geometry(table) and not are_points(table):
        table = split_multipoints(table)
        if table.geom_type.str.contains("Polygon").any():
            added = len(split_by_time(args.stack.layers) if args.time else args.stack)
            table = _make_cell_points(table, grid, len(table.columns) + added)
    table = describe_table(
        table.copy(deep=False), description_of(table).with_role("carried", list_attribute_names(table))
    )
    cells = find_point_cells(table, grid)
    if args.time:
        records = _add_dated_columns(args, table, names.find(args.time, table.columns, "column"), cells)
    else:
        values, snapped = read_nearest(args.stack, table, cells, args.snap)
        records = add_columns(
            table, make_layer_columns(args.stack, cells, values), describe_layers(args.stack)
        )
        records = snapped.add_to(records) if snapped else records
    return records if records.crs or not grid.crs else records.set_crs(grid.wkt)


def _add_dated_columns(args: Points, table: Table, time: str, cells: Ints) -> Table:
    found = read_dated(args.stack, cells, table[time], args.tolerance, args.allow_outside)
    snapped = None
    if args.snap:
        searches = found.group_by_layers(np.flatnonzero(find_gaps(found.values) & found.is_matched))
        snapped = snap_points(args.stack.grid, table, cells, searches, args.snap)
        with feedback.silence_notes():
            found = read_dated(args.stack, snapped.cells, table[time], args.tolerance, args.allow_outside)
    stack, described = Stack(found.layers), description_of(table)
    table = describe_table(table, described.with_columns({time: replace(described[time], role="time")}))
    columns = make_layer_columns(stack, np.where(found.is_matched, cells, -1), found.values)
    records = add_columns(table, columns, describe_layers(stack))
    return snapped.add_to(records) if snapped else records


def _make_cell_points(polygons: Table, grid: Grid, columns: int) -> Table:
    import shapely

    from toolbox.spatial.burning import find_cells_within
    from toolbox.spatial.placing import place_shapes_on

    shapes = place_shapes_on(polygons, grid)
    _refuse_too_many(
        np.nansum(shapely.area(shapely.clip_by_rect(shapes, *grid.bounds))) / abs(grid.transform.determinant),
        columns,
    )
    points = [locate_centres(grid, find_cells_within(shape, grid)).xy for shape in shapes]
    lone = [i for i, xy in enumerate(points) if not xy.size]
    for i, xy in zip(lone, shapely.bounds(shapely.point_on_surface(shapes[lone]))[:, :2], strict=True):
        points[i] = xy[:, None]
    rows = np.repeat(np.arange(len(polygons)), [xy.shape[1] for xy in points])
    records = add_columns(
        polygons[list_attribute_names(polygons)].iloc[rows].reset_index(drop=True),
        {"polygon": rows},
        {"polygon": Column("group")},
    )
    return records.set_geometry(make_points(np.hstack(points), grid.wkt or crs_of(polygons)))


def _refuse_too_many(cells: float, columns: int) -> None:
    needed = cells * (_BYTES_PER_RECORD + 8 * columns)
    if needed > 2**28 and needed > (limit := find_memory_limit()):
        raise ToolboxError(
            f"the polygons cover about {cells:,.0f} cells. A record for each needs {needed / 1e9:,.1f} GB of "
            f"memory or more, and there are {limit / 1e9:,.1f} GB. Draw some cells with sample.cells, or sum "
            "them up with raster.zonal."
        )


def make_layer_columns(stack: Stack, cells: Ints, read: Sequence[Any] | None = None) -> dict[str, Any]:
    """Make a column for each layer. `read` has the layers' values in the cells, if they are known."""
    values = read_values_at(stack.layers, cells) if read is None else [np.ma.asarray(each) for each in read]
    if gaps := int((np.any([np.ma.getmaskarray(found) for found in values], axis=0) & (cells >= 0)).sum()):
        feedback.warn(f"{names.format_count(gaps, 'point')} on a cell where a layer has no data.")
    return {
        layer.name: make_layer_column(layer, found) for layer, found in zip(stack.layers, values, strict=True)
    }


def describe_layers(stack: Stack) -> dict[str, Column]:
    return {
        layer.name: Column(
            "predictor",
            "classes" if layer.is_categorical else layer.holds,
            layer.units,
            layer.categories,
            layer.palette,
        )
        for layer in stack.layers
    }


def make_layer_column(layer: Map, values: Cells) -> Any:
    import pandas as pd

    if not layer.categories:
        return pd.Categorical(as_column(values)) if layer.is_categorical else as_column(values)
    return pd.array([None if v is None else layer.class_name(v) for v in values.tolist()], dtype="str")
