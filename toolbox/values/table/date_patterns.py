"""Tells text that is meant as dates from ids and codes. It needs no pandas, as a graph's check uses it."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
)  # fmt: skip
MONTHS = {text: number for number, name in enumerate(_MONTH_NAMES, 1) for text in (name, name[:3], name[:4])}
MISSING_WORDS = "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "-", "--", "\u2013", "\u2014", ".", "?"
"""These mean missing among numbers and dates. Among text they stay, since NA may be Namibia."""
NO_DATE = (*MISSING_WORDS, "", "nat", "0000-00-00", "0000-00-00 00:00:00")
CELLS_LOOKED_AT = 100

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[5-9]|2[0-2])\d\d"
_NAME, _MARK = f"({'|'.join(MONTHS)})", r"([-/]|\. ?)"
_CLOCK = r"((t|,? +)\d\d?:\d\d.{0,24})?"
_DATES = (
    rf"{_YEAR}[-/]{_MONTH}[-/]{_DAY}",
    rf"{_YEAR}\.[01]\d\.[0-3]\d",
    rf"({_DAY}{_MARK}{_MONTH}|{_MONTH}{_MARK}{_DAY}){_MARK}{_YEAR}",
    rf"({_DAY}/{_MONTH}|{_MONTH}/{_DAY})/\d\d",
    rf"({_DAY}[-/. ]*{_NAME}[-/., ]*|{_NAME}[-/. ]+{_DAY}[-/, ]+)({_YEAR}|\d\d)",
)
_DATE_OR_CODE = r"\d\d?[-/.]\d\d?[-/.]\d\d"


def look_like_dates(cells: Iterable[str], is_expected: bool = False) -> bool:
    """Judge a column by most of its first cells. 12.03.01 counts only if dates are expected.

    >>> look_like_dates(["31/01/2012", "NA"]), look_like_dates(["3.11.2", "3.12.10"])
    (True, False)
    """
    pattern = re.compile(f"({'|'.join([*_DATES, _DATE_OR_CODE] if is_expected else _DATES)}){_CLOCK}")
    texts = (cell.strip().lower() for cell in cells)
    first = list(islice((text for text in texts if text not in NO_DATE), CELLS_LOOKED_AT))
    return 2 * sum(bool(pattern.fullmatch(text)) for text in first) > len(first)
