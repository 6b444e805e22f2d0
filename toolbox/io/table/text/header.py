"""Finds the row that names the columns, below any titles."""

import re
import statistics
from collections.abc import Sequence

from toolbox.base import names
from toolbox.errors import ToolboxError

FORMULA_START = r"[=+\-@\t\r]"
"""Text that starts so is written to CSV behind an apostrophe, which reading takes off again."""
ROWS_LOOKED_AT = 200
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_YEAR = re.compile(r"(1[89]|2[01])\d\d")

Row = Sequence[str]


def find_header(rows: Sequence[Row]) -> int:
    """The first row that fills half of the columns, unless the next is a fuller row of names."""
    counts = [count_filled(row) for row in rows]
    if not any(counts):
        raise ToolboxError("it is empty. It needs a header row and records.")
    usual = max(statistics.multimode(count for count in counts if count))
    candidates = [
        i
        for i, row in enumerate(rows)
        if 2 * counts[i] >= usual and (len(row) >= usual or not any(map(is_number, row)))
    ]
    position = candidates[0]
    for following in candidates[1:]:
        # Under a header that lacks just one name, a row with years is a record.
        allows_years = counts[position] < usual - 1
        is_names = are_names(rows[following]) if allows_years else not any(map(is_number, rows[following]))
        if counts[position] >= usual or counts[following] <= counts[position] or not is_names:
            break
        position = following
    cells = [cell.strip() for cell in rows[position] if cell.strip()]
    if all(map(is_number, cells)) and not _are_labels(cells):
        raise ToolboxError(
            f"line {position + 1} holds numbers where the names of the columns should be. Add a header row."
        )
    return position


def make_header_names(row: Row) -> list[str]:
    header = [re.sub(f"^'({FORMULA_START})", r"\1", " ".join(cell.split())) for cell in row]
    if twice := names.find_repeated(name for name in header if name):
        raise ToolboxError(f"more than one column is named {names.quote_names(twice)}. Rename one.")
    return header


def are_names(row: Row) -> bool:
    """Whether the row has no numbers other than years."""
    return all(_YEAR.fullmatch(cell.strip()) for cell in row if is_number(cell))


def count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _are_labels(cells: Row) -> bool:
    """Band numbers or years, as against measurements."""
    return all(map(str.isdecimal, cells)) and [*map(int, cells)] == [
        *range(int(cells[0]), int(cells[0]) + len(cells))
    ]
