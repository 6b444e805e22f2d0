"""What the applicability report says about the model's errors."""

from typing import Any

import numpy as np

from toolbox.spatial.cell_picking import centres
from toolbox.tools import ml
from toolbox.tools.cv.distances import compare
from toolbox.tools.ml import validation
from toolbox.tools.ml.model_tables import learnt_importance, model_charts
from toolbox.tools.report.documents import Picture, Section
from toolbox.tools.report.evidence import Evidence
from toolbox.values import Table
from toolbox.values.chart_drawing import draw
from toolbox.values.charts import chart_of
from toolbox.values.picture import png, thinning_step

_MOST_ROWS, _MOST_PLACES = 23, 5000


def sections(evidence: Evidence) -> list[Section]:
    model, args = evidence.model, evidence.args
    brief, details = [], []
    if model.folds and model.heldout:
        outputs = {name: table.get() for name, table in validation.outputs(model).items()}
        brief.append(
            f"Under cross-validation{', before calibration' * bool(model.calibration)}: "
            f"{_figures(outputs['scores'])}."
        )
        brief += ["That is optimistic, as the model was chosen on the same folds."] * model.is_optimistic
        details.append(_scores("Cross-validation", outputs))
        if model.folds.equals(evidence.rule.measure.folds):
            profile = ml.error_profile(model=model, rule=evidence.rule)
            brief += profile.trend["statement"].tolist()
            details.append(_profile("Error profile", profile))
        else:
            brief.append("The rule has other folds than these scores, so they do not describe its area.")
    if args.table is not None:
        given: dict[str, Any] = {"model": args.model, "table": args.table, "column": args.column}
        scored = ml.score(**given)
        outputs = {name: _of_member(getattr(scored, name), evidence.label) for name in scored.available}
        profile = ml.error_profile(**given, rule=evidence.rule, model_class=args.model_class)
        brief += [f"On independent records: {_figures(outputs['scores'])}.", profile.trend["statement"][0]]
        details += [_scores("Independent scores", outputs), _profile("Independent error profile", profile)]
    if (found := model.calibration) and found.before and found.after:
        brief.append(
            f"Calibration ({found.method}) took the Brier score from {found.before.brier:.3g} to "
            f"{found.after.brier:.3g}."
        )
        chart = _chart(model_charts(model)["Reliability"], "Observed shares against predicted probabilities.")
        details.append(Section("Calibration", [chart], is_page_only=True))
    unknown = ["Nothing is known of the accuracy: the model was fitted without a cv, and no table was given."]
    return [Section("Accuracy", [brief or unknown]), *details, *_folds(evidence), *_importance(evidence)]


def _of_member(table: Table, label: Any) -> Table:
    return table if label is None else table[table["class"] == label].drop(columns="class")


def _chart(table: Table, description: str) -> Picture:
    return Picture(png(draw(chart_of(table))), description)


def _shown(table: Table) -> Table:
    """Of many folds, the first ones and the totals."""
    rows = table if len(table) <= _MOST_ROWS else table.iloc[np.r_[: _MOST_ROWS - 3, -3:0]]
    return rows.rename(columns=lambda name: name.replace("_", " "))


def _figures(scores: Table) -> str:
    pooled = scores[scores["fold"] == "pooled"].iloc[-1]
    labels = {
        "rmse": "RMSE",
        "r2": "R²",
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced accuracy",
        "auc": "AUC",
    }
    figures = ", ".join(f"{label} {pooled[name]:.3g}" for name, label in labels.items() if name in pooled)
    return f"{figures}, on {pooled['n']:,.0f} predictions"


def _scores(heading: str, outputs: dict[str, Table]) -> Section:
    parts: list[Any] = [_shown(outputs["scores"])]
    if "confusion" in outputs:
        parts += ["Observed classes against predicted ones:", _shown(outputs["confusion"])]
    else:
        parts.append(
            _chart(outputs["heldout"], f"Predicted against observed values: {_figures(outputs['scores'])}.")
        )
    return Section(heading, parts, is_page_only=True)


def _profile(heading: str, profile: Any) -> Section:
    statements = profile.trend["statement"].tolist()
    parts = [_chart(profile.by_di, f"Error by decile of DI. {statements[0]}")]
    if profile.by_distance is not None:
        parts.append(_chart(profile.by_distance, f"Error by decile of geographic distance. {statements[1]}"))
    return Section(heading, [*parts, "By support state:", _shown(profile.by_state)], is_page_only=True)


def _folds(evidence: Evidence) -> list[Section]:
    """The distances, and not a map of the records: their locations can be confidential."""
    grid, records = evidence.grid, evidence.origin.places
    rows, columns = np.nonzero(~np.ma.getmaskarray(evidence.images.get()[1]))
    if not (records and grid.is_placed and len(rows) and np.isfinite(records.xy).all()):
        return []
    cells = np.random.default_rng(0).permutation((rows * grid.width + columns) * thinning_step(grid))
    folds = evidence.rule.measure.folds
    summary = compare(records, centres(grid, cells[:_MOST_PLACES]), folds).summary
    _, to_cells, across = summary["median"]
    description = (
        f"Distances to the nearest training record. The median is {across:,.0f} m for a held-out record, and "
        f"{to_cells:,.0f} m for a cell of the map."
    )
    verdict = "Held-out records lie about as far from the training records as the map's cells do."
    if across < to_cells / 2:
        verdict = (
            "Held-out records lie much nearer to the training records than the map's cells do, so the "
            "scores are likely optimistic."
        )
    elif across > to_cells * 2:
        verdict = (
            "Held-out records lie much further from the training records than the map's cells do, so the "
            "scores are likely pessimistic, and the threshold generous."
        )
    text = f"There are {len(folds):,} folds, from {folds.description}. {verdict}"
    return [Section("Folds", [text, _chart(summary, description)])]


def _importance(evidence: Evidence) -> list[Section]:
    model = evidence.model
    if not model.importance.any():
        return []
    table = learnt_importance(model)
    first = model.names[int(model.importance.argmax())]
    description = f"The predictors ranked by the model's own importance. The first is {first}."
    return [Section("Importance", [_chart(table, description)], is_page_only=True)]
