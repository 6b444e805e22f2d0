"""Tables as plain data, for the cache."""

from io import BytesIO
from typing import Any

from toolbox.values.base import Table
from toolbox.values.places import has_geometry, plain_xy, points_at


def pack_table(table: Table) -> Any:
    """As an Arrow file, which keeps every type of column but that of mixed objects."""
    import pandas as pd
    import pyarrow
    from pyarrow import feather

    if any(dtype.name == "object" for dtype in (*table.dtypes, table.index.dtype)):
        raise TypeError("a column holds objects")
    buffer, attributes, points = BytesIO(), table.attrs, None
    if has_geometry(table) and (xy := plain_xy(table)) is not None:
        points = table.geometry.name, xy, table.crs and table.crs.srs
        table = pd.DataFrame(table).assign(**{points[0]: False})  # which keeps its position
    try:
        if has_geometry(table):
            table.to_feather(buffer)
        else:
            feather.write_feather(table, buffer)
    except (pyarrow.ArrowException, ValueError) as error:
        raise TypeError(error) from None
    return buffer.getvalue(), attributes, has_geometry(table), points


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
        table = GeoDataFrame(table.assign(**{name: points_at(xy, crs)}), geometry=name, copy=False)
    table.attrs = attributes
    return table
