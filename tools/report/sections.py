"""What the applicability report says about the support of a map."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from toolbox.base import feedback, names
from toolbox.base.names import format_percent
from toolbox.tools import sample
from toolbox.tools.methods.disclosure import FEW_RECORDS
from toolbox.tools.methods.support import Reason, State
from toolbox.tools.report import accuracy
from toolbox.tools.report.documents import Picture, Section
from toolbox.tools.report.evidence import CORRELATED, ReportEvidence, assign_compass_zones, name_of
from toolbox.tools.report.thinned import choose_thinning_step
from toolbox.values.crs import describe_crs

_COMPASS = (
    "north-west",
    "north",
    "north-east",
    "west",
    "centre",
    "east",
    "south-west",
    "south",
    "south-east",
)
_POLICY = [
    "Review: use it with care, after looking at the reason and the nearest training record.",
    (
        "Outside: do not use it for decisions, or in totals without saying so. Mask or hatch it on "
        "published maps."
    ),
    "No data: there is no prediction. It does not count as outside.",
]
_LIMITS = [
    "DI measures likeness to the training records. It is not a probability that a prediction is right.",
    "A supported cell can be wrong, for example where something that the predictors miss is at work.",
    "The threshold depends on the folds and the weights. Other choices give another area.",
    "The accuracy holds on average inside the area, and only if the folds resemble prediction.",
    "A change in how the predictors relate to the target, as over time, cannot be seen here.",
]


def build_sections(evidence: ReportEvidence) -> list[Section]:
    findings = accuracy.find(evidence)
    return [
        _build_summary_section(evidence, findings.verdict),
        _build_states_section(evidence),
        _build_coverage_section(evidence),
        _build_where_section(evidence),
        *_build_next_samples_section(evidence),
        _build_basis_section(evidence),
        *findings.sections,
        Section("Use policy", [[f"Supported: use the prediction, and {findings.advice}.", *_POLICY]]),
        Section("Limits", [_LIMITS]),
    ]


def _list_entries(evidence: ReportEvidence, by: str) -> dict[str, Any]:
    return {entry["name"]: entry for entry in evidence.coverage.get().entries if entry["by"] == by}


def _format_area(square_metres: float, evidence: ReportEvidence) -> str:
    """Format an area, in the same unit throughout the report."""
    whole = sum(entry["area"] for entry in _list_entries(evidence, "state").values())
    unit, scale = ("km²", 1e6) if whole >= 1e9 else ("ha", 1e4)
    return f"{names.format_number(square_metres / scale)} {unit}"


def _describe_crs_used(evidence: ReportEvidence) -> str:
    return f" ({describe_crs(evidence.grid.crs)})" if evidence.grid.crs else ""


def _build_summary_section(evidence: ReportEvidence, verdict: list[str]) -> Section:
    states, coverage = _list_entries(evidence, "state"), evidence.coverage.get()
    if not coverage.with_data:
        return Section("Summary", ["No cell has a value for every predictor, so there is no prediction."])
    supported, review, outside = (format_percent(states[state.name]["share"]) for state in list(State)[:3])
    whole = "area" if coverage.has_area else "cells"
    shares = (
        f"Of the {whole} with data, {supported} is supported, {review} needs review and {outside} is outside."
    )
    description = (
        f"Two maps of {evidence.subject}: the prediction with the {outside} that is outside hatched, and its "
        f"support. {_describe_whereabouts(evidence)}"
    )
    picture = Picture(evidence.picture.get(), description, "applicability_map.png")
    return Section("Summary", [[*verdict, shares], picture])


def _build_states_section(evidence: ReportEvidence) -> Section:
    rule = evidence.rule
    meanings = [
        f"DI up to {rule.review_threshold:.3g}, and every predictor within its training range",
        (
            f"DI from {rule.review_threshold:.3g} to {rule.threshold:.3g}, or a lower DI with a predictor "
            "beyond its range or with a whole value that no record had"
        ),
        f"DI above {rule.threshold:.3g}, an unseen category, or a failed quality check",
        "a predictor is missing, or the cell was not asked for",
    ]
    table = pd.DataFrame(
        {
            "state": [s.name.replace("_", " ") for s in State],
            "code": [int(s) for s in State],
            "meaning": meanings,
        }
    )
    text = (
        "The dissimilarity index (DI) of a cell is its distance to the most similar training record, over "
        "the weighted predictors, divided by the mean distance between training records. The codes are "
        "those of domain_of_applicability.tif."
    )
    return Section("States", [text, table])


def _build_coverage_section(evidence: ReportEvidence) -> Section:
    def line(entry: dict[str, Any], what: str) -> str:
        amount = names.format_count(entry["cells"], "cell")
        amount += "" if entry["area"] is None else f", {_format_area(entry['area'], evidence)}"
        return (
            f"{what}: {amount}."
            if entry["share"] is None
            else f"{what}: {format_percent(entry['share'])} ({amount})."
        )

    reasons = _list_entries(evidence, "reason")
    parts: list[Any] = [
        "By state:",
        [
            line(e, name.replace("_", " ").capitalize())
            for name, e in _list_entries(evidence, "state").items()
        ],
    ]
    found = [
        line(reasons[r.name], f"{r.meaning[0].upper() + r.meaning[1:]}, {r.name}")
        for r in list(Reason)[1:]
        if reasons[r.name]["cells"]
    ]
    beyond = sorted(_list_entries(evidence, "predictor").values(), key=lambda entry: -entry["cells"])
    parts += ["By the first reason that applies:", found] if found else []
    if beyond[0]["cells"]:
        parts += [
            "By predictor beyond its training range:",
            [line(e, e["name"]) for e in beyond if e["cells"]],
        ]
    return Section("Coverage", parts)


def _describe_whereabouts(evidence: ReportEvidence) -> str:
    outside = evidence.zones.get()
    if not outside.any():
        return "No cell is outside."
    order = np.argsort(-outside, kind="stable")
    needed = int(np.searchsorted(np.cumsum(outside[order]), 0.7 * outside.sum())) + 1
    if needed > 4:
        return f"The outside cells are spread over the map, with the most in the {_COMPASS[order[0]]}."
    zones = ", ".join(f"{_COMPASS[i]} ({outside[i] / outside.sum():.0%})" for i in order[:needed])
    return f"Most outside cells lie in the {zones}."


def _build_where_section(evidence: ReportEvidence) -> Section:
    grid, parts = evidence.grid, [_describe_whereabouts(evidence)]
    patches, count = ndimage.label(evidence.thinned_states.get().filled(0) == State.outside, np.ones((3, 3)))
    if not count:
        return Section("Where the unsupported parts lie", parts)
    step, sizes, boxes = (
        choose_thinning_step(grid),
        np.bincount(patches.ravel())[1:],
        ndimage.find_objects(patches),
    )
    lines = []
    for i in np.argsort(-sizes, kind="stable")[:3]:
        rows, columns = (
            np.minimum([s.start * step, s.stop * step], n) for s, n in zip(boxes[i], grid.shape, strict=True)
        )
        x, y = np.sort(grid.coordinates(rows.repeat(2), np.tile(columns, 2)))[:, [0, -1]]
        zone = _COMPASS[assign_compass_zones(grid, rows.mean(), columns.mean())]
        size = ("about " if step > 1 else "") + names.format_count(int(sizes[i]) * step**2, "cell")
        lines.append(
            f"{size.capitalize()} in the {zone}: x {x[0]:.7g} to {x[1]:.7g}, y {y[0]:.7g} to {y[1]:.7g}."
        )
    return Section(
        "Where the unsupported parts lie",
        [*parts, f"The largest patches{_describe_crs_used(evidence)}:", lines],
    )


def _build_next_samples_section(evidence: ReportEvidence) -> list[Section]:
    if not _list_entries(evidence, "state")["outside"]["cells"]:
        return []
    with feedback.silence_notes():
        places = sample.suggest(
            rule=evidence.rule, predictors=evidence.args.predictors, cells=evidence.cells, n=5
        )
    lines = [
        f"x {point.x:.7g}, y {point.y:.7g}: about "
        f"{_format_area(added, evidence) if evidence.grid.crs else names.format_count(round(added), 'cell')}."
        for point, added in zip(places.geometry, places["added_area"], strict=True)
    ]
    text = (
        f"New field samples at these places{_describe_crs_used(evidence)} would bring the most area "
        "inside, each beyond "
        "those before it. The tool sample.suggest gives more, and can keep to where there is access."
    )
    return [Section("Where to sample next", [text, lines])] if lines else []


def _describe_weighting(evidence: ReportEvidence) -> list[str]:
    model, facts = evidence.model, []
    if column := model.settings.get("weight"):
        facts.append(
            f'The fit weighted its records by the column "{column}". Those weights play no part in the '
            "support or in the held-out scores."
        )
    if model.has_class_weights and not model.calibration:
        facts.append(
            "The fit weighted its classes otherwise than the sample does. So its numbers for a class are "
            "scores, not probabilities, and its map gives no fair estimate of the area of a class."
        )
    return facts


def _describe_transform(evidence: ReportEvidence) -> list[str]:
    transform = evidence.model.transform
    text = f"It learnt the {transform} of the target. Its map is the mean, in the target's own units."
    return [text] if transform else []


def _build_basis_section(evidence: ReportEvidence) -> Section:
    rule, measure = evidence.rule, evidence.rule.measure
    part_of_map = "The map played no part in it."
    if measure.folds.is_shaped_by_map:
        part_of_map = "The map shaped those folds: they were chosen to match its distances from the records."
    facts = [
        (
            f"The model is a {evidence.model.settings.get('method', 'model').replace('_', ' ')}, fitted on "
            f"{len(evidence.model.records):,} records."
        ),
        *_describe_weighting(evidence),
        *_describe_transform(evidence),
        f"The threshold, {rule.threshold:.4g}, is the upper whisker of the training records' own DI across "
        f"{len(measure.folds):,} folds from {name_of(measure.folds)}. {part_of_map}",
        f"The distance is {measure.distance.capitalize()}, and the weights are {measure.weights_from}.",
    ]
    for group in evidence.find_correlated_groups():
        effect = (
            "so what they share counts several times in the distance"
            if measure.distance == "euclidean"
            else "which this distance allows for"
        )
        facts.append(
            f"These predictors are strongly correlated (|r| of {CORRELATED} or more), {effect}: "
            f"{', '.join(group)}."
        )
    if evidence.sites and len(evidence.sites.get()):
        facts.append(rule.analogues.describe_sites(evidence.sites.get()))
    rows = (
        "every cell with data"
        if evidence.step == 1
        else f"a sample: the cells with data in one of every {evidence.step} rows and columns"
    )
    facts.append(
        f"The file nearest_analogue.csv gives the nearest training record of {rows}. Its unit is the cell's "
        "number, row by row from 0."
    )
    if evidence.floor:
        facts.append(
            f"So that no plot stands out, the files give a DI below {evidence.floor:g} as "
            f"{evidence.floor:g}, and name no record there. Scores of fewer than {FEW_RECORDS} records are "
            "left out."
        )
    scaling = evidence.described["scaling"]
    heading, digits = ("training range", 5) if evidence.is_exact else ("training range, rounded outward", 15)
    table = pd.DataFrame(
        {
            "predictor": name,
            "weight": weight,
            heading: names.format_list(scaling[name]["levels"], 8)
            if "levels" in scaling[name]
            else f"{scaling[name]['min']:.{digits}g} to {scaling[name]['max']:.{digits}g}",
        }
        for name, weight in sorted(rule.weights.items(), key=lambda item: -item[1])
    )
    return Section("Evidence", [facts, table])
