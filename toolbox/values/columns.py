"""A table's column as plain arrays, whichever of pandas' types it has."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Label = int | float | str


def as_numbers(column: Any) -> NDArray[np.float64] | None:
    """Its values with NaN where one is missing; None unless they are numbers or truth values."""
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


def as_labels(column: Any) -> tuple[NDArray[np.int64], list[Label]]:
    """Each row's position among the sorted distinct values, or -1 if empty; and those values."""
    positions, found = column.factorize()
    numbers = as_numbers(found.to_series())
    distinct: list[Any]
    if numbers is None:
        distinct = [str(value).strip() or None for value in found]
    else:
        distinct = [label_of(v) if np.isfinite(n) else None for v, n in zip(found, numbers, strict=True)]
    labels = sorted({label for label in distinct if label is not None})
    position_of = {label: position for position, label in enumerate(labels)}
    return np.array([*(position_of.get(label, -1) for label in distinct), -1])[positions], labels


def label_of(number: Any) -> int | float:
    """3.0 as 3, so that a class is named the same from a float and an integer column."""
    if isinstance(number, bool | np.bool_):
        return bool(number)
    return int(number) if number == int(number) else float(number)
