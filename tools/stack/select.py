from typing import Annotated

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Names, NamesOf, Outline, tool
from toolbox.values import Stack


class Select(Args):
    stack: Stack
    """The layers to choose from."""
    keep: Annotated[Names | None, NamesOf("stack")] = None
    """The layers to keep, in this order. A single layer can then be used as a map."""
    drop: Annotated[Names | None, NamesOf("stack")] = None
    """The layers to leave out, in place of listing those to keep."""

    def chosen(self) -> tuple[str, ...] | None:
        if len(self.given("keep", "drop")) != 1:
            raise ToolboxError("give either the setting keep or drop.")
        if not self.stack.names:
            return None
        listed = [names.find(name, self.stack.names, "layer") for name in self.keep or self.drop or ()]
        return tuple(
            listed if self.keep is not None else (name for name in self.stack.names if name not in listed)
        )


@tool(
    "stack.select",
    Select,
    foresee=lambda args: {"stack": Outline(args.chosen(), args.stack.grid)},
    keywords=["subset", "bands"],
)
def select(args: Select) -> Stack:
    """Keep or drop some layers of a stack.

    Layers of a prediction keep their support.
    """
    layers = [args.stack[name] for name in args.chosen() or ()]
    return Stack(layers, dimension=args.stack.dimension)
