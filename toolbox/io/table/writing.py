"""Writes tables. Text never becomes a spreadsheet formula."""

import csv
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from toolbox.errors import ToolboxError
from toolbox.io.table.column_types import convert_columns
from toolbox.io.table.descriptions import (
    add_chart,
    add_hidden_sheet,
    add_to_parquet,
    as_layer_option,
    write_sidecar,
)
from toolbox.io.table.flattening import find_free_name, flatten_axes, flatten_shapes, spell_other_shapes
from toolbox.io.table.text.layout import FORMULA_START
from toolbox.parallel import threads
from toolbox.values.gaps import SETTLED
from toolbox.values.table import charts
from toolbox.values.table.description import (
    KEY,
    describe_table,
    description_of,
)
from toolbox.values.table.geometry import has_geometry, list_attribute_names

_EXCEL_ROWS = 1_048_575
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}


def write_table(table: pd.DataFrame, path: Path) -> None:
    ending = path.suffix.lower()
    recipe = table.attrs.get(charts.KEY)
    if recipe and isinstance(table.columns.name, str) and "score" not in table:
        table = table.assign(score=table.columns.name)  # A file has no other room for a heading.
    table = flatten_axes(table)
    described = description_of(table)
    if ending in (".gpkg", ".geojson") and not has_geometry(table):
        raise ToolboxError("this table has no locations. Save it as .csv, .xlsx or .parquet.")
    if ending == ".geojson" and table.crs:
        table = table.to_crs(4326)
    if ending != ".parquet":
        table, described = spell_other_shapes(table, described)
    if ending in (".csv", ".xlsx"):
        table, described = flatten_shapes(table, described)  # early, as each step copies a GeoDataFrame
    table = convert_columns(table, ending)
    table.attrs = {SETTLED: True} if table.attrs.get(SETTLED) else {}  # A user's own may be of any type.
    text = add_chart(describe_table(table, described).attrs.get(KEY), recipe)
    if ending == ".csv":
        _write_csv(table, path)
        if text:
            write_sidecar(text, path)
    elif ending == ".xlsx":
        _write_workbook(table, path, text)
    elif ending == ".parquet":
        table.to_parquet(path, index=False)
        if text and recipe:
            add_to_parquet(text, path)
    else:
        _write_vector(table, path, text)


def _write_vector(table: pd.DataFrame, path: Path, description: str | None) -> None:
    from pyogrio.errors import DataLayerError, DataSourceError

    # A GeoPackage would take a column named fid or geom for one of its own.
    own = {
        "FID": find_free_name("fid", table),
        "GEOMETRY_NAME": find_free_name("geom", table[list_attribute_names(table)]),
    }
    key = own if path.suffix.lower() == ".gpkg" else {}
    noted = as_layer_option(description, path) if description else {}
    content = BytesIO()  # on a disk, GDAL would keep quiet about writes that fail
    try:
        table.to_file(
            content, driver=_DRIVERS[path.suffix.lower()], layer=path.stem, layer_options=key, **noted
        )
    except (DataLayerError, DataSourceError) as error:
        raise ToolboxError(
            f"this format cannot hold the table ({error}). Rename that column, or use .parquet."
        ) from None
    path.write_bytes(content.getbuffer())


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    def as_text(column: Any) -> Any:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return column
        return pc.replace_substring_regex(column, f"^({FORMULA_START})", r"'\1")

    columns = [as_text(pa.array(table[name], from_pandas=True)) for name in table]
    header = as_text(pa.array(list(table), pa.string())).to_pylist()
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(header)
    whole = pa.table(columns, names=header)

    def format_lines(rows: slice) -> Any:
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(whole[rows], sink, pyarrow.csv.WriteOptions(include_header=False))
        return sink.getvalue()

    with path.open("ab") as records:
        records.writelines(
            threads.map_in_threads(format_lines, threads.split_among_threads(len(whole), 2000, 20_000))
        )


def _write_workbook(table: pd.DataFrame, path: Path, description: str | None) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(table) > _EXCEL_ROWS:
        raise ToolboxError(f"a sheet holds {_EXCEL_ROWS:,} records at most. Save it as .parquet.")
    try:
        with pd.ExcelWriter(path, engine="openpyxl") as book:
            table.to_excel(book, index=False)
            for row in book.sheets["Sheet1"].iter_rows():
                for cell in row:
                    if cell.data_type in "fe":  # openpyxl takes such text for a formula or an error
                        cell.data_type = "s"
            if description:
                add_hidden_sheet(description, book.book)
    except (IllegalCharacterError, ValueError) as error:
        raise ToolboxError(f"Excel cannot hold this table ({error}). Save it as .csv.") from None
