import dataclasses

from toolbox.base import names
from toolbox.registry import Args, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Stack
from toolbox.values.raster.maps import Layers
from toolbox.values.raster.naming import join_names, name_layers


class Replace(Args):
    stack: Stack
    """The stack in which layers are exchanged."""
    layers: Layers
    """The new layers, on the stack's grid. Each has the name of the one that it replaces, and a mapping gives
    them names."""


def _foresee(args: Replace) -> Foresight:
    for name in (args.stack.names and join_names(args.layers)) or ():
        names.find(name, args.stack.names, "layer to replace named")
    return {"stack": Outline(args.stack.names, args.stack.grid)}


@tool("stack.replace", Replace, foresee=_foresee, keywords=["scenario", "swap"])
def replace(args: Replace) -> Stack:
    """Replace some layers of a stack, for example with those of another year or of a scenario."""
    new = {
        names.find(layer.name, args.stack.names, "layer to replace named"): layer
        for layer in Stack(name_layers(args.layers)).layers
    }
    return Stack(
        [dataclasses.replace(new.get(layer.name, layer), name=layer.name) for layer in args.stack.layers]
    )
