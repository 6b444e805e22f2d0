from toolbox.registry import Args, Outline, tool
from toolbox.values import Stack
from toolbox.values.raster.maps import Layers
from toolbox.values.raster.naming import name_layers


class Of(Args):
    layers: Layers
    """The maps and stacks to join, all on one grid. In a list they keep their names. In a mapping, a key
    names a map, and goes before the name of each layer of a stack."""


@tool(
    "stack.of",
    Of,
    foresee=lambda args: {"stack": Outline.from_parts(args.layers)},
    keywords=["combine", "bands", "composite"],
)
def of(args: Of) -> Stack:
    """Combine several maps and stacks into one stack."""
    return Stack(name_layers(args.layers))
