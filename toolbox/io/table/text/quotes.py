"""Finds out what the quotes in a text table mean."""

import csv
import io
import re
import statistics
from collections.abc import Sequence
from itertools import islice

from toolbox.errors import ToolboxError
from toolbox.io.table.text.header import ROWS_LOOKED_AT, Row, is_number

BARE_MISSING = "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"
"""What programs that quote all their text write, without quotes, for a missing value."""
QUOTED = "\ue000"
"""`read_marked_rows` puts this before each cell that was in quotes."""
_QUOTES_LOOKED_AT = 1000
_IN_QUOTES = r'"[^"]*+(?:""[^"]*+)*+"'


def read_first_rows(text: str, separator: str, quoting: bool = True) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
    )
    rows, ends = [], []
    try:
        for row in islice(reader, ROWS_LOOKED_AT):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # with the wrong separator, a quote may never close
        pass
    return rows, ends


def read_marked_rows(text: str, separator: str) -> list[list[str]]:
    cell = rf"(?<![^{re.escape(separator)}\r\n]) *{_IN_QUOTES}"
    return read_first_rows(re.sub(cell, lambda found: f'"{QUOTED}{found[0].lstrip()[1:]}', text), separator)[
        0
    ]


def quotes_enclose_cells(text: str, start: str, separator: str) -> bool:
    """False for a file between tabs whose quotes are part of its text. `start` is its first lines."""
    if '"' not in text:
        return True
    width = _find_usual_width(start, separator)
    edge = rf"[^{re.escape(separator)}\r\n]"
    # A whole cell in quotes fills the group. Any other quote is a stray.
    quotes = re.compile(rf'"(?:(?<!{edge}")(?<!{edge} ")([^"]*+(?:""[^"]*+)*+)" *(?!{edge}))?')
    enclosed = strays = end = 0
    swallowing = []
    for found in islice(quotes.finditer(text), _QUOTES_LOOKED_AT):
        end = found.end()
        if found[1] is None:
            strays += 1
        elif records := _count_swallowed_records(text, found, separator, width):
            swallowing.append((found.start(), records))
        else:
            enclosed += 1
    if separator == "\t":
        strays += len(swallowing)
        return not strays or enclosed > max(strays, text.count("\n", 0, end) / 2)
    for position, records in swallowing:
        if records > 2 and width > 2 and not enclosed:
            line = text.count("\n", 0, position) + 1
            raise ToolboxError(
                f"line {line}: a quote opens here and joins {records:,} lines that look like records. "
                "Remove it, or put its cell in quotes and double it."
            )
    return True


def _find_usual_width(start: str, separator: str) -> int:
    """The number of columns, from lines without quotes if there are any, as a quoted cell may span lines."""
    lines = [line for line in start.splitlines() if separator in line]
    plain = [line.count(separator) for line in lines if '"' not in line]
    return 1 + max(statistics.multimode(plain) or [line.count(separator) for line in lines] or [0])


def _count_swallowed_records(text: str, cell: re.Match[str], separator: str, width: int) -> int:
    """How many lines a quoted cell spoils that are whole records if its quotes are text."""
    if separator not in cell[1] and "\n" not in cell[1]:
        return 0
    first, last = text.rfind("\n", 0, cell.start()) + 1, text.find("\n", cell.end())
    widths = [line.count(separator) + 1 for line in text[first : last if last >= 0 else None].split("\n")]
    whole = widths.count(width)
    return whole if max(widths) == width > 1 and whole >= min(2, len(widths)) else 0


def find_quoted_columns(rows: Sequence[Row], separator: str) -> list[int]:
    """The columns in which a bare NA is missing, because text would have been quoted.

    `rows` are the header and the first records, from `read_marked_rows`.
    """
    header, *records = rows or [[]]

    def is_quoted_without_need(cell: str) -> bool:
        return cell.startswith(QUOTED) and not any(sign in cell for sign in (separator, '"', "\n"))

    def is_bare_text(cell: str) -> bool:
        return not cell.startswith(QUOTED) and cell.strip() not in ("", *BARE_MISSING) and not is_number(cell)

    quoted = [cell for row in records for cell in row if cell.startswith(QUOTED)]
    if not quoted or not any(map(is_quoted_without_need, [*header, *quoted])):
        return []
    bare = {i for row in records for i, cell in enumerate(row) if is_bare_text(cell)}
    return [i for i in range(len(header)) if i not in bare]


def without_bare_missing(text: str, separator: str) -> str:
    edge = rf"[^{re.escape(separator)}\r\n]"
    missing = "|".join(map(re.escape, BARE_MISSING))
    cell = rf"(?<!{edge}) *(?:({_IN_QUOTES})|(?:{missing}) *(?!{edge}))"
    return re.sub(cell, lambda found: found[1] or '""', text)
