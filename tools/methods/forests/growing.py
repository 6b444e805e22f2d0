"""Grows each tree of a forest with our kernel if it can, and otherwise with scikit-learn's builder."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from toolbox.tools.methods.extraction import Grove, extract_grove, join_groves
from toolbox.tools.methods.forests.own_builder import OwnBuilder
from toolbox.tools.methods.forests.ranks import Ranks
from toolbox.tools.methods.forests.recipe import UNLIMITED, Recipe
from toolbox.tools.methods.forests.sklearn_builder import SklearnBuilder

_TRIES = 6


class Grower:
    """Several threads may grow trees at once."""

    def __init__(self, recipe: Recipe, ranks: Ranks | None) -> None:
        """Without ranks, scikit-learn grows all trees."""
        self._recipe, self._is_stopped = recipe, False
        self._own = OwnBuilder(recipe, ranks) if ranks else None
        self._sklearn = SklearnBuilder(recipe)
        self._fast_seeds: list[int] = []
        self.slow_seeds: list[int] = []
        """The seeds of the trees that scikit-learn has grown."""

    def stop(self) -> None:
        """Stop growing, from another thread. Trees end after their current split, and are useless."""
        self._is_stopped = True
        self._sklearn.stop()
        if self._own:
            self._own.stop()

    def grow(self, seeds: Sequence[int]) -> Grove:
        random = np.random.RandomState(0)
        trees = (self._grow_tree(random, seed) for seed in seeds if not self._is_stopped)
        runs = groupby(filter(None, trees), lambda tree: isinstance(tree, Grove))
        return join_groves(join_groves(run) if is_own else extract_grove(list(run)) for is_own, run in runs)

    def _grow_tree(self, random: np.random.RandomState, seed: int) -> Any:
        weights = self._recipe.draw_weights(random, seed)
        # Either builder gives the same tree, so a kernel that nearly always gives up is not asked again.
        if self._own and len(self.slow_seeds) < _TRIES * (1 + len(self._fast_seeds)):
            if (tree := self._own.grow(weights, random.randint(UNLIMITED))) or self._is_stopped:
                self._fast_seeds.append(seed)
                return tree
            random.seed(seed)
        self.slow_seeds.append(seed)
        return self._sklearn.grow(weights, random)
