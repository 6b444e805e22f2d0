"""Finds the cells that are usable, and converts between masked cells and NaN."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Truths
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block, Layer
from toolbox.values.exact import refuse_rounding


def has_value(block: Block, layer: Layer) -> Truths:
    cells = block.read(layer)
    present = ~np.ma.getmaskarray(cells)
    return present & np.isfinite(cells.data) if cells.dtype.kind == "f" else present


def is_chosen(block: Block, mask: Layer | None) -> Truths:
    """Find the cells where the mask has a value that is not zero. Without a mask, all cells are chosen."""
    if mask is None:
        return np.ones(block.window.shape, bool)
    cells = block.read(mask)
    return ~np.ma.getmaskarray(cells) & (cells.data != 0)


def is_complete(block: Block, layers: Sequence[Layer], among: Truths) -> Truths:
    """Find the cells where all layers have a value. Once no cell is left, no further layer is read."""
    complete = among.copy()
    for layer in layers:
        if complete.any():
            complete &= has_value(block, layer)
    return complete


def as_floats(cells: Cells, dtype: Any = np.float64) -> NDArray[Any]:
    """Copy the cells as floats, with NaN where there is no value."""
    refuse_rounding(cells)
    values = cells.data.astype(dtype)
    if np.any(cells.mask):
        np.copyto(values, np.nan, where=cells.mask)
    return values


def from_floats(values: Any, dtype: Any = np.float64) -> Cells:
    missing = np.isnan(values)
    return np.ma.MaskedArray(
        (values if np.dtype(dtype).kind == "f" else np.where(missing, 0, values)).astype(dtype, copy=False),
        missing,
    )


def make_lookup(table: Cells) -> Callable[[Cells], Cells]:
    """Make a function that looks up each cell's value in `table`. A masked entry gives a masked cell."""
    has_gaps = table.mask.any()

    def look_up(cells: Cells) -> Cells:
        positions = cells.data.astype(np.intp)
        missing = table.mask.take(positions) if has_gaps else np.zeros(cells.shape, bool)
        return np.ma.MaskedArray(table.data.take(positions), missing)

    return look_up


def as_codes(whole: NDArray[Any]) -> NDArray[Any]:
    """Convert whole numbers to int64, unless they are too large for it."""
    if whole.dtype.kind != "i" and whole.size and max(int(whole.max()), -int(whole.min())) >= 2**63:
        return whole
    return whole.astype(np.int64)


def positions_of(codes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return ascending values, and each code's position among them.

    Some of the values may not occur among the codes, which often avoids a sort.
    """
    if codes.dtype.kind in "iu" and (high := int(codes.max())) - (low := int(codes.min())) < len(codes):
        wide = np.uint64 if codes.dtype == np.uint64 else np.int64
        positions = np.subtract(codes, low, dtype=wide).astype(np.int64, copy=False)
        return np.arange(high - low + 1, dtype=wide) + low, positions
    return np.unique(codes, return_inverse=True)


def choose_narrowest_type(values: NDArray[Any]) -> tuple[np.dtype[Any], int | None]:
    """Choose the smallest type for a map of these numbers, and a spare code of that type for nodata."""
    known = values[~np.isnan(values)]
    for dtype in (np.uint8, np.uint16, np.int32):
        limits = np.iinfo(dtype)
        if ((known == np.round(known)) & (limits.min <= known) & (known < limits.max)).all():
            return np.dtype(dtype), int(limits.max)
    return np.dtype(np.float64), None
