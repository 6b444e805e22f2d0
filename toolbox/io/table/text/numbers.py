"""Reads text as numbers, with the decimal mark that the table shows."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from toolbox.array_types import Truths
from toolbox.errors import ToolboxError
from toolbox.io.table.long_ids import would_be_rounded
from toolbox.parallel import threads
from toolbox.values.table.date_patterns import MISSING_WORDS, look_like_dates

_MISSING = pa.array(MISSING_WORDS)
_TRUTHS = pa.array(["true", "false"])
_MINUS = "\u2212"
_SPACES = "[ '\u00a0\u202f\u2019]"
_FRACTION = r"\d[.,]\d"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SURELY_GROUPED = r"[.,].*[.,]"
_OTHER = {".": ",", ",": "."}
_FIRST_ROWS = 200


def _make_number_pattern(decimal: str) -> str:
    grouping = f"([{_OTHER[decimal]}]|{_SPACES})"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    return rf"(?i)^[-+{_MINUS}]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


class StrayText(ToolboxError):
    """A column of numbers has a cell that is no number."""

    def __init__(self, message: str, column: str = "", row: int = -1) -> None:
        super().__init__(message)
        self.column, self.row = column, row


class NumberReader:
    """`stored` marks, by column, the cells that a workbook holds as numbers. They show no decimal mark."""

    def __init__(
        self,
        columns: Mapping[str, Any],
        lines: NDArray[np.int64],
        stored: Mapping[str, Truths],
        separator: str | None,
        decimal: str | None,
    ) -> None:
        self.columns, self.lines, self.stored = columns, lines, stored
        self.separator, self.decimal = separator, decimal
        self.expects_points = decimal == "." or (
            decimal is None and separator != ";" and not self._opens_with_commas()
        )

    def read(self, name: str) -> Any:
        """The column as numbers, truth values or long ids, or None if it is text."""
        column = self.columns[name]
        if look_like_dates(column[:_FIRST_ROWS].drop_null().to_pylist()) or _holds_ids(column):
            return None
        if self.expects_points and (plain := _cast(column)) is not None:
            return plain
        lower = pc.utf8_lower(column)
        is_missing = pc.or_(column.is_null(), pc.is_in(lower, _MISSING))
        cells = pc.replace_substring(pc.if_else(is_missing, None, lower), _MINUS, "-")
        present = cells.is_valid().to_numpy(False)
        if present.any() and pc.is_in(cells, _TRUTHS).to_numpy(False)[present].all():
            truths = pc.equal(cells, "true")
            return truths if present.all() else truths.cast(pa.float64())
        cells, stored = self._without_stored(name, cells), self.stored.get(name, False)
        fits = {mark: _matches(cells, _make_number_pattern(mark)) | stored for mark in self.decimal or ".,"}
        is_number = np.any(list(fits.values()), axis=0)
        if 2 * is_number.sum() <= present.sum() and present.any():
            return None
        if not self.decimal:
            self._refuse_mixed_marks(name, cells, is_number)
        mark = max(fits, key=lambda mark: fits[mark].sum())
        if (stray := np.flatnonzero(present & ~fits[mark])).size:
            raise StrayText(
                f'line {self.lines[stray[0]]}: the column "{name}" holds numbers, but also '
                f'"{column[stray[0]].as_py()}". Correct or empty that cell, or list the column '
                "under the option text.",
                name,
                int(stray[0]),
            )
        if len(fits) == 2 and (fits["."] == fits[","]).all():
            mark = self._settle(name, cells)
        bare = pc.replace_substring_regex(cells, rf"^\+|[{_OTHER[mark]}]|{_SPACES}", "")
        bare = pc.replace_substring(bare, ",", ".")
        return _cast(pc.if_else(stored, column, bare) if name in self.stored else bare)

    def _without_stored(self, name: str, column: Any) -> Any:
        return pc.if_else(self.stored[name], None, column) if name in self.stored else column

    def _refuse_mixed_marks(self, name: str, cells: Any, is_number: Truths) -> None:
        """Among 1.234 and 1,25, one mark is a slip or else separates thousands, as only 1.234,5 proves."""
        having = [np.flatnonzero(_contains(cells, mark) & is_number) for mark in ".,"]
        if not all(map(len, having)) or (_matches(cells, _SURELY_GROUPED) & is_number).any():
            return
        odd, usual = (rows[0] for rows in sorted(having, key=len))
        column = self.columns[name]
        raise ToolboxError(
            f'line {self.lines[odd]}: the column "{name}" holds "{column[odd].as_py()}", but line '
            f'{self.lines[usual]} has "{column[usual].as_py()}". Correct the wrong decimal mark. If one mark '
            "separates thousands, name the other with the option decimal."
        )

    def _settle(self, name: str, cells: Any) -> str:
        """The mark of a column that reads both ways, from the rest of the file."""
        doubtful = np.flatnonzero(_matches(cells, _AMBIGUOUS))
        if not doubtful.size:
            return "."
        example = cells[doubtful[0]].as_py()
        own = "." if "." in example else ","
        shown = self._marks_shown
        # To read a mark as one of thousands multiplies the column, so a few slips are not enough for that.
        habits = {mark for mark, columns in shown.items() if columns}
        if len(habits) == 1:
            return habits.pop()
        if set(shown) == {own} or (own == "." and self.expects_points):
            return own
        if set(shown) == {"."} and self.separator == ",":
            return "."
        raise ToolboxError(
            f'line {self.lines[doubtful[0]]}: "{example}" in the column "{name}" may hold a decimal '
            'mark or a thousands separator. Say which with the option decimal: "." or decimal: ",".'
        )

    @threads.remembered
    def _marks_shown(self) -> Counter[str]:
        """Each mark that some cell has as a sure decimal mark, and how many columns have it by habit."""
        shown: Counter[str] = Counter()
        for name, column in self.columns.items():
            shown.update(_find_sure_marks(self._without_stored(name, column)))
        return shown

    def _opens_with_commas(self) -> bool:
        starts = [column[:_FIRST_ROWS] for column in self.columns.values()]
        chunks = [chunk for start in starts for chunk in getattr(start, "chunks", [start])]
        if not _contains(pa.chunked_array(chunks, pa.large_string()), ",").any():  # quick on a wide table
            return False
        return any(_contains(start, ",").any() and _find_sure_marks(start).get(",") for start in starts)


def _holds_ids(column: Any) -> bool:
    """Such as 007 or 0x1F. The quick tests come first."""
    if any(re.search(_FRACTION, cell) for cell in column[:5].drop_null().to_pylist()):
        return False
    longer = column.filter(pc.and_(pc.starts_with(column, "0"), pc.not_equal(column, "0")))
    if not len(longer):
        return False
    return bool(_matches(longer, r"(?i)^0(\d+|x[\da-f]+)$").any() and not _matches(column, _FRACTION).any())


def _find_sure_marks(column: Any) -> dict[str, bool]:
    """The marks that can only be decimal marks, and whether each is too frequent to be a slip."""
    present = len(column) - column.null_count
    point, comma = (_matches(column, _make_number_pattern(mark)) for mark in ".,")
    if 2 * (point | comma).sum() <= present:
        return {}
    counts = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return {mark: bool(count >= max(2, present / 10)) for mark, count in counts.items() if count}


def _contains(column: Any, text: str) -> Truths:
    return np.asarray(pc.match_substring(column, text).fill_null(False).to_numpy(False), bool)


def _matches(column: Any, pattern: str) -> Truths:
    return np.asarray(pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(False), bool)


def _cast(column: Any) -> Any:
    for dtype in (pa.int64(), pa.float64()):
        try:
            column[:100].cast(dtype)  # a failing cast is slow, so fail early
            numbers = column.cast(dtype)
        except pa.ArrowInvalid:
            continue
        # A cast takes "nan" for a number, which would hide that the others are long ids.
        texts = column
        if dtype == pa.float64() and pc.any(is_nan := pc.is_nan(numbers)).as_py():
            texts = pc.if_else(is_nan, None, column)
        return texts if would_be_rounded(numbers, texts) else numbers
    return None
