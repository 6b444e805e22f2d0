"""The random forest, and its variant of extra trees."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.parallel import threads
from toolbox.tools.methods.extraction import Grove, extract_forest
from toolbox.tools.methods.forests.growing import Grower
from toolbox.tools.methods.forests.own_builder import may_grow_exactly
from toolbox.tools.methods.forests.ranks import Ranks
from toolbox.tools.methods.forests.recipe import UNLIMITED, Recipe, count_tried_predictors, draw_tree_seeds
from toolbox.tools.methods.kernels.growing import RESOLUTION
from toolbox.tools.methods.trees import NODE, Trees
from toolbox.tools.ml.learners.protocol import Loss, TrainingData
from toolbox.tools.ml.learners.registry import register_learner
from toolbox.tools.ml.learners.tree_learner import Count, TreeLearner
from toolbox.tools.ml.records.memory import refuse_too_large

_RECORDS_PER_TASK = 100_000  # Each record counts once for every tree of the task.
_VALUES_OF_A_SLOW_TREE = 20_000
_VALUES_SORTED_AT_ONCE = 2**16
_VALUES_OF_A_SLOW_FIT = 10_000_000  # scikit-learn tries as many in about three seconds of one core.


@register_learner("random_forest")
class RandomForest(TreeLearner):
    """The random forest of scikit-learn."""

    n_estimators: Count = 100
    """The number of trees in the forest."""
    min_samples_split: Annotated[int, Field(ge=2)] = 2
    """The fewest records that a node needs to be split."""
    bootstrap: bool = True
    """Whether each tree learns from its own random draw of the records."""
    loss: Loss = None
    exact: bool = True
    """Whether the trees must be scikit-learn's to the last bit. For a target with decimals, that takes its
    slower builder. With false, a forest of any target grows several times as fast, and its trees are equally
    good, but may choose another of two splits that tie."""

    cuts_at_random: ClassVar[bool] = False
    default_grid = {"max_features": [0.33, 0.67, 1.0], "min_samples_leaf": [1, 5, 20]}
    # Leaves of one record learn each background cell as unsuitable. That cuts holes in today's range, but not
    # in that of another climate, so a range that shrinks can seem to grow.
    background_defaults = {"min_samples_leaf": 5}
    importance_label = "share of the decrease in impurity"
    uses_all_threads = True

    @property
    def smallest_split(self) -> int:
        return self.min_samples_split

    def check(self, data: TrainingData) -> None:
        super().check(data)
        for predictor, span in zip(data.predictors, np.ptp(data.values, axis=1), strict=True):
            if 0 < span < 100 * RESOLUTION:
                feedback.warn(
                    f'"{predictor.name}" spans only {span:.2g}, and a forest cannot tell '
                    f"values apart that are within {RESOLUTION:g}. Rescale it."
                )

    def grow(self, data: TrainingData) -> tuple[Trees, Floats]:
        predictors, records = data.values.shape
        if not data.classes:
            refuse_too_large(records, predictors, self._estimate_bytes(data.observed))
        recipe = self._make_recipe(data)
        grower = Grower(
            recipe, _rank_predictors(recipe) if not self.exact or may_grow_exactly(recipe) else None
        )
        forest = extract_forest(self._grow_groves(grower, predictors, records), data.classes or 1)
        if len(grower.slow_seeds) * records * recipe.tried > _VALUES_OF_A_SLOW_FIT:
            feedback.note(
                "scikit-learn's builder grew trees of this forest, because rounding settles their ties. With "
                "exact: false, equally good trees grow several times as fast."
            )
        return forest

    def _make_recipe(self, data: TrainingData) -> Recipe:
        return Recipe(
            values=data.values,
            observed=data.observed,
            classes=data.classes,
            tried=count_tried_predictors(self.max_features, len(data.values), data.classes),
            weights=data.weights,
            max_depth=min(self.max_depth or UNLIMITED, UNLIMITED),
            smallest_leaf=min(self.smallest_leaf, UNLIMITED),
            smallest_split=min(max(self.min_samples_split, 2 * self.smallest_leaf), UNLIMITED),
            bootstrap=self.bootstrap,
            is_poisson=self.loss == "poisson",
            cuts_at_random=self.cuts_at_random,
            is_exact=self.exact,
        )

    def _grow_groves(self, grower: Grower, predictors: int, records: int) -> Iterator[Grove]:
        seeds = draw_tree_seeds(self.random_state, self.n_estimators)
        tasks = threads.split_among_threads(len(seeds), 1, max(1, _RECORDS_PER_TASK // records))
        stop = grower.stop if predictors * records > _VALUES_OF_A_SLOW_TREE else None
        with closing(threads.map_in_threads(lambda some: grower.grow(seeds[some]), tasks, stop)) as groves:
            for done, grove in enumerate(feedback.track_progress(groves, "Growing trees", len(tasks))):
                if not done:
                    refuse_too_large(records, predictors, grove.nodes.nbytes * len(tasks))
                yield grove

    def _estimate_bytes(self, observed: Floats) -> float:
        """A tree of values has a leaf for nearly every record that it learns from."""
        leaves = min(
            len(observed) / 2 / (2 * self.smallest_leaf - 1),
            2.0 ** min(self.max_depth or 64, 64),
            len(observed) / self.min_samples_split,
            len(np.unique(observed)),
        )
        return 2 * leaves * self.n_estimators * NODE.itemsize


@register_learner("extra_trees")
class ExtraTrees(RandomForest):
    """The extremely randomised trees of scikit-learn: a forest that draws its thresholds at random."""

    bootstrap: bool = False
    """Whether each tree learns from its own random draw of the records."""

    cuts_at_random = True


def _rank_predictors(recipe: Recipe) -> Ranks:
    """Extra trees compare the values themselves, so their ranks stay empty."""
    predictors, records = recipe.values.shape
    if recipe.cuts_at_random:
        return Ranks.allocate(predictors, 0)
    ranks, at_once = Ranks.allocate(predictors, records), max(1, _VALUES_SORTED_AT_ONCE // records)
    parts = threads.split_among_threads(predictors, at_once, at_once)
    for _ in threads.map_in_threads(partial(ranks.fill, recipe.values), parts):
        feedback.check_cancelled()
    return ranks
