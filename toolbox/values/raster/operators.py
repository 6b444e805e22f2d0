"""Python's operators and numpy's functions for maps. Each is written out as a formula, and stays lazy."""

import math
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from string import ascii_letters
from typing import Any, Generic, NoReturn, SupportsFloat, TypeVar

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.values.expression_functions import NUMPY_FUNCTIONS

M = TypeVar("M")

_SIGNS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%",
    "power": "**", "float_power": "**", "less": "<", "less_equal": "<=", "greater": ">",
    "greater_equal": ">=", "equal": "==", "not_equal": "!=", "logical_and": "and", "logical_or": "or",
    "bitwise_and": "and", "bitwise_or": "or",
}  # fmt: skip
_UFUNCS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _SIGNS.items()},
    **{
        getattr(np, name).__name__: name + ("({0})" if getattr(np, name).nin == 1 else "({0}, {1})")
        for name in NUMPY_FUNCTIONS
    },
    "negative": "-{0}",
    "positive": "{0}",
    "fabs": "abs({0})",
    "rint": "round({0})",
    "deg2rad": "radians({0})",
    "rad2deg": "degrees({0})",
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "fmin": "min(fill({0}, {1}), fill({1}, {0}))",
    "fmax": "max(fill({0}, {1}), fill({1}, {0}))",
    "invert": "not {0}",
    "logical_not": "not {0}",
    "logical_xor": "({0} != 0) != ({1} != 0)",
    "isnan": "missing({0}) == 1",
    "isinf": "abs({0}) < 0",  # No cell is infinite: such a result has no value.
    "isfinite": "not missing({0})",
}
_SUMMARIES = {"amin": "min", "amax": "max", **{p + s: s for p in ("", "nan") for s in ("min", "max", "mean")}}
_USE_CELLS = "Use map.read(), which gives the cells as a masked array."


class Operators(Generic[M]):
    """What a map does in arithmetic and in numpy's functions. `M` is the type of the results."""

    __hash__ = object.__hash__  # A map stays a key by its identity, although == compares cells.

    def _calculate(self, formula: str, operands: Mapping[str, Any]) -> M:
        """Make the map of a formula whose names stand for these maps."""
        raise NotImplementedError

    def _as_map(self) -> Any:
        raise NotImplementedError

    def _apply(self, template: str, *operands: object) -> M:
        maps: dict[str, Any] = {}

        def write_operand(operand: object) -> str:
            if not isinstance(operand, Operators):
                return _write_constant(operand)
            maps[name := ascii_letters[len(maps)]] = operand._as_map()
            return name

        return self._calculate(template.format(*map(write_operand, operands)), maps)

    def _apply_ufunc(self, name: str, *operands: object) -> M:
        if name.startswith("bitwise"):
            _refuse_bits(name, operands)
        if name not in _UFUNCS:
            raise ToolboxError(f"numpy.{name} does not work on a lazy map. {_USE_CELLS}")
        return self._apply(_UFUNCS[name], *operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> M:
        if method != "__call__" or options:
            asked = f"with {', '.join(options)}" if method == "__call__" else f"as {method}"
            raise ToolboxError(f"numpy.{ufunc.__name__} {asked} does not work on a lazy map. {_USE_CELLS}")
        return self._apply_ufunc(ufunc.__name__, *operands)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], given: Any, options: Any
    ) -> Any:
        # Left to itself, numpy would convert the map, and take the NaN of a gap for true.
        match function.__name__, given:
            case name, [_] if name in _SUMMARIES and not options:
                return getattr(self._as_map(), _SUMMARIES[name])()
            case "where", [_, _, _]:
                return self._apply("where({}, {}, {})", *given)
            case "clip", [Operators(), *limits] if options.keys() <= {"min", "max"} and len(limits) in (0, 2):
                low, high = limits or (options.get("min"), options.get("max"))
                raised = given[0] if low is None else np.maximum(given[0], low)
                return raised if high is None else np.minimum(raised, high)
            case "round" | "around", [_, *digits] if options.keys() <= {"decimals"}:
                return self.__round__(*digits[:1], *options.values())
            case "isin", [Operators(), items] if not options and not isinstance(items, Operators):
                listed = [items] if np.isscalar(items) else list(items)
                if not listed:
                    return self._apply("{0} != {0}", self)
                return self._apply(f"{{}} in [{', '.join(['{}'] * len(listed))}]", self, *listed)
            case name, _ if _knows_nan(name) and any(isinstance(each, Operators) for each in given):
                arrays = [np.asarray(each) if isinstance(each, Operators) else each for each in given]
                return function(*arrays, **options)
        raise ToolboxError(f"this call of numpy.{function.__name__} needs an array, not a map. {_USE_CELLS}")

    def __eq__(self, other: object) -> M:  # type: ignore[override]
        return self._apply_ufunc("equal", self, other) if _is_data(other) else NotImplemented

    def __ne__(self, other: object) -> M:  # type: ignore[override]
        return self._apply_ufunc("not_equal", self, other) if _is_data(other) else NotImplemented

    @staticmethod
    def _make_operator(name: str, is_reflected: bool = False) -> Any:
        def operate(self: "Operators[Any]", *others: object) -> Any:
            return self._apply_ufunc(name, *((*others, self) if is_reflected else (self, *others)))

        return operate

    __add__: "Binary[M]" = _make_operator("add")
    __sub__: "Binary[M]" = _make_operator("subtract")
    __mul__: "Binary[M]" = _make_operator("multiply")
    __truediv__: "Binary[M]" = _make_operator("divide")
    __floordiv__: "Binary[M]" = _make_operator("floor_divide")
    __mod__: "Binary[M]" = _make_operator("remainder")
    __pow__: "Binary[M]" = _make_operator("power")
    __and__: "Binary[M]" = _make_operator("bitwise_and")
    __or__: "Binary[M]" = _make_operator("bitwise_or")
    __xor__: "Binary[M]" = _make_operator("bitwise_xor")
    __radd__: "Binary[M]" = _make_operator("add", is_reflected=True)
    __rsub__: "Binary[M]" = _make_operator("subtract", is_reflected=True)
    __rmul__: "Binary[M]" = _make_operator("multiply", is_reflected=True)
    __rtruediv__: "Binary[M]" = _make_operator("divide", is_reflected=True)
    __rfloordiv__: "Binary[M]" = _make_operator("floor_divide", is_reflected=True)
    __rmod__: "Binary[M]" = _make_operator("remainder", is_reflected=True)
    __rpow__: "Binary[M]" = _make_operator("power", is_reflected=True)
    __rand__: "Binary[M]" = _make_operator("bitwise_and", is_reflected=True)
    __ror__: "Binary[M]" = _make_operator("bitwise_or", is_reflected=True)
    __lt__: "Binary[M]" = _make_operator("less")
    __le__: "Binary[M]" = _make_operator("less_equal")
    __gt__: "Binary[M]" = _make_operator("greater")
    __ge__: "Binary[M]" = _make_operator("greater_equal")

    def __neg__(self) -> M:
        return self._apply_ufunc("negative", self)

    def __pos__(self) -> M:
        return self._apply_ufunc("positive", self)

    def __abs__(self) -> M:
        return self._apply_ufunc("absolute", self)

    def __invert__(self) -> M:
        return self._apply_ufunc("invert", self)

    def __round__(self, digits: int | None = None) -> M:
        if digits:
            return self._apply("round({0} * {1}) / {1}", self, 10.0**digits)
        return self._apply_ufunc("rint", self)


Binary = Callable[[Operators[M], Operators[Any] | SupportsFloat], M]


def refuse_truth() -> NoReturn:
    raise ToolboxError(
        "a map has many cells, so it is neither true nor false. Write &, | and ~ for and, or and not, with "
        "brackets around each comparison: (0 < a) & (a < 1) for 0 < a < 1. To ask whether there is a map, "
        'write "is not None".'
    )


def _knows_nan(function_name: str) -> bool:
    return function_name.startswith("nan") or function_name in ("allclose", "array_equal")


def _is_data(value: object) -> bool:
    """Tell whether == should compare cells with this value.

    Libraries compare any object with None and with their own markers, and need the answer False.
    """
    return isinstance(value, Operators | Real | Collection | np.generic)


def _write_constant(value: object) -> str:
    if isinstance(value, np.generic | np.ndarray) and not value.ndim and value.dtype.kind in "biufU":
        value = np.nan if np.ma.is_masked(value) else value.item()
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, Integral):
        return f"({int(value)})"
    if isinstance(value, Real):
        return "nodata" if math.isnan(value) else f"({float(value)!r})".replace("inf", "1e999")
    raise ToolboxError(
        f"a map can be combined with a map or a number, not with a value of type {type(value).__name__}. "
        "Make a map of an array with tb.read_map(array), and test for several values with numpy.isin."
    )


def _refuse_bits(name: str, operands: tuple[object, ...]) -> None:
    """Refuse bitwise operations on numbers. Treating them as logic would silently differ from numpy."""
    if name == "bitwise_xor":
        raise ToolboxError("^ does not work on maps. Write ** for a power, or != between two conditions.")
    if any(isinstance(operand, Real) and not isinstance(operand, bool) for operand in operands):
        raise ToolboxError(
            "& and | join conditions, not numbers. Put brackets around each comparison, as in "
            "(a > 1) & (b < 2). To test the bit of value 4, write a // 4 % 2 == 1."
        )
