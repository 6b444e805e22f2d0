from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, tool
from toolbox.values import (
    Block,
    Grid,
    Map,
    Operation,
    Stack,
    Table,
    Tally,
    later,
)
from toolbox.values.blocks import Cells
from toolbox.values.columns import extended
from toolbox.values.masks import has_value

Statistic = Literal["mean", "sd", "min", "max", "sum", "total"]


class Zonal(Args):
    stack: Stack
    """The layers to sum up. One with category names gives the area of each class."""
    polygons: Table | None = None
    """Zones as polygons, in any CRS. They may overlap. A cell belongs to those that cover its centre."""
    zones: Map | None = None
    """Or zones as a map of classes, on the stack's grid."""
    depth: Annotated[int, Field(ge=0, le=24)] | None = None
    """Or nested HEALPix cells of this depth, on WGS84."""
    statistics: list[Statistic] = ["mean"]
    """mean and sd are weighted by area. sum adds the cells' values, and total adds each value times its
    square metres."""

    @model_validator(mode="after")
    def _one_kind_of_zone(self) -> Self:
        if len(self.given("polygons", "zones", "depth")) != 1:
            raise ToolboxError('give one of the inputs "polygons" and "zones", or the setting depth.')
        self.one_grid("stack", "zones")
        return self


@tool("raster.zonal", Zonal)
def zonal(args: Zonal) -> Table:
    """A row for each zone: its cells, its true area in square metres, and statistics of each layer.

    Statistics are of the cells where that layer has a value.
    """
    grid = args.one_grid("stack", "zones")
    if args.polygons is not None:
        from toolbox.values.shapes import disjoint_sets, shape_rows, shapes_on

        shapes = shapes_on(args.polygons, grid)
        maps = [
            shape_rows(np.where(np.isin(np.arange(len(shapes)), some), shapes, None), grid)
            for some in disjoint_sets(shapes)
        ]
    else:
        maps = [args.zones or Map(_Healpix(grid, args.depth or 0), None, "healpix", np.dtype(np.int64))]
    layers = args.stack.layers

    def part(block: Block) -> list[dict[str, Any]]:
        return [found for zones in maps if (found := _sums(block, zones, layers, args.statistics))]

    return later(
        Tally([*layers, *maps], part, lambda parts: _table([p for found in parts for p in found], args))
    )


class _Healpix(Operation):
    def __init__(self, grid: Grid, depth: int) -> None:
        if not grid.crs:
            raise ToolboxError("HEALPix cells need a stack with a CRS. Assign one to its file.")
        self.grid, self.depth, self.crs = grid, depth, grid.crs.to_wkt()

    def compute(self, block: Block, output: None) -> Cells:
        from healpix_geo.nested import lonlat_to_healpix

        from toolbox.values.ground import reprojected

        lon, lat = reprojected(self.grid.centres(block.window), self.crs, "EPSG:4326")
        is_off = ~(np.abs(lat) <= 90)
        ids = lonlat_to_healpix(
            np.nan_to_num(lon), np.where(is_off, 0, lat), self.depth, ellipsoid="WGS84", num_threads=1
        )
        return np.ma.MaskedArray(np.asarray(ids, np.int64), is_off).reshape(block.window.shape)


def _sums(
    block: Block, zones: Map, layers: Sequence[Map], statistics: Sequence[str]
) -> dict[Any, Any] | None:
    """For each zone in the block, figures that can be added up over blocks."""
    from toolbox.values.ground import cell_weights

    inside: Any = has_value(block, zones)
    if not inside.any():
        return None
    shape, inside = inside.shape, ... if inside.all() else inside  # picking all cells would copy them
    ids = block.read(zones).data[inside].ravel()
    if ids.dtype.kind == "f" and (ids != np.round(ids)).any():
        raise ToolboxError('"zones" must hold classes, as whole numbers. Reclassify it.')
    low = int(ids.min())
    if int(ids.max()) - low < len(ids):
        found, zone = np.arange(low, int(ids.max()) + 1), ids.astype(np.int64) - low
    else:
        found, zone = np.unique(ids.astype(np.int64), return_inverse=True)
    areas = cell_weights(zones.grid, block.window)
    area, cells = np.broadcast_to(areas, shape)[inside].ravel(), np.bincount(zone, minlength=len(found))
    whole = cells * areas.item() if areas.size == 1 else np.bincount(zone, area, len(found))
    sums: dict[Any, Any] = {"zone": found, "cells": cells, "area": whole}
    at: Any
    weights: Any
    values: Any
    for layer in layers:
        known = has_value(block, layer)[inside].ravel()
        is_whole = known.all()
        at, weights, values = (
            a if is_whole else a[known] for a in (zone, area, block.read(layer).data[inside].ravel())
        )
        add, values = partial(np.bincount, at, minlength=len(found)), values.astype(np.float64)
        if layer.categories:
            sums |= {
                f"{layer.name}|class {code}": add(weights * (values == code)) for code in layer.categories
            }
            continue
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
        sums |= {f"{layer.name}|{name}": figures for name, figures in own.items()}
    return {name: figures[cells > 0] for name, figures in sums.items()}


def _table(parts: list[dict[str, Any]], args: Zonal) -> Table:
    import pandas as pd

    if not parts:
        raise ToolboxError("no zone covers the centre of a cell. Use larger zones or finer cells.")
    blocks = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    zones, unit = blocks.groupby("zone"), 1.0 if args.stack.grid.crs else np.nan
    sums = zones.sum()
    columns = {"cells": sums["cells"], "area": sums["area"] * unit}
    for layer in args.stack.layers:
        key = f"{layer.name}|"
        columns |= {
            f"{layer.name}_{c.name}_area": sums[f"{key}class {code}"] * unit
            for code, c in layer.categories.items()
        }
        for name in () if layer.categories else args.statistics:
            weight = sums[key + "weight"].where(sums[key + "weight"] > 0)
            found = mean = sums[key + "total"] / weight
            if name == "sd":
                apart = (
                    blocks[key + "total"] / blocks[key + "weight"] - blocks["zone"].map(mean)
                ) ** 2 * blocks[key + "weight"]
                found = np.sqrt((sums[key + "squares"] + apart.groupby(blocks["zone"]).sum()) / weight)
            elif name != "mean":
                found = zones[key + name].agg(name if name in ("min", "max") else "sum").where(weight > 0)
            columns[f"{layer.name}_{name}"] = found * (unit if name == "total" else 1)
    table = pd.DataFrame(columns)
    if args.polygons is None:
        legend = args.zones.categories if args.zones else {}
        table = table.rename(index={code: category.name for code, category in legend.items()})
        return table.rename_axis("zone" if args.zones else "healpix").reset_index()
    if empty := len(args.polygons) - len(table):
        feedback.warn(f"{names.counted(empty, 'polygon')} without the centre of any cell got no statistics.")
    table = (
        table.reindex(range(len(args.polygons))).fillna({"cells": 0, "area": 0 * unit}).astype({"cells": int})
    )
    return extended(args.polygons, {name: column.to_numpy() for name, column in table.items()})
