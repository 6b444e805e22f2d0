"""Grows a tree with our kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.extraction import Grove, to_shares
from toolbox.tools.methods.forests.ranks import Ranks
from toolbox.tools.methods.forests.recipe import Recipe
from toolbox.tools.methods.trees import NODE

_MOST_SIGNIFICANT_BITS = 40  # Whole numbers and float32 values have fewer, and decimals have over 50.
_MOST_WEIGHT = 2**26  # Its square is still exact.


def may_grow_exactly(recipe: Recipe) -> bool:
    """Tell whether the kernel has a chance. It tests the sums of each node, and gives up where it must."""
    weights, observed = None if recipe.bootstrap else recipe.weights, recipe.observed
    if weights is not None and ((weights % 1).any() or weights.sum() >= _MOST_WEIGHT):
        return False
    if recipe.classes:
        return len(observed) < _MOST_WEIGHT
    return bool((np.abs(observed) < _find_grains(observed) * 2.0**_MOST_SIGNIFICANT_BITS).all())


def _find_grains(values: Floats) -> Floats:
    """Find the largest power of two that divides each value."""
    fraction, exponent = np.frexp(values)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(values == 0, np.inf, np.ldexp((digits & -digits).astype(np.float64), exponent - 53))


class OwnBuilder:
    def __init__(self, recipe: Recipe, ranks: Ranks) -> None:
        from toolbox.tools.methods.kernels.growing.memory import Task

        predictors, records = recipe.values.shape
        by_record = recipe.values.flags.f_contiguous
        self._idle: list[tuple[Any, NDArray[Any]]] = []
        self._task = Task(
            values=_freeze(recipe.values.ravel("F" if by_record else "C")),
            predictor_step=1 if by_record else records,
            record_step=predictors if by_record else 1,
            ranks=ranks.ranks,
            rank_bits=ranks.bits,
            tie_reach=ranks.tie_reach,
            most_rank_bits=int(ranks.bits.max()),
            observed=_freeze(recipe.observed),
            grains=np.empty(0) if recipe.classes else _find_grains(recipe.observed),
            records=records,
            predictors=predictors,
            classes=recipe.classes,
            tried=recipe.tried,
            max_depth=recipe.max_depth,
            smallest_leaf=recipe.smallest_leaf,
            smallest_split=recipe.smallest_split,
            is_poisson=recipe.is_poisson,
            cuts_at_random=recipe.cuts_at_random,
            is_exact=recipe.is_exact,
            stopped=np.zeros(1, np.uint8),
        )

    def stop(self) -> None:
        self._task.stopped[0] = 1

    def grow(self, weights: Floats, seed: int) -> Grove | None:
        """Return None if the kernel gave up."""
        from toolbox.tools.methods.kernels.growing.memory import allocate_scratch
        from toolbox.tools.methods.kernels.growing.tree import grow_tree

        try:
            scratch, nodes = self._idle.pop()
        except IndexError:
            scratch, nodes = allocate_scratch(self._task), np.empty(2 * self._task.records, NODE)
        used = grow_tree(self._task, scratch, weights, seed, nodes)
        tree = nodes[:used].view(np.int64).copy().view(NODE)  # Arrays of records copy slowly.
        grove = Grove(tree, np.zeros(1, np.int64), to_shares(scratch.importance)[None])
        self._idle.append((scratch, nodes))
        return grove if used else None


def _freeze(values: Floats) -> Floats:
    """Give an array one type for numba, which would compile the kernel again for another."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view
