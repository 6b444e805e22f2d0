"""The functions of the expression language, on arrays in which NaN is a missing value."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from toolbox.values import expression_dates as dates

NUMPY_FUNCTIONS = (
    "abs", "sign", "sqrt", "cbrt", "square", "reciprocal", "exp", "exp2", "expm1", "log", "log2", "log10",
    "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh", "arccosh",
    "arctanh", "floor", "ceil", "trunc", "radians", "degrees", "arctan2", "hypot", "fmod", "logaddexp",
)  # fmt: skip
_BOUNDED = np.add, np.subtract, np.negative, np.multiply, np.mod, np.abs, np.sqrt, np.floor, np.ceil, np.rint


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or getattr(value, "dtype", None) == np.dtype(object)


def _is_missing(value: Any) -> Any:
    return np.equal(value, np.array(None)) if _is_text(value) else np.isnan(value)


def _without(values: Any, gaps: Any) -> Any:
    return np.where(gaps, np.nan, values) if np.any(gaps) else values


def keep_finite(values: Any) -> Any:
    return values if _is_text(values) else _without(np.asarray(values), np.isinf(values))


def wrap_arithmetic(function: np.ufunc) -> Callable[..., Any]:
    def calculate(*operands: Any) -> Any:
        if any(map(dates.is_date, operands)):
            return dates.calculate_with_dates(function, *operands)
        result = function(*operands, dtype=np.float64)
        if function is np.power:  # For numpy, NaN ** 0 and 1 ** NaN are 1.
            return _without(keep_finite(result), np.isnan(operands[0]) | np.isnan(operands[1]))
        return result if function in _BOUNDED else keep_finite(result)

    return calculate


def _as_condition(holds: Any, *operands: Any) -> Any:
    return reduce(_without, map(_is_missing, operands), np.asarray(holds, np.float64))


def apply_comparison(compare: Any, a: Any, b: Any) -> Any:
    is_ordering = compare not in (np.equal, np.not_equal)
    orders_date_text = is_ordering and _is_text(a) and _is_text(b) and any(map(dates.is_date_literal, (a, b)))
    if dates.is_date(a) or dates.is_date(b) or orders_date_text:
        a, b = dates.round_to_coarser(a, b)
    elif _is_text(a) != _is_text(b) or (_is_text(a) and is_ordering):
        raise TypeError
    return _as_condition(compare(a, b), a, b)


def join_conditions(truth: bool, a: Any, b: Any) -> Any:
    """Apply `or` if `truth` is True, or else `and`. One side can decide even if the other is missing."""
    if dates.is_date(a) or dates.is_date(b):
        raise dates.DateMisuse("takes dates for a condition. Compare them with something")
    decides = [np.abs(side) > 0 if truth else side == 0 for side in (a, b)]
    return np.where(
        decides[0] | decides[1], float(truth), np.where(np.isnan(a + b), np.nan, float(not truth))
    )


def _choose_where(condition: Any, a: Any, b: Any) -> Any:
    a, b = dates.align_dates(a, b)
    if dates.is_date(a):
        return np.where(np.isnan(condition), np.datetime64("NaT", "us"), np.where(condition != 0, a, b))
    if _is_text(a) or _is_text(b):
        return np.where(
            np.isnan(condition),
            np.array(None),
            np.where(condition != 0, np.array(a, object), np.array(b, object)),
        )
    return _without(np.where(condition != 0, a, b), np.isnan(condition))


FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (wrap_arithmetic(getattr(np, name)), getattr(np, name).nin) for name in NUMPY_FUNCTIONS},
    "round": (wrap_arithmetic(np.rint), 1),
    "min": (lambda a, b: np.minimum(*dates.align_dates(a, b)), 2),
    "max": (lambda a, b: np.maximum(*dates.align_dates(a, b)), 2),
    "where": (_choose_where, 3),
    "missing": (lambda value: _as_condition(_is_missing(value)), 1),
    "fill": (lambda value, other: np.where(_is_missing(value), *dates.align_dates(other, value)), 2),
    **{name: (function, 1) for name, function in dates.DATE_FUNCTIONS.items()},
}
