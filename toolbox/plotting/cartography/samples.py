"""Gathers what a figure shows of a map, in one pass and in memory that does not grow with the map.

A pixel that covers several cells shows one of them, picked at random. So each class and each state of
support keeps its share. The commonest class would erase rare ones, and every n-th cell would mistake stripes.
The extremes, the classes and the shares of the states are those of all cells.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from toolbox.spatial.ground import compute_cell_weights
from toolbox.values import Block, Cells, Grid, Map, Tally, Window
from toolbox.values.raster.support import STATES

T = TypeVar("T")

MOST_CODES = 1000
_PATTERN = 251, 257  # The random picks repeat after this many pixels.


@dataclass(frozen=True, eq=False)
class Sample:
    cells: Cells
    """One cell for each square of `step` by `step` cells."""
    step: int
    extremes: Sequence[float]
    """The lowest and the highest finite value, or nothing for an empty layer."""
    codes: Sequence[float]
    """The classes that occur, but no more than `MOST_CODES`."""
    shares: Mapping[int, float]
    """For a layer of support, the share of the area in each state."""

    @classmethod
    def of(cls, cells: Cells, step: int = 1) -> "Sample":
        """Take cells for all that is known of a layer."""
        return cls(cells, step, _find_extremes(cells), _find_codes(cells), {})


def holds_classes(layer: Map) -> bool:
    return layer.is_categorical or layer.holds == "truth"


def list_finite(cells: Cells) -> Any:
    values = cells.compressed()
    return values[np.isfinite(values)] if values.dtype.kind == "f" else values


def _find_extremes(cells: Cells) -> list[float]:
    values = list_finite(cells)
    return [float(values.min()), float(values.max())] if values.size else []


def _find_codes(cells: Cells) -> list[float]:
    values = list_finite(cells)
    is_small = values.dtype.kind == "u" and values.dtype.itemsize <= 2
    return (np.flatnonzero(np.bincount(values)) if is_small else np.unique(values))[:MOST_CODES].tolist()


def _measure_states(cells: Cells, grid: Grid, window: Window) -> list[float]:
    weights, states = np.broadcast_to(compute_cell_weights(grid, window), window.shape), cells.filled(0)
    return [float(np.sum(weights, where=states == state)) for state in STATES]


@lru_cache(4)
def _draw_offsets(step: int) -> Any:
    return np.random.default_rng(0).integers(step, size=(2, *_PATTERN), dtype=np.int32)


def _pick(grid: Grid, window: Window, step: int) -> tuple[Any, Any]:
    """Find the pixels whose cell lies in a window, and those cells. Both are counted row by row."""
    i, j = np.ogrid[tuple(slice(span.start // step, -(-span.stop // step)) for span in window.slices)]
    down, across = _draw_offsets(step)[:, i % _PATTERN[0], j % _PATTERN[1]]
    rows = np.minimum(i * step + down, grid.height - 1) - window.top
    columns = np.minimum(j * step + across, grid.width - 1) - window.left
    is_in = (rows >= 0) & (rows < window.height) & (columns >= 0) & (columns < window.width)
    pixels = i * -(-grid.width // step) + j
    return pixels[is_in].astype(np.int32), (rows * window.width + columns)[is_in]


def sample_layers(
    layers: Sequence[Map], states: Sequence[Map], step: int, finish: Callable[[dict[Map, Sample]], T]
) -> Tally[T]:
    """Give `finish` a sample of each layer and of each layer of support."""
    maps = list(dict.fromkeys([*layers, *states]))
    grid, measured = maps[0].grid, set(states)
    shape = -(-grid.height // step), -(-grid.width // step)

    def describe(block: Block, layer: Map, picked: Any) -> list[Any]:
        cells = block.read(layer)
        return [
            np.ma.MaskedArray(cells.data.take(picked), np.ma.getmaskarray(cells).take(picked)),
            _find_codes(cells) if holds_classes(layer) else [],
            [] if holds_classes(layer) else _find_extremes(cells),
            _measure_states(cells, grid, block.window) if layer in measured else [],
        ]

    def part(block: Block) -> tuple[Any, list[Any]]:
        pixels, picked = _pick(grid, block.window, step)
        return pixels, [describe(block, layer, picked) for layer in maps]

    def join_layer(pixels: Sequence[Any], parts: Sequence[Any]) -> Sample:
        pieces, codes, extremes, areas = zip(*parts, strict=True)
        values, gaps = np.zeros(shape, pieces[0].dtype), np.ones(shape, bool)
        for at, piece in zip(pixels, pieces, strict=True):
            values.put(at, piece.data)
            gaps.put(at, np.ma.getmaskarray(piece))
        ends, area = np.concatenate(extremes), np.sum(areas, axis=0)
        return Sample(
            np.ma.MaskedArray(values, gaps),
            step,
            [ends.min(), ends.max()] if ends.size else [],
            sorted(set().union(*codes))[:MOST_CODES],
            dict(zip(STATES, area / area.sum(), strict=True)) if area.any() else {},
        )

    def join(parts: list[tuple[Any, list[Any]]]) -> T:
        pixels, found = zip(*parts, strict=True)
        return finish({map: join_layer(pixels, [each[i] for each in found]) for i, map in enumerate(maps)})

    return Tally(maps, part, join)
