"""Measures the records of a node, and how far the order of a sum could move the result.

Each expression has the form that scikit-learn gives it, because another form would round differently.
"""

import math
from typing import NamedTuple

from toolbox.tools.methods.kernels.growing.memory import Scratch, Task, step

EPSILON = 2.0**-52
_EXACT_RANGE = 2.0**53


class Node(NamedTuple):
    start: int
    """The slot of its first record."""
    size: int
    weight: float
    total: float
    """The sum of the weighted values. With over two classes, the sum of the squared class weights."""
    impurity: float
    doubt: float
    """How far the weight times the impurity could lie from scikit-learn's."""
    split_doubt: float
    """The same for its children, and for the scores of its splits."""
    has_exact_sums: bool
    """Whether a sum of its weighted values is the same in every order."""


@step
def measure_node(task: Task, scratch: Scratch, start: int, size: int, parent_doubt: float) -> Node:
    if task.classes:
        return _measure_classes(task, scratch, start, size)
    weight, total, squares, peak, grain = 0.0, 0.0, 0.0, 0.0, math.inf
    for slot in range(start, start + size):
        record = scratch.members[slot]
        value = task.observed[record]
        weight += scratch.loads[2 * slot]
        total += scratch.loads[2 * slot + 1]
        squares += scratch.loads[2 * slot + 1] * value
        peak, grain = max(peak, abs(value)), min(grain, task.grains[record])
    mean = total / weight
    # Multiples of the grain add up without rounding, as long as they stay below 2^53 grains.
    has_exact_sums = weight * peak < _EXACT_RANGE * grain
    if task.is_poisson:
        deviance, magnitude = _measure_deviance(task, scratch, start, size, mean)
        doubt = 2 * size * EPSILON * magnitude if has_exact_sums else math.inf
        return Node(start, size, weight, total, deviance / weight, doubt, 0.0, has_exact_sums)
    magnitude = weight * peak * peak
    doubt = 0.0
    if magnitude >= _EXACT_RANGE * grain * grain:
        # Each addition errs by half an epsilon of the magnitude. Sums that round also move the means.
        doubt = (2 if has_exact_sums else 32) * size * EPSILON * magnitude
    impurity = squares / weight - mean * mean
    return Node(start, size, weight, total, impurity, max(doubt, parent_doubt), doubt, has_exact_sums)


@step
def _measure_deviance(
    task: Task, scratch: Scratch, start: int, size: int, mean: float
) -> tuple[float, float]:
    """Return half the Poisson deviance, and the sum of the magnitudes of its terms."""
    deviance, magnitude = 0.0, 0.0
    for slot in range(start, start + size):
        value = task.observed[scratch.members[slot]]
        if value:
            term = scratch.loads[2 * slot] * (value * math.log(value / mean))
            deviance, magnitude = deviance + term, magnitude + abs(term)
    return deviance, magnitude


@step
def _measure_classes(task: Task, scratch: Scratch, start: int, size: int) -> Node:
    weigh_classes(task, scratch, start, size)
    weight, squares = 0.0, 0.0
    for position in range(task.classes):
        weight += scratch.class_weights[position]
        squares += scratch.class_weights[position] * scratch.class_weights[position]
    total = squares if task.classes > 2 else scratch.class_weights[1]
    return Node(start, size, weight, total, 1.0 - squares / (weight * weight), 0.0, 0.0, True)


@step
def weigh_classes(task: Task, scratch: Scratch, start: int, size: int) -> None:
    """Write the weight of each class to `scratch.class_weights`."""
    if task.classes > 2:
        for position in range(task.classes):
            scratch.class_weights[position] = 0.0
        for slot in range(start, start + size):
            scratch.class_weights[int(scratch.loads[2 * slot + 1])] += scratch.loads[2 * slot]
        return
    weight, second = 0.0, 0.0
    for slot in range(start, start + size):
        weight, second = weight + scratch.loads[2 * slot], second + scratch.loads[2 * slot + 1]
    scratch.class_weights[0], scratch.class_weights[1] = weight - second, second
