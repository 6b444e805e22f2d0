"""Finds the character between the cells of a text table."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from toolbox.errors import ToolboxError
from toolbox.io.table.text import spaces
from toolbox.io.table.text.header import Row, are_names, count_filled, is_number
from toolbox.io.table.text.quotes import read_first_rows

_SEPARATORS = "\t;|,"
_WITH_COMMA = re.compile(r" *[-+\u2212]?([\d. ]*,\d+|\d{1,3}(,\d{3})+(\.\d*)?)([eE][-+]?\d+)? *")
_ROWS_COMPARED = 20


class _SeparatorScore(NamedTuple):
    """How well a separator splits a file. Lower is better, and earlier fields count first."""

    lacks_header: bool
    """No column has a name above numbers."""
    first_line: int
    """Where its run of even rows begins. A false separator seldom splits the header like the records."""
    leftovers: float
    """The share of cells that still hold another separator."""
    uneven: float


def find_separator(start: str) -> str:
    """`start` is the first lines of the file. A space stands for any run of spaces and tabs."""
    if stated := re.match(r"sep=([\t;|,])\r?\n", start):
        return stated[1]
    fits = {each: fit for each in _SEPARATORS if each in start and (fit := _fit(start, each))}
    fits = {
        each: fit for each, fit in fits.items() if not any(_is_tidier(other, fit) for other in fits.values())
    }
    best = min(fits, key=fits.__getitem__, default=None)
    if best is None:
        return " " if spaces.are_separators(start) else ","
    if best == "," and " " in start and (spaced := _fit(spaces.as_tabs(start), "\t")):
        # The commas may be decimal marks.
        is_better = spaced.first_line < fits[best].first_line and spaced.leftovers <= fits[best].leftovers
        if is_better and spaced.leftovers < 0.5 and spaces.are_separators(start):
            return " "
    tied = [each.replace("\t", "tab") for each in fits if fits[each] == fits[best]]
    if len(tied) > 1 and best != "\t":  # text holds tabs far more rarely than it holds the others
        raise ToolboxError(
            f'line {fits[best].first_line}: both "{tied[0]}" and "{tied[1]}" split the header and the '
            "records evenly. Say which one separates the columns with the option separator."
        )
    return best


def _is_tidier(fit: _SeparatorScore, other: _SeparatorScore) -> bool:
    """Where two separators split the same rows, what they leave in the cells decides."""
    return fit.first_line == other.first_line and fit.leftovers + 0.25 < other.leftovers


def _fit(start: str, separator: str) -> _SeparatorScore | None:
    """None if it leaves most rows whole."""
    rows, ends = read_first_rows(start, separator)
    if separator == "\t" and len(rows) < start.count("\n") / 2:  # a stray quote may have joined them
        rows, ends = read_first_rows(start, separator, quoting=False)
    ends, rows = (
        [end for end, row in zip(ends, rows, strict=True) if count_filled(row)],
        [*filter(count_filled, rows)],
    )
    widths = [len(row) for row in rows]
    split = [width for width in widths if width > 1]
    if 2 * len(split) <= len(widths):
        return None
    usual = statistics.mode(reversed(split))

    def begins_run(i: int) -> bool:
        following = widths[i + 1 : i + 3]
        return widths[i] >= max(2, usual - 1) and all(1 < width <= widths[i] + 1 for width in following)

    first = next(filter(begins_run, range(len(rows))), len(rows) - 1)
    others = re.compile(f"[{_SEPARATORS.replace(separator, '')}]")
    cells = [cell for row in rows[first:][:_ROWS_COMPARED] for cell in row]
    leftovers = [cell for cell in cells if others.search(cell) and not _WITH_COMMA.fullmatch(cell)]
    return _SeparatorScore(
        lacks_header=not _has_name_above_numbers(rows[first : first + 4]),
        first_line=ends[first],
        leftovers=len(leftovers) / len(cells),
        uneven=1 - widths.count(usual) / len(widths),
    )


def _has_name_above_numbers(rows: Sequence[Row]) -> bool:
    return any(
        name.strip() and are_names([name]) and all(map(is_number, below)) and not are_names(below)
        for name, *below in zip(*rows, strict=False)
    )
