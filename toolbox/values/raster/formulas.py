"""Formulas over layers: their cells, and what is known about the result.

`raster.calc` and the operators of a map both come here, so they cannot disagree.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block, Layer, Operation
from toolbox.values.expressions import Expression, Terms
from toolbox.values.grid import Grid
from toolbox.values.raster.description import Description, check_comparable, find_common_facts
from toolbox.values.raster.masks import as_floats, from_floats
from toolbox.values.raster.units import are_same_units, is_temperature, is_unit, names_something


class Formula(Operation):
    """The cells of an expression. `layers` holds those that it names, or any one if it names none."""

    is_per_cell = True

    def __init__(self, expression: Expression, layers: Sequence[Layer], grid: Grid) -> None:
        self.expression, self.parents, self.grid = expression, layers, grid
        self.dtype = np.dtype(np.uint8 if expression.is_condition else np.float64)

    def compute(self, block: Block, output: None) -> Cells:
        layers = [block.read(layer) for layer in self.parents]
        values = self.expression(dict(zip(self.expression.names, map(as_floats, layers), strict=False)))
        return from_floats(np.broadcast_to(values, layers[0].shape), self.dtype)


def parse_formula(text: str, layers: Mapping[str, Description]) -> Expression:
    """Parse a formula, and refuse it if it cannot give a map from these layers."""

    def find_codes(name: str, label: str) -> list[float]:
        if not layers[name].categories:
            raise ToolboxError(
                f'comparing with "{label}" mixes text and numbers, as the layer\'s codes have no names. '
                "Compare with a number, or name the classes with raster.reclassify."
            )
        return layers[name].codes_of(label)

    expression = Expression(text, layers, "layer", find_codes)
    if np.asarray(expression(dict.fromkeys(expression.names, np.zeros(1)))).dtype.kind != "f":
        raise ToolboxError("a map holds numbers, but the expression gives text. Use codes.")
    for compared in expression.compared:
        check_comparable([layers[name] for name in compared])
    return expression


def describe_result(expression: Expression, layers: Mapping[str, Description]) -> dict[str, Any]:
    """Work out what is known about the result, as keywords for its map."""
    if expression.is_condition:
        return {"nodata": 255, "holds": "truth"}
    if expression.picked:
        return _find_facts_of_picked([layers[name] for name in expression.picked])
    terms = expression.find_terms({name for name, layer in layers.items() if layer.holds == "truth"})
    if all(factor == 1 for _, factor in terms) and (units := _find_units_of_sum(terms, layers)):
        return {"units": units}
    return {"scaled_from": _trace_units(terms, layers)}


def _find_facts_of_picked(layers: list[Description]) -> dict[str, Any]:
    """Find the facts of a formula that only picks among layers, whose numbers keep their meaning."""
    if all(layer.is_categorical for layer in layers) or not any(layer.is_categorical for layer in layers):
        facts = find_common_facts(layers)
        return facts | {"holds": None} if facts.get("holds") == "truth" else facts
    return {}


def _find_units_of_sum(terms: Terms, layers: Mapping[str, Description]) -> str | None:
    """Find the units of a sum. A temperature loses its units, because adding a number may convert it."""
    units = [unit for name, _ in terms if (unit := layers[name].units)]
    if not units or not is_unit(units[0]) or is_temperature(units[0]):
        return None
    return units[0] if all(are_same_units(units[0], other) for other in units) else None


def _trace_units(terms: Terms, layers: Mapping[str, Description]) -> dict[str, float | None]:
    """Find the units that the terms had, and what each was multiplied by in all formulas so far."""
    traced: dict[str, float | None] = {}
    for name, factor in terms:
        layer = layers[name]
        earlier = {layer.units: 1.0} if layer.units and names_something(layer.units) else layer.scaled_from
        for units, before in earlier.items():
            total = factor * before if factor and before and factor * before < np.inf else None
            traced[units] = total if traced.get(units, total) == total else None
    return traced
