"""The setting `transform`: any learner learns a transformed target, and predicts in the target's units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.tools.cv.grouping import Grouping
from toolbox.tools.cv.recipe import assign_folds
from toolbox.tools.methods.trees import Trees
from toolbox.tools.methods.uncertainty.noise import Curve, Noise
from toolbox.tools.methods.uncertainty.transforms import MeanCorrection, Transform, fit_mean_correction
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.losses import find_loss_for_values
from toolbox.tools.ml.learners.protocol import Learner, Packed
from toolbox.tools.ml.records.soundness import require
from toolbox.tools.ml.records.training import Training

_FOLDS, _FEWEST_GROUPS = 5, 15
_NEAR = 0.2  # of the spacing of an even sample
_ENOUGH_ERRORS = 20_000


@dataclass(frozen=True, eq=False)
class TransformedEstimator(Estimator):
    inner: Estimator
    """It predicts the transformed target."""
    correction: MeanCorrection

    @property
    def forest(self) -> Trees | None:
        """A transform keeps the order of the values, so the same leaves give quantiles in any units."""
        return self.inner.forest

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        return self.correction(values, self.inner.response(self.inner.sums(values, relevance))[0])[None]

    def pack(self) -> Packed | None:
        packed, (_, noise, factor, slopes, logs) = self.inner.pack(), self.correction
        curves = [[curve.predictor, curve.knots.tolist(), curve.factors.tolist()] for curve in noise.curves]
        correction = {
            "noise": noise.level,
            "curves": curves,
            "factor": factor,
            "slopes": slopes,
            "logs": logs,
        }
        return packed and Packed(packed.arrays, {"learner": packed.header, "correction": correction})

    @classmethod
    def unpack(
        cls,
        packed: Packed,
        unpack_inner: Callable[[Packed], Estimator],
        transform: Transform,
        predictors: int,
    ) -> Self:
        saved = packed.header["correction"]
        curves = tuple(Curve(j, np.array(x, float), np.array(y, float)) for j, x, y in saved["curves"])
        noise = Noise(float(saved["noise"]), curves)
        (a, b, c), (lowest, centre, highest) = map(float, saved["slopes"]), map(float, saved["logs"])
        correction = MeanCorrection(
            transform, noise, float(saved["factor"]), (a, b, c), (lowest, centre, highest)
        )
        require(
            all(type(curve.predictor) is int and 0 <= curve.predictor <= predictors for curve in curves),
            "curves",
        )
        require(
            all(
                x.ndim == 1 and x.size and x.shape == y.shape and np.isfinite([x, y]).all()
                for _, x, y in curves
            ),
            "curves",
        )
        require(np.isfinite([noise.level, correction.factor, a, b, c, *correction.logs]).all(), "correction")
        return cls(unpack_inner(Packed(packed.arrays, packed.header["learner"])), correction)


def check_transform(learner: Learner[Any], training: Training) -> None:
    transform, name, observed = learner.transform, training.target.name, training.observed
    if transform is None:
        return
    if training.target.classes:
        raise ToolboxError(
            f'the transform {transform} is for values, but "{name}" holds classes. Remove the setting '
            "transform, or set task to values if they are amounts."
        )
    if find_loss_for_values(learner) == "poisson":
        raise ToolboxError(
            "the loss poisson is for a target in its own units, and predicts its mean already. Remove either "
            "transform or loss."
        )
    lowest = observed.min()
    if lowest < 0 or (lowest == 0 and transform == "log"):
        need, fault = ("above 0", "0 or less") if transform == "log" else ("of 0 or more", "negative")
        count = np.count_nonzero(observed <= 0 if transform == "log" else observed < 0)
        remedy = "Use transform: log1p, which is the log of 1 plus the value, or sqrt."
        if lowest < 0:
            remedy = (
                f"The lowest is {lowest:g}. If that marks a missing value, give it as nodata. Otherwise "
                "remove the setting transform: log1p and sqrt take 0, but nothing below it."
            )
        raise ToolboxError(
            f'the transform {transform} needs values {need}, but "{name}" is {fault} in {count:,} of '
            f"{len(observed):,} records. {remedy}",
            about="transform",
        )


def correct_mean(
    inner: Estimator, fit: Callable[[Ints], Estimator], transform: Transform, training: Training, rows: Ints
) -> TransformedEstimator:
    """Wrap an estimator that learnt from these rows. `fit` fits another like it, on some of them.

    A learner may reproduce its own records almost exactly, so only held-out errors show the noise.
    """
    records, parts = training.records, _divide_rows(training, rows)
    held, predicted = [], []
    for part in range(parts.max() + 1):
        feedback.check_cancelled()
        held.append(rows[parts == part])
        estimator = fit(rows[parts != part]) if parts.any() else inner
        predicted.append(estimator.response(estimator.sums(records.values[:, held[-1]]))[0])
        if sum(map(len, held)) >= _ENOUGH_ERRORS:
            break
    used = np.concatenate(held)
    weights = np.ones(len(used)) if records.weights is None else records.weights[used]
    found = records.values[:, used], np.concatenate(predicted), training.observed[used], weights
    return TransformedEstimator(inner, fit_mean_correction(transform, *found))


def _divide_rows(training: Training, rows: Ints) -> Ints:
    """Give each row a fold. Records of one group or cluster are near copies, which would hide the noise."""
    origin = training.records.origin[rows]
    groups = np.arange(len(rows))
    if grouping := Grouping.of(origin):
        groups = grouping.groups
    elif origin.places and np.isfinite(origin.places.xy).all():
        groups = _find_clusters(origin.places.xy)
    sizes = np.bincount(groups)
    # A few groups would show how they happen to differ, rather than the noise.
    has_enough = len(sizes) >= _FEWEST_GROUPS and sizes.max() <= len(rows) / 3
    return assign_folds(groups if has_enough else np.arange(len(rows)), _FOLDS, seed=0)


def _find_clusters(xy: Floats) -> Ints:
    """Join places that lie much closer together than as many would in an even sample of their extent."""
    from scipy import ndimage

    count, extent = xy.shape[1], np.ptp(xy, axis=1)
    spacing = max(np.sqrt(extent.prod() / count), extent.max() / count) or 1
    cells = ((xy - xy.min(axis=1, keepdims=True)) / (_NEAR * spacing)).astype(np.int64)
    is_taken = np.zeros(cells.max(axis=1) + 1, bool)
    is_taken[*cells] = True
    return ndimage.label(is_taken, np.ones((3, 3)))[0][*cells].astype(np.int64) - 1
