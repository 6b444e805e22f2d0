"""Finds the separator and the header row of a table as people save it."""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.io.fingerprints import of_file
from toolbox.paths import text_of

ENDINGS = (".csv", ".tsv", ".txt", ".tab")
FORMULA_START = r"[=+\-@\t\r]"
"""Text that starts so is written to CSV behind an apostrophe, which reading takes off again."""
_SEPARATORS = "\t;|,"  # the comma comes last, because it may be a decimal mark
_ROWS_LOOKED_AT = 200
_CHARACTERS_LOOKED_AT = 2**21
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_FRACTION = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    """A name for each column; empty where it has none."""
    header_end: int
    """How many lines come before the records."""
    fractions: list[int]
    """The named columns that soon hold a number such as 2.5, in which the point can only be a decimal
    mark."""


def layout_of(text: str) -> Layout:
    start = text[:_CHARACTERS_LOOKED_AT]
    readings = {each: _first_rows(start, each) for each in _SEPARATORS if each in start or each == ","}
    separator = max(readings, key=lambda separator: _regularity(readings[separator][0]))
    if not _regularity(readings[separator][0]):
        separator = ","
    rows, ends = readings[separator]
    position = header_position(rows)
    header, records = header_names(rows[position]), rows[position + 1 : position + 20]
    found = {i for row in records for i, cell in enumerate(row[: len(header)]) if _FRACTION.fullmatch(cell)}
    return Layout(separator, header, ends[position], [i for i in found if header[i]])


def column_names(path: Path) -> list[str]:
    """The editor asks at every edit, so it is read again only when the file has changed."""
    return [name for name in _header(path.resolve(), tuple(of_file(path).values())) if name]


@lru_cache(maxsize=32)
def _header(path: Path, fingerprint: tuple[object, ...]) -> list[str]:
    return layout_of(text_of(path)).header


def _first_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in islice(reader, _ROWS_LOOKED_AT):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # with the wrong separator, a quote may never close
        pass
    return rows, ends


def _regularity(rows: Sequence[Row]) -> float:
    """The share of rows that the separator splits, with a little more for splitting them evenly."""
    widths = [len(row) for row in rows if _filled(row)]
    split = Counter(width for width in widths if width > 1)
    if 2 * split.total() <= len(widths):
        return 0.0
    usual = split.most_common(1)[0][0]
    headed = any(len(row) > 1 and not any(map(_is_number, row)) for row in rows)
    return headed + split[usual] / len(widths)


def header_position(rows: Sequence[Row]) -> int:
    """The first row that fills half of the columns, unless the next is a fuller row of names."""
    counts = [_filled(row) for row in rows]
    if not any(counts):
        raise ToolboxError("it is empty. It needs a header row and records.")
    usual = max(statistics.multimode(count for count in counts if count))
    candidates = [
        i
        for i, row in enumerate(rows)
        if 2 * counts[i] >= usual and (len(row) >= usual or not any(map(_is_number, row)))
    ]
    position = candidates[0]
    for following in candidates[1:]:
        is_names = not any(map(_is_number, rows[following]))
        if counts[position] >= usual or counts[following] <= counts[position] or not is_names:
            break
        position = following
    cells = [cell.strip() for cell in rows[position] if cell.strip()]
    if all(map(_is_number, cells)) and not _are_labels(cells):
        raise ToolboxError(
            f"line {position + 1} holds numbers where the names of the columns should be. Add a header row."
        )
    return position


def header_names(row: Row) -> list[str]:
    header = [re.sub(f"^'({FORMULA_START})", r"\1", " ".join(cell.split())) for cell in row]
    if twice := names.repeated(name for name in header if name):
        raise ToolboxError(f"more than one column is named {names.quoted(twice)}. Rename one.")
    return header


def _are_labels(cells: Row) -> bool:
    """Band numbers or years, as against measurements."""
    return all(map(str.isdecimal, cells)) and [*map(int, cells)] == [
        *range(int(cells[0]), int(cells[0]) + len(cells))
    ]


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))
