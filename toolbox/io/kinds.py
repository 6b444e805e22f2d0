"""The kinds map, stack and table, and the reader of tables."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from toolbox.base import feedback, names
from toolbox.base.paths import AnyPath, guard_reading
from toolbox.base.provenance import record_sources, without_sources
from toolbox.io.formats import PICTURE, list_saved_endings, list_usual_endings
from toolbox.io.raster.opening import is_array, read_map, read_stack
from toolbox.io.raster.options import MapOptions, StackOptions
from toolbox.plotting.figures import MapFigure
from toolbox.registry import SHEETS, Args, Crs, Kind, Name, Names, NamesOf, Outline, Suggests, register_kind
from toolbox.registry.signatures import show_options
from toolbox.values import Folder, Map, Stack, Table
from toolbox.values.gaps import NoData
from toolbox.values.python_types import MapLike, StackLike, TableLike
from toolbox.values.table.charts import chart_of
from toolbox.values.table.columns import name_columns
from toolbox.values.table.date_patterns import DateOrder, look_like_dates
from toolbox.values.table.packing import pack_table, unpack_table

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _as_separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise ValueError('it should be tab, space, or one sign such as ";"')
    return separator


def _as_encoding(given: str) -> str:
    try:
        "a".encode(given)
    except (LookupError, ValueError):
        raise ValueError("it should name an encoding, such as utf-8, cp1250 or shift_jis") from None
    return given


class TableOptions(Args):
    nodata: NoData = None
    """A value that means missing and is not declared. Give "none" if a value such as -9999 or 3.4e38 is
    real."""
    x: Annotated[Name | None, NamesOf()] = None
    """The column of eastings or longitudes."""
    y: Annotated[Name | None, NamesOf()] = None
    """The column of northings or latitudes."""
    crs: Crs | None = None
    """The coordinate reference system of the locations, such as EPSG:32618. Give local for plain metres."""
    assign_crs: Crs | None = None
    """The coordinate reference system that the coordinates are really in, for a file of shapes whose own CRS
    is wrong."""
    sheet: Annotated[Name | None, SHEETS] = None
    """The sheet of a workbook, the layer of a GeoPackage or the file in a zip, if it has several."""
    separator: Annotated[
        Annotated[str, AfterValidator(_as_separator)] | None, Suggests("comma", "semicolon", "tab", "space")
    ] = None
    """The character between the cells of a text file, if the file does not show it. Give tab, space or a sign
    such as ;."""
    encoding: Annotated[
        Annotated[str, AfterValidator(_as_encoding)] | None,
        Suggests("utf-8", "cp1250", "cp1251", "cp1252", "shift_jis"),
    ] = None
    """The encoding of the text, such as cp1250, if it is not UTF-8, UTF-16 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2012, where the file does not show it."""
    text: Annotated[Names | None, NamesOf()] = None
    """The columns to read as text even though most of their cells are numbers or dates."""


@show_options(TableOptions)
def read_table(path: AnyPath, **options: Any) -> Table:
    """A DataFrame from CSV, Excel, Parquet or a vector file, packed or not; with locations, a GeoDataFrame.

    Example:
        >>> from pathlib import Path
        >>> import toolbox as tb
        >>> _ = Path("example.csv").write_text("east,north,carbon\\n450015,4499985,2.5\\n")
        >>> plots = tb.read_table("example.csv", x="east", y="north", crs="EPSG:32618")
        >>> plots.geometry.x.tolist()
        [450015.0]
    """
    from toolbox.io.table.opening import open_table

    chosen = TableOptions.from_given(options, "option")
    with guard_reading(path) as file:
        return record_sources(open_table(file, **chosen.model_dump()), [file.resolve()])


def _read_table_outline(path: AnyPath, **options: Any) -> Outline:
    from toolbox.io.table.contents import read_first_cells
    from toolbox.io.table.descriptions import read_description

    chosen = TableOptions.from_given(options, "option")
    with guard_reading(path) as file:
        columns = read_first_cells(file, chosen.sheet, chosen.separator, chosen.encoding)
        if columns is None:
            return Outline()
        places = [names.find(str(options[a]), columns, "column") for a in "xy" if options.get(a)]
        described = read_description(file).fit_to(columns)
    kept = tuple(column for column in columns if column not in places)
    as_text = {names.match(name, kept) for name in chosen.text or ()}
    usable = [column for column in kept if described[column].may_predict]
    dates = tuple(
        name
        for name in usable
        if name not in as_text
        and described[name].may_hold_dates
        and look_like_dates(columns[name], chosen.date_order is not None)
    )
    predictors = tuple(name for name in usable if name not in dates)
    return Outline(kept, predictors=predictors if described.columns else None, dates=dates)


def _is_table(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _as_table(value: Any) -> Table | None:
    return name_columns(value) if _is_table(value) else None


def _write_table(table: Table, path: Path) -> None:
    from toolbox.io.table.writing import write_table

    write_table(without_sources(table), path)


def write_chart(table: Table, path: Path) -> None:
    from toolbox.plotting.charts import draw
    from toolbox.plotting.files import write_figure

    write_figure(draw(chart_of(table)), path)


def _is_raster(value: Any) -> bool:
    return isinstance(value, Map | Stack | Mapping | list | tuple) or is_array(value)


def _read_outline(read: Callable[..., Map | Stack], source: Any, **options: Any) -> Outline:
    with feedback.silence_notes():  # the run says it
        raster = read(source, **options)
    return Outline(
        raster.names, raster.grid, tuple(raster.files), has_time=any(layer.time for layer in raster.layers)
    )


register_kind(
    Kind(
        "map",
        Map,
        given_as=MapLike,
        convert=lambda value: read_map(value) if _is_raster(value) else None,
        also_takes_one=("stack",),
        read=read_map,
        reader_name="read_map",
        options=MapOptions,
        outline=partial(_read_outline, read_map),
    )
)
register_kind(
    Kind(
        "stack",
        Stack,
        given_as=StackLike,
        convert=lambda value: read_stack(value) if _is_raster(value) else None,
        also_takes=("map",),
        read=read_stack,
        reader_name="read_stack",
        options=StackOptions,
        outline=partial(_read_outline, read_stack),
    )
)
register_kind(
    Kind(
        "table",
        Table,
        holds=_is_table,
        given_as=TableLike,
        convert=_as_table,
        read=read_table,
        reader_name="read_table",
        endings=list_usual_endings("table"),
        options=TableOptions,
        outline=_read_table_outline,
        pack=pack_table,
        unpack=unpack_table,
        writers=dict.fromkeys(list_saved_endings("table"), _write_table)
        | dict.fromkeys(PICTURE, write_chart),
    )
)
register_kind(Kind("folder", Folder))
register_kind(Kind("figure", MapFigure, writers=dict.fromkeys(PICTURE, MapFigure.write)))
