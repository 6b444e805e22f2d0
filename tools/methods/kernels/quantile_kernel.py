"""The quantile kernel: finds quantiles of the training values in the leaves that a row reaches.

The entries of those leaves are copied side by side. A quantile's rank is then found bit by bit, each from one
vector sum of the masses below a trial rank. That has none of the branches of sorting. Of a large leaf, only
the entries in the bin that holds the quantile are copied.
"""

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.lanes import compile_kernel, inlined, load, prefetch, repeat, store

Unsigned = NDArray[np.uint32]

COPIED = 8
"""Entries are copied this many at a time, so as many spare ones must follow the last."""
SUMMED = 64
"""Masses are summed this many at a time, so `gathered` needs as many spare places."""
COUNT_BITS = 16
"""The address of a small leaf has its number of entries in these bits."""
_COUNT_MASK = (1 << COUNT_BITS) - 1


@compile_kernel
def read_distributions(
    reached: Floats,
    entries: Unsigned,
    summaries: Unsigned,
    shift: int,
    levels: Floats,
    limit: int,
    gathered: Unsigned,
    large: Unsigned,
    before_bin: Unsigned,
    ranks: Ints,
    shares: Floats,
) -> None:
    """Write the rank at each level, and unless `limit` is negative the share of the mass from that rank on.

    `reached` has the addresses of leaves as (tree, row), and `ranks` is (row, level). `Leaves` describes the
    arrays of a forest. `gathered`, `large` and `before_bin` are scratch arrays.
    """
    trees, bins = len(reached), len(before_bin) - 1
    top = 1 << shift
    while top < bins << shift:
        top *= 2
    # Masses are rounded, and a level that is met exactly must still count as met.
    slack = np.sqrt(trees) / 2
    for row in range(reached.shape[1]):
        end, count = 0, 0
        for tree in range(trees):
            address = np.int64(reached[tree, row])
            ahead = np.int64(reached[tree, min(row + 1, reached.shape[1] - 1)]) >> COUNT_BITS
            prefetch(entries, ahead)
            prefetch(entries, entries.shape[1] + ahead)
            if address < 0:
                large[count] = ~address
                count += 1
            else:
                start = address >> COUNT_BITS
                end = _gather(entries, start, start + (address & _COUNT_MASK), gathered, end)
        _pad(gathered, end)
        for at in range(bins + 1):
            before_bin[at] = 0
        for i in range(count):
            summary = large[i]
            for at in range(bins + 1):
                before_bin[at] += summaries[summary, 1, at]
        total = _sum_below(gathered, end, top) + before_bin[bins]

        # The levels take turns, so that no sum waits for the one before it.
        step = top >> 1
        while step >= (1 << shift if count else 1):
            for level in range(len(levels)):
                trial = ranks[row, level] + step
                below = _sum_below(gathered, end, trial) + before_bin[min(trial >> shift, bins)]
                ranks[row, level] += step * (below < max(levels[level] * total - slack, 1))
            step >>= 1

        # Large leaves have placed each level only within a bin. After the levels comes the limit.
        for level in range((0 if count else len(levels)), len(levels) + (limit >= 0)):
            rank = ranks[row, level] if level < len(levels) else limit
            at, further = min(rank >> shift, bins - 1), end
            for i in range(count):
                summary = large[i]
                further = _gather(
                    entries, summaries[summary, 0, at], summaries[summary, 0, at + 1], gathered, further
                )
            _pad(gathered, further)
            if level == len(levels):
                shares[row] = (total - _sum_below(gathered, further, limit) - before_bin[at]) / total
                break
            wanted = max(levels[level] * total - slack, 1) - before_bin[at]
            for bit in range(shift - 1, -1, -1):
                rank += (1 << bit) * (_sum_below(gathered, further, rank + (1 << bit)) < wanted)
            ranks[row, level] = rank


@inlined
def _gather(entries: Unsigned, start: int, stop: int, gathered: Unsigned, end: int) -> int:
    """Copy entries to the end of those that were gathered, and return the new end."""
    source, count, done = np.int64(start), np.int64(stop) - np.int64(start), 0
    while True:
        store(gathered, end + done, load(entries, source + done, COPIED))
        store(
            gathered, gathered.shape[1] + end + done, load(entries, entries.shape[1] + source + done, COPIED)
        )
        done += COPIED
        if done >= count:
            break
    return end + int(count)


@inlined
def _pad(gathered: Unsigned, end: int) -> None:
    store(gathered, gathered.shape[1] + end, repeat(np.uint32(0), SUMMED))


@compile_kernel
def _sum_below(gathered: Unsigned, end: int, rank: int) -> int:
    mass, bound = np.uint32(0), np.uint32(rank)
    for i in range((end + SUMMED - 1) & -SUMMED):
        mass = np.uint32(mass + gathered[1, i] * (gathered[0, i] < bound))
    return int(np.int64(mass))
