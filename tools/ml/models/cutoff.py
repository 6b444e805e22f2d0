"""The score from which a model of two classes predicts presence."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.methods.scores import trace_roc
from toolbox.tools.ml.models.calibration_evidence import compute_heldout_response
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.values import Table

CutoffSetting = Annotated[float, Field(gt=0, le=1)] | Literal["tss", "p10"] | None

NEEDS_CUTOFF = (
    "a model of presences and background gives relative suitability, which is no range until it is cut. Set "
    "cutoff to tss, p10 or a number, or take the suitability from the output probability."
)
_MEANINGS = {
    "tss": "where the true skill statistic of the held-out predictions is highest",
    "p10": "the tenth percentile of the held-out presences",
    "given": "as given",
}


class Cutoff(NamedTuple):
    value: float
    rule: str
    presence: int
    """The position of the class that a place gets if its score of that class reaches the value."""

    @classmethod
    def at_best_tss(cls, observed: Floats, response: Floats, presence: int) -> "Cutoff":
        """Of equally good cutoffs, the highest is taken."""
        cutoffs, false_rate, true_rate = trace_roc(*_select_scores(observed, response, presence))
        return cls(float(cutoffs[np.round(true_rate - false_rate, 12).argmax()]), "tss", presence)

    def pick_winner(self, response: Floats) -> Ints:
        return np.where(response[self.presence] >= self.value, self.presence, 1 - self.presence)

    def describe(self, model: SingleModel) -> str:
        label = model.target.name_class(model.classes[self.presence])
        return f"Cutoff: class {label} from a {model.output} of {self.value:.6g}, {_MEANINGS[self.rule]}."

    def measure_rates(self, model: SingleModel) -> tuple[float, float]:
        """Measure the held-out sensitivity and specificity."""
        is_present, scores = _select_scores(*_read_heldout(model), self.presence)
        reaches = scores >= self.value
        with np.errstate(invalid="ignore"):
            return (
                (reaches & is_present).sum() / is_present.sum(),
                (~reaches & ~is_present).sum() / (~is_present).sum(),
            )

    def tabulate(self, model: SingleModel) -> Table:
        import pandas as pd

        sensitivity, specificity = self.measure_rates(model) if model.heldout else (np.nan, np.nan)
        label = model.target.name_class(model.classes[self.presence])
        rates = {"sensitivity": sensitivity, "specificity": specificity, "tss": sensitivity + specificity - 1}
        return pd.DataFrame([{"rule": self.rule, "cutoff": self.value, "class": label, **rates}])


def choose_cutoff(given: Model, setting: CutoffSetting) -> Cutoff | None:
    """Follow the user's setting. A rule that would give a meaningless range is an error."""
    if setting is None:
        return None
    model = _require_two_classes(given)
    presence = model.target.presence
    if not isinstance(setting, str):
        return Cutoff(setting, "given", presence)
    if not model.heldout:
        raise ToolboxError(
            f"cutoff {setting} is chosen on held-out predictions, and this model has none. Fit it with a cv, "
            "such as cv.blocks, or give the cutoff as a number.",
            about="cutoff",
        )
    heldout = _read_heldout(model)
    is_present, scores = _select_scores(*heldout, presence)
    if is_present.all() or not is_present.any():
        raise ToolboxError(
            f"cutoff {setting} needs held-out records of both classes, and the folds hold out only one. Use "
            "other folds, or give the cutoff as a number.",
            about="cutoff",
        )
    if setting == "p10":
        if (value := float(np.percentile(scores[is_present], 10))) <= scores.min():
            share = np.mean(scores[is_present] <= value)
            raise ToolboxError(
                f"cutoff p10 would put every place in the range, as {share:.0%} "
                f"of the held-out presences have the lowest score, {value:.3g}. Use cutoff tss, or fit a "
                "smoother model, with method gam or a larger min_samples_leaf.",
                about="cutoff",
            )
        return Cutoff(value, "p10", presence)
    best = Cutoff.at_best_tss(*heldout, presence)
    if sum(best.measure_rates(model)) <= 1 + 1e-12:
        raise ToolboxError(
            "no cutoff tells the held-out presences from the rest better than chance, so tss gives no range. "
            "Use other predictors or more records.",
            about="cutoff",
        )
    return best


def choose_scoring_cutoff(model: SingleModel, observed: Floats, response: Floats) -> Cutoff | None:
    """Choose where scores cut a model that has no classes of its own. Its folds go before these records."""
    if not model.needs_cutoff:
        return None
    evidence = _read_heldout(model) if model.heldout else (observed, response)
    return Cutoff.at_best_tss(*evidence, model.target.presence)


def warn_if_cut_at_half(scoring: str | None) -> None:
    """Warn of a score that the user chose for a model of presences and background."""
    if scoring in ("accuracy", "balanced_accuracy"):
        feedback.warn(
            f"The scoring {scoring} cuts the scores at 0.5, which means nothing against a background. Use "
            "roc_auc."
        )


def _require_two_classes(model: Model) -> SingleModel:
    if not isinstance(model, SingleModel):
        found = "has a member for each class"
    elif len(model.classes) != 2:
        found = (
            f"has {names.format_count(len(model.classes), 'class')}" if model.classes else "predicts values"
        )
    elif not model.trees.has_probability:
        found = "gives no probabilities"
    else:
        return model
    raise ToolboxError(
        f"cutoff needs the scores of two classes, and this model {found}. Remove it. To cut any map at a "
        "number, use raster.calc.",
        about="cutoff",
    )


def _read_heldout(model: SingleModel) -> tuple[Floats, Floats]:
    assert model.folds and model.observed is not None
    return model.observed[model.folds.held], compute_heldout_response(model)


def _select_scores(observed: Floats, response: Floats, presence: int) -> tuple[Truths, Floats]:
    has_value = np.isfinite(response[presence])
    return observed[has_value] == presence, response[presence, has_value]
