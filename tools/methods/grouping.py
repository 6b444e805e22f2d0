"""Orders rows by k-d splits, so that neighbouring rows are similar."""

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.kernels.lanes import compile_kernel

_ROW_BITS = (1 << 32) - 1
_UNLIKE = 0.2  # measured: runs whose rows differ by less than this share of any two rows' gap are good enough
_GAIN = 1.25  # measured: new runs must be this much more compact to be worth their making
_MOST_DIMENSIONS = 12  # Splitting along more takes longer than it saves.


def order_by_similarity(
    values: Floats, scale: Floats, cap: Floats, size: int, pairs: int
) -> NDArray[np.int64]:
    """Order the rows of (dimension, row) `values` so that each run of `size` rows is compact.

    Each aligned run of `size` times a power of two is compact too. A difference along a dimension is
    multiplied by `scale` and limited to `cap`. Each split is chosen from about `pairs` pairs of rows.
    """
    count = values.shape[1]
    keyed = np.arange(count, dtype=np.int64)
    for power in reversed(range(int(max(count - 1, 0) // size).bit_length())):
        half = size << power
        _key_by_widest(values, scale, cap, keyed, 2 * half, pairs)
        whole = count - count % (2 * half)
        keyed[:whole].reshape(-1, 2 * half).partition(half, axis=1)
        if count - whole > half:
            keyed[whole:].partition(half)
    return keyed & _ROW_BITS


def find_distinct_records(records: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the first record of each set of equal records, and the set of each record.

    `records` has the shape (dimension, record).
    """
    rows = np.ascontiguousarray(records.T + 0.0)  # adding 0 turns -0.0 into 0.0
    as_bytes = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, distinct = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, distinct


def regroup_if_better(values: Floats, scale: Floats, size: int) -> NDArray[np.int64] | None:
    """Order the rows by similarity, or give None if their runs of `size` are nearly as compact as they are.

    With many noisy dimensions, neighbouring cells are more alike than any runs that k-d splits find.
    """
    starts = np.arange(0, values.shape[1] - size + 1, size)
    starts = starts[:: 1 + len(starts) // 128]
    some = values[:, starts]
    with np.errstate(all="ignore"):
        gaps = np.abs(some - np.roll(some, len(starts) // 2, axis=1)).sum(axis=1) * scale
        own = np.abs(some - values[:, starts + size // 2 + 3]).sum(axis=1) @ scale
        if not own > _UNLIKE * gaps.sum():
            return None
        widest = np.sort(np.argsort(-gaps)[:_MOST_DIMENSIONS])
        by_widest = scale[widest], np.full(len(widest), np.inf)
        # The same splits bring a sample of two rows from each run into pairs, which stand for the new runs.
        sample = values[:, :: size // 2]
        paired = order_by_similarity(np.ascontiguousarray(sample[widest]), *by_widest, 2, pairs=4)
        pairs = paired[: len(paired) // 2 * 2].reshape(-1, 2)[starts // size]
        if own < _GAIN * np.abs(sample[:, pairs[:, 0]] - sample[:, pairs[:, 1]]).sum(axis=1) @ scale:
            return None
    return order_by_similarity(values if len(widest) == len(values) else values[widest], *by_widest, size, 16)


@compile_kernel
def _key_by_widest(
    values: Floats, scale: Floats, cap: Floats, keyed: NDArray[np.int64], length: int, pairs: int
) -> None:
    """Put a sort key in the high bits of each row number, to sort its run along its widest dimension."""
    for start in range(0, len(keyed), length):
        run = keyed[start : start + length]
        half = len(run) // 2
        widest, most = 0, 0.0
        for dimension in range(len(values)):
            spread = 0.0
            for i in range(0, half, max(1, half // pairs)):
                a, b = run[i] & _ROW_BITS, run[half + i] & _ROW_BITS
                gap = abs(values[dimension, a] - values[dimension, b]) * scale[dimension]
                spread += min(gap, cap[dimension]) ** 2
            if spread > most:
                widest, most = dimension, spread
        origin = values[widest, run[0] & _ROW_BITS]
        for i in range(len(run)):
            row = run[i] & _ROW_BITS
            bits = np.float64(values[widest, row] - origin).view(np.int64)
            ascending = bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)
            run[i] = (ascending & ~_ROW_BITS) | row
