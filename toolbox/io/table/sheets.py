"""Chooses among the sheets or layers of a file."""

from collections.abc import Sequence

from toolbox.base import names
from toolbox.errors import ToolboxError


def choose_part(parts: Sequence[str], chosen: str | None, what: str) -> str:
    if chosen is not None:
        return names.find(chosen, parts, what)
    if len(parts) != 1:
        raise ToolboxError(
            f"it has {names.format_count(len(parts), what)} with data: {names.format_list(parts)}. "
            "Choose one with the option sheet."
        )
    return parts[0]
