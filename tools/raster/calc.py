from dataclasses import replace
from typing import Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Cells, Map, Stack
from toolbox.values.expressions import Expression
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.description import check_comparable, find_common_facts
from toolbox.values.raster.maps import Layers
from toolbox.values.raster.masks import as_floats, from_floats
from toolbox.values.raster.units import are_same_units, is_temperature, is_unit


class Calc(Args):
    layers: Layers
    """Maps and stacks on one grid. They are named as in stack.of."""
    expression: str
    """Such as (nir - red) / (nir + red), or where(cover in [1, 2] and slope < 15, height, nodata)."""
    name: Name = "value"
    """Of the result."""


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

    A condition gives 1 or 0. Where a layer that is needed has no value, neither has the result. A formula
    that only picks among layers, with where, fill, min or max, keeps their units and classes. A sum or
    difference keeps their units, except for temperatures.
    """
    stack = Stack.from_parts(args.layers)
    formula = Expression(args.expression, stack.names, "layer")
    if np.asarray(formula(dict.fromkeys(formula.names, np.zeros(1)))).dtype.kind != "f":
        raise ToolboxError("a map holds numbers, but the expression gives text. Use codes.")
    for compared in formula.compared:
        check_comparable([stack[name] for name in compared])
    dtype = np.dtype(np.uint8 if formula.is_condition else np.float64)

    def compute_cells(*layers: Cells) -> Cells:
        values = formula(dict(zip(formula.names, map(as_floats, layers), strict=False)))
        return from_floats(np.broadcast_to(values, layers[0].shape), dtype)

    used = [stack[name] for name in formula.names]
    result = Map(PerCell(compute_cells, *used or stack.layers[:1]), None, args.name, dtype)
    if formula.is_condition:
        return replace(result, nodata=255, holds="truth")
    if not formula.picked:
        return replace(result, units=_find_units_of_sum([stack[name] for name in formula.added]))
    return replace(result, **_find_facts_of_picked([stack[name] for name in formula.picked]))


def _find_units_of_sum(layers: list[Map]) -> str | None:
    """A temperature loses its units, as adding a number is how it is converted."""
    units = [layer.units for layer in layers if layer.units]
    if not units or not is_unit(units[0]) or is_temperature(units[0]):
        return None
    return units[0] if all(are_same_units(units[0], other) for other in units) else None


def _find_facts_of_picked(layers: list[Map]) -> dict[str, Any]:
    """A formula that only picks among layers gives numbers that mean what theirs do."""
    if all(layer.is_categorical for layer in layers) or not any(layer.is_categorical for layer in layers):
        facts = find_common_facts(layers)
        return facts | {"holds": None} if facts.get("holds") == "truth" else facts
    return {}
