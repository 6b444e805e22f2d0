from dataclasses import replace
from typing import Any, Literal

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.tools import cv
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods import calibration as methods
from toolbox.tools.methods.scores import compute_brier
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.models.calibration import Calibration, Reliability
from toolbox.tools.ml.models.calibration_evidence import PARTS, CalibrationEvidence, draw_random_parts
from toolbox.tools.ml.models.cross_fitting import defer_heldout, make_and_report_folds
from toolbox.tools.ml.models.known_records import ScoringArgs
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.prevalence import (
    ASK,
    NOT_REPRESENTATIVE,
    Prevalence,
    make_prior_shift,
    refuse_bias,
    require_scores,
)
from toolbox.tools.ml.records.design import BIASED, Design, compute_record_weights
from toolbox.tools.ml.records.training import Training
from toolbox.values import Table

_FEW_RECORDS = 30


class Calibrate(Prevalence, ScoringArgs):
    table: Table | None = None
    """Independent records with the predictors and the target. Without them, the model's held-out predictions
    are used."""
    cv: Scheme | None = None
    """The folds that give the held-out predictions. The default is the model's folds. If the toolbox drew the
    records at random from the map, it is random folds, because spatial ones then make the area of a rare
    class too large."""
    method: Literal["prior", "isotonic"] | None = None
    """The method of calibration. prior shifts the scores from the training shares to the prevalence, and
    isotonic learns the probability of each score. The default is isotonic, on random folds if the model has
    none. A model that has no folds and cannot be fitted again gets prior."""


def _foresee(args: Calibrate) -> Foresight:
    args.foresee_columns()
    return {"model": Outline(args.model.names)}


@tool("ml.calibrate", Calibrate, foresee=_foresee, keywords=["probability", "isotonic", "reliability"])
def calibrate(args: Calibrate) -> Model:
    """Turn a model's scores into probabilities at the true prevalence of its classes.

    The tool reports the Brier score before and after, measured on records that were not used to fit the
    calibration. Save the model as a picture to get its reliability plot. An earlier calibration is replaced.
    """
    require_scores(args.model, "For the uncertainty of values, use the setting interval of ml.predict.")
    if args.cv and args.table is not None:
        raise ToolboxError('give a "table" or a "cv", not both.')
    return calibrate_model(args)


def calibrate_model(args: Calibrate) -> Model:
    members = {}
    for label, member in args.model.members.items():
        with locate_errors(args.model.make_title(label)):
            members[label] = member.with_calibration(
                _fit_calibration(args, label, _with_folds(args, member.with_calibration(None)))
            )
    return args.model.with_members(members)


def _needs_random_folds(args: Calibrate, model: SingleModel) -> bool:
    """For a random sample of the map, their held-out predictions are the ones that resemble the map's.

    A model without folds gets them too, as a shift alone leaves the area of a rare class far too large.
    """
    if args.table is not None or model.design.kind in BIASED or not model.learner or model.observed is None:
        return False
    if model.folds:
        return model.design.kind != "unknown" and not model.folds.is_random
    has_enough = np.bincount(model.observed.astype(np.int64)).min() >= PARTS
    return args.method == "isotonic" or (args.method is None and bool(has_enough))


def _with_folds(args: Calibrate, model: SingleModel) -> SingleModel:
    scheme = args.cv or (cv.random() if _needs_random_folds(args, model) else None)
    if scheme is None:
        return model
    if model.learner is None or model.observed is None:
        raise ToolboxError('an imported model cannot be fitted again here. Import it with the "cv".')
    folds = make_and_report_folds(scheme, model.records, model.observed, model.target)
    assert folds
    heldout = defer_heldout(model.learner, Training(model.records, model.target, model.observed), folds)
    return replace(model, folds=folds, heldout=heldout)


def _fit_calibration(args: Calibrate, label: Any, model: SingleModel) -> Calibration:
    method = args.method or ("prior" if args.table is None and not model.heldout else "isotonic")
    if method == "prior" or args.table is None:
        refuse_bias(model)
    if method == "isotonic" and args.table is None and not model.heldout:
        raise ToolboxError(
            'isotonic needs held-out predictions. Fit with a cv, or give an independent "table".'
        )
    prevalence, of_table = args.read_stated(args.model, label), _find_table_design(args)
    area = None
    if prevalence is None and not args.representative:
        # An independent sample that we drew says more about the map than the training records do.
        source = of_table if of_table.kind != "unknown" else model.design
        area = (
            model.design.area
            if source is model.design and (source.prevalence or args.table is None)
            else None
        )
        if source.prevalence:
            prevalence = np.array(source.prevalence)
        elif (model.design if args.table is None else of_table).kind != "representative":
            raise ToolboxError(ASK)
    if args.representative and (model.design if args.table is None else of_table).kind == "rebalanced":
        raise ToolboxError(NOT_REPRESENTATIVE)
    evidence = (
        CalibrationEvidence.from_folds(model)
        if args.table is None
        else _gather_independent_evidence(args, label, model)
    )
    if prevalence is None:
        observed = model.observed if args.table is None or evidence is None else evidence.observed
        prevalence = methods.compute_shares(np.asarray(observed, np.int64), len(model.classes))
    if evidence is None:
        found = make_prior_shift(model, prevalence)
    else:
        _check_classes(model, evidence, method)
        found = _add_reliability(
            evidence, prevalence, make_prior_shift(model, prevalence) if method == "prior" else None
        )
    _report(found, model, args.model.make_title(label))
    return replace(found, area=area, is_from_folds=args.table is None)


def _find_table_design(args: Calibrate) -> Design:
    if args.table is None:
        return Design()
    column = names.find(args.column or args.model.target.name, args.table.columns, "target column")
    design = args.model.read_design(args.table, column, args.model.classes)
    if design.kind in BIASED:
        raise ToolboxError('the "table" has paired absences or background points. Give a random sample.')
    return design


def _gather_independent_evidence(args: Calibrate, label: Any, model: SingleModel) -> CalibrationEvidence:
    (data,) = args.read_labelled(only=[label])
    data.refuse_if_learnt_from("make it overconfident")
    if others := data.classes[len(model.classes) :]:
        raise ToolboxError(
            f'the "table" has classes that the model lacks: {names.format_list(others)}. Drop them.'
        )
    scores = args.predict_labelled(data._replace(model=model)).response
    return CalibrationEvidence(scores, data.observed.astype(np.int64), draw_random_parts(len(data.observed)))


def _check_classes(model: SingleModel, evidence: CalibrationEvidence, method: str) -> None:
    counts = np.bincount(evidence.observed, minlength=len(model.classes))
    rarest = f"{counts.min()} of class {model.classes[counts.argmin()]}"
    if not counts.min():
        raise ToolboxError(f"the records to calibrate on have {rarest}. Add some.")
    if method == "isotonic" and counts.min() < _FEW_RECORDS:
        feedback.warn(
            f"The calibration rests on few records ({rarest}), so it is coarse. Add records of that class."
        )


def _add_reliability(
    evidence: CalibrationEvidence, prevalence: Floats, shift: Calibration | None
) -> Calibration:
    scores, observed, _ = evidence
    weights = compute_record_weights(prevalence.tolist(), observed)

    def reliability(values: Floats) -> Reliability:
        bins = (tuple(each.tolist()) for each in methods.compute_reliability(values, observed, weights))
        return Reliability(compute_brier(observed, values, weights), *bins)

    after = shift(scores) if shift else evidence.cross_calibrate(prevalence.tolist())
    found = shift or evidence.isotonic(prevalence.tolist())
    return replace(found, before=reliability(scores), after=reliability(after))


def _report(found: Calibration, model: SingleModel, title: str) -> None:
    shares = [f"{c}: {share:.2%}" for c, share in zip(model.classes, found.prevalence, strict=True)]
    prevalence = f"{found.prevalence[1]:.2%}" if len(shares) == 2 else names.format_list(shares)
    text = f"Calibrated{', ' if title else ''}{title} ({found.method}) to a prevalence of {prevalence}."
    if not (found.before and found.after):
        feedback.note(f"{text} To have that judged, fit with a cv or give a table.")
        return
    text += f" Brier score: {found.before.brier:.4g} before, {found.after.brier:.4g} after."
    (feedback.warn if found.after.brier > 1.05 * found.before.brier else feedback.note)(text)
