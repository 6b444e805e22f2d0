"""Turns a table of text cells into numbers and text, without guessing."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from toolbox import feedback, names, threads
from toolbox.errors import ToolboxError
from toolbox.io.delimited import FORMULA_START

# These mean missing among numbers. Among text they stay, since NA may be Namibia.
_MISSING = pa.array(
    ["na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "-", "--", "\u2013", "\u2014", ".", "?"]
)
_MANY_ROWS = 5000
_TOTAL = re.compile(r"(?i)(grand )?(total[es]?|sum|summe|suma|som|gesamt):?")
_MINUS = "\u2212"
_SPACES = "[ '\u00a0\u202f\u2019]"
_FRACTION = r"\d[.,]\d"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _number(decimal: str) -> str:
    grouping = f"({'[.]' if decimal == ',' else ','}|{_SPACES})"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    return rf"(?i)^[-+{_MINUS}]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


def typed_table(
    header: Sequence[str],
    columns: Sequence[Any],
    lines: NDArray[np.int64],
    decimal: str | None,
    likely_decimal: str | None,
    text: Sequence[str],
) -> pd.DataFrame:
    """`columns` are arrow strings, or floats that had a decimal point; `lines` numbers their rows for
    messages.

    `likely_decimal` is the mark to assume for 1.234, if the file's format settles that.
    """
    each: Any = threads.each if len(lines) > _MANY_ROWS else map
    columns = list(each(_trimmed, columns))
    if all(column.null_count for column in columns):
        is_used = np.any([column.is_valid().to_numpy(False) for column in columns], axis=0)
        columns, lines = [column.filter(is_used) for column in columns], lines[is_used]
    named = _named(header, columns)
    as_text = [names.find(name, named, "column") for name in text]
    reader = _Numbers(named, lines, decimal, likely_decimal)

    def typed(name: str) -> Any:
        values = None if name in as_text else reader.read(name, named[name])
        if values is None:
            return pc.replace_substring_regex(named[name], f"^'({FORMULA_START})", r"\1")
        return values

    table = pa.table(list(each(typed, list(named))), list(named)).to_pandas()
    is_full = any(dtype.kind in "ib" for dtype in table.dtypes)  # as such a column has no gap
    return _without_total(table if is_full else table.dropna(how="all", ignore_index=True))


def _without_total(table: pd.DataFrame) -> pd.DataFrame:
    """A last row that is called a total, and is one, is no record."""
    last = table.iloc[-1] if len(table) > 2 else ()
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in last):
        return table
    numbers = table.select_dtypes("number")
    sums = numbers.iloc[:-1].sum()
    if not (np.isclose(numbers.iloc[-1], sums, rtol=1e-3, atol=0) & (sums != 0)).any():
        return table
    feedback.note("Skipped the last row: it holds the totals of the others.")
    return table.iloc[:-1]


def _trimmed(column: Any) -> Any:
    if column.type == pa.float64():
        return column
    column = pc.utf8_trim_whitespace(column)
    is_empty = pc.equal(column, "")
    return pc.if_else(is_empty, None, column) if pc.any(is_empty).as_py() else column


def _named(header: Sequence[str], columns: Sequence[Any]) -> dict[str, Any]:
    named = {}
    for i, column in enumerate(columns):
        name = header[i] if i < len(header) else ""
        if not name and column.null_count == len(column):
            continue
        if not name and i == 0 and pc.all(pc.utf8_is_decimal(column)).as_py():
            feedback.note("Skipped the first column: it has no name and holds row numbers.")
        elif not name:
            raise ToolboxError(
                f"column {i + 1} holds values, such as {column.drop_null()[0].as_py()!r}, but has "
                "no name in the header. Name it, or look for a stray separator."
            )
        else:
            named[name] = column
    return named


class _Numbers:
    def __init__(
        self,
        columns: dict[str, Any],
        lines: NDArray[np.int64],
        decimal: str | None,
        likely_decimal: str | None,
    ) -> None:
        self.columns, self.lines, self.decimal = columns, lines, decimal
        self.likely_decimal = likely_decimal

    def read(self, name: str, column: Any) -> Any:
        """The column as numbers or truth values, or None if it is text."""
        if column.type == pa.float64():
            return column
        if _holds_ids(column):
            return None
        if (self.decimal or self.likely_decimal) == "." and (plain := _cast(column)) is not None:
            return plain
        lower = pc.utf8_lower(column)
        is_missing = pc.or_(column.is_null(), pc.is_in(lower, _MISSING))
        cells = pc.replace_substring(pc.if_else(is_missing, None, lower), _MINUS, "-")
        present = cells.is_valid().to_numpy(False)
        if present.any() and _matches(cells, "^(true|false)$")[present].all():
            truths = pc.equal(cells, "true")
            return truths if present.all() else truths.cast(pa.float64())
        fits = {mark: _matches(cells, _number(mark)) for mark in self.decimal or ".,"}
        mark = max(fits, key=lambda mark: fits[mark].sum())
        if 2 * np.any(list(fits.values()), axis=0).sum() <= present.sum() and present.any():
            return None
        if (stray := np.flatnonzero(present & ~fits[mark])).size:
            raise ToolboxError(
                f'line {self.lines[stray[0]]}: the column "{name}" holds numbers, but also '
                f'"{column[stray[0]].as_py()}". Correct or empty that cell, or list the column '
                "under the option text."
            )
        if len(fits) == 2 and (fits["."] == fits[","]).all():
            mark = self._settle(name, cells)
        bare = pc.replace_substring_regex(cells, rf"^\+|{'[.]' if mark == ',' else ','}|{_SPACES}", "")
        return _cast(pc.replace_substring(bare, ",", "."))

    def _settle(self, name: str, cells: Any) -> str:
        """The mark of a column that reads both ways, from the rest of the file."""
        doubtful = np.flatnonzero(_matches(cells, _AMBIGUOUS))
        if not doubtful.size:
            return "."
        shown = {mark for column in self.columns.values() for mark in _marks_shown(column)}
        example = cells[doubtful[0]].as_py()
        if len(shown) == 1:
            return shown.pop()
        if self.likely_decimal and self.likely_decimal in example:
            return self.likely_decimal
        raise ToolboxError(
            f'line {self.lines[doubtful[0]]}: "{example}" in the column "{name}" may hold a decimal '
            'mark or a thousands separator. Say which with the option decimal: "." or decimal: ",".'
        )


def _holds_ids(column: Any) -> bool:
    """Such as 007 or 0x1F. The quick tests come first."""
    if _matches(column[:20], _FRACTION).any():
        return False
    longer = column.filter(pc.and_(pc.starts_with(column, "0"), pc.not_equal(column, "0")))
    return bool(_matches(longer, r"(?i)^0(\d+|x[\da-f]+)$").any() and not _matches(column, _FRACTION).any())


def _marks_shown(column: Any) -> list[str]:
    if column.type == pa.float64():
        return ["."]
    point, comma = (_matches(column, _number(mark)) for mark in ".,")
    if 2 * (point | comma).sum() <= len(column) - column.null_count:
        return []
    return [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]


def _matches(column: Any, pattern: str) -> NDArray[np.bool_]:
    found = pc.match_substring_regex(column, pattern).fill_null(False)
    return np.asarray(found.to_numpy(False), bool)


def _cast(column: Any) -> Any:
    for dtype in (pa.int64(), pa.float64()):
        try:
            column[:100].cast(dtype)  # a failing cast is slow, so fail early
            return column.cast(dtype)
        except pa.ArrowInvalid:
            continue
    return None
