"""Dates in the expression language. They are numpy's datetime64, in which NaT is a missing value."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np

_ISO = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)?)?")
_DAY_LENGTH = len("2012-01-31")
_DAY = np.timedelta64(86_400_000_000, "us")
_MOST_DAYS = 1e7  # A longer shift could overflow.


class DateMisuse(Exception):
    """Its text completes the sentence "the expression ..."."""


def is_date(value: Any) -> bool:
    return bool(np.asarray(value).dtype.kind == "M")


def is_date_literal(value: Any) -> bool:
    return isinstance(value, str) and len(value) >= _DAY_LENGTH and bool(_ISO.fullmatch(value))


def read_dates(value: Any) -> Any:
    """Take an operand as dates. Text in the formula keeps its precision, so "2012-01" is a month."""
    if is_date(value):
        return value
    if isinstance(value, str):
        with suppress(ValueError):
            if _ISO.fullmatch(value):
                return np.datetime64(value)
        raise DateMisuse(
            f'needs a date where it has "{value}". Write it as "2012-01-31" or "2012-01-31 14:30"'
        )
    if np.asarray(value).dtype == object:
        cells = value.ravel().tolist()
        found = {cell: _read_cell(cell) for cell in dict.fromkeys(cells)}
        return np.array([found[cell] for cell in cells], "datetime64[us]").reshape(value.shape)
    if np.isnan(value).all():  # Such as nodata, or a column that is empty in its file.
        return np.full(np.shape(value), np.datetime64("NaT", "us"))
    raise DateMisuse(
        'mixes dates and numbers. Put a date in quotes, as in "2012-01-31", or take its year, month or doy'
    )


def _read_cell(cell: Any) -> Any:
    """A table from Python may hold ISO text, and one from a file text that is not all dates."""
    with suppress(ValueError):
        if cell is None or is_date_literal(cell):
            return np.datetime64(cell, "us")
    raise DateMisuse(
        f'needs dates, but a column is text, with "{cell}". Write its dates as 2012-01-31, and leave a cell '
        "empty if its date is not known"
    )


def align_dates(*operands: Any) -> list[Any]:
    """If any operand holds dates, take all as dates."""
    return list(map(read_dates, operands) if any(map(is_date, operands)) else operands)


def round_to_coarser(a: Any, b: Any) -> tuple[Any, Any]:
    """Prepare a comparison, so that `<= "2012-01-31"` includes the whole of that day."""
    a, b = read_dates(a), read_dates(b)
    coarser = a.dtype if np.promote_types(a.dtype, b.dtype) == b.dtype else b.dtype
    return a.astype(coarser), b.astype(coarser)


def calculate_with_dates(function: np.ufunc, *operands: Any) -> Any:
    """Give the days between two dates, or move a date by a number of days."""
    is_number = [np.asarray(operand).dtype.kind == "f" for operand in operands]
    if function is np.subtract and not any(is_number):
        return np.subtract(*(read_dates(operand).astype("datetime64[us]") for operand in operands)) / _DAY
    if function in (np.add, np.subtract) and is_number[1]:
        return function(operands[0], np.where(np.abs(operands[1]) < _MOST_DAYS, operands[1], np.nan) * _DAY)
    if function is np.add and is_number[0]:
        return calculate_with_dates(function, *operands[::-1])
    raise DateMisuse(
        "calculates with dates, which can only be compared, subtracted, or moved by a number of days. Take "
        "their year, month or doy"
    )


def _take_part(part: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def take(value: Any) -> Any:
        if np.asarray(value).dtype.kind == "f" and not np.isnan(value).all():
            raise DateMisuse(
                "takes numbers for dates. Only a table's column of dates has a year, month or doy"
            )
        return part(read_dates(value))

    return take


def _count(dates: Any, unit: Literal["Y", "M", "D"], since: Any) -> Any:
    unit_type = f"datetime64[{unit}]"
    return (dates.astype(unit_type) - since.astype("datetime64[Y]").astype(unit_type)) / np.timedelta64(
        1, unit
    )


DATE_FUNCTIONS = {
    "year": _take_part(lambda dates: 1970 + _count(dates, "Y", np.datetime64("1970"))),
    "month": _take_part(lambda dates: 1 + _count(dates, "M", dates)),
    "doy": _take_part(lambda dates: 1 + _count(dates, "D", dates)),
    "date": _take_part(lambda dates: dates.astype("datetime64[D]").astype("datetime64[us]")),
}
