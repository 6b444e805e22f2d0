from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.values import Cells, Map, Stack
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.class_evidence import doubt_whole_layers
from toolbox.values.raster.description import find_common_facts
from toolbox.values.raster.masks import as_floats, from_floats

_RUNNING = {"mean": np.add, "sum": np.add, "min": np.minimum, "max": np.maximum}


class Reduce(Args):
    stack: Stack
    """The layers to combine, such as the months of a year."""
    statistic: Literal["mean", "sum", "min", "max", "sd", "median", "count"] = "mean"
    """The statistic over the layers in each cell. sd divides by n, and count is the number of layers with a
    value."""
    skip_missing: bool = False
    """Whether a cell uses just the layers that have a value there. By default a gap in one layer is a gap in
    the result."""


@tool(
    "stack.reduce",
    Reduce,
    foresee=lambda args: {"map": Outline((args.statistic,), args.stack.grid)},
    keywords=["cell statistics", "composite"],
)
def reduce(args: Reduce) -> Map:
    """Compute a statistic over all layers of a stack, cell by cell."""
    facts = _derive_facts(args)
    method = (
        _reduce_layer_by_layer
        if args.statistic in _RUNNING and not args.skip_missing
        else _reduce_all_at_once
    )
    reducing = PerCell(lambda *layers: from_floats(method(args, layers)), *args.stack.layers)
    return Map(reducing, None, args.statistic, np.dtype(np.float64), **facts)


def _derive_facts(args: Reduce) -> dict[str, Any]:
    layers, picks = args.stack.layers, args.statistic in ("min", "max")
    if args.statistic == "count":
        return {"holds": "values"}
    if not picks and (classes := [layer.name for layer in layers if layer.is_categorical]):
        raise ToolboxError(
            f"{names.quote_names(classes[:5])} holds classes, whose codes have no {args.statistic}. "
            "Drop it with "
            "stack.select, or read it with the option categorical: false."
        )
    if not args.given("statistic"):
        doubt_whole_layers(layers, "If they are measurements, set statistic to mean.")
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
