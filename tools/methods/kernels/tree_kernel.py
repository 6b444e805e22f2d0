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
    repeat,
    store,
    store_chosen,
    where,
)

LANES = 64
_VISITS_AT_ONCE = 8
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
    groups: NDArray[Any],
    sums: Floats,
    totals: Floats,
) -> None:
    """Write the baseline plus the leaves that each row reaches to the (output, row) array `totals`.

    Rows are taken as many at a time as fill the scratch arrays `groups`
    (group, predictor, lane) and `sums` (group, output, lane). The type of `groups` is the precision
    of the comparisons. One tree runs over all groups before the next, so that it stays in cache.
    """
    batch, count = len(groups) * LANES, values.shape[1]
    queues = np.empty((8, batch + 2 * _VISITS_AT_ONCE), np.int64)
    votes = np.zeros(sums.shape[0] * sums.shape[1], np.int64)
    for start in range(0, count, batch):
        rows = min(batch, count - start)
        for predictor in range(len(values)):
            for first in range(0, rows, LANES):
                lanes, source = groups[first // LANES, predictor], values[predictor, start + first :]
                for lane in range(min(LANES, rows - first)):
                    lanes[lane] = source[lane]
        for output in range(len(baseline)):
            sums[:, output] = baseline[output]
        for root in roots:
            tree = nodes[root:]
            ended = _descend(tree, level_sets, by_level, groups, rows, queues)
            _add_leaves(tree, queues[0, :ended], queues[1], sums, votes)
        for output in range(len(baseline)):
            for i in range(rows):
                totals[output, start + i] = sums[i // LANES, output, i % LANES]


@inlined
def _descend(
    tree: NDArray[Any],
    level_sets: NDArray[np.bool_],
    by_level: NDArray[np.bool_],
    groups: NDArray[Any],
    count: int,
    queues: Ints,
) -> int:
    """Descend the tree level by level, and count the visits that end in a leaf.

    Those visits and their masks are left in the first two rows of `queues`.
    """
    leaves, leaf_masks, children, tested = queues[0], queues[1], queues[2], queues[3]
    now, masks, later, later_masks = queues[4], queues[5], queues[6], queues[7]
    queued, ended = 0, 0
    for start in range(0, count, LANES):
        now[queued] = queued << _GROUP_SHIFT
        masks[queued] = -1 if count - start >= LANES else (1 << (count - start)) - 1
        queued += 1
    while queued:
        # Comparing and queueing are two loops, so that no load waits for an earlier comparison.
        for i in range(np.uint64(queued)):
            node = tree[np.uint32(now[i])]
            at = ((now[i] >> _GROUP_SHIFT) * groups.shape[1] + node.predictor) * LANES
            children[i] = child = node.next
            prefetch(tree, child)
            if len(level_sets) and by_level[node.predictor] and child > 0:
                tested[i] = _match_level_set(groups, at, masks[i], level_sets, int(node.number))
            else:
                tested[i] = at_most(load(groups, at, LANES), node.number)
        total, queued = queued, 0
        for first in range(0, total, _VISITS_AT_ONCE):
            visits, mask = load(now, first, _VISITS_AT_ONCE), load(masks, first, _VISITS_AT_ONCE)
            targets, left = (
                load(children, first, _VISITS_AT_ONCE),
                load(tested, first, _VISITS_AT_ONCE) & mask,
            )
            present = (1 << min(total - first, _VISITS_AT_ONCE)) - 1
            ending = present & at_most(targets, 0)
            store_chosen(leaves, ended, visits, ending)
            ended = store_chosen(leaf_masks, ended, mask, ending)
            visits, going_on = (visits & ~_NODE_BITS) + targets, present & ~ending
            reached = going_on & ~equal(left, 0)
            store_chosen(later, queued, visits, reached)
            queued = store_chosen(later_masks, queued, left, reached)
            reached = going_on & ~equal(left, mask)
            store_chosen(later, queued, visits + 1, reached)
            queued = store_chosen(later_masks, queued, mask - left, reached)
        now, masks, later, later_masks = later, later_masks, now, masks
    return ended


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
def _add_leaves(tree: NDArray[Any], leaves: Ints, masks: Ints, sums: Floats, votes: Ints) -> None:
    """Add the values of the leaves to the sums.

    A leaf of only one class is a vote. Votes are gathered as bits, and added once for each group and class.
    """
    has_votes = False
    for i in range(len(leaves)):
        visit = leaves[i]  # Its mask is read only where it is used, or LLVM unpacks it for every leaf.
        position = np.uint32(visit)
        while True:
            leaf = tree[position]
            at = np.uint64((visit >> _GROUP_SHIFT) * sums.shape[1] + leaf.output)
            if leaf.number == 1:
                votes[at] |= masks[i]
                has_votes = True
            else:
                _add(sums, at, masks[i], leaf.number)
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
    # Adding zeros is faster than a masked store.
    store(sums, start, load(sums, start, LANES) + where(mask, repeat(number, LANES), 0.0))
