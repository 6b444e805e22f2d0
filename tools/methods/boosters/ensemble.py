"""Boosted trees as another library describes them, before they are laid out for the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Truths
from toolbox.tools.methods.trees import Link


class Unreproducible(ValueError):
    """The kernel cannot predict as this booster does. The message gives the reason."""


class Split(NamedTuple):
    predictor: int
    left: int
    right: int
    """`left` and `right` are positions among the nodes of the tree."""
    test: float | frozenset[int]
    """The highest value that goes left, or the categories that do."""
    missing_goes_left: bool
    missing: tuple[float, float] | None
    """The numbers above the first and up to the second count as missing, besides NaN."""
    gain: float

    def goes_left(self, values: Floats) -> Truths:
        passes = np.isin(values, list(self.test)) if isinstance(self.test, frozenset) else values <= self.test
        low, high = self.missing or (0, 0)
        is_missing = np.isnan(values) | ((values > low) & (values <= high))
        return np.where(is_missing, self.missing_goes_left, passes)


class Tree(NamedTuple):
    nodes: Sequence[Split | float]
    """The root is the first. A number is the value of a leaf."""
    output: int


class Ensemble(NamedTuple):
    trees: list[Tree]
    link: Link
    baseline: Floats
    allows_float32: bool = False
    """Whether its thresholds decide the same once they and the values are rounded to float32."""

    def for_classes(self, order: Sequence[int]) -> "Ensemble":
        """Make it give probabilities. `order` has the booster's position for each of our classes."""
        if self.link not in ("softmax", "expit"):
            raise Unreproducible("its objective gives no probabilities")
        if len(self.baseline) > 1:
            trees = [tree._replace(output=order.index(tree.output)) for tree in self.trees]
            return self._replace(trees=trees, baseline=self.baseline[list(order)])
        sign = 1 if order[1] else -1
        trees = [
            Tree([node if isinstance(node, Split) else sign * node for node in tree.nodes], 0)
            for tree in self.trees
        ]
        return self._replace(trees=trees, link="logistic", baseline=sign * self.baseline)
