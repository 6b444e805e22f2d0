"""Histogram gradient boosting."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.parallel import threads
from toolbox.registry.args import BadArguments
from toolbox.tools.methods import extraction
from toolbox.tools.methods.trees import Trees
from toolbox.tools.ml.learners.protocol import Loss, TrainingData
from toolbox.tools.ml.learners.registry import register_learner
from toolbox.tools.ml.learners.tree_learner import Count, TreeLearner
from toolbox.tools.ml.records.predictors import with_levels

_VALUES_FOR_OPENMP = 100_000  # With fewer values, its threads cost more than they save.
_USUAL_CURVATURE = 0.01, 1e6


@register_learner("gradient_boosting")
class GradientBoosting(TreeLearner):
    """The histogram gradient boosting of scikit-learn, without early stopping."""

    learning_rate: Annotated[float, Field(gt=0)] = 0.1
    """The factor by which each tree's correction is multiplied."""
    max_iter: Count = 100
    """The number of rounds of boosting."""
    max_leaf_nodes: Annotated[int, Field(ge=2)] | None = 31
    """The most leaves that a tree may have. Give null for no limit."""
    l2_regularization: Annotated[float, Field(ge=0)] = 0.0
    """The strength of the penalty on large leaf values."""
    max_bins: Annotated[int, Field(ge=2, le=255)] = 255
    """The most bins that a predictor is divided into. A categorical predictor cannot have more levels."""
    loss: Loss = None

    default_grid = {"learning_rate": [0.03, 0.1, 0.3], "max_leaf_nodes": [7, 31], "min_samples_leaf": [5, 20]}
    importance_label = "share of the gain"

    @model_validator(mode="after")
    def _check_share(self) -> Self:
        if not isinstance(self.max_features, float) and self.max_features not in (None, "all", 1):
            problem = (
                f'"max_features" cannot be {self.max_features!r} for {self.method}. Give a '
                "share above 0 and up to 1."
            )
            raise BadArguments({"max_features": problem})
        return self

    @property
    def smallest_leaf(self) -> int:
        return self.min_samples_leaf or 20

    def balance_classes(self, positions: Ints, weights: Floats | None) -> Floats:
        """Unlike its other estimators, scikit-learn's boosting counts the records here, not their weights."""
        return super().balance_classes(positions, None)

    def check(self, data: TrainingData) -> None:
        super().check(data)
        for predictor in data.predictors:
            if len(predictor.levels) > self.max_bins:
                raise ToolboxError(
                    f'"{predictor.name}" has {len(predictor.levels):,} levels, and boosting takes at '
                    f"most max_bins ({self.max_bins}). Merge levels, or use random_forest."
                )

    def grow(self, data: TrainingData) -> tuple[Trees, Floats]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        booster: Any = HistGradientBoostingClassifier if data.classes else HistGradientBoostingRegressor

        class Stoppable(booster):  # type: ignore[misc]
            def __getattribute__(self, name: str) -> Any:
                if name == "learning_rate":  # The booster has no callback, but reads this for every tree.
                    feedback.check_cancelled()
                return super().__getattribute__(name)

        factor = self._choose_rescaling(data)
        weights = data.weights if factor == 1 else factor * _fill_weights(data)
        keywords = self.model_dump(exclude={"class_weight"}) | {
            "loss": "log_loss" if data.classes else self.loss or "squared_error",
            "l2_regularization": factor * self.l2_regularization,
            "min_samples_leaf": self.smallest_leaf,
            "max_features": self.max_features if isinstance(self.max_features, float) else 1.0,
        }
        levels = [len(predictor.levels) for predictor in data.predictors]
        estimator = Stoppable(**keywords, early_stopping=False, categorical_features=np.array(levels) > 0)
        count = threads.count_threads() if data.values.size > _VALUES_FOR_OPENMP else 1
        with (
            threads.limit_openmp_threads(count),
            feedback.show_progress(
                "Boosting", self.max_iter, lambda: len(getattr(estimator, "_predictors", ()))
            ),
        ):
            estimator.fit(with_levels(data.values, data.predictors).T, data.observed, weights)
        return extraction.extract_boosting(estimator, [range(count) for count in levels if count])

    def _choose_rescaling(self, data: TrainingData) -> float:
        """Find a factor for the weights and the penalty, which leaves the best trees as they are.

        scikit-learn splits no node whose curvature is under 0.001, and holds it in float32. So weights that
        sum to 1, or a Poisson target in large units, would stop the trees from growing.
        """
        curvature = np.mean(_fill_weights(data) * (data.observed if self.loss == "poisson" else 1))
        lowest, highest = _USUAL_CURVATURE
        return 1.0 if lowest <= curvature <= highest else float(2 ** -np.round(np.log2(curvature)))


def _fill_weights(data: TrainingData) -> Floats:
    return np.ones(len(data.observed)) if data.weights is None else data.weights
