"""Takes a table's shapes apart into the points and the lines that are drawn on a map."""

from typing import Any

import numpy as np
import shapely

from toolbox.spatial.places import Places
from toolbox.spatial.placing import place_shapes_on
from toolbox.values import Grid, Table
from toolbox.values.table.geometry import crs_of

_POINT, _POLYGON = shapely.GeometryType.POINT, shapely.GeometryType.POLYGON


def _split(table: Table) -> Any:
    """List single points, lines and polygons, however deep they lie in collections."""
    parts = np.asarray(table.geometry.array)
    while (shapely.get_type_id(parts) > _POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[~shapely.is_missing(parts)]


def list_points(table: Table) -> Places:
    parts = _split(table)
    return Places(shapely.get_coordinates(parts[shapely.get_type_id(parts) == _POINT]).T, crs_of(table))


def place_lines(table: Table, grid: Grid) -> Any:
    """Bring lines and the outlines of polygons onto a grid. The polygons may be invalid."""
    import geopandas

    parts = _split(table)
    kinds = shapely.get_type_id(parts)
    lines = np.append(
        parts[(kinds != _POINT) & (kinds != _POLYGON)], shapely.boundary(parts[kinds == _POLYGON])
    )
    lines = lines[shapely.is_valid(lines) & ~shapely.is_empty(lines)]
    if not len(lines):
        return lines
    return place_shapes_on(geopandas.GeoDataFrame(geometry=lines, crs=crs_of(table)), grid)
