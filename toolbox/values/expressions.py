"""Formulas over named arrays. Python parses them, and only what is listed here is computed.

Every value is a float, a date or text. NaN is missing, and a condition is 1, 0 or missing.
"""

import ast
import re
from collections.abc import Callable, Container, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.exact import keep_exact
from toolbox.values.expression_dates import DateMisuse
from toolbox.values.expression_functions import (
    FUNCTIONS,
    apply_comparison,
    join_conditions,
    keep_finite,
    wrap_arithmetic,
)

MOST_CHARACTERS, DEEPEST = 10_000, 200

Step = Callable[[Mapping[str, Any]], Any]
FindCodes = Callable[[str, str], list[float]]
"""Gives the codes that a variable has for the name of a class."""
Terms = list[tuple[str, float | None]]
"""Variables, each with the absolute value of its factor. The factor is None if it varies."""

_ARITHMETIC = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power,
}  # fmt: skip
_COMPARISONS = {
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}  # fmt: skip
_CONSTANTS = {"nodata": np.nan, "pi": np.pi, "true": 1.0, "false": 0.0}
_SAME_SCALE = "abs", "floor", "ceil", "round", "trunc"
_PICKING = "where", "fill", "min", "max"
# & and | bind more tightly than > in Python, which is never what `a > 1 & b < 2` means.
_WORDS = {"&": " and ", "|": " or ", "~": " not ", "^": "**"}
_TOKENS = r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[&|~^]|\s+"""


def _sides_of(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Compare(left, _, rights):
            return [left, *(item for right in rights for item in getattr(right, "elts", [right]))]
        case ast.BinOp(left, ast.Sub(), right):
            return [left, right]
    return []


def _is_condition(node: ast.expr) -> bool:
    return isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not)


def _is_label(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


class Expression:
    """A parsed formula. With `find_codes`, a variable of codes can be compared with the name of a class."""

    def __init__(
        self,
        text: str,
        known: Iterable[str],
        what: str,
        find_codes: FindCodes | None = None,
    ) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ToolboxError(
                f"an expression has at most {MOST_CHARACTERS:,} characters. Split it into steps."
            )
        self.text, self._known, self._what = text, list(known), what
        self._quoted: dict[str, str] = {}
        self.names: list[str] = []
        """The names of the variables that the formula uses."""
        try:
            source = re.sub(_TOKENS, self._rewrite, text).strip()
            root = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._make_error(
                "cannot be read. Check its brackets, compare with ==, and put a name with spaces in "
                "`backticks`"
            ) from None
        self._root, self._step = root, self._compile(root, 0, find_codes)
        self.is_condition = _is_condition(root)
        self.picked: list[str] = list(dict.fromkeys(self._find_picked(root) or ()))
        """The variables that the formula picks among, if every result is a constant or a variable's own
        value."""
        self.compared = [
            [name for side in sides for name in self._find_picked(side) or ()]
            for node in ast.walk(root)
            if (sides := _sides_of(node))
        ]
        """For each comparison or difference, the variables whose own values it compares or subtracts."""

    def gives_dates(self, dated: Container[str]) -> bool:
        """Foresee whether the result holds dates, if the variables in `dated` do."""

        def is_dated(node: ast.expr) -> bool:
            match node:
                case ast.BinOp(left, ast.Add(), right):
                    return is_dated(left) or is_dated(right)
                case ast.BinOp(left, ast.Sub(), right):
                    return is_dated(left) and not (is_dated(right) or _is_label(right))
                case ast.Call(ast.Name(id=name), parts):
                    return name.lower() == "date" or (
                        name.lower() in _PICKING and any(map(is_dated, parts[-2:]))
                    )
            return any(name in dated for name in self._find_picked(node) or ())

        return is_dated(self._root)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Evaluate the formula. A result that is not finite, as after a division by zero, is missing."""
        try:
            with np.errstate(all="ignore"):
                return keep_finite(self._step(values))
        except DateMisuse as misuse:
            raise self._make_error(str(misuse)) from None
        except TypeError:
            raise self._make_error(
                "mixes text and numbers. Text can only be compared with text, by ==, != or in"
            ) from None

    def _make_error(self, cause: str) -> ToolboxError:
        return ToolboxError(f'the expression "{self.text[:80]}" {cause}.')

    def _rewrite(self, match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            self._quoted[stand_in := f"_quoted_{len(self._quoted)}"] = match[0][1:-1]
            return stand_in
        return " " if match[0].isspace() else _WORDS.get(match[0], match[0])

    def _compile(self, node: ast.expr, depth: int, find_codes: FindCodes | None) -> Step:
        def compile_call(function: Callable[..., Any], *operands: ast.expr) -> Step:
            steps = [self._compile(operand, depth + 1, find_codes) for operand in operands]
            return lambda values: function(*[step(values) for step in steps])

        def join_sides(truth: bool) -> Callable[..., Any]:
            return lambda *sides: reduce(lambda a, b: join_conditions(truth, a, b), sides)

        if depth > DEEPEST:
            raise self._make_error(f"is nested more than {DEEPEST} deep. Split it into steps")
        match self._replace_labels(node, find_codes) if find_codes else node:
            case ast.Constant(value=str() | int() | float() as value):
                constant = (
                    value
                    if isinstance(value, str)
                    else np.float64(min(keep_exact(value, "the expression"), 1e308))
                )
                return lambda _: constant
            case ast.Name(id=name):
                return self._compile_variable(self._quoted.get(name, name))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return compile_call(wrap_arithmetic(_ARITHMETIC[type(sign)]), left, right)
            case ast.UnaryOp(ast.USub(), operand):
                return compile_call(wrap_arithmetic(np.negative), operand)
            case ast.UnaryOp(ast.Not(), operand):
                return compile_call(lambda value: apply_comparison(np.equal, value, 0.0), operand)
            case ast.BoolOp(op, sides):
                return compile_call(join_sides(isinstance(op, ast.Or)), *sides)
            case ast.Compare(
                left, [ast.In() | ast.NotIn() as test], [ast.List(items) | ast.Tuple(items)]
            ) if items:
                is_in = isinstance(test, ast.In)
                compare = np.equal if is_in else np.not_equal
                return compile_call(
                    lambda x, *others: join_sides(is_in)(*(apply_comparison(compare, x, o) for o in others)),
                    left,
                    *items,
                )
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                tests = [_COMPARISONS[type(op)] for op in ops]
                return compile_call(
                    lambda *xs: join_sides(False)(*map(apply_comparison, tests, xs, xs[1:])), left, *rights
                )
            case ast.Call(ast.Name(id=name), arguments, []):
                function, count = FUNCTIONS[names.find(name, FUNCTIONS, "function")]
                if len(arguments) != count:
                    raise self._make_error(f"must give {name} {names.format_count(count, 'argument')}")
                return compile_call(function, *arguments)
        raise self._make_error(
            f'holds "{ast.unparse(node)[:40]}", which is no number, name, operator or function'
        )

    def _replace_labels(self, node: ast.expr, find_codes: FindCodes) -> ast.expr:
        """Turn `cover == "forest"` into a test for the codes that have this name."""
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [right]):
                variable, *items = (right, left) if _is_label(left) else (left, right)
                is_in = isinstance(test, ast.Eq)
            case ast.Compare(
                variable, [ast.In() | ast.NotIn() as within], [ast.List(items) | ast.Tuple(items)]
            ):
                is_in = isinstance(within, ast.In)
            case _:
                return node
        if not isinstance(variable, ast.Name) or not any(map(_is_label, items)):
            return node
        name = names.find(self._quoted.get(variable.id, variable.id), self._known, self._what)
        codes = [
            code for item in items if _is_label(item) for code in find_codes(name, ast.literal_eval(item))
        ]
        listed = [*(item for item in items if not _is_label(item)), *map(ast.Constant, codes)]
        return ast.Compare(variable, [ast.In() if is_in else ast.NotIn()], [ast.List(listed, ast.Load())])

    def _find_picked(self, node: ast.expr) -> list[str] | None:
        match node:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return []
            case ast.Name(id=name):
                return list(filter(None, [names.match(self._quoted.get(name, name), self.names)]))
            case ast.Call(ast.Name(id=name), arguments) if name.lower() in _PICKING:
                found = [self._find_picked(part) for part in arguments[-2:]]
                return None if None in found else [name for own in found for name in own or ()]
        return None

    def find_terms(self, conditions: Container[str]) -> Terms:
        """Find the variables whose scale reaches the result. Those in `conditions` hold only 1 and 0."""

        def is_switch(node: ast.expr) -> bool:
            picked = self._find_picked(node) if isinstance(node, ast.Name) else None
            return _is_condition(node) or any(name in conditions for name in picked or ())

        def measure(node: ast.expr) -> float | None:
            if is_switch(node):
                return 1.0
            if any(isinstance(part, ast.Name) and self._find_picked(part) for part in ast.walk(node)):
                return None
            with np.errstate(all="ignore"):
                return abs(float(self._compile(node, 0, None)({}))) or None

        def scale(node: ast.expr, by: float | None) -> Terms:
            return [(name, factor and by and factor * by) for name, factor in collect(node)]

        def collect(node: ast.expr) -> Terms:
            match node:
                case _ if is_switch(node):
                    return []
                case ast.Name():
                    return [(name, 1.0) for name in self._find_picked(node) or ()]
                case ast.UnaryOp(_, operand):
                    return collect(operand)
                case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                    return collect(left) + collect(right)
                case ast.BinOp(left, ast.Mult(), right):
                    return scale(left, measure(right)) + scale(right, measure(left))
                case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right):
                    return scale(left, (divisor := measure(right)) and 1 / divisor)
                case ast.Call(ast.Name(id=name), parts) if name.lower() in (*_PICKING, *_SAME_SCALE):
                    return [term for part in parts[-2:] for term in collect(part)]
            picked = (self._find_picked(part) for part in ast.walk(node) if isinstance(part, ast.Name))
            return [(name, None) for own in picked for name in own or ()]

        return collect(self._root)

    def _compile_variable(self, name: str) -> Step:
        if name in _CONSTANTS and not names.match(name, self._known):
            return lambda _: _CONSTANTS[name]
        found = names.find(name, self._known, self._what)
        if found not in self.names:
            self.names.append(found)
        return lambda values: keep_finite(values[found])
