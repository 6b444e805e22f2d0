"""Gives each column a type that a format holds. What it has no type for becomes text, or is refused."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from toolbox.errors import ToolboxError
from toolbox.io.table.formats import CellLimits

_PLAIN_OBJECTS = {
    "string": "str", "boolean": "boolean", "floating": "float64", "timedelta": "timedelta64[ns]",
    "empty": "str",
}  # fmt: skip
_USE_PARQUET = "Drop it, or save the table as .parquet."


def convert_columns(table: pd.DataFrame, limits: CellLimits) -> pd.DataFrame:
    """The table must have a plain index and distinct names. Columns of shapes are left as they are."""
    converted = table.copy(deep=False)
    for name, column in table.items():
        try:
            if column.dtype.name != "geometry" and (new := _convert(column, limits)) is not column:
                converted[name] = new
        except UnicodeError:
            raise ToolboxError(
                f'the column "{name}" holds characters that UTF-8 cannot hold. Correct them, or drop it.'
            ) from None
        except ToolboxError as error:
            raise ToolboxError(f'the column "{name}" {error}') from None
    return converted


def _convert(column: pd.Series, limits: CellLimits) -> pd.Series:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _convert_categories(column, limits)
    if isinstance(dtype, pd.SparseDtype):
        return _convert(column.sparse.to_dense(), limits)
    if isinstance(dtype, pd.ArrowDtype):
        is_number = dtype.kind in "biuf"
        plain = pd.array(np.zeros(1, dtype.numpy_dtype)).dtype if is_number else object
        return _convert(column.astype(plain), limits)
    if isinstance(dtype, pd.StringDtype):
        return _check_text(column, limits)
    if dtype.kind == "m" or isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):
        return column if limits.has_all_types else _as_text(column)
    if dtype.kind == "M":
        return _convert_times(column, limits)
    if dtype.kind in "biuf":
        return _convert_numbers(column, limits)
    return _convert_objects(column.astype(object), limits)


def _convert_categories(column: pd.Series, limits: CellLimits) -> pd.Series:
    levels = column.cat.categories.to_series(index=range(len(column.cat.categories)))
    is_label = isinstance(levels.dtype, pd.IntervalDtype | pd.PeriodDtype)
    levels = _as_text(levels) if is_label else _convert(levels, limits)
    if isinstance(levels.dtype, pd.StringDtype) and levels.is_unique:
        return column.cat.rename_categories(levels.array)
    values = levels.convert_dtypes() if levels.dtype.kind in "biu" and column.hasnans else levels
    return pd.Series(values.array.take(column.cat.codes.to_numpy(), allow_fill=True))


def _convert_numbers(column: pd.Series, limits: CellLimits) -> pd.Series:
    if column.dtype.kind in "iu" and (limit := limits.whole_below) and column.notna().any():
        return _as_text(column) if max(int(column.max()), -int(column.min()) - 1) >= limit else column
    if column.dtype.kind != "f":
        return column
    if not limits.has_infinity and np.isinf(column).any():
        raise ToolboxError(f"holds infinity, which {limits.name} cannot hold. {_USE_PARQUET}")
    # The shortest digits of a large float32 are those of another whole number.
    is_large = column.dtype.itemsize == 4 and not limits.has_all_types and (column.abs() > 2**24).any()
    return column.astype("float64") if is_large or column.dtype.itemsize not in (4, 8) else column


def _convert_times(column: pd.Series, limits: CellLimits) -> pd.Series:
    times = column.dt
    if (
        (limits.counts_milliseconds and (times.microsecond % 1000 + times.nanosecond > 0).any())
        or (limits.time_zones == "none" and times.tz)
        or (limits.first_year and (times.year < limits.first_year).any())
    ):
        return _as_text(column)
    return times.tz_convert("UTC") if times.tz and limits.time_zones == "utc" else column


def _convert_objects(column: pd.Series, limits: CellLimits) -> pd.Series:
    column = column.where(column.notna(), None)
    holds = pd.api.types.infer_dtype(column)
    if holds in _PLAIN_OBJECTS:
        return _convert(column.astype(_PLAIN_OBJECTS[holds]), limits)
    values = [_as_plain(value) for value in column]
    with suppress(pa.ArrowException, OverflowError, TypeError):
        # Arrow finds one type for them all, which counts only if no value changes.
        if (typed := pa.array(values)).to_pylist() == values:
            if pa.types.is_integer(typed.type) or pa.types.is_floating(typed.type):
                return _convert(pd.Series(pd.arrays.ArrowExtensionArray(typed)), limits)
            if limits.has_all_types and "struct<>" not in str(typed.type):
                return pd.Series(values, dtype=object)
    return _check_text(pd.Series([_spell(value) for value in values], dtype="str"), limits)


def _as_plain(value: Any) -> Any:
    """With Python's own lists, dicts and numbers in place of others."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value)
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        return value.item()
    if isinstance(value, Mapping):
        return {_as_plain(key): _as_plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    is_listed = isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index)
    return [_as_plain(item) for item in value] if is_listed else value


def _spell(value: Any) -> str | None:
    """A value as text from which it can be made again."""
    if value is None:
        return None
    if isinstance(value, list | dict):
        with suppress(TypeError):  # JSON takes no date or pair as a key.
            return json.dumps(value, default=_spell, ensure_ascii=False)
    elif isinstance(value, bytes | bytearray):
        with suppress(UnicodeDecodeError):
            return value.decode()
        raise ToolboxError(f"holds bytes that are no text. {_USE_PARQUET}")
    elif isinstance(value, complex):
        raise ToolboxError("holds complex numbers. Split it into its real and imaginary parts.")
    elif hasattr(value, "wkt"):
        import shapely

        return str(shapely.to_wkt(value, rounding_precision=-1))
    elif isinstance(value, int | float | pd.Interval) or _has_text(value):
        return str(value)
    raise ToolboxError(
        f"holds values of type {type(value).__name__}, which no cell can hold. Make it text, or drop it."
    )


def _has_text(value: Any) -> bool:
    return any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).astype("str").mask(column.isna())


def _check_text(column: pd.Series, limits: CellLimits) -> pd.Series:
    if limits.refused_characters and column.str.contains(limits.refused_characters).any():
        raise ToolboxError(f"holds control characters, which this format cannot hold. {_USE_PARQUET}")
    if limits.longest_text and (column.str.len() > limits.longest_text).any():
        raise ToolboxError(
            f"holds text of over {limits.longest_text:,} characters, too long for {limits.name}. "
            f"{_USE_PARQUET}"
        )
    return column
