"""The records and the settings of a forest, and the random draws that scikit-learn makes from its seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolbox.array_types import Floats

UNLIMITED = 2**31 - 1


def draw_tree_seeds(random_state: int, trees: int) -> list[int]:
    return np.random.RandomState(random_state).randint(UNLIMITED, size=trees).tolist()


def count_tried_predictors(max_features: str | float | None, predictors: int, classes: int) -> int:
    if isinstance(max_features, int):
        return min(max_features, predictors)
    rule = max_features or ("sqrt" if classes else "all")
    named = {"sqrt": np.sqrt(predictors), "log2": np.log2(predictors), "all": predictors}
    return max(1, int(named[rule] if isinstance(rule, str) else rule * predictors))


@dataclass(frozen=True, eq=False)
class Recipe:
    values: Floats
    """(predictor, record)"""
    observed: Floats
    """Each record's value, or the position of its class."""
    classes: int
    tried: int
    weights: Floats | None = None
    max_depth: int = UNLIMITED
    smallest_leaf: int = 1
    smallest_split: int = 2
    """It is at least twice the smallest leaf."""
    bootstrap: bool = True
    is_poisson: bool = False
    cuts_at_random: bool = False
    is_exact: bool = True

    def draw_weights(self, random: np.random.RandomState, seed: int) -> Floats:
        """Return each record's weight in one tree, and leave `random` as the tree's builder expects it."""
        count = len(self.observed)
        random.seed(seed)
        if not self.bootstrap:
            return np.ones(count) if self.weights is None else np.array(self.weights, np.float64)
        if self.weights is None:
            drawn = random.randint(0, count, count)
        else:  # These are the draws of `random.choice`. Sorted, they are found ten times as fast.
            drawn = self._cumulative_shares.searchsorted(np.sort(random.random_sample(count)), side="right")
        random.seed(seed)
        return np.bincount(drawn, minlength=count).astype(np.float64)

    @cached_property
    def _cumulative_shares(self) -> Floats:
        assert self.weights is not None
        shares = np.cumsum(self.weights / self.weights.sum())
        return shares / shares[-1]
