"""Tables whose columns lie between runs of spaces."""

import re
import statistics
from collections.abc import Sequence

from toolbox.errors import ToolboxError
from toolbox.io.table.text.header import Row, are_names, is_number

_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"(?![^ \t])|[^ \t]+')


def as_tabs(text: str) -> str:
    """The same lines with one tab between their cells."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "\n".join("\t".join(_CELL.findall(line) if '"' in line else line.split()) for line in lines)


def are_separators(start: str) -> bool:
    """Whether the spaces in these first lines lie between columns, and not inside one column of text."""
    rows = [line.split("\t") for line in as_tabs(start).split("\n") if line]
    if len(rows) < 2 or statistics.mode(map(len, reversed(rows))) < 2:
        return False
    header, *records = rows[find_first_table_row(rows) :]
    if len(header) < 2 or not records:
        return False
    has_numbers = 2 * sum(any(map(is_number, row)) for row in records) > len(records)
    is_even = all(len(row) == len(header) for row in records)
    # Such as "Plot 1" and "Plot 2" under "Plot name".
    has_prefix = len(header) == 2 and len(records) > 1 and _is_one_word([row[0] for row in records])
    if (has_numbers and not has_prefix) or all(cell.startswith('"') for cell in header):
        return True
    if not is_even or header is not rows[0]:
        return False
    raise ToolboxError(
        f'"{" ".join(header)}" may name one column, or {len(header)} between spaces. Give the option '
        'separator: space, or separator: "," for one column.'
    )


def find_first_table_row(rows: Sequence[Row]) -> int:
    """Titles have spaces too, so the header is the first row of names that is as wide as the records."""
    usual = statistics.mode([len(row) for row in reversed(rows) if row] or [0])
    for i, row in enumerate(rows):
        is_commented = len(row) == usual + 1 and row[0] == "#"
        lacks_row_name = len(row) == usual - 1 > 0 and all(cell.startswith('"') for cell in row)
        if len(row) == usual or is_commented or lacks_row_name:
            if are_names(row):
                return i
            break
    return next((i for i, row in enumerate(rows) if row), 0)


def _is_one_word(cells: Row) -> bool:
    return len(set(cells)) == 1 and not is_number(cells[0])
