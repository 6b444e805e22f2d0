"""Transforms of a target, and the way back to its mean.

Transforming a prediction back gives about the median, which for a skewed target lies below the mean. The gap
grows with the noise. So the noise is modelled from held-out errors, and gives the mean that normal errors
would have. A small Poisson regression on the same held-out records then corrects that for errors of another
shape, and for the noise in the predictions themselves.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.uncertainty.noise import Noise, fit_noise

Transform = Literal["log", "log1p", "sqrt"]

_LARGEST_POWER = 700  # Its exponential is still finite.
_MOST_VARIANCE = 16
_NEGLIGIBLE = 1e-9
_TINY = np.finfo(np.float64).tiny
# Slopes much larger than this need evidence. It keeps a few records, or one huge value, from setting them.
_USUAL_SLOPES = np.array([1.0, 0.3, 1.0])


def apply_transform(transform: Transform | None, values: Floats) -> Floats:
    if transform is None:
        return values
    if transform == "sqrt":
        return np.sqrt(values)
    return np.log(np.maximum(values, _TINY)) if transform == "log" else np.log1p(values)


def undo_transform(transform: Transform | None, values: Floats, variance: Any = 0.0) -> Floats:
    """Give the mean in the target's units, if the transformed target is normal with this variance."""
    if transform is None:
        return values
    values = values if transform == "log" else np.maximum(values, 0)
    if transform == "sqrt":
        return values**2 + variance
    powers = np.minimum(values + np.minimum(variance, _MOST_VARIANCE) / 2, _LARGEST_POWER)
    return np.exp(powers) if transform == "log" else np.expm1(powers)


class MeanCorrection(NamedTuple):
    """Turns predictions of a transformed target into means in the target's units."""

    transform: Transform
    noise: Noise
    """The mean absolute error. It depends on the predictors, and then the prediction."""
    factor: float = 1.0
    slopes: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The log of the factor changes by these times the share of the mean that is due to noise, times the
    log of the mean, and times their product."""
    logs: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The lowest, the central and the highest log of a held-out mean. Beyond the ends the factor is level."""

    def __call__(self, values: Floats, predicted: Floats) -> Floats:
        means, shares = self.estimate_normal_means(values, predicted)
        # A matrix product would round differently in blocks of another size.
        terms = zip(self.slopes, self.list_terms(means, shares), strict=True)
        return means * self.factor * np.exp(sum(slope * term for slope, term in terms))

    def estimate_normal_means(self, values: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Return the means under normal errors, and the share of each that is due to noise."""
        variance = np.pi / 2 * self.noise([*values, predicted]) ** 2
        means = undo_transform(self.transform, predicted, variance)
        return means, (means - undo_transform(self.transform, predicted)) / np.maximum(means, _TINY)

    def list_terms(self, means: Floats, shares: Floats) -> list[Floats]:
        lowest, centre, highest = self.logs
        logs = apply_transform("log", means).clip(lowest, highest) - centre
        return [shares, logs, shares * logs]


def fit_mean_correction(
    transform: Transform, values: Floats, predicted: Floats, observed: Floats, weights: Floats
) -> MeanCorrection:
    """Learn from predictions for records that the predicting models did not see.

    The corrected predictions have the same weighted total as `observed`, which is in the target's units.
    """
    errors = np.abs(apply_transform(transform, observed) - predicted)
    found = MeanCorrection(transform, fit_noise([*values, predicted], errors))
    means, shares = found.estimate_normal_means(values, predicted)
    expected, actual = weights * means, weights * observed
    used = expected > _NEGLIGIBLE * expected.mean()
    if not actual[used].any():
        return found
    logs = np.log(means[used])
    found = found._replace(logs=(logs.min(), np.average(logs, weights=expected[used]), logs.max()))
    terms = np.column_stack(found.list_terms(means[used], shares[used]))
    found = found._replace(slopes=tuple(_fit_slopes(terms, expected[used], actual[used]).tolist()))
    return found._replace(factor=float(actual.sum() / (weights * found(values, predicted)).sum()))


def _fit_slopes(terms: Floats, expected: Floats, actual: Floats) -> Floats:
    """Regress the ratio of actual to expected amounts on the terms, with a log link."""
    from sklearn.linear_model import PoissonRegressor

    expected, actual = expected / expected.sum(), actual / actual.sum()
    # The penalty is the relative variance of the total, which is about that of each slope too.
    penalty = np.sum((actual - expected) ** 2) + _NEGLIGIBLE
    regression = PoissonRegressor(alpha=penalty, tol=1e-8, solver="newton-cholesky")
    return regression.fit(terms * _USUAL_SLOPES, actual / expected, expected).coef_ * _USUAL_SLOPES
