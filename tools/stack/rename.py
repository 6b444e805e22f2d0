from dataclasses import replace
from typing import Annotated

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Captions, Name, Names, NamesOf, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Stack
from toolbox.values.raster.series import name_variable, rename_variable


class Rename(Args):
    stack: Stack
    """The layers to rename."""
    names: Annotated[dict[Name, Name], NamesOf("stack"), Captions("layer", "new name")] | Names
    """The new name for each old one, or a list of new names for all layers, in order. The name of a
    variable renames all its time steps."""


def _make_new_names(given: dict[str, str] | list[str], old: tuple[str, ...]) -> tuple[str, ...] | None:
    if not old:
        return None
    if isinstance(given, dict):
        new = {names.find(name, old, "layer"): to for name, to in given.items()}
        return tuple(new.get(name, name) for name in old)
    if len(given) != len(old):
        raise ToolboxError(
            f"there are {len(given)} names for {len(old)} layers ({names.format_list(old)}). "
            "Give one for "
            "each."
        )
    return tuple(given)


def _foresee(args: Rename) -> Foresight:
    is_open = getattr(args.stack, "has_time", False) and isinstance(args.names, dict)
    return {
        "stack": Outline(None if is_open else _make_new_names(args.names, args.stack.names), args.stack.grid)
    }


@tool("stack.rename", Rename, foresee=_foresee, keywords=["band names"])
def rename(args: Rename) -> Stack:
    """Rename layers, for example to the names that a model expects."""
    layers, given = list(args.stack.layers), args.names
    if isinstance(given, dict):
        variables = {name_variable(layer) for layer in layers if layer.time} - {*args.stack.names}
        new = {found: to for name, to in given.items() if (found := names.match(name, variables))}
        given = {name: to for name, to in given.items() if not names.match(name, variables)}
        layers = [
            rename_variable(layer, new[name_variable(layer)])
            if layer.time and name_variable(layer) in new
            else layer
            for layer in layers
        ]
    renamed = _make_new_names(given, tuple(layer.name for layer in layers)) or ()
    return Stack([replace(layer, name=name) for layer, name in zip(layers, renamed, strict=True)])
