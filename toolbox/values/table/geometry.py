"""The column of a table that holds its locations."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.base.garbage import pause_collection
from toolbox.values.base import Table

NO_LOCATIONS = (
    "this needs the locations of the records, and the table has none. Read it with x, y and crs, or pass a "
    "GeoDataFrame."
)


def has_geometry(table: Table) -> bool:
    return any(dtype.name == "geometry" for dtype in table.dtypes) and hasattr(table, "to_crs")


def crs_of(table: Table) -> str | None:
    """Return the CRS of a located table as WKT."""
    return table.crs.to_wkt() if table.crs else None


def split_multipoints(table: Table) -> Table:
    """Make a record for each point of a multipoint."""
    import shapely

    if not has_geometry(table):
        return table
    shapes = np.asarray(table.geometry.array)
    is_multi = (shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOINT) & ~shapely.is_empty(shapes)
    if not is_multi.any():
        return table
    rows = np.repeat(np.arange(len(table)), np.where(is_multi, shapely.get_num_geometries(shapes), 1))
    points = shapes[rows]
    points[is_multi[rows]] = shapely.get_parts(shapes[is_multi])
    records = table if len(rows) == len(table) else table.iloc[rows].reset_index(drop=True)
    return records.set_geometry(points, crs=table.crs)


def are_points(table: Table) -> bool:
    """Tell whether all shapes that are not missing are points."""
    import shapely

    return bool((shapely.get_type_id(np.asarray(table.geometry.array)) <= 0).all())


def list_attribute_names(table: Table) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.name != "geometry"]


def make_points(xy: Any, crs: Any = None) -> Any:
    """Make a column of points from (2, record). A point that lacks a coordinate is missing."""
    import shapely
    from geopandas.array import from_shapely

    with pause_collection():
        points = shapely.points(*xy)
    points[~np.isfinite(xy).all(axis=0)] = None
    return from_shapely(points, crs)


def find_point_xy(shapes: Any) -> Floats:
    """Find the coordinates of points as (2, shape), with NaN for any other shape or a missing one."""
    import shapely

    try:
        return np.array([shapely.get_x(shapes), shapely.get_y(shapes)])
    except shapely.errors.GEOSException:  # An empty point has no x.
        return find_point_xy(np.where(shapely.is_empty(shapes), None, shapes))
