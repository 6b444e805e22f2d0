from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, tool
from toolbox.tools.raster.class_areas import class_columns, sum_class_areas
from toolbox.tools.raster.zones import ONE_KIND, Zoned, in_zones
from toolbox.values import (
    Block,
    Grid,
    Map,
    Stack,
    Support,
    Table,
    Tally,
    later,
)
from toolbox.values.columns import extended
from toolbox.values.exact import refuse_rounding
from toolbox.values.masks import has_value
from toolbox.values.per_cell import values_map
from toolbox.values.raster.class_evidence import doubt_whole_layers
from toolbox.values.table.description import Column

Statistic = Literal["mean", "sd", "min", "max", "sum", "total"]
Wanted = Mapping[Map, Sequence[str]]
_SHARE = ("share",)


class _Layers(Args):
    stack: Stack
    """The layers to sum up. A layer of classes gives the area of each class."""


class Zonal(Zoned, _Layers):
    statistics: list[Statistic] = ["mean"]
    """mean and sd are weighted by area. sum adds the cells' values, and total adds each value times its
    square metres."""

    @model_validator(mode="after")
    def _has_zones(self) -> Self:
        if not self.given("polygons", "zones", "depth"):
            raise ToolboxError(ONE_KIND)
        self.one_grid("stack", "zones")
        return self


@tool("raster.zonal", Zonal, keywords=["zonal statistics", "extract", "polygons"])
def zonal(args: Zonal) -> Table:
    """A row for each zone: its cells, its true area in square metres, and statistics of each layer.

    Statistics are of the cells where that layer has a value. A prediction also gets the share of its area
    that is outside.
    """
    grid = args.locate(args.one_grid("stack", "zones"))
    _check_meaning(args, grid)
    maps = args.zone_maps(grid)
    wanted: Wanted = {
        **dict.fromkeys(args.stack.layers, args.statistics),
        **dict.fromkeys(_outside(args.stack), _SHARE),
    }
    layers = list(wanted)

    def part(block: Block) -> list[dict[str, Any]]:
        return [found for zones in maps if (found := _sums(block, grid, zones, wanted))]

    return later(
        Tally(
            [*layers, *maps],
            part,
            lambda parts: _table([p for found in parts for p in found], args, grid, wanted),
        )
    )


def _check_meaning(args: Zonal, grid: Grid) -> None:
    layers = args.stack.layers
    if not grid.crs and ("total" in args.statistics or any(layer.is_categorical for layer in layers)):
        raise ToolboxError("areas need a CRS, and the stack has none. Give it with the reader option crs.")
    if not args.given("statistics"):
        remedy = "For the area of each class, read it with the option categorical. Else set statistics."
        doubt_whole_layers(layers, remedy)


def _outside(stack: Stack) -> list[Map]:
    """1 where a prediction is outside, for each support layer, named after the first layer that has it."""
    first = {states: layer for layer in reversed(stack.layers) if (states := layer.states)}
    return [
        values_map(f"{layer.name}_outside", lambda cells: (cells == Support.OUTSIDE) * 1.0, states)
        for states, layer in reversed(first.items())
    ]


def _sums(block: Block, grid: Grid, zones: Map, wanted: Wanted) -> dict[Any, Any] | None:
    """For each zone in the block, figures that can be added up over blocks."""
    from toolbox.spatial.ground import cell_weights

    if not (picked := in_zones(block, zones)):
        return None
    (inside, found, zone), shape = picked, block.window.shape
    areas = cell_weights(grid, block.window)
    area, cells = np.broadcast_to(areas, shape)[inside].ravel(), np.bincount(zone, minlength=len(found))
    whole = cells * areas.item() if areas.size == 1 else np.bincount(zone, area, len(found))
    sums: dict[Any, Any] = {"zone": found, "cells": cells, "area": whole}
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
            classes[position] = sum_class_areas(layer, found[at], values, weights)
            continue
        refuse_rounding(values, f'"{layer.name}"')
        add, values = partial(np.bincount, at, minlength=len(found)), values.astype(np.float64)
        own = {"weight": whole if is_whole else add(weights), "total": add(weights * values)}
        if "sum" in statistics:
            own["sum"] = add(values)
        if "sd" in statistics:
            own["squares"] = add(
                weights * (values - (own["total"] / np.where(own["weight"], own["weight"], 1))[at]) ** 2
            )
        for name, extreme in (("min", np.fmin), ("max", np.fmax)):
            if name in statistics:
                own[name] = np.full(len(found), np.nan)
                extreme.at(own[name], at, values)
        sums |= {f"{position}|{name}": figures for name, figures in own.items()}
    return {"sums": {name: figures[cells > 0] for name, figures in sums.items()}, "classes": classes}


def _table(parts: list[dict[str, Any]], args: Zonal, grid: Grid, wanted: Wanted) -> Table:
    import pandas as pd

    if not parts:
        raise ToolboxError("no zone covers the centre of a cell. Use larger zones or finer cells.")
    blocks = pd.DataFrame(
        {name: np.concatenate([part["sums"][name] for part in parts]) for name in parts[0]["sums"]}
    )
    zones, unit = blocks.groupby("zone"), 1.0 if grid.crs else np.nan
    sums = zones.sum()
    columns = {"cells": sums["cells"], "area": sums["area"] * unit}
    for position, (layer, statistics) in enumerate(wanted.items()):
        key = f"{position}|"
        if layer.is_categorical:
            columns |= class_columns(layer, [part["classes"][position] for part in parts], sums.index)
        for name in () if layer.is_categorical else statistics:
            weight = sums[key + "weight"].where(sums[key + "weight"] > 0)
            found = mean = sums[key + "total"] / weight
            if name == "sd":
                apart = (
                    blocks[key + "total"] / blocks[key + "weight"] - blocks["zone"].map(mean)
                ) ** 2 * blocks[key + "weight"]
                found = np.sqrt((sums[key + "squares"] + apart.groupby(blocks["zone"]).sum()) / weight)
            elif name not in ("mean", "share"):
                found = zones[key + name].agg(name if name in ("min", "max") else "sum").where(weight > 0)
            columns[f"{layer.name}_{name}"] = found * (unit if name == "total" else 1)
    table = pd.DataFrame(columns)
    if args.polygons is None:
        return pd.DataFrame(args.zone_column(table.index.to_numpy())).join(table.reset_index(drop=True))
    if empty := len(args.polygons) - len(table):
        feedback.warn(f"{names.counted(empty, 'polygon')} without the centre of any cell got no statistics.")
    table = (
        table.reindex(range(len(args.polygons))).fillna({"cells": 0, "area": 0 * unit}).astype({"cells": int})
    )
    own = ["cells", "area", *(name for name in table if name.endswith("_outside_share"))]
    figures = {name: column.to_numpy() for name, column in table.items()}
    return extended(args.polygons, figures, dict.fromkeys(own, Column("result")))
