"""The kinds map, stack and table, with their public readers."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.io.raster.opening import open_rasters, open_remote
from toolbox.paths import AnyPath, Url, reading
from toolbox.provenance import came_from
from toolbox.registry import Args, Kind, Name, Names, Outline, register_kind
from toolbox.values import Folder, Map, Stack, Table
from toolbox.values.arrays import from_array, is_array
from toolbox.values.charts import chart_of
from toolbox.values.gaps import NoData
from toolbox.values.packed_tables import pack_table, unpack_table

PICTURE = (".png", ".pdf", ".svg")


class StackOptions(Args):
    nodata: NoData = None
    """A value that means missing and is not declared; or "none" if -9999 or 3.4e38 is real."""


class MapOptions(StackOptions):
    band: int | str | None = None
    """The layer to take from a file with several: its name, or its number from 1."""


class TableOptions(StackOptions):
    x: Name | None = None
    """The column of eastings or longitudes."""
    y: Name | None = None
    """The column of northings or latitudes."""
    crs: str | int | None = None
    """The coordinate reference system of the locations, such as EPSG:32618."""
    sheet: Name | None = None
    """The sheet of a workbook, or the layer of a GeoPackage, if it has several."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    text: Names | None = None
    """Columns to read as text even though most of their cells are numbers."""


def read_stack(source: Any, **options: Any) -> Stack:
    """Named layers from a file, a URL, a folder, a list of these, or {name: path}. No cell is read yet.

    nodata: a value that means missing and is not declared; or "none" if -9999 or 3.4e38 is real.
    """
    return _stack(source, StackOptions.checked(options, "option").nodata)


def _stack(source: Any, nodata: NoData) -> Stack:
    if isinstance(source, Map | Stack):
        return source if isinstance(source, Stack) else Stack([source], source.support)
    if isinstance(source, Mapping):
        return Stack.joined({key: _stack(part, nodata) for key, part in source.items()})
    if isinstance(source, list | tuple):
        return Stack.joined([_stack(part, nodata) for part in source])
    if is_array(source):
        return from_array(source, nodata)
    if url := Url.of(source):
        return Stack(open_remote(url, nodata))
    with reading(source) as path:
        return Stack(open_rasters(path, nodata))


def read_map(source: Any, **options: Any) -> Map:
    """One layer. No cell is read yet.

    band: the layer to take from a file with several: its name, or its number from 1.
    nodata: as for `read_stack`.
    """
    chosen = MapOptions.checked(options, "option")
    if isinstance(source, Mapping | list | tuple | Map | Stack) or is_array(source) or Url.of(source):
        return _pick(list(_stack(source, chosen.nodata).layers), chosen.band)
    with reading(source) as path:
        return _pick(open_rasters(path, chosen.nodata), chosen.band)


def _pick(layers: list[Map], band: int | str | None) -> Map:
    known = [layer.name for layer in layers]
    if band is None:
        if len(layers) > 1:
            raise ToolboxError(
                f"a map is one layer, but this has {len(layers)}: {names.listed(known)}. "
                "Choose one with the option band."
            )
        return layers[0]
    if isinstance(band, int) and 1 <= band <= len(layers):
        if str(band) in known and known[band - 1] != str(band):
            raise ToolboxError(
                f'band {band} is named "{known[band - 1]}", and another band is named "{band}". '
                "Give the name of the one you mean, in quotes."
            )
        return layers[band - 1]
    name = names.find(str(band), known, "band")
    if known.count(name) > 1:
        raise ToolboxError(f'more than one band is named "{name}". Give its number.')
    return layers[known.index(name)]


def read_table(path: AnyPath, **options: Any) -> Table:
    """A DataFrame from CSV, Excel, Parquet or a vector file; with locations, a GeoDataFrame.

    x, y, crs: the columns of the coordinates, and their reference system.
    sheet: the sheet of a workbook or the layer of a GeoPackage.
    decimal: "." or ",", where the numbers do not show it.
    text: columns to read as text even though most of their cells are numbers.
    nodata: as for `read_stack`.
    """
    from toolbox.io.tables import open_table

    if hasattr(options.get("crs"), "to_wkt"):
        options["crs"] = options["crs"].to_wkt()
    chosen = TableOptions.checked(options, "option")
    with reading(path) as file:
        return came_from(open_table(file, **chosen.model_dump()), [file.resolve()])


def _table_outline(path: AnyPath, **options: Any) -> Outline:
    from toolbox.io.delimited import ENDINGS, column_names

    with reading(path) as file:
        if file.suffix.lower() not in ENDINGS:
            return Outline()
        columns = column_names(file)
        places = [names.find(str(options[a]), columns, "column") for a in "xy" if options.get(a)]
    return Outline(tuple(column for column in columns if column not in places))


def _is_table(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _as_table(value: Any) -> Table | None:
    if not _is_table(value):
        return None
    table: Table = value if all(type(c) is str for c in value) else value.rename(columns=str)
    if twice := names.repeated(table.columns):
        raise ToolboxError(f"more than one column is named {names.quoted(twice)}. Rename one.")
    return table


def _write_table(table: Table, path: Path) -> None:
    from toolbox.io.table_writing import write_table

    write_table(table, path)


def write_chart(table: Table, path: Path) -> None:
    from toolbox.values.chart_drawing import draw
    from toolbox.values.picture import write_figure

    write_figure(draw(chart_of(table)), path)


def _is_raster(value: Any) -> bool:
    return isinstance(value, Map | Stack | Mapping | list | tuple) or is_array(value)


def _outline(raster: Map | Stack) -> Outline:
    files = dict.fromkeys(file for layer in raster.layers for file in layer.operation.files)
    return Outline(tuple(layer.name for layer in raster.layers), raster.grid, tuple(files))


register_kind(
    Kind(
        "map",
        Map,
        convert=lambda value: read_map(value) if _is_raster(value) else None,
        also_takes_one=("stack",),
        read=read_map,
        options=MapOptions,
        outline=lambda source, **options: _outline(read_map(source, **options)),
    )
)
register_kind(
    Kind(
        "stack",
        Stack,
        convert=lambda value: read_stack(value) if _is_raster(value) else None,
        also_takes=("map",),
        read=read_stack,
        options=StackOptions,
        outline=lambda source, **options: _outline(read_stack(source, **options)),
    )
)
register_kind(
    Kind(
        "table",
        Table,
        holds=_is_table,
        convert=_as_table,
        read=read_table,
        options=TableOptions,
        outline=_table_outline,
        pack=pack_table,
        unpack=unpack_table,
        writers=dict.fromkeys((".csv", ".xlsx", ".parquet", ".gpkg", ".geojson"), _write_table)
        | dict.fromkeys(PICTURE, write_chart),
    )
)
register_kind(Kind("folder", Folder))
