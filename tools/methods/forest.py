"""Grows the trees of a scikit-learn random forest with its own tree builder.

Its estimator classes check the data again for every tree, under the GIL. On a few hundred records that
takes most of the time, and keeps a second core idle.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.extraction import Grove, extract_grove

_LARGEST = np.iinfo(np.int32).max


def draw_tree_seeds(random_state: int, trees: int) -> list[int]:
    return np.random.RandomState(random_state).randint(_LARGEST, size=trees).tolist()


def count_tried_predictors(max_features: str | float | None, predictors: int, classes: int) -> int:
    if isinstance(max_features, int):
        return min(max_features, predictors)
    rule = max_features or ("sqrt" if classes else "all")
    named = {"sqrt": np.sqrt(predictors), "log2": np.log2(predictors), "all": predictors}
    return max(1, int(named[rule] if isinstance(rule, str) else rule * predictors))


@dataclass(frozen=True)
class Grower:
    x: NDArray[np.float32]
    """(record, predictor)"""
    y: Floats
    """(record, 1): a value, or the position of a class."""
    classes: int
    tried: int
    max_depth: int | None
    min_samples_leaf: int
    min_samples_split: int
    bootstrap: bool
    _splitters: set[Any] = field(default_factory=set)
    _stopped: Event = field(default_factory=Event)

    def stop(self) -> None:
        """Stop growing, from another thread. Trees end after their current split, and are useless."""
        self._stopped.set()
        for splitter in list(self._splitters):
            _refuse_splits(splitter)

    def grow(self, seeds: Sequence[int]) -> Grove:
        random = np.random.RandomState(0)
        return extract_grove([self._grow_tree(random, seed) for seed in seeds])

    def _grow_tree(self, random: np.random.RandomState, seed: int) -> Any:
        from sklearn.tree._criterion import MSE, Gini
        from sklearn.tree._splitter import BestSplitter
        from sklearn.tree._tree import DepthFirstTreeBuilder, Tree

        count, predictors = self.x.shape
        weights = None
        if self.bootstrap:
            random.seed(seed)
            weights = np.bincount(random.randint(0, count, count), minlength=count).astype(np.float64)
        random.seed(seed)  # the bootstrap and the splitter each start from the tree's seed
        outputs = np.array([self.classes or 1], np.intp)
        criterion = Gini(1, outputs) if self.classes else MSE(1, count)
        leaf, depth = self.min_samples_leaf, self.max_depth or _LARGEST
        splitter = BestSplitter(criterion, self.tried, leaf, 0.0, random, None)
        builder = DepthFirstTreeBuilder(
            splitter, max(self.min_samples_split, 2 * leaf), leaf, 0.0, depth, 0.0
        )
        tree = Tree(predictors, outputs, 1)
        self._splitters.add(splitter)
        if self._stopped.is_set():
            _refuse_splits(splitter)
        builder.build(tree, self.x, self.y, weights, None)
        self._splitters.remove(splitter)
        return tree


def _refuse_splits(splitter: Any) -> None:
    """Make a splitter refuse all further splits.

    The builder has no callback, but its splitter reads these limits again at every node.
    """
    splitter.max_features, splitter.min_samples_leaf = 0, _LARGEST
