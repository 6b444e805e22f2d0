"""One cell's answer to "can I trust this value?", for the editor."""

from typing import Any

import numpy as np

from toolbox.tools.methods.support import Range, Reason, State
from toolbox.tools.ml.applicability.assessment import Assessment
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.values.table.columns import label_of

_BEYOND = "the place lies beyond the area that the records span"
_OF_PLACES = {
    Reason.missing_required_predictor: "the reference has no value here",
    Reason.below_training_min: _BEYOND,
    Reason.above_training_max: _BEYOND,
    Reason.novel_multivariate_combination: "the place lies in a wide gap between the records",
    Reason.near_threshold: "the nearest record is rather far away",
    Reason.sparse_training_tail: "the place lies near the edge of the records (a flag only)",
}
"""What the reasons mean where the only predictors are coordinates."""


def explain_cell(verdict: Assessment, subject: str, gaps: list[bool]) -> dict[str, Any]:
    """Explain the assessment of a single cell. `gaps` says which predictors it lacks."""
    rule, records = verdict.rule, verdict.measure.records
    flags = int(verdict.output("flags")[0, 0])
    meanings = _OF_PLACES if records.metric else {}
    reasons = (meanings.get(reason, reason.meaning) for reason in Reason if reason.bit & flags)
    missing = [name for name, is_gap in zip(records.names, gaps, strict=True) if is_gap]
    found: dict[str, Any] = {
        "subject": subject,
        "state": State(verdict.output("support").data[0, 0]).name,
        "reasons": list(dict.fromkeys(reasons)),
        "threshold": rule.threshold,
        "review_threshold": rule.review_threshold,
        "missing": [] if records.metric else missing,
        "predictors": [],
    }
    if not verdict.cases.positions.size:
        return found
    origin = records.origin
    record = int(np.searchsorted(origin.rows, verdict.analogue[0]))
    nearest: dict[str, Any] = {"row": int(origin.rows[record])}
    nearest |= {
        role: tag.labels[at] for role, tag in origin.tags.items() if (at := tag.positions[record]) >= 0
    }
    nearest |= dict(zip("xy", origin.places.xy[:, record].tolist(), strict=True)) if origin.places else {}
    found |= {"di": verdict.di[0], "nearest": nearest}
    if records.metric:
        straight = np.linalg.norm(verdict.cases.values[:, 0] - records.values[:, record])
        return found | {"distance": records.metric.metres(straight), "isInMetres": bool(records.metric.crs)}
    for j, predictor in enumerate(records.predictors):
        known, value = records.values[j], verdict.cases.values[j, 0]
        found["predictors"].append(
            {
                "name": predictor.name,
                "value": _format_value(predictor, value),
                "nearest": _format_value(predictor, known[record]),
                "range": None if predictor.levels else [known.min(), known.max()],
                "where": Range(verdict.ranges[j, 0]).name,
                "limiting": bool(verdict.limiting[0] == j),
            }
        )
    return found


def _format_value(predictor: Predictor, value: float) -> float | str:
    if not predictor.levels:
        return float(value)
    named = dict(zip(predictor.levels, predictor.list_level_names(), strict=True))
    return named.get(value, "(new)" if predictor.is_text else str(label_of(value)))
