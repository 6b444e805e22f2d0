"""A user's shapes on top of a map: points as dots, and of all else the outlines."""

from typing import Any

import numpy as np
import shapely
from PIL import Image, ImageColor

from toolbox.editor.maps.frame import Tile, place_points
from toolbox.editor.maps.marks import Sheet
from toolbox.editor.maps.memory import recall
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places, format_extent
from toolbox.spatial.placing import place_shapes_on
from toolbox.values import Grid, Table
from toolbox.values.table.geometry import NO_LOCATIONS, crs_of, has_geometry

_POINT, _POLYGON = shapely.GeometryType.POINT, shapely.GeometryType.POLYGON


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


def _split(table: Table) -> Any:
    """Single points, lines and polygons, however deep they lie in collections."""
    parts = np.asarray(table.geometry.array)
    while (shapely.get_type_id(parts) > _POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[~shapely.is_missing(parts)]


def _place_points(table: Table, grid: Grid) -> Any:
    parts = _split(table)
    xy = shapely.get_coordinates(parts[shapely.get_type_id(parts) == _POINT]).T
    points = place_points(Places(xy, crs_of(table)), grid)
    return points[np.isfinite(points).all(axis=1)]


def _place_lines(table: Table, grid: Grid) -> Any:
    """In columns and rows. As outlines, even polygons that are invalid can be shown."""
    import geopandas

    parts = _split(table)
    kinds = shapely.get_type_id(parts)
    lines = np.append(
        parts[(kinds != _POINT) & (kinds != _POLYGON)], shapely.boundary(parts[kinds == _POLYGON])
    )
    lines = lines[shapely.is_valid(lines) & ~shapely.is_empty(lines)]
    if not len(lines):
        return lines
    placed = place_shapes_on(geopandas.GeoDataFrame(geometry=lines, crs=crs_of(table)), grid)
    return shapely.transform(placed, lambda xy: np.array(grid.positions(*xy.T))[::-1].T)
