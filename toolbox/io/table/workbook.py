"""Reads a sheet of an Excel workbook."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from toolbox.errors import ToolboxError
from toolbox.io.table.descriptions import find_text_columns, read_text_in_workbook
from toolbox.io.table.packed import check_unpacked_size
from toolbox.io.table.sheets import choose_part
from toolbox.io.table.text.cell_values import TextCells, name_columns, parse_table, split_into_columns
from toolbox.io.table.text.header import ROWS_LOOKED_AT, find_header, make_header_names
from toolbox.values.table.description import KEY


def read_workbook(path: Path, sheet: str | None, decimal: str | None, text: Sequence[str]) -> pd.DataFrame:
    values, description = _read_values(path, sheet)
    rows = _as_text(values)
    position = find_header(rows[:ROWS_LOOKED_AT])
    header, records = make_header_names(rows[position]), values[position + 1 :]
    columns = name_columns(header, split_into_columns(rows[position + 1 :], len(header)))
    stored = {
        name: np.array([i < len(row) and type(row[i]) in (int, float) for row in records], bool)
        for i, name in enumerate(header)
        if name
    }
    text = [*text, *find_text_columns(path, description, columns)]
    table = parse_table(
        TextCells(columns, position + 2 + np.arange(len(records)), stored=stored), decimal, text
    )
    table.attrs[KEY] = description
    return table


def list_workbook_sheets(path: Path) -> list[str]:
    """Those with data."""
    with _open_book(path) as book:
        return _list_filled_sheets(book)


def read_workbook_columns(path: Path, sheet: str | None) -> list[str]:
    rows = _as_text(_read_values(path, sheet, ROWS_LOOKED_AT)[0])
    return [name for name in make_header_names(rows[find_header(rows)]) if name]


def _as_text(values: list[Sequence[Any]]) -> list[list[str]]:
    return [["" if cell is None else str(cell) for cell in row] for row in values]


def _read_values(
    path: Path, sheet: str | None, most: int | None = None
) -> tuple[list[Sequence[Any]], str | None]:
    """The first rows of the sheet, and the description that the workbook holds."""
    with _open_book(path) as book:
        page = book[choose_part(book.sheetnames if sheet else _list_filled_sheets(book), sheet, "sheet")]
        return list(islice(page.values, most)), read_text_in_workbook(book)


@contextmanager
def _open_book(path: Path) -> Iterator[Any]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            check_unpacked_size(sum(info.file_size for info in archive.infolist()))
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()
            yield book
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ToolboxError(f"it is no Excel workbook, or is damaged ({error}). Save it again.") from None


def _list_filled_sheets(book: Any) -> list[str]:
    """The visible sheets that hold a table, or else those that hold anything."""
    visible = [page for page in book.worksheets if page.sheet_state == "visible"]
    filled = [page for page in visible if any(map(any, page.values))]
    return [page.title for page in [page for page in filled if any(map(_is_wide, page.values))] or filled]


def _is_wide(row: Sequence[Any]) -> bool:
    """A sheet of notes has one cell in each row."""
    return sum(cell is not None for cell in row) > 1
