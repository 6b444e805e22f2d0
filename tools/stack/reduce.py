from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Outline, tool
from toolbox.tools.stack.periods import By, group_steps
from toolbox.values import Cells, Map, Stack
from toolbox.values.blocks.in_turn import OneStep
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.class_evidence import doubt_whole_layers
from toolbox.values.raster.description import Description, find_common_facts
from toolbox.values.raster.masks import as_floats, from_floats
from toolbox.values.raster.series import note_single_steps, require_series

_RUNNING = {"mean": np.add, "sum": np.add, "min": np.minimum, "max": np.maximum}
_STEPS_EXAMINED = 4


class Reduce(Args):
    stack: Stack
    """The layers to combine, such as the months of a year."""
    statistic: Literal["mean", "sum", "min", "max", "sd", "median", "count"] = "mean"
    """The statistic over the layers in each cell. sd divides by n, and count is the number of layers with a
    value."""
    skip_missing: bool = False
    """Whether a cell uses just the layers that have a value there. By default a gap in one layer is a gap in
    the result."""
    by: By | None = None
    """The periods into which the time steps of each variable are grouped. month gives each month of each
    year, and month_of_year twelve layers over all years. Layers without a time are kept as they are."""


@tool(
    "stack.reduce",
    Reduce,
    foresee=lambda args: {"map": Outline(None if args.by else (args.statistic,), args.stack.grid)},
    keywords=["cell statistics", "composite", "monthly", "annual", "climatology", "resample"],
)
def reduce(args: Reduce) -> Map | Stack:
    """Compute a statistic over all layers of a stack, cell by cell.

    With by, the result is a stack with a layer for each variable and period. Each step counts once, whatever
    its length, and a warning names the periods that lack steps.
    """
    if not args.by:
        return _reduce_layers(args, args.stack.layers, _derive_facts(args, args.stack.layers))
    parts, layers = require_series(args.stack.layers, "the setting by"), []
    note_single_steps(parts)
    is_plain = len(parts) == 1 and args.by != "month_of_year"
    for name, part in parts.items():
        if isinstance(part, Map):
            layers.append(replace(part, name=name))
            continue
        with locate_errors(f'variable "{name}"'):
            facts = _derive_facts(args, part.layers) | Description().step_facts()
        for group in group_steps(part, args.by):
            own = part.layers[0].step_facts() | {"variable": part.layers[0].variable or name} | group.facts
            layer = _reduce_layers(args, group.layers, facts | (own if group.facts else {}))
            # The support of a prediction is read beside its steps, so those are better kept.
            operation, output = (layer.operation, None) if layer.support else (OneStep([layer]), 0)
            layers.append(
                layer.remake(operation, output, name=group.label if is_plain else f"{name}_{group.label}")
            )
    return Stack(layers, dimension="time" if is_plain else "band")


def _reduce_layers(args: Reduce, layers: Sequence[Map], facts: dict[str, Any]) -> Map:
    method = (
        _reduce_layer_by_layer
        if args.statistic in _RUNNING and not args.skip_missing
        else _reduce_all_at_once
    )
    reducing = PerCell(lambda *cells: from_floats(method(args, cells)), *layers)
    return Map(reducing, None, args.statistic, np.dtype(np.float64), **facts)


def _derive_facts(args: Reduce, layers: Sequence[Map]) -> dict[str, Any]:
    picks = args.statistic in ("min", "max")
    if args.statistic == "count":
        return {"holds": "values"}
    if not picks and (classes := [layer.name for layer in layers if layer.is_categorical]):
        raise ToolboxError(
            f"{names.quote_names(classes[:5])} holds classes, whose codes have no {args.statistic}. "
            "Drop it with "
            "stack.select, or read it with the option categorical: false."
        )
    if not args.given("statistic"):
        # A few steps of a variable tell what all of them hold.
        examined = layers[:: max(1, len(layers) // _STEPS_EXAMINED)] if args.by else layers
        doubt_whole_layers(examined, "If they are measurements, set statistic to mean.")
    facts = find_common_facts(layers)
    return facts if picks else {"holds": "values", "units": facts.get("units")}


def _reduce_layer_by_layer(args: Reduce, layers: Sequence[Cells]) -> Any:
    """Reduce the layers one at a time, so that the work stays in the processor's cache."""
    found = as_floats(layers[0])
    for cells in layers[1:]:
        _RUNNING[args.statistic](found, as_floats(cells), out=found)
    return found / len(layers) if args.statistic == "mean" else found


def _reduce_all_at_once(args: Reduce, layers: Sequence[Cells]) -> Any:
    values: Any = np.array([as_floats(cells) for cells in layers])
    if args.skip_missing or args.statistic == "count":
        values = np.ma.masked_invalid(values, copy=False)
    if args.statistic == "median":
        found = (np.ma.median if args.skip_missing else np.median)(values, axis=0)
    else:
        found = getattr(values, {"sd": "std"}.get(args.statistic, args.statistic))(axis=0)
    return np.ma.filled(found.astype(np.float64), np.nan)
