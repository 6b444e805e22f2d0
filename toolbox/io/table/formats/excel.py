"""Excel workbooks. The description lies in a hidden sheet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.io.table.descriptions import find_text_columns
from toolbox.io.table.formats import CellLimits, Reading, TableHandler
from toolbox.io.table.packed import check_unpacked_size
from toolbox.io.table.sheets import choose_part
from toolbox.io.table.text.header import ROWS_LOOKED_AT, find_header, make_header_names
from toolbox.values.base import Table
from toolbox.values.table.dates import find_plain_days

_MOST_RECORDS = 1_048_575
_HIDDEN_SHEET, _CELL_CHARACTERS = "toolbox description", 30_000


class Excel(TableHandler):
    has_sheets = True
    limits = CellLimits(
        "Excel",
        whole_below=10**15,
        refused_characters=r"[\x00-\x08\x0b\x0c\x0e-\x1f]",
        longest_text=32_767,
        counts_milliseconds=True,
        first_year=1900,
        time_zones="none",
    )

    def read(self, path: Path, reading: Reading) -> tuple[Table, str | None]:
        from toolbox.io.table.text.cell_values import TextCells, name_columns, parse_table, split_into_columns

        values, description = _read_values(path, reading.sheet)
        rows = _as_text(values)
        position = find_header(rows[:ROWS_LOOKED_AT])
        header, records = make_header_names(rows[position]), values[position + 1 :]
        columns = name_columns(header, split_into_columns(rows[position + 1 :], len(header)))
        stored = {
            name: np.array([i < len(row) and type(row[i]) in (int, float) for row in records], bool)
            for i, name in enumerate(header)
            if name
        }
        cells = TextCells(columns, position + 2 + np.arange(len(records)), stored=stored)
        text = [*reading.text, *find_text_columns(path, description, columns)]
        return parse_table(cells, reading.decimal, text), description

    def list_sheets(self, path: Path) -> list[str]:
        with _open_book(path) as book:
            return _list_filled_sheets(book)

    def list_columns(self, path: Path, reading: Reading) -> list[str]:
        rows = _as_text(_read_values(path, reading.sheet, ROWS_LOOKED_AT)[0])
        return [name for name in make_header_names(rows[find_header(rows)]) if name]

    def write(self, table: Table, path: Path, description: str | None) -> None:
        from openpyxl.utils.exceptions import IllegalCharacterError
        from pandas import ExcelWriter

        if len(table) > _MOST_RECORDS:
            raise ToolboxError(f"a sheet holds {_MOST_RECORDS:,} records at most. Save it as .parquet.")
        try:
            with ExcelWriter(path, engine="openpyxl") as book:
                table.assign(**find_plain_days(table)).to_excel(book, index=False)
                for row in book.sheets["Sheet1"].iter_rows():
                    for cell in row:
                        if cell.data_type in "fe":  # openpyxl takes such text for a formula or an error.
                            cell.data_type = "s"
                if description:
                    _add_description(description, book.book)
        except (IllegalCharacterError, ValueError) as error:
            raise ToolboxError(f"Excel cannot hold this table ({error}). Save it as .csv.") from None

    def check_replaceable(self, path: Path) -> None:
        if len(sheets := _read_sheet_names(path)) > 1:
            raise ToolboxError(
                f"{path} has the sheets {names.quote_names(sheets)}, and saving would leave only one. "
                "Choose another name, or delete the workbook first."
            )


def _add_description(text: str, book: Any) -> None:
    sheet = book.create_sheet(_HIDDEN_SHEET)
    sheet.sheet_state = "veryHidden"
    for start in range(0, len(text), _CELL_CHARACTERS):
        sheet.append([f"|{text[start : start + _CELL_CHARACTERS]}|"])  # With the bars, it is no formula.


def _read_description(book: Any) -> str | None:
    return "".join(str(row[0])[1:-1] for row in book[_HIDDEN_SHEET].values) if _HIDDEN_SHEET in book else None


def _read_sheet_names(path: Path) -> list[str]:
    from openpyxl.reader.excel import ExcelReader

    with suppress(OSError, KeyError, ValueError, BadZipFile), path.open("rb") as file:
        reader = ExcelReader(file, read_only=True)
        reader.read_manifest()
        reader.read_workbook()
        return [sheet.name for sheet in reader.parser.sheets if sheet.name != _HIDDEN_SHEET]
    return []


def _as_text(values: list[Sequence[Any]]) -> list[list[str]]:
    return [["" if cell is None else str(cell) for cell in row] for row in values]


def _read_values(
    path: Path, sheet: str | None, most: int | None = None
) -> tuple[list[Sequence[Any]], str | None]:
    """Read the first rows of the sheet, and the description that the workbook holds."""
    with _open_book(path) as book:
        page = book[choose_part(book.sheetnames if sheet else _list_filled_sheets(book), sheet, "sheet")]
        return list(islice(page.values, most)), _read_description(book)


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
    """List the visible sheets that hold a table, or else those that hold anything."""
    visible = [page for page in book.worksheets if page.sheet_state == "visible"]
    filled = [page for page in visible if any(map(any, page.values))]
    return [page.title for page in [page for page in filled if any(map(_is_wide, page.values))] or filled]


def _is_wide(row: Sequence[Any]) -> bool:
    """A sheet of notes has one cell in each row."""
    return sum(cell is not None for cell in row) > 1
