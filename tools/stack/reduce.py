from typing import Literal

import numpy as np

from toolbox.registry import Args, Outline, tool
from toolbox.values import Map, Stack
from toolbox.values.blocks import Cells
from toolbox.values.masks import as_floats, from_floats
from toolbox.values.per_cell import values_map


class Reduce(Args):
    stack: Stack
    """The layers, such as a year of months."""
    statistic: Literal["mean", "sum", "min", "max", "sd", "median", "count"] = "mean"
    """Over the layers in each cell. sd divides by n, and count is of those with a value."""
    skip_missing: bool = False
    """Use the layers that have a value. By default a gap in one is a gap in the result."""


@tool("stack.reduce", Reduce, foresee=lambda args: {"map": Outline((args.statistic,), args.stack.grid)})
def reduce(args: Reduce) -> Map:
    """One map from a statistic over all layers."""

    def reduced(*layers: Cells) -> Cells:
        values = (
            np.ma.masked_invalid([as_floats(cells) for cells in layers])
            if args.skip_missing or args.statistic == "count"
            else np.array([as_floats(cells) for cells in layers])
        )
        if args.statistic == "median":
            found = (np.ma.median if args.skip_missing else np.median)(values, axis=0)
        else:
            found = getattr(values, {"sd": "std"}.get(args.statistic, args.statistic))(axis=0)
        return from_floats(np.ma.filled(found.astype(np.float64), np.nan))

    return values_map(args.statistic, reduced, *args.stack.layers)
