"""Map tiles, legends and single cells, computed only where the user looks."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from toolbox.errors import ToolboxError
from toolbox.values import Cells, Map, Stack, Support, Window, stream
from toolbox.values.blocks import TILE, Block, lineage
from toolbox.values.raster.palette import colours
from toolbox.values.thinning import read_thinned

_WHOLE_UP_TO, _PATCH = 1024, 64
_MOST_IN_LEGEND = 60
_RAMP = colormaps["viridis"](np.arange(256), bytes=True)


def describe(raster: Map | Stack, position: int) -> dict[str, Any]:
    layer, grid = raster.layers[position], raster.grid
    values = _sample(layer)
    return {
        "type": "map",
        "height": grid.height,
        "width": grid.width,
        "facts": str(grid),
        "layers": [each.name for each in raster.layers],
        "units": layer.units,
        "categories": _legend(layer, values) if layer.is_categorical else [],
        "range": None if layer.is_categorical else _range(values),
        "ramp": ["#" + bytes(colour[:3]).hex() for colour in _RAMP[::17]],
        "states": layer.states and _legend(layer.states, []),
    }


def _legend(layer: Map, values: Any) -> list[dict[str, Any]]:
    palette = list(colours(layer, np.unique(values)).items())[:_MOST_IN_LEGEND]
    return [{"name": layer.class_name(code), "colour": colour} for code, colour in palette]


def _sample(layer: Map) -> Any:
    """Some of its values. Of a large map, from patches spread over it."""
    height, width = layer.grid.shape
    if max(height, width) <= _WHOLE_UP_TO:
        values = read_thinned([layer], Window(0, 0, height, width), 1 + max(height, width) // TILE)[
            0
        ].compressed()
    else:
        corners = [
            (int(height * a), int(width * b)) for a in (0.1, 0.3, 0.5, 0.7) for b in (0.1, 0.3, 0.5, 0.7)
        ]
        patches = [Window(r, c, min(_PATCH, height - r), min(_PATCH, width - c)) for r, c in corners]
        values = np.concatenate(
            [v for _, v in stream(lambda block: block.read(layer).compressed(), patches, "Sampling")]
        )
    return values[np.isfinite(values)].astype(np.float64)


def _range(values: Any) -> list[float]:
    if not values.size:
        return [0.0, 1.0]
    low, high = np.quantile(values, [0.01, 0.99])
    return [float(low), float(high)] if low < high else [float(values.min()), float(values.max())]


def tile(layer: Map, states: Map | None, z: int, x: int, y: int, low: float, high: float) -> bytes:
    """At zoom 0 a pixel is a cell, and each step doubles the scale. With `states`, outside is hatched."""
    span, grid = TILE >> z if z > 0 else TILE << -z, layer.grid
    top, left = y * span, x * span
    pixels = np.zeros((TILE, TILE, 4), np.uint8)
    if 0 <= top < grid.height and 0 <= left < grid.width:
        window = Window(top, left, min(span, grid.height - top), min(span, grid.width - left))
        cells, *judged = read_thinned([layer, *filter(None, [states])], window, max(1, span // TILE))
        scale = max(1, TILE // span)
        painted = _painted(layer, cells, low, high).repeat(scale, 0).repeat(scale, 1)
        for found in judged:
            outside = (found.data == Support.OUTSIDE).repeat(scale, 0).repeat(scale, 1)
            is_line = np.add.outer(*map(np.arange, outside.shape)) % 8 < 2
            painted[outside] = painted[outside] * 0.3 + 255 * 0.7
            painted[outside & is_line] = 40, 40, 40, 255
        pixels[: painted.shape[0], : painted.shape[1]] = painted
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _painted(layer: Map, cells: Cells, low: float, high: float) -> Any:
    if layer.is_categorical:
        palette = colours(layer, np.unique(cells.compressed()))
        table = np.array(
            [[*bytes.fromhex(colour[1:]), 255] for colour in (*palette.values(), "#999999")], np.uint8
        )
        is_named = np.isin(cells.data, list(palette))
        painted = table[np.where(is_named, np.searchsorted(list(palette), cells.data), -1)]
    else:
        shares = np.nan_to_num((cells.data.astype(np.float64) - low) / ((high - low) or 1))
        painted = _RAMP[(np.clip(shares, 0, 1) * 255).astype(np.uint8)]
    painted[np.ma.getmaskarray(cells)] = 0
    return painted


def inspect(raster: Map | Stack, position: int, row: int, column: int) -> dict[str, Any]:
    """The cell's values, and what the operations behind it can say about them."""
    grid, layer = raster.grid, raster.layers[position]
    if not (0 <= row < grid.height and 0 <= column < grid.width):
        raise ToolboxError("that place is not on the map.")
    judge = layer.states or layer

    def look(block: Block) -> dict[str, Any]:
        values = {each.name: block.read(each)[0, 0] for each in raster.layers}
        shown: dict[str, Any] = {name: None if v is np.ma.masked else v.item() for name, v in values.items()}
        named = {
            each.name: each.categories[v].name
            for each in raster.layers
            if (v := shown[each.name]) in each.categories
        }
        # Behind an operation that moves cells, the same row and column are another place.
        behind = lineage([judge], until=lambda operation: not operation.is_per_cell)
        operations = dict.fromkeys(each.operation for each in reversed(behind))
        verdicts = list(filter(None, (operation.explain(block) for operation in operations)))
        if layer.states and (state := block.read(layer.states)[0, 0]) is not np.ma.masked:
            verdicts = _with_inherited(layer.states.class_name(state), verdicts)
        return {"values": list((shown | named).items()), "verdicts": verdicts}

    ((_, found),) = stream(look, [Window(row, column, 1, 1)], "Reading a cell")
    x, y = grid.coordinates(row + 0.5, column + 0.5)
    return {"row": row, "column": column, "x": float(x), "y": float(y), **found}


def _with_inherited(state: str, verdicts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A map that was read or resampled knows its state, but no longer the reason."""
    if any(verdict["state"] == state for verdict in verdicts):
        return verdicts
    reasons = ["this is the worst state of the predicted cells that it came from"]
    return [
        {"subject": "Support", "state": state, "reasons": reasons, "missing": [], "predictors": []},
        *verdicts,
    ]
