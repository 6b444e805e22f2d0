"""Where each tool stands in a list that follows the order of the work."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from toolbox.registry.tool import Tool

_MAIN, _LAST_STEP = "Main tools", 100


class _Family(NamedTuple):
    title: str
    step: int
    main: Sequence[Tool[..., Any]] = ()
    first: Sequence[Tool[..., Any]] = ()


class Listing(NamedTuple):
    group: str
    rank: tuple[int, ...]
    """Tools are listed by this, and then by their names."""


_FAMILIES: dict[str, _Family] = {}


def describe_family(
    name: str,
    title: str,
    *,
    step: int = _LAST_STEP,
    main: Sequence[Tool[..., Any]] = (),
    first: Sequence[Tool[..., Any]] = (),
) -> None:
    """Give a heading to the tools whose ids start with `name`. Families are listed by their `step`.

    The `main` tools are listed before all families, and the `first` ones before the rest of their own.
    """
    _FAMILIES[name] = _Family(title, step, main, first)


def find_listing(tool: Tool[..., Any]) -> Listing:
    name = tool.id.partition(".")[0]
    title, step, main, first = _FAMILIES.get(name, _Family(name, _LAST_STEP))
    if tool in main:
        return Listing(_MAIN, (0, step, main.index(tool)))
    return Listing(title, (1, step, first.index(tool) if tool in first else len(first)))
