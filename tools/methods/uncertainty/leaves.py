"""Which training values lie in each leaf of a forest."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.trees import Trees

_DIVISIBLE = 25_200  # A multiple of this is shared exactly among up to 10 records.
_ENTRIES_AT_ONCE = 2**19
# Trees take a sample of the records only where they would pass both of these.
_MOST_ENTRIES, _MOST_PER_LEAF = 2**26, 16


class Leaves(NamedTuple):
    """The training values in the leaves, as their ranks among the distinct values. All leaves that hold any
    have the same mass."""

    entries: NDArray[np.uint32]
    """A row of ranks and a row of masses, with a column for each distinct value of each leaf, in order."""
    summaries: NDArray[np.uint32]
    """For each large leaf, a row with the first entry of each bin, and a row with the mass before the bin."""
    shift: int
    """A bin holds 2 ** shift ranks."""

    @property
    def bins(self) -> int:
        return int(self.summaries.shape[2] - 1)

    @property
    def most_read(self) -> int:
        """The most entries that are read at once: those of a small leaf, or of one bin of a large one."""
        return max(_count_most_small(self.bins), 1 << self.shift)


def make_leaf_finder(trees: Trees, chosen: slice = slice(None), numbers: Ints | None = None) -> Trees:
    """Make trees that each add the number of their leaf to an output of their own.

    So the tree kernel finds the leaves. By default they are numbered from 0 through all the chosen trees.
    """
    roots, ends = trees.roots[chosen], np.append(trees.roots[1:], len(trees.nodes))[chosen]
    nodes = trees.nodes[roots[0] : ends[-1]].view(np.int64).copy().view(trees.nodes.dtype)  # for speed
    roots, first = roots - roots[0], 0
    for position, tree in enumerate(np.split(nodes, roots[1:])):
        leaves = np.flatnonzero(tree["next"] <= 0)
        tree["next"][leaves] = 0
        own = first + np.arange(len(leaves))
        tree["number"][leaves], tree["output"][leaves] = own if numbers is None else numbers[own], position
        first += len(leaves)
    return replace(trees, nodes=nodes, roots=roots, baseline=np.zeros(len(roots)))


def fill_leaves(trees: Trees, values: Floats, ranks: Ints, weights: Floats) -> tuple[Leaves, Ints]:
    """Send the records down the trees, a few trees at a time. That is faster if like records are together.

    Also return each leaf's address. It has a small leaf's first entry above `COUNT_BITS`, and its number of
    entries below. For a large leaf it is the complement of its position in `summaries`.
    """
    from toolbox.tools.methods.kernels.quantile_kernel import COPIED

    count, leaves = len(trees.roots), _count_leaves(trees)
    taken = min(len(ranks), max(_MOST_ENTRIES, _MOST_PER_LEAF * leaves) // count)
    # The masses of one leaf from each tree must add up within 32 bits.
    mass = _DIVISIBLE * min(2**32 // (_DIVISIBLE * count), 2**11)
    starts, entries = np.zeros(leaves + 1, np.int64), np.zeros((2, taken * count + COPIED), np.uint32)
    first, step, random = 0, max(1, _ENTRIES_AT_ONCE // taken), np.random.default_rng(0)
    for tree in range(0, count, step):
        finder = make_leaf_finder(trees, slice(tree, tree + step))
        rows = (
            slice(None) if taken == len(ranks) else np.sort(random.choice(len(ranks), taken, replace=False))
        )
        ends, held, shares = _share_leaves(finder, values[:, rows], ranks[rows], weights[rows])
        own = entries[:, starts[first] : starts[first] + ends[-1]]
        # The running sum is rounded, so that errors do not add up within a leaf.
        own[0], own[1] = held, np.diff(np.rint(np.cumsum(shares) * mass), prepend=0)
        starts[first + 1 : first + 1 + len(ends)] = starts[first] + ends
        first += len(ends)
    return _summarise_large_leaves(starts, entries, int(ranks.max()) + 1)


def _count_leaves(trees: Trees) -> int:
    return int(np.count_nonzero(trees.nodes["next"] <= 0))


def _share_leaves(finder: Trees, values: Floats, ranks: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Return where the entries of each leaf end, and each entry's rank and its share of the leaf."""
    from scipy.sparse import csr_array

    order, count = np.argsort(ranks), len(finder.roots)
    reached = finder.sums(values).astype(np.int32).take(order, axis=1)
    places = reached.ravel(), np.tile(ranks[order].astype(np.int32), count)
    held = csr_array((np.tile(weights[order], count), places), (_count_leaves(finder), ranks.max() + 1))
    totals = np.repeat(held @ np.ones(held.shape[1]), np.diff(held.indptr))
    return held.indptr[1:], held.indices, held.data / totals


def _count_most_small(bins: int) -> int:
    return bins // 3


def _summarise_large_leaves(starts: Ints, entries: NDArray[np.uint32], distinct: int) -> tuple[Leaves, Ints]:
    from toolbox.tools.methods.kernels.quantile_kernel import COUNT_BITS, SUMMED

    bins = SUMMED * (1 + math.isqrt(distinct) // (2 * SUMMED)) - 1  # Their edges then fill whole vectors.
    shift = (distinct // bins).bit_length()  # They reach beyond the last rank, which leaves one for no value.
    large = np.flatnonzero(np.diff(starts) > _count_most_small(bins))
    addresses = starts[:-1] << COUNT_BITS | np.diff(starts)
    addresses[large] = ~np.arange(len(large))
    summaries, edges = np.empty((len(large), 2, bins + 1), np.uint32), np.arange(bins + 1) << shift
    for summary, start, end in zip(summaries, starts[large], starts[large + 1], strict=True):
        before = entries[0, start:end].searchsorted(edges)
        summary[:] = start + before, np.append(0, entries[1, start:end].cumsum())[before]
    return Leaves(entries, summaries, shift), addresses
