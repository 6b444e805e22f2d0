from dataclasses import replace

from toolbox.registry import Args, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Map, Stack
from toolbox.values.expressions import Expression
from toolbox.values.raster.maps import Layers, calculate
from toolbox.values.raster.naming import name_layers


class Calc(Args):
    layers: Layers
    """The maps and stacks that the formula uses, all on one grid. The layers are named as in stack.of."""
    expression: str
    """The formula for each cell, such as (nir - red) / (nir + red), or where(cover in [1, 2] and slope < 15,
    height, nodata)."""
    name: Name = "value"
    """The name of the new layer."""
    units: str | None = None
    """The units of the result, such as m. Nothing is converted. By default they follow from the formula."""


def _foresee(args: Calc) -> Foresight:
    outline = Outline.from_parts(args.layers)
    if outline.names:
        Expression(args.expression, outline.names, "layer")
    return {"map": Outline((args.name,), outline.grid)}


@tool(
    "raster.calc",
    Calc,
    foresee=_foresee,
    keywords=["raster calculator", "map algebra", "formula", "threshold", "mask"],
)
def calc(args: Calc) -> Map:
    """Compute a map from a formula over named layers.

    A condition gives 1 or 0. The result has no value where a layer that it needs has no value. A formula that
    only picks among layers, with where, fill, min or max, keeps their units and classes. A sum or difference
    keeps their units, except for temperatures.
    """
    stack = Stack(name_layers(args.layers))
    result = calculate(args.expression, {name: stack[name] for name in stack}, stack.grid, args.name)
    return replace(result, units=args.units) if args.units else result
