"""Turns a table of text cells into numbers and text, without guessing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.io.table.text.header import FORMULA_START
from toolbox.io.table.text.numbers import NumberReader, StrayText
from toolbox.io.table.text.totals import ends_in_total
from toolbox.parallel import threads

_MANY_ROWS = 5000


@dataclass(frozen=True)
class TextCells:
    columns: dict[str, Any]
    """Each is an array of Arrow strings."""
    lines: NDArray[np.int64]
    """The line of each row, for messages."""
    separator: str | None = None
    stored: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """By column, the cells that a workbook holds as numbers."""

    def rows(self, kept: NDArray[np.bool_]) -> "TextCells":
        columns = {name: column.filter(kept) for name, column in self.columns.items()}
        stored = {name: mask[kept] for name, mask in self.stored.items()}
        return TextCells(columns, self.lines[kept], self.separator, stored)


def split_into_columns(rows: Sequence[Sequence[str]], width: int) -> list[Any]:
    padded = zip_longest([""] * width, *rows, fillvalue="")
    return [pa.array(column[1:], pa.large_string()) for column in padded]


def name_columns(header: Sequence[str], columns: Sequence[Any]) -> dict[str, Any]:
    """Return the columns by name, with their cells trimmed."""
    named = {}
    for i, column in enumerate(_choose_mapper(len(columns[0]))(_trim, columns)):
        name = header[i] if i < len(header) else ""
        if not name and column.null_count == len(column):
            continue
        if not name and i == 0 and pc.all(pc.utf8_is_decimal(column)).as_py():
            feedback.note("Skipped the first column: it has no name and holds row numbers.")
        elif not name:
            raise ToolboxError(
                f"column {i + 1} holds values, such as {column.drop_null()[0].as_py()!r}, but has "
                "no name in the header. Name it, look for a stray separator, or give the option separator."
            )
        else:
            named[name] = column
    return named


def parse_table(cells: TextCells, decimal: str | None, text: Sequence[str]) -> pd.DataFrame:
    columns = cells.columns.values()
    if all(column.null_count for column in columns):
        cells = cells.rows(np.any([column.is_valid().to_numpy(False) for column in columns], axis=0))
    as_text = [names.find(name, cells.columns, "column") for name in text]
    try:
        table = _parse_columns(cells, decimal, as_text)
    except StrayText as stray:
        if not _labels_a_total(stray, cells, decimal, as_text):
            raise
    else:
        if not ends_in_total(table):
            is_full = any(dtype.kind in "ib" for dtype in table.dtypes)  # Such a column has no gap.
            return table if is_full else table.dropna(how="all", ignore_index=True)
    feedback.note(f"Skipped the last row, on line {cells.lines[-1]}: it holds the totals of the others.")
    records = cells.rows(cells.lines != cells.lines[-1])
    return _parse_columns(records, decimal, as_text).dropna(how="all", ignore_index=True)


def _parse_columns(cells: TextCells, decimal: str | None, as_text: Sequence[str]) -> pd.DataFrame:
    reader = NumberReader(cells.columns, cells.lines, cells.stored, cells.separator, decimal)

    def parse_column(name: str) -> Any:
        values = None if name in as_text else reader.read(name)
        if values is None:
            return _unescape(cells.columns[name])
        return values

    header = list(cells.columns)
    return pa.table(list(_choose_mapper(len(cells.lines))(parse_column, header)), header).to_pandas()


def _labels_a_total(stray: StrayText, cells: TextCells, decimal: str | None, as_text: Sequence[str]) -> bool:
    """Whether the text among numbers is the label of a last row of totals, as under numbered plots."""
    if stray.row != len(cells.lines) - 1:
        return False
    column = cells.columns[stray.column]
    emptied = {stray.column: pc.if_else(cells.lines == cells.lines[-1], None, column)}
    with suppress(StrayText):
        table = _parse_columns(replace(cells, columns=cells.columns | emptied), decimal, as_text)
        label = column[-1].as_py()
        return not label[0].isdigit() and ends_in_total(table, label)
    return False


def _choose_mapper(rows: int) -> Any:
    return threads.map_in_threads if rows > _MANY_ROWS else map


def _unescape(column: Any) -> Any:
    if not pc.any(pc.starts_with(column, "'")).as_py():  # This is far quicker than the pattern.
        return column
    return pc.replace_substring_regex(column, f"^'({FORMULA_START})", r"\1")


def _trim(column: Any) -> Any:
    if _may_hold_spaces(column):  # Trimming copies the whole column.
        column = pc.utf8_trim_whitespace(column)
    is_empty = pc.equal(column, "")
    return pc.if_else(is_empty, None, column) if pc.any(is_empty).as_py() else column


def _may_hold_spaces(column: Any) -> bool:
    """As signed numbers, no byte of any white space is above that of a space."""
    texts = (chunk.buffers()[2] or b"" for chunk in getattr(column, "chunks", [column]))
    return any(np.frombuffer(text, np.int8).min(initial=127) <= ord(" ") for text in texts)
