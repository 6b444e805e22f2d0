"""The tree kernel: pushes 64 rows down a tree at once, as one bit mask.

At a split, one vector comparison divides the mask, and only children that some row reaches are
queued. Rows that are alike take nearly the same path, so a group of them costs little more than one
row does. Leaves add in float64 and in tree order, which gives scikit-learn's bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.lanes import (
    at_most,
    compile_kernel,
    equal,
    find_first_bit,
    inlined,
    load,
    load_item,
    prefetch,
    store,
    where,
)

LANES = 64
_GROUP_SHIFT = 32  # a visit is one integer: the group above this bit, the node below it
_NODE_BITS = (1 << _GROUP_SHIFT) - 1


@compile_kernel
def add_trees(
    nodes: NDArray[Any],
    roots: Ints,
    level_sets: NDArray[np.bool_],
    by_level: NDArray[np.bool_],
    baseline: Floats,
    values: Floats,
    order: Ints,
    groups: NDArray[Any],
    sums: Floats,
    totals: Floats,
) -> None:
    """Write the baseline plus the leaves that each row reaches to the (output, row) array `totals`.

    Rows are taken in `order`, as many at a time as fill the scratch arrays `groups`
    (group, predictor, lane) and `sums` (group, output, lane). The type of `groups` is the precision
    of the comparisons. One tree runs over all groups before the next, so that it stays in cache.
    """
    batch = len(groups) * LANES
    queues = np.empty((4, 2 * batch + 4), np.int64)
    votes = np.zeros(sums.shape[0] * sums.shape[1], np.int64)
    for start in range(0, len(order), batch):
        rows = order[start : start + batch]
        for predictor in range(len(values)):
            for i, row in enumerate(rows):
                groups[i // LANES, predictor, i % LANES] = values[predictor, row]
        for output in range(len(baseline)):
            sums[:, output] = baseline[output]
        for root in roots:
            tree = nodes[root:]
            leaves = _descend(tree, level_sets, by_level, groups, len(rows), queues)
            _add_leaves(tree, leaves, sums, votes)
        for output in range(len(baseline)):
            for i, row in enumerate(rows):
                totals[output, row] = sums[i // LANES, output, i % LANES]


@inlined
def _descend(
    tree: NDArray[Any],
    level_sets: NDArray[np.bool_],
    by_level: NDArray[np.bool_],
    groups: NDArray[Any],
    count: int,
    queues: Ints,
) -> Ints:
    """Descend the tree level by level, and return the (visit, mask) pairs that end in a leaf."""
    now, later, tested, leaves = queues[0], queues[1], queues[2], queues[3]
    one, two = np.uint64(1), np.uint64(2)
    queued, ended = np.uint64(0), np.uint64(0)
    for start in range(0, count, LANES):
        now[queued] = (start // LANES) << _GROUP_SHIFT
        now[queued + one] = -1 if count - start >= LANES else (1 << (count - start)) - 1
        queued += two
    while queued:
        # Comparing and queueing are two loops, so that no load waits for an earlier comparison.
        for i in range(np.uint64(0), queued, two):
            node = tree[np.uint32(now[i])]
            at = ((now[i] >> _GROUP_SHIFT) * groups.shape[1] + node.predictor) * LANES
            tested[i] = node.next
            prefetch(tree, node.next)
            if len(level_sets) and by_level[node.predictor] and node.next > 0:
                tested[i + one] = _match_level_set(groups, at, now[i + one], level_sets, int(node.number))
            else:
                tested[i + one] = at_most(load(groups, at, LANES), node.number)
        total, queued = queued, np.uint64(0)
        for i in range(np.uint64(0), total, two):
            visit, mask, child = now[i], now[i + one], tested[i]
            leaves[ended], leaves[ended + one] = visit, mask
            ended += np.uint64(2 * (child <= 0))
            mask &= -np.int64(child > 0)
            left = tested[i + one] & mask
            visit = (visit & ~_NODE_BITS) + child
            later[queued], later[queued + one] = visit, left
            queued += np.uint64(2 * (left != 0))
            later[queued], later[queued + one] = visit + 1, mask ^ left
            queued += np.uint64(2 * (mask != left))
        now, later = later, now
    return leaves[:ended]


@inlined
def _match_level_set(
    groups: NDArray[Any], at: int, mask: int, level_sets: NDArray[np.bool_], which: int
) -> int:
    """Find the lanes of `mask` whose level goes left. Similar rows have few distinct levels."""
    levels, left = load(groups, at, LANES), 0
    while mask:
        level = load_item(groups, at + find_first_bit(mask))
        same = equal(levels, level)
        left |= same & -np.int64(level_sets[which, np.uint8(level)])
        mask &= ~same
    return left


@inlined
def _add_leaves(tree: NDArray[Any], leaves: Ints, sums: Floats, votes: Ints) -> None:
    """Add the values of the leaves to the sums.

    A leaf of only one class is a vote. Votes are gathered as bits, and added once for each group and class.
    """
    has_votes = False
    for i in range(np.uint64(0), np.uint64(len(leaves)), np.uint64(2)):
        visit, mask = leaves[i], leaves[i + np.uint64(1)]
        position = np.uint32(visit)
        while True:
            leaf = tree[position]
            at = np.uint64((visit >> _GROUP_SHIFT) * sums.shape[1] + leaf.output)
            if leaf.number == 1:
                votes[at] |= mask
                has_votes = True
            else:
                _add(sums, at, mask, leaf.number)
            if leaf.next == 0:
                break
            position = np.uint32(-leaf.next)
    for slot in range(len(votes) * has_votes):
        if votes[slot]:
            _add(sums, np.uint64(slot), votes[slot], 1.0)
            votes[slot] = 0


@inlined
def _add(sums: Floats, at: np.uint64, mask: int, number: float) -> None:
    start = at * np.uint64(LANES)
    before = load(sums, start, LANES)
    store(sums, start, where(mask, before + number, before))
