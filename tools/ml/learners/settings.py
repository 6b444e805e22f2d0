"""The learners' settings, and fitting with scikit-learn."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.parallel import threads
from toolbox.parallel.threads import limit_openmp_threads
from toolbox.registry import Args, Only
from toolbox.registry.args import BadArguments
from toolbox.tools.methods import extraction, forest
from toolbox.tools.methods.trees import MOST_PREDICTORS, NODE, Trees
from toolbox.tools.ml.records.memory import refuse_too_large
from toolbox.tools.ml.records.records import Records

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Grown = tuple[Trees, Floats]
FOREST, BOOSTING = Only("method", "random_forest"), Only("method", "gradient_boosting")

_BOOSTING_LEAF = 20
_RECORDS_PER_TASK = 100_000  # times trees
_VALUES_FOR_OPENMP = 100_000  # with fewer, its threads cost more than they save
_VALUES_OF_A_SLOW_TREE = 20_000
_FOREST_RESOLUTION = 1e-7  # it never splits values that are closer


class Learner(Args):
    method: Literal["random_forest", "gradient_boosting"] = "random_forest"
    """scikit-learn's random forest, or its histogram gradient boosting without early stopping."""
    random_state: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The learner's seed."""
    max_depth: Count | None = None
    """The most levels in a tree. By default there is no limit."""
    min_samples_leaf: Count | None = None
    """The fewest records in a leaf. By default 1 in a forest and 20 in boosting."""
    max_features: Literal["sqrt", "log2", "all"] | Count | Share | None = None
    """The predictors tried at a split: sqrt, log2, all, a count (1) or a share (1.0). Boosting takes
    only a share. By default sqrt for a forest of classes, and otherwise all."""
    n_estimators: Annotated[Count, FOREST] = 100
    """The number of trees."""
    min_samples_split: Annotated[int, Field(ge=2), FOREST] = 2
    """The fewest records that a node needs to be split."""
    bootstrap: Annotated[bool, FOREST] = True
    """Whether each tree learns from its own draw of the records."""
    learning_rate: Annotated[float, Field(gt=0), BOOSTING] = 0.1
    """What each tree's correction is multiplied by."""
    max_iter: Annotated[Count, BOOSTING] = 100
    """The number of rounds."""
    max_leaf_nodes: Annotated[Annotated[int, Field(ge=2)] | None, BOOSTING] = 31
    """The most leaves in a tree; null for no limit."""
    l2_regularization: Annotated[float, Field(ge=0), BOOSTING] = 0.0
    """The penalty on large leaf values."""
    max_bins: Annotated[int, Field(ge=2, le=255), BOOSTING] = 255
    """The most bins for a predictor, and so the most levels of a categorical one."""

    @model_validator(mode="after")
    def _check_boosting_share(self) -> Self:
        is_share = isinstance(self.max_features, float) or self.max_features in (None, "all", 1)
        if not self.is_forest and not is_share:
            problem = (
                f'"max_features" cannot be {self.max_features!r} for gradient_boosting. Give a '
                "share above 0 and up to 1."
            )
            raise BadArguments({"max_features": problem})
        return self

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Learner":
        """From a model's settings, which hold others too."""
        return Learner.from_given({k: v for k, v in settings.items() if k in Learner.model_fields})

    @property
    def is_forest(self) -> bool:
        return self.method == "random_forest"

    def collect_learner_settings(self) -> dict[str, Any]:
        """Those that apply to the method."""
        others = {name for name, only in self.find_marked(Only).items() if only.value != self.method}
        return {name: getattr(self, name) for name in Learner.model_fields if name not in others}

    def grow(self, values: Floats, observed: Floats, classes: int, levels: Sequence[int]) -> Grown:
        """Trees and importances. Classes are numbered from 0; for boosting, so are the `levels`."""
        return (
            self._grow_forest(values, observed, classes)
            if self.is_forest
            else self._grow_boosting(values, observed, classes, levels)
        )

    def _grow_forest(self, values: Floats, observed: Floats, classes: int) -> Grown:
        """Only the compact form of each tree is kept, a fifth of the memory."""
        grower = forest.Grower(
            values.astype(np.float32).T,
            np.ascontiguousarray(observed[:, None], np.float64),
            classes,
            forest.count_tried_predictors(self.max_features, len(values), classes),
            self.max_depth,
            self.min_samples_leaf or 1,
            self.min_samples_split,
            self.bootstrap,
        )
        seeds = forest.draw_tree_seeds(self.random_state, self.n_estimators)
        tasks = threads.split_among_threads(len(seeds), 1, max(1, _RECORDS_PER_TASK // len(observed)))
        data = len(observed), len(values)
        if not classes:  # a tree of values has a leaf for nearly every record that it learns from
            leaves = min(
                len(observed) / 2 / (2 * grower.min_samples_leaf - 1), 2.0 ** min(self.max_depth or 64, 64)
            )
            leaves = min(leaves, len(observed) / self.min_samples_split, len(np.unique(observed)))
            refuse_too_large(*data, 2 * leaves * len(seeds) * NODE.itemsize)
        grown: list[extraction.Grove] = []
        stop = grower.stop if values.size > _VALUES_OF_A_SLOW_TREE else None
        with closing(threads.map_in_threads(lambda some: grower.grow(seeds[some]), tasks, stop)) as groves:
            for grove in feedback.track_progress(groves, "Growing trees", len(tasks)):
                if not grown:
                    refuse_too_large(*data, grove.nodes.nbytes * len(tasks))
                grown.append(grove)
        return extraction.extract_forest(grown, classes or 1)

    def _grow_boosting(self, values: Floats, observed: Floats, classes: int, levels: Sequence[int]) -> Grown:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        keywords = {
            name: value for name, value in self.collect_learner_settings().items() if name != "method"
        }
        keywords["min_samples_leaf"] = self.min_samples_leaf or _BOOSTING_LEAF
        keywords["max_features"] = self.max_features if isinstance(self.max_features, float) else 1.0
        booster: Any = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor

        class Stoppable(booster):  # type: ignore[misc]
            def __getattribute__(self, name: str) -> Any:
                if name == "learning_rate":  # it has no callback, but reads this for every tree
                    feedback.check_cancelled()
                return super().__getattribute__(name)

        estimator = Stoppable(**keywords, early_stopping=False, categorical_features=np.array(levels) > 0)
        with (
            limit_openmp_threads(threads.count_threads() if values.size > _VALUES_FOR_OPENMP else 1),
            feedback.show_progress(
                "Boosting", self.max_iter, lambda: len(getattr(estimator, "_predictors", ()))
            ),
        ):
            estimator.fit(values.T, observed)
        return extraction.extract_boosting(estimator, [range(count) for count in levels if count])

    def check(self, records: Records) -> None:
        """Refuses, in the user's words, what scikit-learn would."""
        refuse_too_large(len(records), len(records.predictors))
        if len(records.predictors) > MOST_PREDICTORS:
            raise ToolboxError(f"a model takes at most {MOST_PREDICTORS:,} predictors. Use fewer.")
        for predictor, values in zip(records.predictors, records.values, strict=True):
            if not self.is_forest and len(predictor.levels) > self.max_bins:
                raise ToolboxError(
                    f'"{predictor.name}" has {len(predictor.levels):,} levels, and boosting takes at '
                    f"most max_bins ({self.max_bins}). Merge levels, or use random_forest."
                )
            if np.abs(values).max() > np.finfo(np.float32).max:
                raise ToolboxError(
                    f'"{predictor.name}" reaches {np.abs(values).max():.2g}, beyond float32. If that '
                    "is a nodata value, make it missing; else rescale the predictor."
                )
            if self.is_forest and 0 < np.ptp(values) < 100 * _FOREST_RESOLUTION:
                feedback.warn(
                    f'"{predictor.name}" spans only {np.ptp(values):.2g}, and a forest cannot tell '
                    f"values apart that are within {_FOREST_RESOLUTION:g}. Rescale it."
                )

    def explain_constant(self, records: Records, observed: Floats) -> str:
        leaf = self.min_samples_leaf or (1 if self.is_forest else _BOOSTING_LEAF)
        if np.ptp(observed) == 0:
            return "the target has one value"
        if len(records) < 2 * leaf:
            return f"{len(records)} records are too few for min_samples_leaf {leaf}; lower it"
        if len(records) < self.min_samples_split:
            return f"{len(records)} records are too few for min_samples_split; lower it"
        if np.ptp(records.values, axis=1).max() <= _FOREST_RESOLUTION:
            return "the predictors are constant or on too small a scale; rescale them"
        return f"no split leaves min_samples_leaf ({leaf}) records on both sides; lower it"
