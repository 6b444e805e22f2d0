"""Opens table files as DataFrames."""

import csv
import io
from collections.abc import Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.io import delimited
from toolbox.io.cells import typed_table
from toolbox.io.links import check_vector
from toolbox.io.locations import correct_crs, with_locations
from toolbox.paths import text_of
from toolbox.values.gaps import SETTLED, NoData, gaps


def open_table(
    path: Path,
    x: str | None,
    y: str | None,
    crs: str | int | None,
    assign_crs: str | int | None,
    sheet: str | None,
    decimal: str | None,
    text: list[str] | None,
    nodata: NoData,
) -> pd.DataFrame:
    ending = path.suffix.lower()
    if ending in delimited.ENDINGS:
        table = _delimited(path, decimal, text or [])
    elif ending in (".xlsx", ".xlsm"):
        table = _workbook(path, sheet, decimal, text or [])
    elif ending == ".parquet":
        table = _parquet(path)
    else:
        table = _vector(path, sheet)
    for name in table.select_dtypes("number", exclude="timedelta"):
        column = table[name]
        is_plain = isinstance(column.dtype, np.dtype)  # which needs no copy
        values = column.to_numpy() if is_plain else column.to_numpy(np.float64, na_value=np.nan)
        missing = gaps(values, False, (), nodata, f'the column "{name}"')
        if nodata is not None and missing.any():
            table[name] = table[name].mask(missing)
    table = with_locations(table if assign_crs is None else correct_crs(table, assign_crs), x, y, crs)
    table.attrs |= {} if nodata is None else {SETTLED: True}
    return table


def _delimited(path: Path, decimal: str | None, text: Sequence[str]) -> pd.DataFrame:
    content = text_of(path)
    layout = delimited.layout_of(content)
    before = sum(map(len, islice(io.StringIO(content[: 2**21], newline=""), layout.header_end)))
    likely = None if layout.separator == ";" else "."
    listed = {names.match(name, layout.header) for name in text}
    fractions = {i for i in layout.fractions if (decimal or likely) == "." and layout.header[i] not in listed}
    columns, lines = _split(content, before, layout, fractions)
    return typed_table(layout.header, columns, lines, decimal, likely, text)


def _split(content: str, start: int, layout: delimited.Layout, fractions: set[int]) -> tuple[list[Any], Any]:
    """The records' cells by column, and their line numbers. `fractions` are read as floats if all are so."""
    # Arrow's reader is ten times as fast, but takes only even rows and tidy quotes.
    has_quotes = content.find('"', start) >= 0
    if not has_quotes or (
        content.count('"', start) % 2 == 0 and content.find(f'{layout.separator} "', start) < 0
    ):
        types = {
            str(i): pa.float64() if i in fractions else pa.large_string() for i in range(len(layout.header))
        }
        try:
            table = pyarrow.csv.read_csv(
                pa.scalar(content, pa.large_string()).as_buffer()[len(content[:start].encode()) :],
                pyarrow.csv.ReadOptions(column_names=list(types)),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator, newlines_in_values=has_quotes, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=["", "NA"]),
            )
        except pa.ArrowInvalid:
            if fractions:
                return _split(content, start, layout, set())
        else:
            return table.columns, layout.header_end + 1 + np.arange(len(table))
    reader = csv.reader(
        io.StringIO(content[start:], newline=""),
        delimiter=layout.separator,
        skipinitialspace=True,
        strict=True,
    )
    rows = []
    lines: list[int] = []
    try:
        for row in reader:
            rows.append(row)
            lines.append(layout.header_end + reader.line_num)
    except csv.Error as error:
        line = (lines[-1] if lines else layout.header_end) + 1
        raise ToolboxError(f"line {line}: a quote is out of place ({error}). Correct it.") from None
    return _by_column(rows, len(layout.header)), np.array(lines, np.int64)


def _by_column(rows: Sequence[Sequence[str]], width: int) -> list[Any]:
    padded = zip_longest([""] * width, *rows, fillvalue="")
    return [pa.array(column[1:], pa.large_string()) for column in padded]


def _workbook(path: Path, sheet: str | None, decimal: str | None, text: Sequence[str]) -> pd.DataFrame:
    import openpyxl

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {page.title: page for page in book.worksheets if page.sheet_state == "visible"}
            for page in sheets.values():
                page.reset_dimensions()
            filled = [name for name, page in sheets.items() if any(map(any, page.values))]
            tables = [name for name in filled if any(map(_is_wide, sheets[name].values))]
            page = book[_one_of(book.sheetnames if sheet else tables or filled, sheet, "sheet")]
            rows = [["" if cell is None else str(cell) for cell in row] for row in page.values]
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ToolboxError(f"it is no Excel workbook, or is damaged ({error}). Save it again.") from None
    position = delimited.header_position(rows[:200])
    header, records = delimited.header_names(rows[position]), rows[position + 1 :]
    lines = position + 2 + np.arange(len(records))
    return typed_table(header, _by_column(records, len(header)), lines, decimal, ".", text)


def _is_wide(row: Sequence[Any]) -> bool:
    """A sheet of notes has one cell in each row."""
    return sum(cell is not None for cell in row) > 1


def _parquet(path: Path) -> pd.DataFrame:
    try:
        if b"geo" not in (pyarrow.parquet.read_schema(path).metadata or {}):
            return pd.read_parquet(path)
        import geopandas

        return geopandas.read_parquet(path)
    except pa.ArrowException as error:
        raise ToolboxError(f"it is no Parquet file, or is damaged ({error}). Save it again.") from None


def _vector(path: Path, layer: str | None) -> pd.DataFrame:
    import pyogrio

    check_vector(path)
    try:
        layers = [name for name, _ in pyogrio.list_layers(path) if name != "layer_styles"]
        return pyogrio.read_dataframe(path, layer=_one_of(layers, layer, "layer"))
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        raise ToolboxError(
            "it cannot be read as a table. Save it as CSV, Excel (.xlsx), Parquet, GeoPackage, "
            "shapefile or GeoJSON."
        ) from None


def _one_of(parts: Sequence[str], chosen: str | None, what: str) -> str:
    if chosen is not None:
        return names.find(chosen, parts, what)
    if len(parts) != 1:
        raise ToolboxError(
            f"it has {names.counted(len(parts), what)} with data: {names.listed(parts)}. "
            "Choose one with the option sheet."
        )
    return parts[0]
