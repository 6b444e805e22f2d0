"""Brings points and outlines onto a figure's map. What lies off the map is dropped, so no file holds it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.spatial.outlines import list_points, place_lines
from toolbox.spatial.places import Places, format_extent, make_points_of_columns
from toolbox.values import Category, Cells, Grid, Table
from toolbox.values.raster.description import Description
from toolbox.values.table.columns import as_labels, as_numbers
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import NO_LOCATIONS, has_geometry, list_attribute_names, split_multipoints

_FINEST_DETAIL = 1 / 8000  # of the map's longer side
_FEW_CODES = 2


@dataclass(frozen=True, eq=False)
class Points:
    xy: Floats
    column: str | None = None
    values: Cells | None = None
    """The numbers or the codes of classes by which they are coloured."""
    legend: Description = Description()  # noqa: RUF009 (it is immutable)


def place_points(table: Table, column: str | None, grid: Grid) -> Points:
    table = split_multipoints(make_points_of_columns(table))
    places = Places.require_from(table)
    xy = places.on(grid)
    is_on = _lie_on(xy, grid)
    if len(table) and not is_on.any():
        raise ToolboxError(
            f"no point lies on the map. They span {format_extent(*xy)} in its coordinates, and the map "
            f"{format_extent(*grid.sample_lattice())}. Check their crs."
        )
    if not is_on.all():
        feedback.note(f"Not drawn: {np.sum(~is_on):,} of {len(table):,} points, which are not on the map.")
    if column is None:
        return Points(xy[:, is_on])
    column = names.find(column, list_attribute_names(table), "column")
    return Points(xy[:, is_on], column, *_read_column(table[is_on], column))


def _lie_on(xy: Floats, grid: Grid) -> Any:
    (west, south, east, north), (x, y) = grid.bounds, xy
    return (x >= west) & (x <= east) & (y >= south) & (y <= north)


def _read_column(table: Table, column: str) -> tuple[Cells, Description]:
    described, numbers = description_of(table)[column], as_numbers(table[column])
    if numbers is not None and table[column].dtype.kind != "b":
        values = np.ma.masked_invalid(numbers)
        is_either_or = set(np.unique(values.compressed())) <= set(range(_FEW_CODES))
        holds = described.holds or ("classes" if is_either_or else None)
        facts: dict[str, Any] = {"categories": described.categories, "palette": described.palette}
        return values, Description(holds=holds, units=described.units, **facts)
    positions, labels = as_labels(table[column])
    colours = {category.name: category.colour for category in described.categories.values()}
    categories = {i: Category(str(label), colours.get(str(label))) for i, label in enumerate(labels)}
    return np.ma.masked_less(positions, 0), Description(holds="classes", categories=categories)


def place_outlines(table: Table, grid: Grid) -> list[Floats]:
    """List the vertices of each line on the map."""
    if not has_geometry(table):
        raise ToolboxError(NO_LOCATIONS)
    if list_points(table).xy.size:
        raise ToolboxError("it holds points, which have no outline. Give those as the input points.")
    west, south, east, north = grid.bounds
    detail = _FINEST_DETAIL * max(east - west, north - south)
    frame = west - detail, south - detail, east + detail, north + detail
    parts = shapely.get_parts(shapely.clip_by_rect(place_lines(table, grid), *frame))
    vertices, owners = shapely.get_coordinates(shapely.simplify(parts, detail), return_index=True)
    return np.split(vertices, np.flatnonzero(np.diff(owners)) + 1) if len(vertices) else []
