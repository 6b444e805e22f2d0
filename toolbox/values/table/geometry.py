"""The column of a table that holds its locations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.values.base import Table

NO_LOCATIONS = (
    "this needs the locations of the records, and the table has none. Read it with x, y and crs, or pass a "
    "GeoDataFrame."
)


def has_geometry(table: Table) -> bool:
    return any(dtype.name == "geometry" for dtype in table.dtypes) and hasattr(table, "to_crs")


def crs_of(table: Table) -> str | None:
    """Of a located table, as WKT."""
    return table.crs.to_wkt() if table.crs else None


def split_multipoints(table: Table) -> Table:
    """A record for each point of a multipoint."""
    import shapely

    if not has_geometry(table) or get_plain_xy(table) is not None:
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
    """Missing shapes aside."""
    import shapely

    if get_plain_xy(table) is not None:
        return True
    return bool((shapely.get_type_id(np.asarray(table.geometry.array)) <= 0).all())


def list_attribute_names(table: Table) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.name != "geometry"]


def make_points(xy: Any, crs: Any = None) -> Any:
    """None where a coordinate is missing."""
    from toolbox.values.table.point_array import PointArray

    return PointArray.of(xy, crs)


def get_plain_xy(table: Table) -> NDArray[np.float64] | None:
    """The coordinates of a located table, if they have not been made into shapes."""
    return getattr(table.geometry.array, "plain_xy", None)
