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


def are_points(table: Table) -> bool:
    """Missing shapes aside."""
    import shapely

    if plain_xy(table) is not None:
        return True
    return bool((shapely.get_type_id(np.asarray(table.geometry.array)) <= 0).all())


def attribute_names(table: Table) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.name != "geometry"]


def points_at(xy: Any, crs: Any = None) -> Any:
    """None where a coordinate is missing."""
    from toolbox.values.point_array import PointArray

    return PointArray.of(xy, crs)


def plain_xy(table: Table) -> NDArray[np.float64] | None:
    """The coordinates of a located table, if they have not been made into shapes."""
    return getattr(table.geometry.array, "plain_xy", None)
