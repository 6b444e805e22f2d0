"""Prediction intervals, by conformal prediction from a model's held-out residuals."""

import math

import numpy as np

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.ml.model import Model, SingleModel


def check(model: Model) -> None:
    if model.classes:
        raise ToolboxError("an interval needs a model of values. For classes, use ml.calibrate.")
    if not model.members[None].heldout:
        raise ToolboxError(
            "an interval needs held-out predictions, and the model has none. Fit it with a cv."
        )


def half_width(model: SingleModel, level: float) -> float:
    """Only cells inside the applicable area get an interval, so only such records set it."""
    assert model.folds and model.heldout and model.observed is not None
    errors = np.abs(model.heldout.get()[0] - model.observed[model.folds.held])
    is_inside = (model.rule.training_di <= model.rule.threshold) & np.isfinite(errors)
    errors, count = np.sort(errors[is_inside]), len(np.unique(model.folds.held[is_inside]))
    rank = math.ceil(round((count + 1) * level, 9))
    if rank > count:
        raise ToolboxError(
            f"an interval of {level:g} needs {math.ceil(round(level / (1 - level), 9)):,} held-out records "
            f"inside the applicable area, and there are {count:,}. Lower it, or add records."
        )
    width = float(errors[math.ceil(rank * len(errors) / count) - 1])  # repeats give a record several errors
    feedback.note(f"Interval of {100 * level:g}%: ± {names.figure(width)}, from {count:,} held-out records.")
    if model.is_optimistic:
        feedback.warn("The model was chosen on these folds, so the interval is too narrow. Set nested there.")
    return width
