"""The tiles of a map, in its own grid or in that of another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from toolbox.editor.maps.colouring import Stretch, paint
from toolbox.editor.maps.frame import Tile, find_cells
from toolbox.editor.maps.memory import recall
from toolbox.values import Cells, Map, Support, Window
from toolbox.values.base import drop_none
from toolbox.values.blocks.planning import TILE
from toolbox.values.raster.thinning import read_thinned


def draw_tile(layer: Map, states: Map | None, tile: Tile, stretch: Stretch) -> Image.Image:
    """With `states`, what is outside is hatched."""
    maps = drop_none(layer, states)
    read = _read_warped if tile.grid.list_differences(layer.grid) else _read_own
    cells, *state_cells = recall(layer, (tile, len(maps)), lambda: read(maps, tile))
    pixels = paint(layer, cells, stretch)
    for found in state_cells:
        is_outside = found.filled(0) == Support.OUTSIDE
        is_line = np.add.outer(np.arange(TILE), np.arange(TILE)) % 8 < 2
        pixels[is_outside] = pixels[is_outside] * 0.3 + 255 * 0.7
        pixels[is_outside & is_line] = 40, 40, 40, 255
    return Image.fromarray(pixels)


def _make_empty_cells(maps: Sequence[Map]) -> Cells:
    dtype = np.result_type(*(each.dtype for each in maps), np.uint8)
    return np.ma.MaskedArray(np.zeros((len(maps), TILE, TILE), dtype), True)


def _read_own(maps: Sequence[Map], tile: Tile) -> Cells:
    """(map, row, column), with a cell for each pixel."""
    pixels, scale = _make_empty_cells(maps), max(1, TILE // tile.span)
    if tile.window:
        cells = np.ma.stack(read_thinned(maps, tile.window, max(1, tile.span // TILE)))
        cells = cells.repeat(scale, 1).repeat(scale, 2)
        pixels[:, : cells.shape[1], : cells.shape[2]] = cells
    return pixels


def _read_warped(maps: Sequence[Map], tile: Tile) -> Cells:
    """Each pixel takes the cell under its centre, or one within a pixel of that where cells are smaller."""
    grid, pixels = maps[0].grid, _make_empty_cells(maps)
    at = find_cells(tile.grid, tile.positions(), grid)
    is_west = at[1] < grid.width // 2
    # A tile on the seam of a world needs both of its ends, and nothing between them.
    for is_chosen in (is_west & (at[1] >= 0), ~is_west):
        if is_chosen.any():
            pixels[:, is_chosen] = _read_at(maps, at[:, is_chosen])
    return pixels


def _read_at(maps: Sequence[Map], at: Any) -> Cells:
    area = np.prod(np.ptp(at, axis=1) + 1.0)
    step = max(1, int(np.sqrt(area / (2 * at.shape[1]))))
    first = at.min(axis=1) // step * step
    window = Window(*first.tolist(), *(at.max(axis=1) + 1 - first).tolist())
    rows, columns = (at - first[:, None]) // step
    cells: Cells = np.ma.stack(read_thinned(maps, window, step))[:, rows, columns]
    return cells
