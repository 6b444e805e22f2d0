from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.methods.support import State
from toolbox.tools.ml.calibrate import Calibrate, calibrate_model
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.models.arguments import ModelOnMapArgs
from toolbox.tools.ml.models.landscape import require_landscape
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.prediction import PredictionOperation
from toolbox.tools.ml.models.prevalence import (
    ASK,
    Prevalence,
    refuse_bias,
    require_scores,
)
from toolbox.tools.ml.models.sampled_area import SampledArea
from toolbox.tools.raster.class_areas import ClassAreas
from toolbox.tools.raster.zones import InZones, ZoneArgs, group_by_each_zone_map
from toolbox.values import Block, Grid, Map, Table, Tally, later
from toolbox.values.raster.masks import has_value
from toolbox.values.table.chart_columns import (
    group_rows,
    require_numbers,
)
from toolbox.values.table.charts import Panel, Series, declare_chart
from toolbox.values.table.columns import rename_clashing
from toolbox.values.table.geometry import list_attribute_names

_STATES = [state.name for state in State][:3]
_FIGURES = ["cells", "area", "mean_di", "expected_area", "area_above_cutoff", "raw_score_sum"]
_Part = tuple[list[ClassAreas], Any]
"""What `_sum_by_zone` gave, and what each sampled area measured."""


class Area(Prevalence, ZoneArgs, ModelOnMapArgs):
    model: Model
    """A model of classes. It is best to take it from ml.calibrate."""
    cutoff: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The probability above which a cell counts in area_above_cutoff."""


class _Class(NamedTuple):
    label: Any
    member: SingleModel
    probability: Map
    raw: Map
    support: Map
    di: Map


def _foresee(args: Area) -> Foresight:
    args.check("zones")
    return {"table": Outline()}


@tool("ml.area", Area, foresee=_foresee, keywords=["hectares", "extent"])
def area(args: Area) -> Table:
    """Estimate the area of each class in square metres, by support state and zone.

    Each row has the number of its cells, their area, their mean_di, the expected_area (probability times true
    cell area), and the area_above_cutoff. The scores of a model that was fitted on a rebalanced sample are
    first calibrated to the prevalence. The column raw_score_sum shows what the uncalibrated scores would have
    added up to. Do not quote it as an area.
    """
    require_scores(args.model, "To total a map of values, use raster.zonal.")
    grid, model = args.locate(args.check("zones")), args.model
    if grid.crs is None:
        raise ToolboxError(
            '"predictors" has no CRS, so the area of a cell is not known. Give it with the reader option crs.'
        )
    require_landscape(model, args.landscape)
    model.check_rule(args.rule)
    model = _correct_scores(args)
    classes = [
        each for label, member in model.members.items() for each in _list_classes(args, label, member, grid)
    ]
    is_corrected = any(member.calibration for member in model.members.values())
    zones = args.make_zone_maps(grid)

    sampled = {
        next(each.support for each in classes if each.member is member): SampledArea(member, size, grid)
        for member in model.members.values()
        if (
            size := member.calibration.area
            if member.calibration
            else not args.representative and member.design.area
        )
    }

    def part(block: Block) -> _Part:
        sums, in_a_zone = [], np.full(block.window.shape, not zones)
        for found in (
            group_by_each_zone_map(block, zones) if zones else [InZones(..., np.zeros(1, np.int64), 0)]
        ):
            sums.append(_sum_by_zone(block, classes, found, args.cutoff))
            in_a_zone[found.inside] = True
        return sums, np.array(
            [own.measure(block, has_value(block, support) & in_a_zone) for support, own in sampled.items()]
        )

    def join(parts: list[_Part]) -> Table:
        sums, measures = _merge(parts)
        for own, measure in zip(sampled.values(), measures, strict=True):
            own.check(measure)
        return _build_table(args, [each.label for each in classes], is_corrected, sums)

    maps = [*(map for each in classes for map in each[2:]), *zones]
    return later(Tally(maps, part, join, _merge, within=zones))


def _correct_scores(args: Area) -> Model:
    """Calibrate with ml.calibrate's defaults, unless the scores are probabilities already."""
    model = args.model
    members = model.members.values()
    if any(member.calibration for member in members):
        if args.prevalence is not None or args.representative:
            raise ToolboxError("the model is calibrated already. Give the prevalence to ml.calibrate alone.")
        return model
    is_weighted = any(member.design.kind == "rebalanced" or member.has_class_weights for member in members)
    if args.prevalence is None and not is_weighted:
        for member in members:
            refuse_bias(member)
            if not (args.representative or member.design.kind == "representative"):
                raise ToolboxError(ASK)
        return model
    model = calibrate_model(
        Calibrate(model=model, prevalence=args.prevalence, representative=args.representative)
    )
    if any(member.calibration and member.calibration.method == "prior" for member in model.members.values()):
        raise ToolboxError(
            "the model has no folds and cannot be fitted again, or has under 5 records of a class. A mere "
            "shift to the prevalence may make the area of a rare class half too large. Import it with a "
            "cv, or add records, or accept the shift with ml.calibrate and method prior."
        )
    return model


def _list_classes(args: Area, label: Any, model: SingleModel, grid: Grid) -> list[_Class]:
    predicting, assessing = args.map_member(label, model, args.rule, grid)
    assessing.tallies = []  # The table says more than the usual note on coverage would.
    corrected = predicting.probabilities()
    raw = PredictionOperation(model.with_calibration(None), predicting.reader).probabilities()
    support_and_di = assessing.map("support"), assessing.map("di")
    return [
        _Class(args.model.target.name_class(c), model, corrected[row], raw[row], *support_and_di)
        for row, c in args.model.list_outputs(label).items()
    ]


def _sum_by_zone(block: Block, classes: list[_Class], zones: InZones, cutoff: float) -> ClassAreas:
    """Sum by zone and state: the cells of all classes together, and then the `_FIGURES` of each class."""
    from toolbox.spatial.ground import compute_cell_areas

    inside, codes, positions = zones
    areas = np.broadcast_to(compute_cell_areas(classes[0].di.grid, block.window), block.window.shape)
    areas, shared = areas[inside].ravel(), {}

    def read(map: Map) -> Any:
        return block.read(map).data[inside].ravel()

    figures = []
    for each in classes:
        if each.support not in shared:
            # Cells without data go to a fourth state, which is dropped.
            group = 4 * positions + np.minimum(read(each.support), 4).astype(np.intp) - 1
            add = partial(np.bincount, group, minlength=4 * len(codes))
            shared[each.support] = add, [add(), add(areas), add(areas * read(each.di))]
        (add, common), probability = shared[each.support], read(each.probability)
        weights = probability, probability > cutoff, read(each.raw)
        figures += [*common, *(add(areas * weight) for weight in weights)]
    cells = np.sum(figures[:: len(_FIGURES)], axis=0)
    groups = np.flatnonzero(cells)
    groups = groups[groups % 4 < 3]
    return ClassAreas(codes[groups // 4], groups % 4, np.array([row[groups] for row in (cells, *figures)]))


def _merge(parts: list[_Part]) -> _Part:
    found = [each for sums, _ in parts for each in sums if len(each[0])]
    return [ClassAreas.merge(found)] if found else [], np.sum([measures for _, measures in parts], axis=0)


def _build_table(args: Area, labels: list[Any], is_corrected: bool, found: list[ClassAreas]) -> Table:
    import pandas as pd

    if not found:
        raise ToolboxError(
            "no cell that counts has a value for every predictor. Check the layers and the zones."
        )
    codes = np.unique(found[0].zones)
    sums = found[0].arrange(codes, np.arange(3))[1:].reshape(len(labels), len(_FIGURES), 3, -1)
    sums = sums.transpose(3, 0, 2, 1)  # It is now (zone, class, state, figure).
    zone, label, state = np.indices(sums.shape[:3]).reshape(3, -1)
    keys = args.make_zone_column(codes[zone]) if args.given("polygons", "zones", "depth") else {}
    keys |= {"class": [labels[i] for i in label], "support": [_STATES[i] for i in state]}
    table = pd.DataFrame(keys | dict(zip(_FIGURES, sums.reshape(len(zone), -1).T, strict=True)))
    table = table.assign(mean_di=table["mean_di"] / table["area"], cells=table["cells"].astype(int))
    if args.polygons is not None:
        own = args.polygons[list_attribute_names(args.polygons)].iloc[codes[zone]].reset_index(drop=True)
        table = pd.concat([own.rename(columns=rename_clashing(own, table.columns)), table], axis=1)
    # Of two classes under one model, the first is only the rest.
    totals = sums.sum(axis=0)
    is_pair = len(labels) == 2 and np.allclose(totals[..., 3].sum(axis=0), totals[0, :, 1])
    for label, own in list(zip(labels, totals / 1e4, strict=True))[is_pair:]:
        _report(label, own[:, 3], own[:, 5].sum() if is_corrected else None)
    table = table if is_corrected else table.drop(columns="raw_score_sum")
    return _chart_areas.attach(table, rest=str(labels[0]) if is_pair else None)


def _report(label: Any, hectares: Any, raw: float | None) -> None:
    by_state = names.format_list(
        f"{names.format_number(ha)} {state}" for ha, state in zip(hectares, _STATES, strict=True)
    )
    summed = "" if raw is None else f" The raw scores would sum to {names.format_number(raw)} ha."
    feedback.note(
        f"Expected area of class {label}: {names.format_number(hectares.sum())} ha ({by_state}).{summed}"
    )


@declare_chart("ml.area")
def _chart_areas(table: Table, rest: str | None) -> list[Panel]:
    """The class that is only the `rest` is shown if no other is left."""

    def hectares(rows: Table, column: str = "expected_area") -> float:
        return float(np.nansum(require_numbers(rows, column))) / 1e4

    classes, panels = group_rows(table, "class"), []
    for label in [label for label in classes if label != rest] or classes:
        rows = classes[label]
        bars = {state: hectares(own) for state, own in group_rows(rows, "support").items()}
        bars["all"] = hectares(rows)
        if "raw_score_sum" in rows:
            bars["raw scores, summed\n(no area)"] = hectares(rows, "raw_score_sum")
        series = [Series(x=list(bars), y=list(bars.values()))]
        panels.append(
            Panel(style="ranked", series=series, title=f"class {label}", x_label="expected hectares")
        )
    return panels
