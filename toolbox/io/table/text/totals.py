"""Tells a last row of totals from a record."""

import math
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_LABEL = re.compile(r"(?i)\b(total\w*|totaal|sum|summ[ae]|s[ou]ma|somm?e?|\w*gesamt\w*|all|overall)\b")
_TOLERANCE = 1e-3
_ENOUGH_EVIDENCE = 6


def ends_in_total(table: pd.DataFrame, label: str = "") -> bool:
    """Whether every number in the last row is the sum of its column, and not by chance.

    `label` is text that the row had in a column of numbers.
    """
    if len(table) < 3:
        return False
    columns = []
    for name, dtype in table.dtypes.items():
        if dtype.kind in "if" and pd.notna(table[name].iloc[-1]):
            columns.append(table[name].to_numpy(np.float64))
            if not _adds_up(columns[-1]):
                return False
    if not any(column[-1] for column in columns):
        return False
    texts = [table[name] for name in table.select_dtypes(exclude=["number", "bool"])]
    own = [column.iloc[-1] for column in texts if _is_new(column)]
    if any(_LABEL.search(text) for text in (label, *own) if isinstance(text, str)):
        return True
    if texts and not own and not label:
        return False
    return sum(map(_weigh_evidence, columns)) >= _ENOUGH_EVIDENCE


def _is_new(column: pd.Series) -> bool:
    """Whether no earlier row has the last row's text, or its lack of text."""
    return not column.iloc[:-1].isin(column.iloc[-1:]).any()


def _adds_up(column: NDArray[np.float64]) -> bool:
    with np.errstate(all="ignore"):
        total = float(np.nansum(column[:-1]))
    miss = abs(total - float(column[-1]))
    if not math.isfinite(miss) or miss > 0.05 * abs(total):
        return False
    return miss <= max(_TOLERANCE * abs(total), _estimate_rounding_error(column))


def _estimate_rounding_error(column: NDArray[np.float64]) -> float:
    """How far a sum may be off because a spreadsheet saved its cells with few decimals."""
    values = column[~np.isnan(column)]
    decimals = next((n for n in range(4) if np.array_equal(values.round(n), values)), 0)
    return 10.0**-decimals * math.sqrt(len(values)) * 0.6 if decimals else 0.0


def _weigh_evidence(column: NDArray[np.float64]) -> int:
    """The terms of the sum plus its digits. A short sum such as 1 + 2 = 3 happens by chance."""
    terms = np.count_nonzero(np.nan_to_num(column[:-1]))
    digits = len(f"{abs(column[-1]):.2e}".partition("e")[0].replace(".", "").rstrip("0"))
    return int(terms + digits) if terms >= 3 else 0
