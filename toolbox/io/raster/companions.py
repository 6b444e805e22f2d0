"""The support layer and its report, which lie beside a saved prediction."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.io.raster import sidecars
from toolbox.io.raster.gdal.layers import open_with_gdal
from toolbox.io.raster.options import StackOptions
from toolbox.io.raster.sidecars import Sidecars
from toolbox.values import Block, Cells, Map, Support, Tally
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.maps import relocate
from toolbox.values.raster.support import NO_STATE, STATES, as_states

PREDICTED = "toolbox_support"
"""A GeoTIFF with this metadata item was saved with a support layer. A variable names its own by it."""
WITHOUT_IT = 'or read the map with the option support: "none".'


def attach_support(layers: list[Map], beside: Sidecars, tags: dict[str, str]) -> list[Map]:
    """The layers of NAME.tif with the states in NAME.support.tif, if that is there."""
    name, found = beside.name(sidecars.STATES), beside.find(sidecars.STATES)
    if not found:
        if PREDICTED in tags:
            raise ToolboxError(
                f"it is a prediction, but its support layer {name} is not beside it. Restore that, "
                + WITHOUT_IT
            )
        return layers
    with locate_errors(name):
        bands, _ = open_with_gdal(Sidecars(found[0], are_wanted=False), StackOptions(nodata="none"))
        if differences := bands[0].grid.list_differences(layers[0].grid):
            raise ToolboxError(
                f"it is not on the grid of its map: they differ in {' and '.join(differences)}. Remove it, "
                + WITHOUT_IT
            )
        rules, is_masking = parse_report(
            next(iter(beside.read(sidecars.REPORT)), None), beside.name(sidecars.REPORT)
        )
    bands[0].operation.files = [*bands[0].operation.files, *beside.files]
    supports = {
        band.name: Support(as_support_layer(band, name), rules, is_masking)
        for band in relocate(bands, layers[0].grid)
    }
    if not supports.keys() <= {layer.name for layer in layers}:
        if len(bands) not in (1, len(layers)):
            raise ToolboxError(f"the bands of {name} fit none of the map's layers. Remove it, {WITHOUT_IT}")
        by_position = list(supports.values()) * (len(layers) // len(bands))
        supports = dict(zip((layer.name for layer in layers), by_position, strict=True))
    return [layer.with_support(supports[layer.name]) if layer.name in supports else layer for layer in layers]


def refuse_lost_support(array: Any) -> None:
    """rioxarray keeps the tags of a saved prediction, but knows nothing of the file beside it.

    Only a data set can bring the support along, as one of its variables.
    """
    variables = getattr(array, "data_vars", {})
    parts = array, *variables.values()
    if any(PREDICTED in part.attrs and str(part.attrs[PREDICTED]) not in variables for part in parts):
        raise ToolboxError(
            "the array comes from a saved prediction, but without its support layer. Give the path of the "
            f"file, {WITHOUT_IT}"
        )


def as_support_layer(band: Map, file: str) -> Map:
    def check_states(cells: Cells) -> Cells:
        codes = np.where(cells.mask | (cells.data == NO_STATE), 0, cells.data)
        if not np.isin(codes, [0, *STATES]).all():
            raise ToolboxError(
                f"{file} holds other values than the states 1, 2 and 3. Remove it, {WITHOUT_IT}"
            )
        return as_states(codes)

    return Map(PerCell(check_states, band), None, "support", np.dtype(np.uint8), NO_STATE, categories=STATES)


def parse_report(content: str | bytes | None, name: str) -> tuple[Sequence[Any], bool]:
    """The rules, and whether cells that are outside were given no value."""
    if content is None:
        return (), False
    try:
        report = json.loads(content)
        own = {key: value for key, value in report.items() if key not in ("coverage", "legend", "policy")}
        return [partial(dict, rule) for rule in report.get("rules", [own])], report.get("policy") == "mask"
    except (ValueError, AttributeError, TypeError):
        raise ToolboxError(f"{name} is damaged. Restore or delete it, {WITHOUT_IT}") from None


def report_of(support: Support, name: str) -> Tally[dict[str, Any]]:
    """The content of NAME.support.json. For a map that was made from predictions: their rules, and how much
    of this map each state covers."""
    if support.report:
        return support.report
    from toolbox.spatial.ground import compute_cell_areas

    layers = support.states.layers

    def count(block: Block) -> Any:
        areas = np.broadcast_to(compute_cell_areas(layers[0].grid, block.window), block.window.shape)
        where = ([block.read(layer).filled(0) == state for state in STATES] for layer in layers)
        return np.array([[(np.count_nonzero(at), areas.sum(where=at)) for at in own] for own in where])

    def make_report(parts: list[Any]) -> dict[str, Any]:
        has_area = layers[0].grid.crs is not None
        found = {
            layer.name: {
                "state": _summarise_coverage(
                    totals, has_area, name if len(layers) == 1 else f"{name}, {layer.name}"
                )
            }
            for layer, totals in zip(layers, np.sum(parts, axis=0), strict=True)
        }
        return {
            "policy": "mask" if support.is_masking else "flag",
            "legend": {"states": {str(code): state.name for code, state in STATES.items()}},
            "rules": [rule() for rule in support.rules],
            "coverage": found[layers[0].name] if isinstance(support.states, Map) else found,
        }

    return Tally(layers, count, make_report)


def _summarise_coverage(totals: Any, has_area: bool, subject: str) -> dict[str, Any]:
    """From the cells and the area of each state."""
    amounts = totals[:, int(has_area)]
    coverage = {
        state.name: {
            "cells": int(cells),
            "area": float(area) if has_area else None,
            "share": float(amount / amounts.sum()) if amounts.any() else None,
        }
        for state, (cells, area), amount in zip(STATES.values(), totals, amounts, strict=True)
    }
    if amounts.any():
        shares = (
            f"{names.format_percent(figures['share'] or 0)} {state}" for state, figures in coverage.items()
        )
        feedback.note(f"Support of {subject}: {', '.join(shares)}.")
    return coverage
