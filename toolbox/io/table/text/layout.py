"""Finds the layout of a text table as people save it: its separator, quotes and header."""

import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from toolbox.base.paths import text_of
from toolbox.errors import ToolboxError
from toolbox.io.table.text import quotes, spaces
from toolbox.io.table.text.header import ROWS_LOOKED_AT, count_filled, find_header, make_header_names
from toolbox.io.table.text.separators import find_separator

_CHARACTERS_LOOKED_AT = 2**21


@dataclass(frozen=True)
class TextLayout:
    text: str
    """The whole file, with tabs in place of spaces that separate."""
    separator: str
    is_spaced: bool
    """Spaces separated the cells, so none can have been left empty."""
    quoting: bool
    """Quotes enclose cells, and are not part of the text."""
    header: list[str]
    """A name for each column; empty where it has none."""
    header_end: int
    """How many lines come before the records."""
    records_start: int
    """How many characters come before the records."""
    quoted_text: list[int]
    """The columns in which a bare NA is missing."""


def layout_of(path: Path, separator: str | None, encoding: str | None) -> TextLayout:
    text = text_of(path, encoding)
    start = "".join(_read_first_lines(text))
    if start.count("\0") > len(start) / 10:
        raise ToolboxError("it is full of zero bytes. If it is UTF-16, give the option encoding: utf-16-le.")
    separator = separator or find_separator(start)
    is_spaced = separator == " "
    if is_spaced:
        text, separator = spaces.as_tabs(text), "\t"
    lines = _read_first_lines(text)
    start = "".join(lines)
    quoting = quotes.quotes_enclose_cells(text, start, separator)
    rows, ends = quotes.read_first_rows(start, separator, quoting)
    titles = spaces.find_first_table_row(rows) if is_spaced else 0
    marked = quotes.read_marked_rows(start, separator) if quoting and '"' in start else []
    if _lacks_name_for_row_names(marked):
        position, rows[0], marked[0] = 0, ["", *rows[0]], ["", *marked[0]]
    else:
        position = find_header([[]] * titles + rows[titles:])
    header, records = make_header_names(rows[position]), rows[position + 1 : position + 20]
    if is_spaced and header[0] == "#" and any(0 < len(row) < len(header) for row in records):
        header = header[1:]
    return TextLayout(
        text=text,
        separator=separator,
        is_spaced=is_spaced,
        quoting=quoting,
        header=header,
        header_end=ends[position],
        records_start=sum(map(len, lines[: ends[position]])),
        quoted_text=quotes.find_quoted_columns(marked[position:], separator),
    )


def _read_first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:_CHARACTERS_LOOKED_AT], newline=""), ROWS_LOOKED_AT))


def _lacks_name_for_row_names(marked: list[list[str]]) -> bool:
    """R's write.table begins each record with a quoted row name, and gives that column no header cell."""
    header, *records = [*marked[:1], *filter(count_filled, marked[1:20])] or [[]]
    if not header or not records or any(len(row) != len(header) + 1 or not row[-1] for row in records):
        return False
    return all(cell.startswith(quotes.QUOTED) for cell in (*header, *(row[0] for row in records)))
