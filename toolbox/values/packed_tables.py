"""Tables as plain data, for the cache."""

from io import BytesIO
from typing import Any

from toolbox.values.base import Table
from toolbox.values.places import has_geometry


def pack_table(table: Table) -> Any:
    """As an Arrow file, which keeps every type of column but that of mixed objects."""
    import pyarrow
    from pyarrow import feather

    if any(dtype.name == "object" for dtype in (*table.dtypes, table.index.dtype)):
        raise TypeError("a column holds objects")
    buffer = BytesIO()
    try:
        if has_geometry(table):
            table.to_feather(buffer)
        else:
            feather.write_feather(table, buffer)
    except (pyarrow.ArrowException, ValueError) as error:
        raise TypeError(error) from None
    return buffer.getvalue(), table.attrs, has_geometry(table)


def unpack_table(content: Any) -> Table:
    stored, attributes, is_located = content
    if is_located:
        from geopandas import read_feather
    else:
        from pandas import read_feather
    table = read_feather(BytesIO(stored))
    table.attrs = attributes
    return table
