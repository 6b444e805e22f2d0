from typing import Annotated

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Names, NamesOf, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Stack
from toolbox.values.raster.series import name_variable


class Select(Args):
    stack: Stack
    """The layers to choose from."""
    keep: Annotated[Names | None, NamesOf("stack")] = None
    """The layers to keep, in this order. A single layer can then be used as a map. The name of a variable
    stands for all its time steps."""
    drop: Annotated[Names | None, NamesOf("stack")] = None
    """The layers to leave out, in place of listing those to keep."""

    def choose(self, steps: dict[str, list[str]]) -> tuple[str, ...]:
        """`steps` has the names of each variable's layers."""
        known = steps | {name: [name] for name in self.stack.names}
        listed = dict.fromkeys(
            layer
            for name in self.keep or self.drop or ()
            for layer in known[names.find(name, known, "layer")]
        )
        return tuple(
            listed if self.keep is not None else (name for name in self.stack.names if name not in listed)
        )

    def check(self) -> None:
        if len(self.given("keep", "drop")) != 1:
            raise ToolboxError("give either the setting keep or drop.")


def _foresee(args: Select) -> Foresight:
    args.check()
    known = args.stack.names or ()
    # Only the run knows the names of variables.
    is_open = getattr(args.stack, "has_time", False) and not all(
        names.match(name, known) for name in args.keep or args.drop or ()
    )
    return {"stack": Outline(args.choose({}) if known and not is_open else None, args.stack.grid)}


@tool("stack.select", Select, foresee=_foresee, keywords=["subset", "bands"])
def select(args: Select) -> Stack:
    """Keep or drop some layers of a stack.

    Layers of a prediction keep their support.
    """
    args.check()
    steps: dict[str, list[str]] = {}
    for layer in args.stack.layers:
        if layer.time:
            steps.setdefault(name_variable(layer), []).append(layer.name)
    layers = {layer.name: layer for layer in args.stack.layers}
    return Stack([layers[name] for name in args.choose(steps)], dimension=args.stack.dimension)
