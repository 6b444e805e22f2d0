"""Grows one tree, depth first and left first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.kernels.growing.memory import Scratch, Task, as_pointers, get_value, skip, step
from toolbox.tools.methods.kernels.growing.nodes import EPSILON, Node, measure_node
from toolbox.tools.methods.kernels.growing.rounding import add_product
from toolbox.tools.methods.kernels.growing.splitting import Split, find_split
from toolbox.tools.methods.kernels.growing.writing import write_leaf, write_split, write_thresholds
from toolbox.tools.methods.kernels.lanes import compile_kernel

_GAVE_UP = 0


@compile_kernel
def grow_tree(shared: Task, own: Scratch, weights: Floats, seed: int, nodes: NDArray[Any]) -> int:
    """Fill `nodes` and `own.importance`, and return the number of nodes.

    That is 0 if the task was stopped, or if it is exact and rounding could decide a step of this tree.
    """
    task, scratch = as_pointers(shared), as_pointers(own)
    for predictor in range(task.predictors):
        scratch.order[predictor], scratch.importance[predictor] = predictor, 0.0
    scratch.random[0] = seed
    root, used = measure_node(task, scratch, 0, _fill_root(task, scratch, weights), 0.0), 1
    waiting = [(root, 0, 0, 0)]
    while waiting:
        node, place, depth, constants = waiting.pop()
        may_split = depth < task.max_depth and node.size >= task.smallest_split
        may_be_pure = not abs(node.impurity - EPSILON) * node.weight >= node.doubt  # also after an overflow
        if task.stopped[0] or (task.is_exact and may_split and may_be_pure):
            return _GAVE_UP
        if may_split and node.impurity > EPSILON:
            split, runner_up, constants = find_split(task, scratch, node, constants)
            if split.cut:
                left, right = _divide(task, scratch, node, split)
                improvement = node.weight / root.weight * _measure_gain(node, left, right) + EPSILON
                is_close = not node.has_exact_sums and split.score - runner_up < node.split_doubt
                may_be_worse = abs(improvement) * root.weight < node.doubt + left.doubt + right.doubt
                if task.is_exact and (is_close or may_be_worse):
                    return _GAVE_UP
                if improvement >= 0:
                    scratch.importance[split.predictor] += (
                        node.weight * node.impurity
                        - left.weight * left.impurity
                        - right.weight * right.impurity
                    )
                    write_split(scratch, split, nodes, place, used)
                    waiting.append((right, used + 1, depth + 1, constants))
                    waiting.append((left, used, depth + 1, constants))
                    used += 2
                    continue
        if task.is_exact and node.size > 2 and not node.has_exact_sums:
            return _GAVE_UP
        used = write_leaf(task, scratch, node, nodes, place, used)
    write_thresholds(task, scratch, nodes, used)
    return _GAVE_UP if task.stopped[0] else used


@step
def _fill_root(task: Task, scratch: Scratch, weights: Floats) -> int:
    """Give a slot to each record that has a weight, and count them."""
    size = 0
    for record in range(task.records):
        weight, value = weights[np.uint64(record)], task.observed[record]
        scratch.members[size] = record
        scratch.loads[2 * size] = weight
        scratch.loads[2 * size + 1] = value if task.classes > 2 else weight * value
        size += weight != 0
    return size


@step
def _divide(task: Task, scratch: Scratch, node: Node, split: Split) -> tuple[Node, Node]:
    """Move the records to the other half of the slots, the left ones first, and measure both sides."""
    start = node.start + (scratch.half if node.start < scratch.half else -scratch.half)
    ranks, loads = skip(task.ranks, split.predictor * task.records), scratch.loads
    left, right, last_rank = start, start + split.cut, 0 if task.cuts_at_random else ranks[split.below]
    for slot in range(node.start, node.start + node.size):
        record = scratch.members[slot]
        if task.cuts_at_random:
            goes_left = int(get_value(task, split.predictor, record) <= split.random_cut)
        else:
            goes_left = int(ranks[record] <= last_rank)
        to = right + ((left - right) & -goes_left)
        scratch.members[to], loads[2 * to], loads[2 * to + 1] = record, loads[2 * slot], loads[2 * slot + 1]
        left, right = left + goes_left, right + 1 - goes_left
    # scikit-learn takes the right child's squares as the parent's less the left child's.
    return (
        measure_node(task, scratch, start, split.cut, 0.0 if node.has_exact_sums else node.split_doubt),
        measure_node(task, scratch, start + split.cut, node.size - split.cut, node.split_doubt),
    )


@step
def _measure_gain(node: Node, left: Node, right: Node) -> float:
    """It is never below 0 but for rounding, which scikit-learn takes as a reason not to split."""
    gain = add_product(node.impurity, -right.weight / node.weight, right.impurity)
    return float(add_product(gain, -left.weight / node.weight, left.impurity))
