"""Writes the nodes of a tree in the layout that the tree kernel reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.tools.methods.kernels.growing.memory import Scratch, Task, get_value, step
from toolbox.tools.methods.kernels.growing.nodes import Node, weigh_classes
from toolbox.tools.methods.kernels.growing.splitting import Split


@step
def write_split(scratch: Scratch, split: Split, nodes: NDArray[Any], place: int, left_place: int) -> None:
    _write(nodes, place, split.random_cut, left_place, split.predictor, 0)
    scratch.neighbours[left_place], scratch.neighbours[left_place + 1] = split.below, split.above


@step
def write_leaf(task: Task, scratch: Scratch, node: Node, nodes: NDArray[Any], place: int, used: int) -> int:
    """Return the number of nodes in use. A leaf takes a further one for each class after its first."""
    if not task.classes:
        _write(nodes, place, node.total / node.weight, 0, 0, 0)
        return used
    weigh_classes(task, scratch, node.start, node.size)
    is_first = True
    for position in range(task.classes):
        if scratch.class_weights[position] > 0:
            if not is_first:
                nodes[place].next = -used
                place, used = used, used + 1
            _write(nodes, place, scratch.class_weights[position] / node.weight, 0, 0, position)
            is_first = False
    return used


@step
def write_thresholds(task: Task, scratch: Scratch, nodes: NDArray[Any], used: int) -> None:
    """Look the values up at the end, when the waits for memory overlap."""
    for place in range(used):
        node = nodes[place]
        if node.next <= 0:
            continue
        if not task.cuts_at_random:
            below = get_value(task, node.predictor, scratch.neighbours[node.next])
            node.number = (
                below / 2.0 + get_value(task, node.predictor, scratch.neighbours[node.next + 1]) / 2.0
            )
        # For a float32 x, x <= threshold is the same as x <= the float32 at or just below it.
        single = np.float32(node.number)
        node.number = np.nextafter(single, np.float32(-np.inf)) if single > node.number else single


@step
def _write(
    nodes: NDArray[Any], place: int, number: float, following: int, predictor: int, output: int
) -> None:
    node = nodes[place]
    node.number, node.next, node.predictor, node.output = number, following, predictor, output
