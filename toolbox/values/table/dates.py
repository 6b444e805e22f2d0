"""Columns of dates. They are pandas' datetime64, perhaps with a time of day and a time zone."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolbox.array_types import Ints
from toolbox.errors import ToolboxError
from toolbox.values.table.date_patterns import CELLS_LOOKED_AT, look_like_dates


def holds_dates(column: Any) -> bool:
    """Whether a column has a type of dates. Python's own dates count too, which pandas keeps as objects."""
    if column.dtype != object:
        return bool(column.dtype.kind == "M")
    from pandas.api.types import infer_dtype

    return infer_dtype(column, skipna=True) in ("date", "datetime")


def is_date_text(column: Any, is_expected: bool = False) -> bool:
    """Whether a column holds text that is mostly dates."""
    from pandas.api.types import infer_dtype

    is_text = (
        column.dtype.kind in "OU" and column.dtype.name != "geometry" and infer_dtype(column) == "string"
    )
    return is_text and look_like_dates(_iterate_texts(column), is_expected)


def _iterate_texts(column: Any) -> Iterator[str]:
    yield from column.iloc[:CELLS_LOOKED_AT].dropna().tolist()
    yield from column.iloc[CELLS_LOOKED_AT:].dropna().unique()


def as_dates(column: Any) -> Any:
    """Return a column as datetime64. Text is parsed, and an error says why it cannot be."""
    import pandas as pd

    from toolbox.values.table.date_parsing import parse_dates

    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
        return column
    if column.dtype.kind in "biufcm" and column.notna().any():
        raise ToolboxError(
            f'the column "{column.name}" holds numbers, and no dates. Write dates as 2012-01-31.'
        )
    return parse_dates(column).dates


def are_whole_days(dates: Any) -> bool:
    """Whether no date has a time of day or a time zone."""
    moments = dates.dropna().to_numpy() if dates.dt.tz is None else None
    return moments is not None and bool((moments == moments.astype("datetime64[D]")).all())


def find_plain_days(table: Any) -> dict[str, Any]:
    """Give the columns of whole days as Python's dates, which writers save without a time of day."""
    dated = {name: column for name, column in table.items() if column.dtype.kind == "M"}
    return {name: own.dt.date for name, own in dated.items() if own.notna().any() and are_whole_days(own)}


def format_dates(dates: Any) -> Any:
    """Write dates as ISO text. That of each is the same whatever else its column holds."""
    return dates.astype("str").str.replace(r" 00:00:00(\.0+)?$|\.0+\b|(\.\d*[1-9])0+\b", r"\2", regex=True)


def sort_as_dates(labels: Sequence[Any], column: str) -> Ints:
    """Give the positions of a column's labels in the order of time."""
    import pandas as pd

    order: Ints = as_dates(pd.Series(labels, name=column)).array.argsort()
    return order
