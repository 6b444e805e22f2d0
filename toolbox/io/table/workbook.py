"""Reads a sheet of an Excel workbook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from toolbox.errors import ToolboxError
from toolbox.io.cells import Cells, by_column, named_columns, typed_table
from toolbox.io.table.descriptions import text_in_workbook
from toolbox.io.table.header import ROWS_LOOKED_AT, header_names, header_position
from toolbox.io.table.packed import check_unpacked_size
from toolbox.io.table.sheets import choose_part
from toolbox.values.table.description import KEY


def read_workbook(path: Path, sheet: str | None, decimal: str | None, text: Sequence[str]) -> pd.DataFrame:
    values, description = _values(path, sheet)
    rows = [["" if cell is None else str(cell) for cell in row] for row in values]
    position = header_position(rows[:ROWS_LOOKED_AT])
    header, records = header_names(rows[position]), values[position + 1 :]
    columns = named_columns(header, by_column(rows[position + 1 :], len(header)))
    stored = {
        name: np.array([i < len(row) and type(row[i]) in (int, float) for row in records], bool)
        for i, name in enumerate(header)
        if name
    }
    table = typed_table(Cells(columns, position + 2 + np.arange(len(records)), stored=stored), decimal, text)
    table.attrs[KEY] = description
    return table


def _values(path: Path, sheet: str | None) -> tuple[list[Sequence[Any]], str | None]:
    """The rows of the sheet, and the description that the workbook holds."""
    import openpyxl

    try:
        with ZipFile(path) as archive:
            check_unpacked_size(sum(info.file_size for info in archive.infolist()))
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {page.title: page for page in book.worksheets if page.sheet_state == "visible"}
            for page in sheets.values():
                page.reset_dimensions()
            filled = [name for name, page in sheets.items() if any(map(any, page.values))]
            tables = [name for name in filled if any(map(_is_wide, sheets[name].values))]
            page = book[choose_part(book.sheetnames if sheet else tables or filled, sheet, "sheet")]
            return list(page.values), text_in_workbook(book)
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ToolboxError(f"it is no Excel workbook, or is damaged ({error}). Save it again.") from None


def _is_wide(row: Sequence[Any]) -> bool:
    """A sheet of notes has one cell in each row."""
    return sum(cell is not None for cell in row) > 1
