"""Which cells count."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolbox.values.blocks import Block
from toolbox.values.raster import Map

Truths = NDArray[np.bool_]


def has_value(block: Block, layer: Map) -> Truths:
    cells = block.read(layer)
    present = ~np.ma.getmaskarray(cells)
    return present & np.isfinite(cells.data) if cells.dtype.kind == "f" else present


def is_chosen(block: Block, mask: Map | None) -> Truths:
    """Where the mask has a value that is not zero; everywhere without one."""
    if mask is None:
        return np.ones(block.window.shape, bool)
    cells = block.read(mask)
    return ~np.ma.getmaskarray(cells) & (cells.data != 0)


def is_complete(block: Block, layers: Sequence[Map], among: Truths) -> Truths:
    """Where all layers have a value. Once no cell is left, no further layer is read."""
    complete = among.copy()
    for layer in layers:
        if complete.any():
            complete &= has_value(block, layer)
    return complete
