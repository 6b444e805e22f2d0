"""A user's shapes on top of a map: points as dots, and of all else the outlines."""

from typing import Any

import numpy as np
import shapely
from PIL import Image, ImageColor

from toolbox.editor.maps.frame import Tile, place_points
from toolbox.editor.maps.marks import Sheet
from toolbox.editor.maps.memory import recall
from toolbox.errors import ToolboxError
from toolbox.spatial.outlines import list_points, place_lines
from toolbox.spatial.places import Places, format_extent
from toolbox.values import Grid, Table
from toolbox.values.table.geometry import NO_LOCATIONS, has_geometry


def draw_shapes(table: Table, colour: str, tile: Tile) -> Image.Image:
    if not has_geometry(table):
        raise ToolboxError(NO_LOCATIONS)
    grid, sheet, ink = tile.grid, Sheet(tile), (*ImageColor.getrgb(colour), 255)
    points = recall(table, ("points", grid), lambda: _place_points(table, grid))
    lines = recall(table, ("lines", grid), lambda: _place_lines(table, grid))
    if not len(lines) and not ((points >= 0) & (points <= grid.shape[::-1])).all(axis=1).any():
        raise ToolboxError(
            f"no record lies on this map. They span {format_extent(*Places.require_from(table).xy)}, "
            "and the map "
            f"{format_extent(*grid.sample_lattice())}. Check their crs."
        )
    sheet.draw_lines(lines, ink)
    sheet.draw_dots(points, np.broadcast_to(ink, (len(points), 4)))
    return sheet.picture


def _place_points(table: Table, grid: Grid) -> Any:
    points = place_points(list_points(table), grid)
    return points[np.isfinite(points).all(axis=1)]


def _place_lines(table: Table, grid: Grid) -> Any:
    """Give the lines in columns and rows."""
    return shapely.transform(place_lines(table, grid), lambda xy: np.array(grid.positions(*xy.T))[::-1].T)
