"""What the page says about a map: its legend, its scale and single cells."""

from typing import Any

import numpy as np

from toolbox.editor.maps.colouring import describe_values, list_ramps
from toolbox.editor.maps.frame import compute_tile_width, find_cells, locate
from toolbox.editor.maps.sample import sample_values
from toolbox.errors import ToolboxError
from toolbox.spatial.ground import ground_of
from toolbox.values import Block, Grid, Map, Stack, Window, stream
from toolbox.values.blocks.operations import trace_lineage
from toolbox.values.raster.titles import find_main_layer, title_layers

_NUDGE = 0.01  # of a cell


def describe(raster: Map | Stack, position: int | None) -> dict[str, Any]:
    """Of one layer: by default the one that users want to see first."""
    position = find_main_layer(raster) if position is None else min(position, len(raster.layers) - 1)
    layer = raster.layers[position]
    return {
        "type": "map",
        "grid": _describe_grid(raster.grid),
        "layers": title_layers(raster),
        "layer": position,
        **describe_values(layer, sample_values(layer)),
        "ramps": list_ramps(),
        "states": None if layer.states is None else describe_values(layer.states, [])["categories"],
    }


def _describe_grid(grid: Grid) -> dict[str, Any]:
    return {
        "text": str(grid),
        "height": grid.height,
        "width": grid.width,
        "tileWidth": compute_tile_width(grid),
        "transform": grid.transform[:6] if grid.is_placed else None,
        "isLonLat": bool(grid.crs and grid.crs.is_geographic),
    }


def measure_column(grid: Grid, row: float, column: float) -> dict[str, Any]:
    """How wide a column is at the nearest place of the grid: in metres on the ground, if that is known."""
    width = float(np.hypot(grid.transform.a, grid.transform.d))
    if not grid.wkt:
        return {"length": width, "unit": "map units" if grid.is_placed else "cells"}
    ground = ground_of(grid.wkt)
    if ground.is_local:
        return {"length": width * ground.unit, "unit": "m"}
    row, column = np.clip([row, column], 0.5, np.subtract(grid.shape, 0.5))
    ends = ground.to_space(*grid.coordinates(np.full(2, row), column + np.array([0, _NUDGE])))
    return {"length": float(np.linalg.norm(ends[1] - ends[0])) / _NUDGE, "unit": "m"}


def inspect(raster: Map | Stack, layer: Map, view: Grid, at: tuple[float, float]) -> dict[str, Any] | None:
    """The values of the cell at a place of the view, and what the operations behind it can say about them."""
    grid = raster.grid
    row, column = find_cells(view, np.array(at)[:, None], grid)[:, 0].tolist()
    if row < 0:
        return None
    assessed_layer = layer if layer.states is None else layer.states

    def look(block: Block) -> dict[str, Any]:
        values = [_read_value(block, each) for each in raster.layers]
        # Behind an operation that moves cells, the same row and column are another place.
        behind = trace_lineage([assessed_layer], until=lambda operation: not operation.is_per_cell)
        operations = dict.fromkeys(each.operation for each in reversed(behind))
        verdicts = list(filter(None, (operation.explain(block) for operation in operations)))
        if layer.states is not None and (state := block.read(layer.states)[0, 0]) is not np.ma.masked:
            verdicts = _with_inherited(layer.states.class_name(state), verdicts)
        return {"values": list(zip(title_layers(raster), values, strict=True)), "verdicts": verdicts}

    ((_, found),) = stream(look, [Window(row, column, 1, 1)], "Reading a cell")
    x, y = grid.coordinates(row + 0.5, column + 0.5)
    return {"row": row, "column": column, "x": x, "y": y, "lonLat": _find_lonlat(grid, row, column), **found}


def _read_value(block: Block, layer: Map) -> Any:
    value = block.read(layer)[0, 0]
    if value is np.ma.masked:
        return None
    return layer.categories[value].name if value in layer.categories else value


def _find_lonlat(grid: Grid, row: int, column: int) -> list[float] | None:
    """For a projected grid: the cell's centre in WGS 84, as a GPS or a web map takes it."""
    if not (grid.wkt and grid.crs and grid.crs.is_projected):
        return None
    try:
        place = locate(grid, np.array([[row], [column]]) + 0.5, "EPSG:4326")[:, 0]
    except ToolboxError:  # It is a map of another planet.
        return None
    return place.tolist() if np.isfinite(place).all() else None


def _with_inherited(state: str, verdicts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A map that was read or resampled knows its state, but no longer the reason."""
    if any(verdict["state"] == state for verdict in verdicts):
        return verdicts
    reasons = ["this is the worst state of the predicted cells that it came from"]
    return [
        {"subject": "Support", "state": state, "reasons": reasons, "missing": [], "predictors": []},
        *verdicts,
    ]
