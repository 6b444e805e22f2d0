"""Finds the best split of a node, among predictors that are drawn as scikit-learn draws them."""

import math
from typing import NamedTuple

from toolbox.tools.methods.kernels.growing.draws import draw_below
from toolbox.tools.methods.kernels.growing.memory import BATCH_KEYS, Pointer, Scratch, Task, step
from toolbox.tools.methods.kernels.growing.nodes import Node, weigh_classes
from toolbox.tools.methods.kernels.growing.ordering import are_tied, get_record, order_records
from toolbox.tools.methods.kernels.growing.scoring import (
    find_first,
    find_highest,
    list_candidates,
    score_candidates,
)


class Split(NamedTuple):
    score: float
    predictor: int
    cut: int
    """The number of records that go left, or 0 if no split was found."""
    below: int
    above: int
    """The records on either side of the cut."""
    random_cut: float
    """The threshold in an extra tree."""


@step
def find_split(task: Task, scratch: Scratch, node: Node, inherited: int) -> tuple[Split, float, int]:
    """Return the best split, the second best score, and the number of predictors known to be constant.

    `scratch.order` holds the inherited constants, then the new ones, the untried and the tried predictors.
    A constant counts as a try, but the draws go on until one predictor varies. In a small node the candidates
    of many predictors are scored as one batch, which fills the vectors.
    """
    if task.classes > 2:
        weigh_classes(task, scratch, node.start, node.size)
    order, best, runner_up = scratch.order, Split(-math.inf, 0, 0, 0, 0, 0.0), -math.inf
    redrawn, constant, untried_end, tries = 0, inherited, task.predictors, 0
    batched, candidates = 0, 0
    while not task.stopped[0]:
        is_done = untried_end == constant or (tries >= task.tried and untried_end < task.predictors)
        if is_done or batched * node.size >= BATCH_KEYS:
            best, runner_up = _choose_best(task, scratch, node, candidates, best, runner_up)
            batched, candidates = 0, 0
            if is_done:
                break
        tries, new_constants = tries + 1, constant - inherited
        at = redrawn + draw_below(scratch, untried_end - new_constants - redrawn)
        if at < inherited:
            _swap(order, at, redrawn)
            redrawn += 1
            continue
        at += new_constants
        scratch.batch[batched] = order[at]
        if order_records(task, scratch, node, batched):
            candidates = list_candidates(task, scratch, node, batched, candidates)
            batched, untried_end = batched + 1, untried_end - 1
            _swap(order, at, untried_end)
        else:
            _swap(order, at, constant)
            constant += 1
    for i in range(inherited):
        order[i] = scratch.constants[i]
    for i in range(inherited, constant):
        scratch.constants[i] = order[i]
    return best, runner_up, constant


@step
def _choose_best(
    task: Task, scratch: Scratch, node: Node, count: int, best: Split, runner_up: float
) -> tuple[Split, float]:
    """Score a batch, and return the first of the best splits so far.

    Values that are too close to split are rare, so all candidates are checked only if the winner has them.
    That also finds the second best score, which matters only where sums round.
    """
    keys, scores = scratch.keys, score_candidates(task, scratch, node, count)
    checks_all = task.is_exact and not node.has_exact_sums
    while True:
        if checks_all:
            highest = best.score
            for i in range(count):
                at = scratch.cuts[i]
                if are_tied(task, scratch, node, scratch.batch[at // node.size], keys[at - 1], keys[at]):
                    scores[i] = -math.inf
                runner_up, highest = max(runner_up, min(highest, scores[i])), max(highest, scores[i])
        score = find_highest(scores, count)
        if score <= best.score:
            return best, runner_up
        at = scratch.cuts[find_first(scores, score)]
        batched, cut = at // node.size, at % node.size
        if not are_tied(task, scratch, node, scratch.batch[batched], keys[at - 1], keys[at]):
            below, above = (
                get_record(task, scratch, node, keys[at - 1]),
                get_record(task, scratch, node, keys[at]),
            )
            return Split(
                score, scratch.batch[batched], cut, below, above, scratch.random_cuts[batched]
            ), runner_up
        checks_all = True


@step
def _swap(items: Pointer, i: int, j: int) -> None:
    items[i], items[j] = items[j], items[i]
