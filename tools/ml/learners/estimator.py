"""What a model predicts with, whichever learner made it."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.errors import ToolboxError
from toolbox.parallel.threads import safe_openmp
from toolbox.tools.methods.trees import Trees
from toolbox.tools.ml.learners.protocol import Learner, Packed, TrainingData

_PROBABILITY_TOLERANCE = 1e-4  # It leaves room for float32.


class Estimator(ABC):
    """A fitted learner. It predicts in two steps, so that all outputs of a block share the costly first."""

    @property
    def has_probability(self) -> bool:
        return True

    @property
    def forest(self) -> Trees | None:
        """Its trees, if it predicts one value as their mean. Their leaves then give quantiles."""
        return None

    @abstractmethod
    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        """Return raw (output, row) numbers for (predictor, row) values.

        `relevance` is a scale for each predictor. It may be used to put like rows together for speed.
        """

    def response(self, sums: Floats) -> Floats:
        """Return one row of values, or a row of probabilities for each class."""
        return sums

    def ranking(self, sums: Floats) -> Floats:
        """Return numbers in the order of the probabilities, for the AUC."""
        return self.response(sums)

    def pick_winner(self, sums: Floats) -> Ints:
        """Return the position of the most probable class, and the first of equal ones."""
        return self.response(sums).argmax(axis=0)

    def pack(self) -> Packed | None:
        """Return it as plain data, or None if it cannot be saved."""
        return None


def make_estimator(learner: Learner[Any], state: Any, data: TrainingData) -> Estimator:
    return state if isinstance(state, Estimator) else _CheckedEstimator(learner, state, data.classes)


def make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view through which a learner cannot change what others share."""
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class _CheckedEstimator(Estimator):
    """Calls a learner, and refuses answers that break the protocol."""

    learner: Learner[Any]
    state: Any
    classes: int

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        shape = self.classes or 1, values.shape[1]
        if not values.size:
            return np.empty(shape)
        with safe_openmp():
            found = np.array(self.learner.predict(self.state, make_read_only(values)), np.float64, ndmin=2)
        if found.shape != shape:
            raise make_protocol_error(
                self.learner, f"predict must give the shape (output, row), here {shape}, not {found.shape}"
            )
        if not np.isfinite(found).all():
            raise make_protocol_error(self.learner, "predict gave a missing or infinite number")
        if self.classes and (found.min() < 0 or np.abs(found.sum(axis=0) - 1).max() > _PROBABILITY_TOLERANCE):
            raise make_protocol_error(self.learner, "predict must give probabilities that sum to 1")
        return found

    def pack(self) -> Packed:
        packed = self.learner.pack(self.state)
        arrays = {name: np.asarray(array) for name, array in packed.arrays.items()}
        for name, array in arrays.items():
            if not name.isidentifier() or array.dtype.kind not in "biuf" or not array.ndim:
                raise make_protocol_error(
                    self.learner, f'pack must give arrays of numbers with plain names, unlike "{name}"'
                )
        try:
            return Packed(arrays, json.loads(json.dumps(dict(packed.header), allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise make_protocol_error(self.learner, f"pack gave a header that is no JSON ({error})") from None


def make_protocol_error(learner: Learner[Any], fault: str) -> ToolboxError:
    return ToolboxError(
        f'the learner "{learner.method}" is at fault: {fault}. Correct {type(learner).__module__}, or choose '
        "another method."
    )
