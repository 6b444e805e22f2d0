"""Reads a user's records, and settles where they lie and what is to be learnt from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.gallery.starter.request import OpenQuestion, Request
from toolbox.io import read_table
from toolbox.io.table.coordinates import guess_coordinates
from toolbox.spatial.cell_picking import find_cells_at
from toolbox.spatial.places import Places, format_extent
from toolbox.values import Grid, Table
from toolbox.values.crs import could_be_degrees, describe_crs, parse_crs
from toolbox.values.table.columns import as_labels
from toolbox.values.table.geometry import are_points, has_geometry, list_attribute_names

_PLACING = "x", "y", "crs"
_LON_LAT = "EPSG:4326"


@dataclass
class RecordInput:
    options: dict[str, Any]
    table: Table
    column: str | None
    """None for presences without absences."""

    @property
    def has_polygons(self) -> bool:
        return not are_points(self.table)


def read_records(request: Request, grid: Grid) -> RecordInput:
    """`grid` is that of the layers."""
    options = {name: value for name, value in request.options.items() if value is not None}
    with feedback.silence_notes():  # the run says it
        table = read_table(request.records, **{k: v for k, v in options.items() if k not in _PLACING})
    if ("x" in options) != ("y" in options):
        raise OpenQuestion("x", "Only one of the two columns of coordinates is given.")
    if not has_geometry(table) and "x" not in options:
        options = _find_coordinates(request.records, table) | options
    with feedback.silence_notes():
        table = read_table(request.records, **options)
    if not table.crs and (crs := _find_crs(request.records, Places.require_from(table), grid)):
        options["crs"] = crs
    return RecordInput(options, table, _find_target(request, table))


def _find_coordinates(path: Path, table: Table) -> dict[str, Any]:
    if not (found := guess_coordinates(table)):
        columns = names.format_list(table.columns, most=30)
        raise OpenQuestion("x", f"{path}: it is not plain which columns hold the coordinates: {columns}.")
    feedback.note(f'The records are placed by "{found.x}" and "{found.y}".')
    return {name: value for name, value in found._asdict().items() if value}


def _find_crs(path: Path, places: Places, grid: Grid) -> str | None:
    """That in which most of the records lie on the layers. Plain metres need none."""
    is_degrees = could_be_degrees(*places.xy)
    if not grid.crs and not is_degrees:
        feedback.warn("Neither the records nor the layers have a CRS, so the map gets none.")
        return None
    if grid.crs:
        crs = _LON_LAT if is_degrees and not grid.crs.is_geographic else describe_crs(grid.crs)
        wkt = parse_crs(crs).to_wkt()
        if _lie_on(grid, Places(places.xy, wkt)):
            feedback.note(f"The records have no CRS. They lie on the layers in {crs}, so they get that.")
            return crs
        if _lie_on(grid, Places(places.xy[::-1], wkt)):
            raise OpenQuestion("x", f"{path}: the records lie on the layers only if x and y are swapped.")
    raise OpenQuestion(
        "crs",
        f"{path}: the records have no CRS, and the layers do not show which it is. The records span "
        f"{format_extent(*places.xy)}, and the layers {format_extent(*grid.sample_lattice())}.",
    )


def _lie_on(grid: Grid, places: Places) -> bool:
    return bool(2 * np.count_nonzero(find_cells_at(grid, places) >= 0) > np.isfinite(places.xy[0]).sum())


def _find_target(request: Request, table: Table) -> str | None:
    columns = list_attribute_names(table)
    if request.column is None:
        if request.presence_only:
            return None
        raise OpenQuestion(
            "column", f"Which column is to be mapped? There are: {names.format_list(columns, 30)}."
        )
    with locate_errors(str(request.records)):
        column = names.find(request.column, columns, "column")
    positions, labels = as_labels(table[column])
    if not labels:
        raise OpenQuestion("column", f'The column "{column}" is empty.')
    if request.presence_only and len(labels) > 1:
        raise ToolboxError(
            f'With presences only, every record counts as one, but "{column}" has several values '
            f"({names.format_list(labels, 5)}). Use a file with just the presences, or map that column.",
        )
    if len(labels) == 1 and not request.presence_only:
        raise OpenQuestion(
            "presence_only",
            f'Every record has "{labels[0]}" in "{column}", and a model needs something to tell that from. '
            "If the records are presences, they can be set against a random sample of the background.",
        )
    if (
        isinstance(labels[0], str)
        and len(labels) == np.count_nonzero(positions >= 0) > 1
        and are_points(table)
    ):
        raise OpenQuestion("column", f'No value repeats in "{column}", so it holds ids and no classes.')
    return None if request.presence_only else column
