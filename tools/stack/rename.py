from dataclasses import replace
from typing import Annotated

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Captions, Name, Names, NamesOf, Outline, tool
from toolbox.values import (
    Stack,
)


class Rename(Args):
    stack: Stack
    """The layers to rename."""
    names: Annotated[dict[Name, Name], NamesOf("stack"), Captions("layer", "new name")] | Names
    """The new name for each old one, or a list of new names for all layers, in order."""


def _make_new_names(args: Rename) -> tuple[str, ...] | None:
    old = args.stack.names
    if not old:
        return None
    if isinstance(args.names, dict):
        new = {names.find(name, old, "layer"): to for name, to in args.names.items()}
        return tuple(new.get(name, name) for name in old)
    if len(args.names) != len(old):
        raise ToolboxError(
            f"there are {len(args.names)} names for {len(old)} layers ({names.format_list(old)}). "
            "Give one for "
            "each."
        )
    return tuple(args.names)


@tool(
    "stack.rename",
    Rename,
    foresee=lambda args: {"stack": Outline(_make_new_names(args), args.stack.grid)},
    keywords=["band names"],
)
def rename(args: Rename) -> Stack:
    """Rename layers, for example to the names that a model expects."""
    return Stack(
        [
            replace(layer, name=name)
            for layer, name in zip(args.stack.layers, _make_new_names(args) or (), strict=True)
        ]
    )
