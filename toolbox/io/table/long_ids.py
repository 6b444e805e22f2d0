"""Keeps whole numbers apart that are too long for a float, by making them text."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolbox.values.exact import EXACT_BELOW


def would_be_rounded(numbers: Any, texts: Any) -> bool:
    """Whether `texts` are whole numbers that pandas cannot hold. `numbers` is what Arrow made of them."""
    if pa.types.is_integer(numbers.type) and not numbers.null_count:
        return False
    low, high = (end.as_py() or 0 for end in pc.min_max(numbers).values())
    if max(-low, high) < EXACT_BELOW or not pc.all(pc.match_substring_regex(texts, r"^[-+]?\d+$")).as_py():
        return False
    return any(Decimal(text) != Decimal(float(text)) for text in texts.drop_null().to_pylist())


def restore_long_ids(table: pd.DataFrame, whole: Iterable[str], read: Callable[[str], Any]) -> pd.DataFrame:
    """Reads again, as text, those columns of `whole` numbers that a gap has turned into rounded floats."""
    for name in whole:
        if name in table and table[name].dtype.kind == "f" and table[name].abs().max() >= EXACT_BELOW:
            table[name] = read(name).cast(pa.large_string()).to_pandas().array
    return table


def with_gaps(column: pd.Series, missing: Any) -> pd.Series:
    masked = column.mask(missing)
    is_rounded = column.dtype.kind in "iu" and masked.dtype.kind == "f" and masked.abs().max() >= EXACT_BELOW
    return column.astype("str").mask(missing) if is_rounded else masked
