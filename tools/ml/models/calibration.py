"""What turns a model's scores into probabilities, with the evidence of how well it does."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods import calibration as method
from toolbox.tools.methods.calibration import Curve


@dataclass(frozen=True)
class Reliability:
    """On records that did not fit the calibration, weighted to the prevalence."""

    brier: float
    predicted: tuple[float, ...]
    observed: tuple[float, ...]
    records: tuple[int, ...]


@dataclass(frozen=True)
class Calibration:
    method: Literal["prior", "isotonic"]
    prevalence: tuple[float, ...]
    factors: tuple[float, ...] = ()
    curves: tuple[Curve, ...] = ()
    before: Reliability | None = None
    after: Reliability | None = None
    area: float | None = None
    """If the prevalence is that of the area that the model's records were drawn from: its size."""
    is_from_folds: bool = False
    """Whether it was learnt from the model's held-out predictions."""

    def __call__(self, scores: Floats) -> Floats:
        if self.method == "prior":
            return method.shift_prior(scores, np.array(self.factors))
        return method.apply_curves(scores, self.curves)

    def is_sound(self, classes: int) -> bool:
        if self.method == "prior":
            return len(self.factors) == classes > 1 and min(self.factors) > 0
        return len(self.curves) == (1 if classes == 2 else classes) > 0 and all(
            0 < len(x) == len(y) and list(x) == sorted(x) and 0 <= min(y) <= max(y) <= 1
            for x, y in self.curves
        )
