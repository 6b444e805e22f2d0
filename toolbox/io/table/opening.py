"""Opens table files as DataFrames."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.io.links import check_vector
from toolbox.io.table.descriptions import find_text_columns, read_chart, read_description, read_text_in_layer
from toolbox.io.table.formats import WORKBOOK_ENDINGS, is_delimited
from toolbox.io.table.locations import correct_crs, with_locations
from toolbox.io.table.long_ids import restore_long_ids, with_gaps
from toolbox.io.table.packed import unpack_table
from toolbox.io.table.sheets import choose_part
from toolbox.io.table.text.layout import layout_of
from toolbox.io.table.text_file import read_text_table
from toolbox.io.table.workbook import read_workbook
from toolbox.values.exact import EXACT_BELOW
from toolbox.values.gaps import SETTLED, NoData, find_gaps
from toolbox.values.table import charts
from toolbox.values.table.description import KEY, describe_table


def open_table(
    path: Path,
    x: str | None,
    y: str | None,
    crs: str | int | None,
    assign_crs: str | int | None,
    sheet: str | None,
    separator: str | None,
    encoding: str | None,
    decimal: str | None,
    text: list[str] | None,
    nodata: NoData,
) -> pd.DataFrame:
    with unpack_table(path, sheet) as (file, part):
        ending = file.suffix.lower()
        if is_delimited(file):
            layout = layout_of(file, separator, encoding)
            table = read_text_table(
                layout, decimal, [*(text or ()), *find_text_columns(file, None, layout.header)]
            )
        elif ending in WORKBOOK_ENDINGS:
            table = read_workbook(file, part, decimal, text or [])
        elif ending == ".parquet":
            table = _read_parquet(file)
        else:
            table = _read_vector(file, part, encoding)
        embedded = table.attrs.pop(KEY, None)
        described, recipe = read_description(file, embedded).fit_to(table.columns), read_chart(file, embedded)
    for name in table.select_dtypes("number", exclude="timedelta"):
        column = table[name]
        is_plain = isinstance(column.dtype, np.dtype)  # which needs no copy
        values = column.to_numpy() if is_plain else column.to_numpy(np.float64, na_value=np.nan)
        missing = find_gaps(values, False, (), nodata, f'the column "{name}"')
        if nodata is not None and missing.any():
            table[name] = with_gaps(column, missing)
    if crs is None and x and y and [described[names.match(a, table) or a].role for a in (x, y)] == ["x", "y"]:
        crs = described.crs
    table = with_locations(table if assign_crs is None else correct_crs(table, assign_crs), x, y, crs)
    table.attrs |= {} if nodata is None else {SETTLED: True}
    table.attrs |= {charts.KEY: recipe} if recipe else {}
    return describe_table(table, described)


@contextmanager
def explain_parquet_errors() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise ToolboxError(f"it is no Parquet file, or is damaged ({error}). Save it again.") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    with explain_parquet_errors():
        schema = pyarrow.parquet.read_schema(path)
        if b"geo" in (schema.metadata or {}):
            import geopandas

            table = geopandas.read_parquet(path)
        else:
            table = pd.read_parquet(path)
        if text := (schema.metadata or {}).get(KEY.encode()):
            table.attrs[KEY] = text.decode(errors="replace")
        whole = [field.name for field in schema if pa.types.is_integer(field.type)]
        return restore_long_ids(
            table, whole, lambda name: pyarrow.parquet.read_table(path, columns=[name])[0]
        )


def _read_vector(path: Path, layer: str | None, encoding: str | None) -> pd.DataFrame:
    import pyogrio

    with open_vector_layers(path) as layers:
        layer = choose_part(layers, layer, "layer")
        source = {"layer": layer, "encoding": encoding}
        table = pyogrio.read_dataframe(path, **source)
        table.attrs[KEY] = read_text_in_layer(path, layer)
        if not (table.select_dtypes("float64").abs().max() >= EXACT_BELOW).any():
            return table
        info = pyogrio.read_info(path, **source)
        whole = [name for name, dtype in zip(info["fields"], info["dtypes"], strict=True) if dtype == "int64"]
        return restore_long_ids(
            table, whole, lambda name: pyogrio.read_arrow(path, columns=[name], **source)[1][name]
        )


@contextmanager
def open_vector_layers(path: Path) -> Iterator[list[str]]:
    """The names of its layers. A failure to read it inside is put into the user's words."""
    import pyogrio

    check_vector(path)
    try:
        yield [name for name, _ in pyogrio.list_layers(path) if name != "layer_styles"]
    except UnicodeDecodeError:
        raise ToolboxError(
            "its text is not in the encoding that it declares or that is given. Give the right one with "
            "the option encoding."
        ) from None
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        raise ToolboxError(
            "it cannot be read as a table, or a file that belongs to it is missing. Save it as CSV, Excel "
            "(.xlsx), Parquet, GeoPackage, shapefile or GeoJSON."
        ) from None
