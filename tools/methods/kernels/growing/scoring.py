"""Scores the splits of a node whose records are in order. A higher score is better.

Each score has the form that scikit-learn gives it, so that equally good splits round alike in both.
"""

import math

from toolbox.tools.methods.kernels.growing.memory import Pointer, Scratch, Task, skip, step
from toolbox.tools.methods.kernels.growing.nodes import EPSILON, Node
from toolbox.tools.methods.kernels.growing.ordering import count_position_bits
from toolbox.tools.methods.kernels.growing.rounding import add_product
from toolbox.tools.methods.kernels.lanes import (
    equal,
    find_first_bit,
    find_least,
    larger,
    load,
    repeat,
    store,
    where,
)

_WIDTH = 8
_LEAST_COUNT = 10 * EPSILON


@step
def list_candidates(task: Task, scratch: Scratch, node: Node, batched: int, found: int) -> int:
    """Add a candidate at each change of rank that leaves enough on both sides, and count all so far.

    The running sums are written at every record, and stay only where the count moves on.
    """
    keys, loads = scratch.keys, skip(scratch.loads, 2 * node.start)
    first_key, mask = batched * node.size, (1 << count_position_bits(task, node)) - 1
    first_cut, last_cut = first_key + task.smallest_leaf, first_key + node.size - task.smallest_leaf
    weight, left, right = 0.0, 0.0, node.total
    if task.classes > 2:
        on_left = scratch.left_class_weights
        for position in range(0, task.classes, _WIDTH):
            store(on_left, position, repeat(0.0, _WIDTH))
        for cut in range(first_key + 1, last_cut + 1):
            at = 2 * (keys[cut - 1] & mask)
            added, position = loads[at], int(loads[at + 1])
            before = on_left[position]
            on_left[position] = before + added
            growth = before + before + added  # This times `added` is the growth of the class's square.
            weight, left = weight + added, left + added * growth
            right += added * (growth - 2 * scratch.class_weights[position])
            scratch.cuts[found], scratch.left_weights[found] = cut, weight
            scratch.left_totals[found], scratch.right_totals[found] = left, right
            found += (keys[cut - 1] ^ keys[cut] > mask) & (cut >= first_cut)
        return found
    for cut in range(first_key + 1, first_cut):
        at = 2 * (keys[cut - 1] & mask)
        weight, left = weight + loads[at], left + loads[at + 1]
    key = keys[first_cut - 1]
    for cut in range(first_cut, last_cut + 1):
        at, following = 2 * (key & mask), keys[cut]
        weight, left = weight + loads[at], left + loads[at + 1]
        scratch.cuts[found], scratch.left_weights[found], scratch.left_totals[found] = cut, weight, left
        found, key = found + (key ^ following > mask), following
    return found


@step
def score_candidates(task: Task, scratch: Scratch, node: Node, count: int) -> Pointer:
    scores, one = scratch.left_totals, repeat(1.0, _WIDTH)
    if task.is_poisson:
        for i in range(count):
            weight, total = scratch.left_weights[i], scratch.left_totals[i]
            scores[i] = _score_counts(weight, total) + _score_counts(node.weight - weight, node.total - total)
        return scores
    for at in range(0, count, _WIDTH):
        left_weight, left = load(scratch.left_weights, at, _WIDTH), load(scratch.left_totals, at, _WIDTH)
        right_weight, right = repeat(node.weight, _WIDTH) - left_weight, repeat(node.total, _WIDTH) - left
        if not task.classes:
            store(scores, at, left * left / left_weight + right * right / right_weight)
            continue
        if task.classes > 2:
            right = load(scratch.right_totals, at, _WIDTH)
        else:
            left = left * left + (left_weight - left) * (left_weight - left)
            right = right * right + (right_weight - right) * (right_weight - right)
        left_impurity = one - left / (left_weight * left_weight)
        right_impurity = one - right / (right_weight * right_weight)
        store(scores, at, add_product(left_weight * left_impurity, right_weight, right_impurity) * -1.0)
    return scores


@step
def _score_counts(weight: float, total: float) -> float:
    return total * (math.log(total / weight) / math.log(2.0)) if total > _LEAST_COUNT else -math.inf


@step
def find_highest(scores: Pointer, count: int) -> float:
    """Find the highest score that is a number."""
    highest = repeat(-math.inf, _WIDTH)
    for at in range(0, count, _WIDTH):
        used = (1 << min(count - at, _WIDTH)) - 1
        highest = larger(where(used, load(scores, at, _WIDTH), -math.inf), highest)
    return float(-find_least(highest * -1.0))


@step
def find_first(scores: Pointer, score: float) -> int:
    at = 0
    while not equal(load(scores, at, _WIDTH), score):
        at += _WIDTH
    return int(at + find_first_bit(equal(load(scores, at, _WIDTH), score)))
