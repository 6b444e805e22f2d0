"""The scores that a calibration is learnt from, and judged on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.calibration import fit_isotonic_curves
from toolbox.tools.ml.models.calibration import Calibration
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.design import compute_record_weights

PARTS = 5


class CalibrationEvidence(NamedTuple):
    """Raw scores of records that the model did not learn from."""

    scores: Floats
    observed: Ints
    part: Ints
    """Each part is judged by a calibration from the others."""

    @classmethod
    def from_folds(cls, model: SingleModel) -> "CalibrationEvidence | None":
        if not (model.folds and model.heldout) or model.observed is None:
            return None
        held, count = model.folds.held, len(model.records)
        # A record that repeats hold out several times stays in one part.
        part = model.folds.find_first_folds(count).data[held] % PARTS
        part = part if len(np.unique(part)) > 2 else draw_random_parts(count)[held]
        return cls(model.heldout.get(), model.observed[held].astype(np.int64), part)

    def isotonic(self, prevalence: Sequence[float], chosen: Any = slice(None)) -> Calibration:
        weights = compute_record_weights(prevalence, self.observed)
        curves = fit_isotonic_curves(self.scores[:, chosen], self.observed[chosen], weights[chosen])
        return Calibration("isotonic", tuple(prevalence), curves=curves)

    def cross_calibrate(self, prevalence: Sequence[float]) -> Floats:
        found = np.empty(self.scores.shape)
        for part in np.unique(self.part):
            own = self.part == part
            found[:, own] = self.isotonic(prevalence, ~own)(self.scores[:, own])
        return found


def draw_random_parts(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count) % PARTS


def compute_heldout_response(model: SingleModel) -> Floats:
    """Calibrate the held-out response as a map's, but never with a curve that the same record shaped."""
    assert model.heldout
    found = model.calibration
    if (
        found
        and found.method == "isotonic"
        and found.is_from_folds
        and (evidence := CalibrationEvidence.from_folds(model))
    ):
        return evidence.cross_calibrate(found.prevalence)
    return found(model.heldout.get()) if found else model.heldout.get()
