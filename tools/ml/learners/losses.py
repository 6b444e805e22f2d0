"""What the setting `loss` demands of a target, for any learner that has it."""

from typing import Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.tools.ml.learners.protocol import Learner, TrainingData
from toolbox.tools.ml.records.training import Training

_FOR_VALUES = "squared_error", "poisson"


def find_loss_for_values(learner: Learner[Any]) -> str | None:
    """Return the loss, if the user chose one that needs values. A default may serve classes too."""
    loss = getattr(learner, "loss", None)
    return loss if loss in _FOR_VALUES and loss != _get_default_loss(learner) else None


def check_loss(learner: Learner[Any], training: Training) -> None:
    loss, name, observed = find_loss_for_values(learner), training.target.name, training.observed
    if loss and training.target.classes:
        raise ToolboxError(
            f'the loss {loss} is for values, but "{name}" holds classes. Remove the setting loss, or set '
            "task to values if they are amounts."
        )
    if loss == "poisson" and observed.min() < 0:
        raise ToolboxError(
            f'the loss poisson needs counts of 0 or more, but "{name}" is negative in '
            f"{np.count_nonzero(observed < 0):,} of {len(observed):,} records, down to {observed.min():g}. "
            "If that marks a missing value, give it as nodata. Otherwise remove the setting loss."
        )
    if loss == "poisson" and not observed.any():
        raise ToolboxError(
            f'the loss poisson needs a count above 0, but "{name}" is 0 in every record. Add other records.'
        )


def adapt_loss(learner: Learner[Any], data: TrainingData) -> Learner[Any]:
    """A fold may hold out every count above 0. The usual loss then predicts 0, where Poisson's has no fit."""
    if find_loss_for_values(learner) == "poisson" and not data.observed.any():
        return learner.model_copy(update={"loss": _get_default_loss(learner)})
    return learner


def _get_default_loss(learner: Learner[Any]) -> Any:
    field = type(learner).model_fields.get("loss")
    return field and field.default
