"""What all learners of trees share. They predict with the tree kernel, and are saved alike."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal, Self, final

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.tools.methods.additive.links import list_links
from toolbox.tools.methods.kernels.growing import RESOLUTION
from toolbox.tools.methods.trees import LEVELS, MOST_PREDICTORS, NODE, Trees
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.protocol import Packed, TrainingData, WeightedLearner
from toolbox.tools.ml.records.predictors import Predictor, refuse_beyond_float32, with_levels
from toolbox.tools.ml.records.soundness import require, require_array

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]

_NODE_FIELDS = NODE.names or ()


@dataclass(frozen=True, eq=False)
class TreeEstimator(Trees, Estimator):
    """Trees that take the codes of categorical predictors, as every estimator does."""

    importance: Floats
    predictors: tuple[Predictor, ...]

    @classmethod
    def from_trees(cls, trees: Trees, importance: Floats, predictors: tuple[Predictor, ...]) -> Self:
        return cls(**vars(trees), importance=importance, predictors=predictors)

    @property
    def forest(self) -> Trees | None:
        return self if self.link == "mean" and len(self.baseline) == 1 else None

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        return super().sums(with_levels(values, self.predictors, self.by_level), relevance)

    def pack(self) -> Packed:
        arrays = {f"nodes_{field}": self.nodes[field] for field in _NODE_FIELDS}
        arrays |= {"is_float32": np.array([True])} if self.is_float32 else {}
        others = "roots", "baseline", "level_sets", "by_level", "importance"
        return Packed(arrays | {name: getattr(self, name) for name in others}, {"link": self.link})

    @classmethod
    def unpack(cls, packed: Packed, predictors: tuple[Predictor, ...], classes: int) -> Self:
        """Check all that the kernel relies on, because it checks no bounds itself."""
        arrays, link = packed.arrays, packed.header["link"]
        require(link in ("mean", *list_links(classes)), "link")
        by_level = require_array(arrays, "by_level", np.bool_, len(predictors)).view(np.uint8) != 0
        require(all(0 < len(predictors[j].levels) < LEVELS for j in np.flatnonzero(by_level)), "by_level")
        nodes = np.empty(len(arrays["nodes_next"]), NODE)
        for field in _NODE_FIELDS:
            nodes[field] = require_array(arrays, f"nodes_{field}", NODE[field], len(nodes))
        trees = cls(
            nodes,
            require_array(arrays, "roots", np.int64, None),
            link,
            require_array(arrays, "baseline", np.float64, 1 if link == "logistic" else classes or 1),
            require_array(arrays, "level_sets", np.bool_, None, LEVELS).view(np.uint8) != 0,
            by_level,
            require_array(arrays, "importance", np.float64, len(predictors)),
            predictors,
            is_float32="is_float32" in arrays and bool(require_array(arrays, "is_float32", np.bool_, 1)[0]),
        )
        require(trees.is_sound(), "trees")
        return trees


class TreeLearner(WeightedLearner[TreeEstimator]):
    """A subclass only has to grow the trees."""

    random_state: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The seed of the learner's random choices."""
    max_depth: Count | None = None
    """The most levels that a tree may have. By default there is no limit."""
    min_samples_leaf: Count | None = None
    """The fewest records that a leaf may hold. By default this is 1 in a forest, 5 in a forest of presences
    and background, and 20 in boosting."""
    max_features: Literal["sqrt", "log2", "all"] | Count | Share | None = None
    """How many predictors are tried at a split: sqrt, log2, all, a count (1) or a share (1.0). Boosting takes
    only a share. The default is sqrt for a forest of classes, and otherwise all."""

    @abstractmethod
    def grow(self, data: TrainingData) -> tuple[Trees, Floats]:
        """Return the trees, and each predictor's share of the importance."""

    @property
    def smallest_leaf(self) -> int:
        return self.min_samples_leaf or 1

    @property
    def smallest_split(self) -> int:
        return 2

    def fit(self, data: TrainingData) -> TreeEstimator:
        return TreeEstimator.from_trees(*self.grow(data), data.predictors)

    @final
    def predict(self, state: TreeEstimator, values: Floats) -> Floats:
        return state.response(state.sums(values))

    @final
    def pack(self, state: TreeEstimator) -> Packed:
        return state.pack()

    def unpack(self, packed: Packed, data: TrainingData) -> TreeEstimator:
        return TreeEstimator.unpack(packed, data.predictors, data.classes)

    def measure_importance(self, state: TreeEstimator) -> Floats:
        return state.importance

    def check(self, data: TrainingData) -> None:
        if len(data.predictors) > MOST_PREDICTORS:
            raise ToolboxError(f"a model takes at most {MOST_PREDICTORS:,} predictors. Use fewer.")
        refuse_beyond_float32(data.predictors, data.values)

    def review(self, state: TreeEstimator, data: TrainingData) -> None:
        if state.is_constant:
            cause = self._explain_constant(data)
            feedback.warn(f"The model is constant: it predicts the same everywhere. Likely cause: {cause}.")

    def _explain_constant(self, data: TrainingData) -> str:
        count, leaf = len(data.observed), self.smallest_leaf
        if np.ptp(data.observed) == 0:
            return "the target has one value"
        if count < 2 * leaf:
            return f"{count} records are too few for min_samples_leaf {leaf}; lower it"
        if count < self.smallest_split:
            return f"{count} records are too few for min_samples_split; lower it"
        if np.ptp(data.values, axis=1).max() <= RESOLUTION:
            return "the predictors are constant or on too small a scale; rescale them"
        return f"no split leaves min_samples_leaf ({leaf}) records on both sides; lower it"
