"""Brings a table's index, names and shapes into the plain columns that a file holds."""

from dataclasses import replace

import pandas as pd

from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places
from toolbox.values.table.columns import find_free_name, name_columns
from toolbox.values.table.description import Column, Role, TableDescription
from toolbox.values.table.geometry import are_points, has_geometry


def flatten_axes(table: pd.DataFrame) -> pd.DataFrame:
    """With a plain index and distinct names. If it has shapes, one column of them is active."""
    return _with_active_shapes(_with_index_as_columns(name_columns(table)))


def _with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Row numbers without a name are dropped, and so is a level that only repeats a column."""
    plain, position = table.reset_index(drop=True), 0
    for level, given in enumerate(table.index.names):
        labels = table.index.get_level_values(level)
        if given is None and (labels.dtype.kind in "iu" or labels.empty):
            continue
        name = find_free_name("index", _list_lower_names(plain)) if given is None else str(given)
        if name not in plain:
            plain.insert(position, name, labels)
            position += 1
        elif not labels.equals(pd.Index(plain[name])):
            raise ToolboxError(f'the index and a column are both named "{name}", and differ. Rename one.')
    return plain


def _with_active_shapes(table: pd.DataFrame) -> pd.DataFrame:
    """pandas keeps a column of shapes where it forgets that they locate the records."""
    shapes = _list_shape_columns(table)
    if not shapes or getattr(table, "active_geometry_name", None) in shapes:
        return table
    from geopandas import GeoDataFrame

    located = GeoDataFrame(pd.DataFrame(table), geometry="geometry" if "geometry" in shapes else shapes[0])
    located.attrs = table.attrs
    return located


def _list_lower_names(table: pd.DataFrame) -> list[str]:
    """Some formats ignore letter case, so a name that we add must differ in more than that."""
    return [name.lower() for name in table]


def _list_shape_columns(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, dtype in table.dtypes.items() if dtype.name == "geometry"]


def spell_other_shapes(
    table: pd.DataFrame, described: TableDescription
) -> tuple[pd.DataFrame, TableDescription]:
    """Only Parquet holds more than one column of shapes. Elsewhere the others become WKT."""
    others = [name for name in _list_shape_columns(table) if name != table.active_geometry_name]
    for name in others:
        if table[name].crs not in (None, table.crs):
            raise ToolboxError(
                f'the column "{name}" holds further shapes in another CRS than the file, and as text they '
                "would lose it. Reproject that column, or save the table as .parquet."
            )
        table = table.assign(**{name: table[name].to_wkt(rounding_precision=-1)})
    return table, described.with_role("carried", others)


def flatten_shapes(table: pd.DataFrame, described: TableDescription) -> tuple[pd.DataFrame, TableDescription]:
    """Points as the first columns, x and y, and z if they have one; other shapes as WKT."""
    if not all(name.strip() for name in table):
        raise ToolboxError("a column has no name, so the file could not be read again. Name it.")
    if not has_geometry(table):
        return table, described
    if not are_points(table):
        return table.to_wkt(rounding_precision=-1), described.with_role("carried", [table.geometry.name])
    flat, axes = pd.DataFrame(table).drop(columns=table.geometry.name), list(Places.require_from(table).xy)
    if table.has_z.any():
        axes.append(table.geometry.z)
    prefix = "geometry_" if set("xyz"[: len(axes)]) & set(flat) else ""
    roles: tuple[Role, ...] = "x", "y", "carried"
    for position, (axis, role, values) in enumerate(zip("xyz", roles, axes, strict=False)):
        name = find_free_name(prefix + axis, _list_lower_names(flat)) if prefix else axis
        flat.insert(position, name, values)
        described = described.with_columns({name: Column(role)})
    return flat, replace(described, crs=table.crs and table.crs.to_string())
