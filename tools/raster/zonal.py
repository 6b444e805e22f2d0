from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, tool
from toolbox.tools.raster.class_areas import make_class_columns, merge_class_areas
from toolbox.tools.raster.small_zones import cut_into_cell_parts
from toolbox.tools.raster.zone_sums import EXTREMES, Sums, Wanted, find_extremes, sum_by_zone
from toolbox.tools.raster.zones import InZones, ZoneArgs, group_by_each_zone_map
from toolbox.values import (
    Block,
    Grid,
    Map,
    Stack,
    Support,
    Table,
    Tally,
    later,
    stream,
)
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.per_cell import make_values_map
from toolbox.values.raster.class_evidence import doubt_whole_layers
from toolbox.values.table.columns import add_columns
from toolbox.values.table.description import Column

Statistic = Literal["mean", "sd", "min", "max", "sum", "total"]
_SHARE = ("share",)


class _Layers(Args):
    stack: Stack
    """The layers to sum up. A layer of classes gives the area of each class."""


class Zonal(ZoneArgs, _Layers):
    statistics: list[Statistic] = ["mean"]
    """The statistics to compute for each layer. mean and sd are weighted by area, sum adds the cells' values,
    and total adds each value times its square metres."""

    @model_validator(mode="after")
    def _check_grids(self) -> Self:
        self.one_grid("stack", "zones")
        return self


@tool("raster.zonal", Zonal, keywords=["zonal statistics", "extract", "polygons"])
def zonal(args: Zonal) -> Table:
    """Compute statistics of each layer within each zone, or over the whole map if no zones are given.

    The table has a row for each zone, with the number of its cells and its true area in square metres. The
    statistics of a layer use the cells where that layer has a value. For a prediction, the table also has the
    share of the area whose support state is outside. A polygon that covers no cell's centre gets the values
    of the parts of cells under it.
    """
    grid = args.locate(args.one_grid("stack", "zones"))
    _check_meaning(args, grid)
    maps = args.make_zone_maps(grid)
    wanted: Wanted = {
        **dict.fromkeys(args.stack.layers, args.statistics),
        **dict.fromkeys(_map_outside(args.stack), _SHARE),
    }

    def part(block: Block) -> list[Sums]:
        if not args.given("polygons", "zones", "depth"):
            everywhere = InZones(..., np.zeros(1, np.int64), np.zeros(np.prod(block.window.shape), np.int64))
            return [sum_by_zone(block, grid, everywhere, wanted)]
        return [sum_by_zone(block, grid, zones, wanted) for zones in group_by_each_zone_map(block, maps)]

    def merge(parts: list[list[Sums]]) -> list[Sums]:
        found = [sums for part in parts for sums in part]
        return [_merge(found, list(wanted))] if found else []

    def join(parts: list[list[Sums]]) -> Table:
        merged = merge(parts)
        if args.polygons is not None:
            covered = merged[0]["sums"]["zone"] if merged else []
            merged = merge([merged, _sum_small_polygons(args.polygons, covered, grid, wanted)])
        if not merged:
            raise ToolboxError("no zone covers a cell. Check that the zones lie on the stack, and their crs.")
        return _build_table(merged[0], args, grid, wanted)

    return later(Tally([*wanted, *maps], part, join, merge, within=maps))


def _check_meaning(args: Zonal, grid: Grid) -> None:
    layers = args.stack.layers
    if not grid.crs and ("total" in args.statistics or any(layer.is_categorical for layer in layers)):
        raise ToolboxError("areas need a CRS, and the stack has none. Give it with the reader option crs.")
    if not args.given("statistics"):
        remedy = "For the area of each class, read it with the option categorical. Else set statistics."
        doubt_whole_layers(layers, remedy)


def _map_outside(stack: Stack) -> list[Map]:
    """Make a map for each support layer that is 1 where the state is outside.

    Each map is named after the first layer that has this support.
    """
    first = {states: layer for layer in reversed(stack.layers) if (states := layer.states) is not None}
    return [
        make_values_map(f"{layer.name}_outside", lambda cells: (cells == Support.OUTSIDE) * 1.0, states)
        for states, layer in reversed(first.items())
    ]


def _sum_small_polygons(polygons: Table, covered: Any, grid: Grid, wanted: Wanted) -> list[Sums]:
    """Sum the parts of cells under the polygons that `covered` lacks. Only their blocks are read again."""
    from toolbox.spatial.placing import place_shapes_on

    if not len(left := np.setdiff1d(np.arange(len(polygons)), covered)):
        return []
    parts = cut_into_cell_parts(place_shapes_on(polygons, grid), left, grid)

    def add_up(block: Block) -> Sums:
        zones, rows, columns, fractions = parts.within(block.window)
        found = InZones((rows, columns), *np.unique(zones, return_inverse=True))
        return sum_by_zone(block, grid, found, wanted, fractions)

    if small := len(np.unique(parts.zones)):
        feedback.note(
            f"{names.format_count(small, 'polygon')} without the centre of any cell got the values of the "
            "parts of cells under them."
        )
    windows = [window for window in plan_windows(list(wanted)) if len(parts.within(window).zones)]
    return [sums for _, sums in stream(add_up, windows, "Reading cells")] if windows else []


def _merge(parts: list[Sums], layers: list[Map]) -> Sums:
    """Merge the figures of several blocks, so that each zone occurs once."""
    given = {name: np.concatenate([part["sums"][name] for part in parts]) for name in parts[0]["sums"]}
    zones, at = np.unique(given.pop("zone"), return_inverse=True)
    sums = {"zone": zones}
    for name, figures in given.items():
        layer, _, statistic = name.rpartition("|")
        if statistic in EXTREMES:
            sums[name] = find_extremes(statistic, at, figures, len(zones))
            continue
        if statistic == "squares":  # The squares were taken about each part's own mean.
            apart = _compute_mean(given, layer) - _compute_mean(sums, layer)[at]
            figures = figures + given[f"{layer}|weight"] * apart**2
        sums[name] = np.bincount(at, figures).astype(figures.dtype)
    classes = {
        position: merge_class_areas(layers[position], [p["classes"][position] for p in parts], len(zones))
        for position in parts[0]["classes"]
    }
    return {"sums": sums, "classes": classes}


def _compute_mean(sums: Mapping[str, Any], layer: str) -> Any:
    return sums[f"{layer}|total"] / np.where(weight := sums[f"{layer}|weight"], weight, 1)


def _build_table(merged: Sums, args: Zonal, grid: Grid, wanted: Wanted) -> Table:
    import pandas as pd

    sums, unit = merged["sums"], 1.0 if grid.crs else np.nan
    columns = {"cells": sums["cells"], "area": sums["area"] * unit}
    for position, (layer, statistics) in enumerate(wanted.items()):
        if layer.is_categorical:
            columns |= make_class_columns(layer, merged["classes"][position], sums["zone"])
            continue
        weight = np.where(sums[f"{position}|weight"] > 0, sums[f"{position}|weight"], np.nan)
        for name in statistics:
            if name == "sd":
                found = np.sqrt(sums[f"{position}|squares"] / weight)
            elif name in ("mean", "share"):
                found = sums[f"{position}|total"] / weight
            else:
                found = np.where(weight > 0, sums[f"{position}|{name}"], np.nan)
            columns[f"{layer.name}_{name}"] = found * (unit if name == "total" else 1)
    table = pd.DataFrame(columns, index=sums["zone"])
    if not args.given("polygons", "zones", "depth"):
        return table
    if args.polygons is None:
        return pd.DataFrame(args.make_zone_column(table.index.to_numpy())).join(table.reset_index(drop=True))
    if empty := len(args.polygons) - len(table):
        feedback.warn(
            f"{names.format_count(empty, 'polygon')} outside the stack or without area got no statistics."
        )
    table = (
        table.reindex(range(len(args.polygons))).fillna({"cells": 0, "area": 0 * unit}).astype({"cells": int})
    )
    own = ["cells", "area", *(name for name in table if name.endswith("_outside_share"))]
    figures = {name: column.to_numpy() for name, column in table.items()}
    return add_columns(args.polygons, figures, dict.fromkeys(own, Column("result")))
