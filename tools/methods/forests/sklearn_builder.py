"""Grows a tree with scikit-learn's builder, where only its order of adding gives its very tree.

Its estimator classes check the data again for every tree, under the GIL. On a few hundred records that
takes most of the time, and keeps a second core idle.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.forests.recipe import UNLIMITED, Recipe


class SklearnBuilder:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._is_stopped = recipe, False
        self._splitters: set[Any] = set()

    def stop(self) -> None:
        self._is_stopped = True
        for splitter in list(self._splitters):
            _refuse_splits(splitter)

    def grow(self, weights: Floats, random: np.random.RandomState) -> Any:
        from sklearn.tree._criterion import MSE, Gini, Poisson
        from sklearn.tree._splitter import BestSplitter, RandomSplitter
        from sklearn.tree._tree import DepthFirstTreeBuilder, Tree

        recipe = self._recipe
        predictors, count = recipe.values.shape
        outputs, leaf = np.array([recipe.classes or 1], np.intp), recipe.smallest_leaf
        criterion = Gini(1, outputs) if recipe.classes else (Poisson if recipe.is_poisson else MSE)(1, count)
        kind = RandomSplitter if recipe.cuts_at_random else BestSplitter
        splitter = kind(criterion, recipe.tried, leaf, 0.0, random, None)
        builder = DepthFirstTreeBuilder(splitter, recipe.smallest_split, leaf, 0.0, recipe.max_depth, 0.0)
        tree = Tree(predictors, outputs, 1)
        self._splitters.add(splitter)
        if self._is_stopped:
            _refuse_splits(splitter)
        builder.build(
            tree, self._single_values, np.ascontiguousarray(recipe.observed[:, None]), weights, None
        )
        self._splitters.remove(splitter)
        return tree

    @cached_property
    def _single_values(self) -> NDArray[np.float32]:
        return self._recipe.values.astype(np.float32).T


def _refuse_splits(splitter: Any) -> None:
    """Make a splitter refuse all further splits.

    The builder has no callback, but its splitter reads these limits again at every node.
    """
    splitter.max_features, splitter.min_samples_leaf = 0, UNLIMITED
