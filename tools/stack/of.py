from toolbox.registry import Args, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Stack, shared_grid
from toolbox.values.raster import keyed_names


class Of(Args):
    layers: list[Stack] | dict[str, Stack]
    """Maps and stacks on one grid. In a list they keep their names. In a mapping, a key names a
    map, and goes before the name of each layer of a stack."""


def _foresee(args: Of) -> Foresight:
    parts = args.layers if isinstance(args.layers, dict) else dict(enumerate(args.layers))
    if not parts or not all(part.names and part.grid for part in parts.values()):
        return {"stack": Outline()}
    grids = {
        name: part.grid
        for key, part in parts.items()
        for name in (keyed_names(key, part.names) if isinstance(key, str) else part.names)
    }
    grid = shared_grid({f'layer "{name}"': grid for name, grid in grids.items()})
    return {"stack": Outline(tuple(grids), grid)}


@tool("stack.of", Of, foresee=_foresee)
def of(args: Of) -> Stack:
    """One stack from several maps and stacks."""
    return Stack.joined(args.layers)
