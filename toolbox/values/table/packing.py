"""Tables as plain data, for the cache."""

from io import BytesIO
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.base.provenance import without_sources
from toolbox.values.base import Table
from toolbox.values.table.charts import pack_attributes, unpack_attributes
from toolbox.values.table.geometry import (
    find_point_xy,
    has_geometry,
    list_attribute_names,
    make_points,
)


def pack_table(table: Table) -> Any:
    """Pack it as an Arrow file. Raise `TypeError` for a table that would not come back as it is."""
    import pandas as pd
    import pyarrow
    from pyarrow import feather

    if not all(map(_survives_packing, (*table.dtypes, table.index.dtype))):
        raise TypeError("Arrow would change the type of a column")
    if has_geometry(table) and table.active_geometry_name not in table:
        raise TypeError("no column of shapes is active")
    table = without_sources(table)
    buffer, attributes, points = BytesIO(), pack_attributes(table.attrs), None
    if has_geometry(table) and (xy := _read_plain_xy(table)) is not None:  # This is much faster than WKB.
        points = table.geometry.name, xy, table.crs and table.crs.srs
        table = pd.DataFrame(table).assign(**{points[0]: False})  # The column keeps its position.
    try:
        if has_geometry(table):
            table.to_feather(buffer)
        else:
            feather.write_feather(table, buffer)
    except (pyarrow.ArrowException, ValueError) as error:
        raise TypeError(error) from None
    return buffer.getvalue(), attributes, has_geometry(table), points


def _read_plain_xy(table: Table) -> Floats | None:
    """Read the coordinates as (2, record), if `make_points` makes the same shapes from them."""
    import shapely

    shapes = np.asarray(table.geometry.array)
    if len(list_attribute_names(table)) + 1 < len(table.columns):
        return None
    xy = find_point_xy(shapes)
    is_plain = shapely.is_missing(shapes[~np.isfinite(xy).all(axis=0)]).all()
    return xy if is_plain and (shapely.get_coordinate_dimension(shapes) <= 2).all() else None


def _survives_packing(dtype: Any) -> bool:
    if dtype.name == "category":
        return dtype.categories.dtype.name in ("str", "int64", "float64", "bool")
    return bool(dtype.name != "object" and not dtype.name.endswith("[pyarrow]"))


def unpack_table(content: Any) -> Table:
    stored, attributes, has_shapes, points = content
    if has_shapes:
        from geopandas import read_feather
    else:
        from pandas import read_feather
    table = read_feather(BytesIO(stored))
    if points:
        from geopandas import GeoDataFrame

        name, xy, crs = points
        table = GeoDataFrame(table.assign(**{name: make_points(xy, crs)}), geometry=name, copy=False)
    table.attrs = unpack_attributes(attributes)
    return table
