"""Converts between a table's columns, of any pandas type, and plain arrays."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.values.base import Cells, Table
from toolbox.values.exact import EXACT_BELOW, keep_exact
from toolbox.values.table.dates import as_dates, format_dates, holds_dates
from toolbox.values.table.description import Column, describe_table, description_of

Label = bool | int | float | str


def as_numbers(column: Any) -> NDArray[np.float64] | None:
    """Return a column as floats with NaN for gaps, or None unless it holds numbers or truth values."""
    if column.dtype.name == "category":
        levels = as_numbers(column.cat.categories.to_series())
        return None if levels is None else np.append(levels, np.nan)[column.cat.codes]
    if column.dtype == object:
        if not all(isinstance(value, Real | Decimal | np.bool_) for value in column.dropna()):
            return None
    elif column.dtype.kind not in "biuf":
        return None
    numbers: NDArray[np.float64] = column.to_numpy(np.float64, na_value=np.nan)
    return numbers


def as_exact_numbers(column: Any) -> NDArray[np.float64] | None:
    """Return a column as floats, as `as_numbers` does, but refuse to round a whole number."""
    numbers = as_numbers(column)
    if numbers is not None and (is_long := np.abs(numbers) >= EXACT_BELOW).any():
        for value in column[is_long].unique():
            keep_exact(value, f'the column "{column.name}"', "Make such ids text.")
    return numbers


def name_columns(table: Table) -> Table:
    """Give the columns distinct names that are text. The levels of a name are joined, as in rain_mean."""
    if not all(type(name) is str for name in table):
        levels = (name if isinstance(name, tuple) else (name,) for name in table)
        table = table.set_axis(["_".join(filter(None, map(str, parts))) for parts in levels], axis=1)
    if twice := names.find_repeated(table.columns):
        raise ToolboxError(f"more than one column is named {names.quote_names(twice)}. Rename one.")
    return table


def as_labels(column: Any) -> tuple[NDArray[np.int64], list[Label]]:
    """Return each row's position among the sorted distinct values (-1 if empty), and those values."""
    positions, found = column.factorize()
    numbers = as_numbers(found.to_series())
    distinct: list[Any]
    if holds_dates(found):
        distinct = format_dates(as_dates(found.to_series(name=column.name))).tolist()
    elif numbers is None:
        distinct = [str(value).strip() or None for value in found]
    else:
        distinct = [label_of(v) if np.isfinite(n) else None for v, n in zip(found, numbers, strict=True)]
    labels = sorted({label for label in distinct if label is not None})
    position_of = {label: position for position, label in enumerate(labels)}
    return np.array([*(position_of.get(label, -1) for label in distinct), -1])[positions], labels


def label_of(number: Any) -> int | float:
    """Turn 3.0 into 3, so that a class has the same name in a float column and in an integer column."""
    if isinstance(number, bool | np.bool_):
        return bool(number)
    return int(number) if number == int(number) else float(number)


def as_column(cells: Cells) -> Any:
    """Turn cells into a column. Whole numbers stay whole even if some are missing."""
    import pandas as pd

    if cells.dtype.kind == "f":
        return cells.filled(np.nan).astype(np.float64, copy=False)
    whole = cells.data.astype(np.uint64 if cells.dtype == np.uint64 else np.int64)
    return pd.arrays.IntegerArray(whole, np.ma.getmaskarray(cells)) if np.ma.is_masked(cells) else whole


def find_free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def rename_clashing(own: Iterable[str], ours: Collection[str]) -> dict[str, str]:
    """Find a new name for each of the user's columns that has the name of one of ours.

    >>> rename_clashing(["plot", "class"], ["class", "area"])
    {'class': 'class_input'}
    """
    own = list(own)
    taken = {*own, *ours}
    return {name: find_free_name(f"{name}_input", taken) for name in own if name in ours}


def add_columns(table: Table, columns: Mapping[str, Any], known: Mapping[str, Column] | None = None) -> Table:
    """Return the table with more columns. An existing column whose name clashes is renamed.

    `known` describes the new columns. By default they have the role "result", so they are not predictors.
    """
    import pandas as pd

    renamed = rename_clashing(table.columns, columns)
    for old, new in renamed.items():
        feedback.warn(f'The table already had a column "{old}", which is now "{new}".')
    added = pd.DataFrame(columns, index=table.index, copy=False)
    added.attrs = table.attrs  # pandas keeps them only where all parts agree
    joined = pd.concat([table.rename(columns=renamed) if renamed else table, added], axis=1)
    known = dict.fromkeys(columns, Column("result")) if known is None else known
    return describe_table(joined, description_of(table).rename(renamed).with_columns(known))


def make_label_column(labels: Sequence[Label], positions: Any) -> Any:
    """Make a column of the labels at the positions, which may be masked. The labels keep their type."""
    import pandas as pd

    at, has_gaps = np.ma.filled(positions, -1), np.ma.is_masked(positions)
    if not labels or any(isinstance(label, str) for label in labels):
        return pd.array(list(labels), dtype="str").take(at, allow_fill=True)
    if has_gaps and all(isinstance(label, int) for label in labels):
        return pd.array(list(labels)).take(at, allow_fill=True)
    return np.append(labels, np.nan)[at] if has_gaps else np.array(labels)[at]
