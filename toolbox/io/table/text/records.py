"""Splits the records of a text table into columns, and reads them."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.io.table.text.cell_values import TextCells, name_columns, parse_table, split_into_columns
from toolbox.io.table.text.layout import TextLayout
from toolbox.io.table.text.quotes import BARE_MISSING, without_bare_missing

Split = tuple[list[Any], NDArray[np.int64]]
"""The records' cells by column, and their line numbers."""


def read_text_table(layout: TextLayout, decimal: str | None, text: Sequence[str]) -> pd.DataFrame:
    columns, lines = _split_with_arrow(layout) or _split_with_csv(layout)
    cells = TextCells(name_columns(layout.header, columns), lines, layout.separator)
    return parse_table(cells, decimal, text)


def _split_with_arrow(layout: TextLayout) -> Split | None:
    """This is ten times as fast as the module csv, but it needs even rows and tidy quotes."""
    text, start = layout.text, layout.records_start
    has_quotes = layout.quoting and text.find('"', start) >= 0
    if has_quotes and (text.count('"', start) % 2 or text.find(f'{layout.separator} "', start) >= 0):
        return None
    records = pa.scalar(text, pa.large_string()).as_buffer()[len(text[:start].encode()) :]
    types = {str(i): pa.large_string() for i in range(len(layout.header))}

    def read(**conversion: Any) -> Any:
        return pyarrow.csv.read_csv(
            records,
            pyarrow.csv.ReadOptions(column_names=list(types)),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if layout.quoting else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=["", *BARE_MISSING], **conversion),
        )

    try:
        is_quoted = bool(layout.quoted_text)
        table = read(strings_can_be_null=is_quoted, quoted_strings_can_be_null=not is_quoted)
    except pa.ArrowInvalid:
        return None
    columns = dict(zip(types, table.columns, strict=True))
    # Arrow empties a bare NA in every column or in none, so those that keep it are read again.
    others = [name for name in types if int(name) not in layout.quoted_text]
    if emptied := [name for name in others if columns[name].null_count]:
        columns.update(zip(emptied, read(include_columns=emptied).columns, strict=True))
    return list(columns.values()), layout.header_end + 1 + np.arange(len(table))


def _split_with_csv(layout: TextLayout) -> Split:
    records = layout.text[layout.records_start :]
    columns, lines = _split_records(records, layout)
    if layout.quoted_text and any(missing in records for missing in BARE_MISSING):
        emptied, _ = _split_records(without_bare_missing(records, layout.separator), layout)
        columns = [emptied[i] if i in layout.quoted_text else column for i, column in enumerate(columns)]
    return columns, lines


def _split_records(records: str, layout: TextLayout) -> Split:
    reader = csv.reader(
        io.StringIO(records, newline=""),
        delimiter=layout.separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if layout.quoting else csv.QUOTE_NONE,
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
    width = len(layout.header)
    for line, row in zip(lines, rows, strict=True) if layout.is_spaced else ():
        if row and len(row) != width:
            raise ToolboxError(
                f"line {line} has {names.format_count(len(row), 'value')} between spaces, but the header has "
                f"{width}. Write NA for a missing value and put text with spaces in quotes. If spaces do "
                "not separate the columns, give the option separator."
            )
    return split_into_columns(rows, width), np.array(lines, np.int64)
