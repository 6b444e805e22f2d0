"""The true shares of the classes, as `ml.calibrate` and `ml.area` are told them, and the shift to them."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats
from toolbox.base import names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Captions, ClassesOf, Name
from toolbox.tools.methods.calibration import compute_shares
from toolbox.tools.ml.models.calibration import Calibration
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.records.design import BIASED

Share = Annotated[float, Field(gt=0, lt=1)]
ASK = (
    "the true shares of the classes are not known, as the toolbox did not draw this sample. Give the setting "
    "prevalence, or set representative if the records are a random sample of the map."
)
NOT_REPRESENTATIVE = "the sample was rebalanced, so it is not representative. Remove that setting."


class Prevalence(Args):
    prevalence: Annotated[
        Share | dict[Name, Share] | None, ClassesOf("model"), Captions("class", "share")
    ] = None
    """The true share of the second of two classes, between 0 and 1, or a share for each class. For a model of
    expansion it is a share of the cells that lacked the class. It has a default only if the toolbox drew the
    sample."""
    representative: bool = False
    """Whether the records are a random sample of the map, so that their shares of the classes are the true
    ones. Give it in place of prevalence."""

    @model_validator(mode="after")
    def _check_one_statement(self) -> Self:
        if self.prevalence is not None and self.representative:
            raise ToolboxError("give the setting prevalence or representative, not both.")
        return self

    def read_stated(self, model: Model, label: Any) -> Floats | None:
        """Find the stated shares of one member's classes, or None if the setting says nothing of them."""
        given = self.prevalence
        if given is None:
            return None
        member, listed = model.members[label], names.format_list(model.classes)
        with locate_errors('setting "prevalence"'):
            if not isinstance(given, dict):
                if len(model.members) > 1 or len(member.classes) != 2:
                    raise ToolboxError(f"give a share for each class: {listed}.")
                return np.array([1 - given, given])
            stated = {model.classes[model.target.position_of(name)]: share for name, share in given.items()}
            found = {row: stated[c] for row, c in model.list_outputs(label).items() if c in stated}
            if not found:
                return None
            if len(member.classes) == 2 and len(found) == 1:
                ((row, share),) = found.items()
                found[1 - row] = 1 - share
            if len(found) < len(member.classes) or abs(sum(found.values()) - 1) > 0.01:
                raise ToolboxError(f"it needs shares that sum to 1, for {listed}.")
            return np.array([share for _, share in sorted(found.items())]) / sum(found.values())


def require_scores(model: Model, remedy: str) -> None:
    if not model.classes:
        raise ToolboxError(
            f'the model predicts values of "{model.target.name}", and this needs classes. {remedy}'
        )
    if any(not m.trees.has_probability for m in model.members.values()):
        raise ToolboxError("the estimator gives no probabilities. Use one that has predict_proba.")


def refuse_bias(model: SingleModel) -> None:
    if cause := BIASED.get(model.design.kind):
        raise ToolboxError(
            f"a prevalence cannot correct this model: {cause}. Use ml.calibrate with method isotonic and an "
            'independent "table" of presences and absences.'
            + (
                " For the area of a range, give ml.predict a cutoff, and its map to raster.zonal."
                if model.needs_cutoff
                else ""
            )
        )


def compute_training_shares(model: SingleModel) -> Floats:
    if model.observed is None or model.has_class_weights:
        raise ToolboxError(
            "the shares that the estimator learnt are not known: it has class weights or record weights, "
            "or was imported without its target. Use ml.calibrate with method isotonic."
        )
    return compute_shares(model.observed.astype(np.int64), len(model.classes))


def make_prior_shift(model: SingleModel, prevalence: Floats) -> Calibration:
    refuse_bias(model)
    learnt = compute_training_shares(model)
    if not learnt.all():
        raise ToolboxError(
            "a class of the model is not in its table. Import it with the table that it learnt."
        )
    return Calibration("prior", tuple(prevalence.tolist()), tuple((prevalence / learnt).tolist()))
