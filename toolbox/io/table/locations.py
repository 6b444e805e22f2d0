"""Turns a table's coordinates into geometry."""

import numpy as np
import pandas as pd

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.crs import parse_crs
from toolbox.values.table.columns import rename_clashing
from toolbox.values.table.geometry import has_geometry, make_points


def with_locations(table: pd.DataFrame, x: str | None, y: str | None, crs: str | int | None) -> pd.DataFrame:
    """The table's own geometry, brought to `crs`; or else points from the columns `x` and `y`."""
    if (x is None) != (y is None):
        raise ToolboxError("give both x and y, or neither.")
    if x is None and crs is None:
        return table
    import geopandas

    system = None if crs is None else parse_crs(crs)
    if has_geometry(table):
        if system is not None:
            table = table.to_crs(system) if table.crs else table.set_crs(system)
        return table.drop(columns=[c for a in (x, y) if a and (c := names.match(a, table))])
    if x is None or y is None:
        raise ToolboxError("crs is given, but no coordinates. Name their columns with x and y.")
    columns = [names.find(axis, table.columns, "column") for axis in (x, y)]
    for column in columns:
        if not pd.api.types.is_numeric_dtype(table[column]):
            raise ToolboxError(
                f'the coordinates in "{column}" must be numbers, such as decimal degrees, not '
                f"{table[column].dropna().iloc[0]!r}."
            )
    east, north = table[columns].to_numpy(np.float64, na_value=np.nan).T
    if system is not None and system.is_geographic and (np.abs(north) > 90).any():
        raise ToolboxError(
            f'"{columns[1]}" reaches {north[np.nanargmax(np.abs(north))]:g}, which is no latitude. '
            "Check the crs, and whether x and y are swapped."
        )
    points = make_points(np.stack([east, north]), system)
    table = table.drop(columns=columns)
    table = table.rename(columns=rename_clashing(table.columns, ["geometry"]))
    return geopandas.GeoDataFrame(table, geometry=points, copy=False)


def correct_crs(table: pd.DataFrame, crs: str | int) -> pd.DataFrame:
    if not has_geometry(table):
        raise ToolboxError("assign_crs corrects the CRS of a file of shapes. With x and y, give crs instead.")
    return table.set_crs(parse_crs(crs), allow_override=True)
