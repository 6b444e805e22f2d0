"""Sums the cells of one block by zone, for `raster.zonal` and `raster.healpix`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from toolbox.tools.raster.class_areas import sum_class_areas
from toolbox.tools.raster.zones import InZones
from toolbox.values import Block, Grid, Map
from toolbox.values.exact import refuse_rounding
from toolbox.values.raster.masks import has_value

Wanted = Mapping[Map, Sequence[str]]
Sums = dict[str, Any]
"""The key "sums" holds figures for each zone, by name. The key "classes" holds the areas of classes, by the
position of their layer."""
EXTREMES = {"min": np.fmin, "max": np.fmax}


def sum_by_zone(block: Block, grid: Grid, zones: InZones, wanted: Wanted, fractions: Any = None) -> Sums:
    """Compute figures for each zone in the block, of a kind that can be added up over blocks.

    With `fractions`, only that share of each picked cell counts.
    """
    from toolbox.spatial.ground import compute_cell_weights

    (inside, found, zone), shape = zones, block.window.shape
    areas = compute_cell_weights(grid, block.window)
    area, cells = np.broadcast_to(areas, shape)[inside].ravel(), np.bincount(zone, minlength=len(found))
    area = area if fractions is None else area * fractions
    is_even = areas.size == 1 and fractions is None
    whole = cells * areas.item() if is_even else np.bincount(zone, area, len(found))
    sums: dict[Any, Any] = {"zone": found, "cells": cells * (fractions is None), "area": whole}
    classes = {}
    at: Any
    weights: Any
    values: Any
    for position, (layer, statistics) in enumerate(wanted.items()):
        known = has_value(block, layer)[inside].ravel()
        is_whole = known.all()
        at, weights, values = (
            a if is_whole else a[known] for a in (zone, area, block.read(layer).data[inside].ravel())
        )
        if layer.is_categorical:
            by_position = sum_class_areas(layer, at, values, weights)  # Positions need no sorting.
            classes[position] = by_position._replace(zones=found[by_position.zones])
            continue
        refuse_rounding(values, f'"{layer.name}"')
        add, values = partial(np.bincount, at, minlength=len(found)), values.astype(np.float64)
        own = {"weight": whole if is_whole else add(weights), "total": add(weights * values)}
        if "sum" in statistics:
            own["sum"] = add(values if fractions is None else values * fractions[known])
        if "sd" in statistics:
            own["squares"] = add(
                weights * (values - (own["total"] / np.where(own["weight"], own["weight"], 1))[at]) ** 2
            )
        own |= {name: find_extremes(name, at, values, len(found)) for name in EXTREMES if name in statistics}
        sums |= {f"{position}|{name}": figures for name, figures in own.items()}
    return {"sums": {name: figures[cells > 0] for name, figures in sums.items()}, "classes": classes}


def find_extremes(name: str, at: Any, values: Any, count: int) -> Any:
    found = np.full(count, np.nan)
    EXTREMES[name].at(found, at, values)
    return found
