"""What the applicability report says about the model's errors."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolbox.tools import ml
from toolbox.tools.report import assessment, fold_distances, hiding
from toolbox.tools.report.documents import Section, draw_chart_picture, draw_panel_picture
from toolbox.tools.report.evidence import ReportEvidence
from toolbox.tools.report.fold_distances import FoldDistances
from toolbox.values import Table

_MOST_ROWS = 23
_MUCH_WORSE = 1.25
_BY_CLASS = {"accuracy": "producer's accuracy", "users_accuracy": "user's accuracy", "f1": "F1"}
_UNKNOWN = "Nothing is known of the accuracy: the model was fitted without a cv, and no table was given."


class Findings(NamedTuple):
    verdict: list[str]
    """The sentences of the summary: the best evidence first, and then the reasons for doubt."""
    advice: str
    """Which accuracy to quote."""
    sections: list[Section]


class _Test(NamedTuple):
    scores: Table
    trend: Any
    """The row on DI of the error profile, if there is one."""
    statements: list[str]
    sections: list[Section]

    @property
    def error(self) -> float:
        pooled = _select_pooled(self.scores)
        accuracy = "balanced_accuracy" if "cutoff" in pooled else "accuracy"
        return float(pooled["rmse"] if "rmse" in pooled else 1 - pooled[accuracy])


def find(evidence: ReportEvidence) -> Findings:
    model, distances = evidence.model, fold_distances.measure(evidence)
    independent, across = _evaluate_independently(evidence), _evaluate_across_folds(evidence)
    tests = [test for test in (independent, across) if test]
    brief = [statement for test in tests for statement in test.statements]
    details = [section for test in tests for section in test.sections]
    if (found := model.calibration) and found.before and found.after:
        brief.append(
            f"Calibration ({found.method}) took the Brier score from {found.before.brier:.3g} to "
            f"{found.after.brier:.3g}."
        )
        chart = draw_chart_picture(
            ml.make_model_charts(model)["Reliability"], "Observed shares against predicted probabilities."
        )
        details.append(Section("Calibration", [chart], is_page_only=True))

    doubts = _list_doubts(model, across, independent, distances)
    overall = assessment.find_overall(evidence.args.accuracy)
    if across and overall and 1 - overall.upper > _MUCH_WORSE * across.error:
        doubts.append(
            f"the error is {1 - overall.estimate:.3g} on the reference sample, but {across.error:.3g} under "
            "cross-validation"
        )
    assessed = assessment.state_accuracy(evidence.args.accuracy)
    verdict = [*assessed, *(test.statements[0] for test in tests)] or [_UNKNOWN]
    verdict += [f"The folds flatter the model: {doubt}." for doubt in doubts]
    trends = [test.trend for test in tests if test.trend is not None]
    if trends and not trends[0]["rises"]:
        verdict.append(
            "DI is no guide to error here: the error does not rise with it, so a supported cell is not known "
            "to be more accurate than another."
        )
    advice = "quote the cross-validated accuracy with it"
    if assessed:
        advice = "quote the accuracy on the reference sample with it"
    elif independent:
        advice = "quote the accuracy on the independent records with it"
    elif doubts or not across:
        advice = "quote no accuracy until it is tested on independent records or on folds that match the map"
    folds = [distances.section()] if distances else []
    sections = assessment.build_assessment_sections(evidence.args)
    heading = "Accuracy of the model" if assessed else "Accuracy"
    sections += [Section(heading, [brief or [_UNKNOWN]])] if brief or not assessed else []
    return Findings(verdict, advice, [*sections, *details, *folds, *_build_importance_section(evidence)])


def _list_doubts(
    model: ml.SingleModel, across: _Test | None, independent: _Test | None, distances: FoldDistances | None
) -> list[str]:
    if not across:
        return []
    doubts = ["it was chosen on the same folds that score it"] if model.is_optimistic else []
    if distances and distances.are_near:
        doubts.append("held-out records lie much nearer to the training records than the map's cells do")
    if independent and independent.error > _MUCH_WORSE * across.error:
        doubts.append(
            f"the error is {independent.error:.3g} on the independent records, but {across.error:.3g} under "
            "cross-validation"
        )
    return doubts


def _evaluate_across_folds(evidence: ReportEvidence) -> _Test | None:
    model = evidence.model
    if not (model.folds and model.heldout):
        return None
    outputs = {name: table.get() for name, table in ml.make_validation_outputs(model).items()}
    statements = [f"Under cross-validation: {_format_scores(outputs['scores'])}."]
    if model.is_optimistic:
        statements.append("That is optimistic, as the model was chosen on the same folds.")
    statements += _describe_coverage(outputs["scores"])
    sections = [_build_scores_section("Cross-validation", outputs, evidence.is_exact)]
    if not model.folds.equals(evidence.rule.measure.folds):
        statements.append("The rule has other folds than these scores, so they do not describe its area.")
        return _Test(outputs["scores"], None, statements, sections)
    profile = ml.error_profile(model=model, rule=evidence.rule)
    statements += profile.trend["statement"].tolist()
    sections.append(_build_profile_section("Error profile", profile, evidence.is_exact))
    return _Test(outputs["scores"], profile.trend.iloc[0], statements, sections)


def _evaluate_independently(evidence: ReportEvidence) -> _Test | None:
    args = evidence.args
    if args.table is None:
        return None
    given: dict[str, Any] = {"model": args.model, "table": args.table, "column": args.column}
    scored = ml.score(**given)
    outputs = {
        name: args.model.select_rows(getattr(scored, name), evidence.label) for name in scored.available
    }
    profile = ml.error_profile(**given, rule=evidence.rule, model_class=args.model_class)
    trend = profile.trend.iloc[0]
    statements = [f"On independent records: {_format_scores(outputs['scores'])}."]
    statements += [*_describe_coverage(outputs["scores"]), trend["statement"]]
    sections = [
        _build_scores_section("Independent scores", outputs, evidence.is_exact),
        _build_profile_section("Independent error profile", profile, evidence.is_exact),
    ]
    return _Test(outputs["scores"], trend, statements, sections)


def _select_shown(table: Table) -> Table:
    """Select the rows to show. If there are many folds, these are the first folds and the totals."""
    rows = table if len(table) <= _MOST_ROWS else table.iloc[np.r_[: _MOST_ROWS - 3, -3:0]]
    return rows.rename(columns=_put_spaces)


def _put_spaces(name: str) -> str:
    return name.replace("_", " ")


def _select_pooled(scores: Table) -> Any:
    return scores[scores["fold"] == "pooled"].iloc[-1]


def _format_scores(scores: Table) -> str:
    pooled = _select_pooled(scores)
    labels = {
        "rmse": "RMSE",
        "r2": "R²",
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced accuracy",
        "auc": "AUC",
    }
    if "cutoff" in pooled:  # Against a background, accuracy mostly tells how many points were drawn.
        labels = {"auc": "AUC", "tss": "TSS", "boyce": "Boyce index"}
    figures = ", ".join(f"{label} {pooled[name]:.3g}" for name, label in labels.items() if name in pooled)
    return f"{figures}, on {pooled['n']:,.0f} predictions"


def _describe_coverage(scores: Table) -> list[str]:
    pooled = _select_pooled(scores)
    if "coverage_90" not in pooled:
        return []
    share = pooled["coverage_90"]
    return [f"The quantiles 0.05 and 0.95 should enclose 90% of those values, and enclose {share:.0%}."]


def _build_scores_section(heading: str, outputs: dict[str, Table], is_exact: bool) -> Section:
    scores = outputs["scores"]
    classes = [name.removeprefix("f1_") for name in scores if name.startswith("f1_")]
    overall = scores.drop(columns=[f"{score}_{name}" for score in _BY_CLASS for name in classes])
    parts: list[Any] = [_select_shown(overall if is_exact else hiding.drop_small_folds(overall))]
    if "cutoff" in scores:
        parts.append(
            "The model learnt from background points, which are not absences. Accuracy, the errors and the "
            f"classes here are for a cutoff of {_select_pooled(scores)['cutoff']:.3g}, which is that of tss."
        )
    if classes:
        pooled = _select_pooled(scores)
        columns = {title: [pooled[f"{score}_{c}"] for c in classes] for score, title in _BY_CLASS.items()}
        parts += ["By class, over all predictions:", pd.DataFrame({"class": classes, **columns})]
    description = f"Predicted against observed values: {_format_scores(scores)}."
    if "confusion" in outputs:
        counts = outputs["confusion"] if is_exact else hiding.hide_small_counts(outputs["confusion"])
        parts += ["Observed classes against predicted ones:", counts.rename(columns=_put_spaces)]
    elif is_exact:
        parts.append(draw_chart_picture(outputs["heldout"], description))
    elif panel := hiding.group_predictions(outputs["heldout"]):
        parts.append(draw_panel_picture(panel, description))
    if "coverage" in outputs:
        text = (
            "How often the observed values lie between two of the forest's quantiles, against how often they "
            "should. Below the line, the quantiles are too close together. An interval corrects for that."
        )
        parts += [text, draw_chart_picture(outputs["coverage"], " ".join(_describe_coverage(scores)))]
    return Section(heading, parts, is_page_only=True)


def _build_profile_section(heading: str, profile: Any, is_exact: bool) -> Section:
    statements = profile.trend["statement"].tolist()
    parts = [draw_chart_picture(profile.by_di, f"Error by decile of DI. {statements[0]}")]
    if profile.by_distance is not None:
        parts.append(
            draw_chart_picture(
                profile.by_distance, f"Error by decile of geographic distance. {statements[1]}"
            )
        )
    by_state = profile.by_state if is_exact else hiding.hide_small_states(profile.by_state)
    return Section(heading, [*parts, "By support state:", _select_shown(by_state)], is_page_only=True)


def _build_importance_section(evidence: ReportEvidence) -> list[Section]:
    model = evidence.model
    if not model.importance.any():
        return []
    table = ml.make_model_charts(model)["Importance"]
    first = model.names[int(model.importance.argmax())]
    description = f"The predictors ranked by the model's own importance. The first is {first}."
    return [Section("Importance", [draw_chart_picture(table, description)], is_page_only=True)]
