"""The random forest."""

from contextlib import closing
from typing import Annotated

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.parallel import threads
from toolbox.tools.methods import extraction, forest
from toolbox.tools.methods.trees import NODE, Trees
from toolbox.tools.ml.learners.protocol import TrainingData
from toolbox.tools.ml.learners.registry import register_learner
from toolbox.tools.ml.learners.tree_learner import RESOLUTION, Count, TreeLearner
from toolbox.tools.ml.records.memory import refuse_too_large

_RECORDS_PER_TASK = 100_000  # Each record counts once for every tree of the task.
_VALUES_OF_A_SLOW_TREE = 20_000


@register_learner("random_forest")
class RandomForest(TreeLearner):
    """The random forest of scikit-learn."""

    n_estimators: Count = 100
    """The number of trees in the forest."""
    min_samples_split: Annotated[int, Field(ge=2)] = 2
    """The fewest records that a node needs to be split."""
    bootstrap: bool = True
    """Whether each tree learns from its own random draw of the records."""

    default_grid = {"max_features": [0.33, 0.67, 1.0], "min_samples_leaf": [1, 5, 20]}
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
        """Keep only the compact form of each tree, which takes a fifth of the memory."""
        predictors, records = data.values.shape
        if not data.classes:
            refuse_too_large(records, predictors, self._estimate_bytes(data.observed))
        grower = forest.Grower(
            data.values.astype(np.float32).T,
            np.ascontiguousarray(data.observed[:, None], np.float64),
            data.classes,
            forest.count_tried_predictors(self.max_features, predictors, data.classes),
            self.max_depth,
            self.smallest_leaf,
            self.min_samples_split,
            self.bootstrap,
        )
        seeds = forest.draw_tree_seeds(self.random_state, self.n_estimators)
        tasks = threads.split_among_threads(len(seeds), 1, max(1, _RECORDS_PER_TASK // records))
        grown: list[extraction.Grove] = []
        stop = grower.stop if data.values.size > _VALUES_OF_A_SLOW_TREE else None
        with closing(threads.map_in_threads(lambda some: grower.grow(seeds[some]), tasks, stop)) as groves:
            for grove in feedback.track_progress(groves, "Growing trees", len(tasks)):
                if not grown:
                    refuse_too_large(records, predictors, grove.nodes.nbytes * len(tasks))
                grown.append(grove)
        return extraction.extract_forest(grown, data.classes or 1)

    def _estimate_bytes(self, observed: Floats) -> float:
        """A tree of values has a leaf for nearly every record that it learns from."""
        leaves = min(
            len(observed) / 2 / (2 * self.smallest_leaf - 1),
            2.0 ** min(self.max_depth or 64, 64),
            len(observed) / self.min_samples_split,
            len(np.unique(observed)),
        )
        return 2 * leaves * self.n_estimators * NODE.itemsize
