"""The applicability rule: how far from the training records a prediction is still supported."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel import threads
from toolbox.tools import cv
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.tiling import Tiling
from toolbox.tools.methods import disclosure, support
from toolbox.tools.ml.applicability.analogues import Analogues
from toolbox.tools.ml.records.records import Records
from toolbox.values import Value

if TYPE_CHECKING:
    from toolbox.tools.methods.space import Space

Distance = Literal["euclidean", "mahalanobis"]

REVIEW_QUANTILE = 0.9
TAILS = (0.01, 0.99)
_DEFAULT_FOLDS = 5
_BLOCKS_ALONG_LONGER_SIDE = 10


@dataclass(frozen=True, eq=False)
class Measure:
    """What a rule is made from."""

    records: Records
    folds: Folds
    weights: Floats
    weights_from: str
    distance: Distance = "euclidean"
    review_quantile: float = REVIEW_QUANTILE
    tails: tuple[float, float] = TAILS

    @cached_property
    def is_categorical(self) -> Truths:
        return np.array([bool(predictor.levels) for predictor in self.records.predictors])

    @cached_property
    def space(self) -> "Space":
        from toolbox.tools.methods import space

        is_used = space.counts_in_distance(self.records.indexed, self.weights)
        if not is_used.any():
            raise ToolboxError(
                "applicability needs a predictor that varies among the training records and has a "
                "weight above 0, and there is none. Check the predictors and the weights."
            )
        levels = [len(predictor.levels) for predictor in self.records.predictors]
        used = np.multiply(levels, is_used)
        if self.distance == "mahalanobis" and used.sum() > space.MOST_WHITENED_LEVELS:
            raise ToolboxError(
                f"the mahalanobis distance takes at most {space.MOST_WHITENED_LEVELS:,} categories in all, "
                f'and there are {used.sum():,}. "{self.records.names[used.argmax()]}" has {used.max():,}. '
                "Merge categories, give that predictor the weight 0, or use the euclidean distance."
            )
        kind = space.Euclidean if self.distance == "euclidean" else space.Mahalanobis
        return kind(self.records.indexed, levels, self.weights)

    @cached_property
    def limits(self) -> support.Limits:
        return support.Limits.of(self.records.values, self.is_categorical, self.tails)

    def search_over_folds(self, search: Any) -> Any:
        """Call `search(queries, barred)` for the held-out records, each barred from its own fold."""
        folds, index = self.folds, self.space.index
        barred = index.bar_records(folds.fold, folds.starts, folds.barred)
        points = self.space.coordinates(self.records.indexed)

        def search_part(part: slice) -> Any:
            return search(points[:, folds.held[part]], barred._replace(split=folds.fold[part]))

        parts = threads.split_among_threads(len(folds.held), 500, 2**16)
        found = feedback.track_progress(
            threads.map_in_threads(search_part, parts), "Measuring the folds", len(parts)
        )
        return np.concatenate(list(found))


@dataclass(frozen=True, eq=False, repr=False)
class Rule(Value):
    measure: Measure
    mean_distance: float
    """The mean distance between training records. DI is a distance divided by it."""
    mean_distance_error: float
    """The standard error of that mean, or 0 where it is exact."""
    training_di: Floats
    """The DI of each record in `measure.folds.held`."""
    threshold: float
    review_threshold: float

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the predictors."""
        return self.measure.records.names

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.names, self.measure.weights.tolist(), strict=True))

    def training_lpd(self) -> Ints:
        index = self.measure.space.index
        return self.measure.search_over_folds(
            lambda points, barred: index.within(points, self.mean_distance, self.threshold, barred)
        )

    def description(self) -> dict[str, Any]:
        """Describe the whole rule. Its limits are the values of single records."""
        measure = self.measure
        return {
            "threshold": self.threshold,
            "review_threshold": self.review_threshold,
            "review_quantile": measure.review_quantile,
            "mean_distance": self.mean_distance,
            "mean_distance_error": self.mean_distance_error,
            "distance": measure.distance,
            "tails": list(measure.tails),
            "record_count": len(measure.records),
            "folds": {"count": len(measure.folds), "from": measure.folds.description},
            "weights_from": measure.weights_from,
            "weights": self.weights,
            "scaling": dict(zip(self.names, self._describe_scaling(), strict=True)),
        }

    def describe_publicly(self) -> dict[str, Any]:
        """Give the description without any figure of one record. States still follow from the exact rule."""
        described = self.description()
        pairs = zip(described["scaling"].items(), self.measure.records.indexed, strict=True)
        scaling = {name: disclosure.blur_scaling(figures, row) for (name, figures), row in pairs}
        # A threshold can be the distance of two records, and with all digits only one pair of cells has it.
        return described | {"mean_distance": disclosure.shorten(self.mean_distance), "scaling": scaling}

    @property
    def analogues(self) -> Analogues:
        return Analogues(self.measure.records.origin)

    def _describe_scaling(self) -> list[dict[str, Any]]:
        from toolbox.tools.methods.space import measure_level_spread

        records, scaling = self.measure.records, []
        for predictor, row in zip(records.predictors, records.indexed, strict=True):
            if predictor.levels:
                mean, sd = (part.tolist() for part in measure_level_spread(row, len(predictor.levels)))
                scaling.append({"levels": predictor.list_level_names(), "mean": mean, "sd": sd})
            else:
                figures = row.mean(), row.std(ddof=1), row.min(), row.max()
                scaling.append(dict(zip(("mean", "sd", "min", "max"), map(float, figures), strict=True)))
        return scaling

    def __repr__(self) -> str:
        return "Rule\n  " + "\n  ".join(self._describe_choices())

    def report_choices(self, prefix: str = "") -> "Rule":
        for text in self._describe_choices():
            feedback.note(prefix + text)
        if self.threshold == 0:
            feedback.warn(
                f"{prefix}The threshold is 0, so only exact copies of a training record are inside: most "
                "records have a duplicate outside their fold. Hold duplicates out together with a cv by site "
                "(cv.column) or by blocks (cv.blocks), or remove them."
            )
        return self

    def _describe_choices(self) -> list[str]:
        measure = self.measure
        ranked = sorted(self.weights.items(), key=lambda item: -item[1])
        shown = names.format_list((f"{name} {weight:.3g}" for name, weight in ranked), 5)
        listed = f" ({shown})" if np.ptp(measure.weights) else ""
        return [
            f"Weights: {measure.weights_from}{listed}.",
            f"Threshold: DI {self.threshold:.4g} (review from {self.review_threshold:.4g}), over "
            f"{len(measure.folds):,} folds from {measure.folds.description}.",
        ]


def build_rule(measure: Measure, like: Rule | None = None) -> Rule:
    """Measure the thresholds. `like` is a rule of the same space, whose mean distance is used again."""
    index = measure.space.index
    mean, error = (
        (like.mean_distance, like.mean_distance_error)
        if like
        else measure.space.mean_distance(threads.map_in_threads)
    )
    di = measure.search_over_folds(lambda points, barred: index.nearest(points, mean, barred)[0])
    return Rule(measure, mean, error, di, *support.compute_thresholds(di, measure.review_quantile))


def make_default_folds(records: Records) -> Folds:
    count = len(records)
    if count < 2:
        raise ToolboxError("applicability needs at least two training records. Add more.")
    if not records.origin.is_from_maps:
        return cv.leave_one_out().folds(records.origin)
    # Neighbouring cells are near copies, and would give a threshold that almost nothing meets.
    # Their size follows from the extent, so it needs no metres.
    origin = replace(records.origin, places=replace(records.origin.require_places(), is_plane=True))
    k, tiling = min(_DEFAULT_FOLDS, count), Tiling(origin.require_places())
    size = tiling.choose_size(k, max(tiling.extent()) / _BLOCKS_ALONG_LONGER_SIDE)
    folds = cv.blocks(size=size or 1, k=k).folds(origin)
    return replace(folds, description=f"{folds.description}, the default for a model fitted on maps")


def read_named_weights(given: Mapping[str, Any], predictors: tuple[str, ...]) -> Floats:
    """Put weights in the order of the predictors. A negative weight counts as 0."""
    found = {names.find(name, predictors, "predictor"): weight for name, weight in given.items()}
    if missing := [name for name in predictors if name not in found]:
        raise ToolboxError(
            f"there is no weight for {names.quote_names(missing)}. Give one for each predictor (0 leaves "
            "it out of the distance), or choose the predictors with the setting columns."
        )
    return np.maximum([float(found[name]) for name in predictors], 0.0)


def derive_model_weights(records: Records, importance: Floats) -> tuple[Floats, str]:
    """Give the weights that follow from a model, and say in words where they come from."""
    if records.metric:
        # Weights by the spread undo the standardisation.
        spread = records.values.std(axis=1)
        return spread / (spread.sum() or 1), "such that DI follows the distance on the ground"
    if importance.any():
        return np.maximum(importance, 0.0), "the model's importance"
    return np.ones(len(importance)), "equal, as the model has no importance"
