"""Values from all over a map, for its legend."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np

from toolbox.editor.maps.memory import recall
from toolbox.values import Block, Cells, Map, Window, stream
from toolbox.values.blocks.operations import trace_lineage
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.raster.thinning import read_thinned

_WANTED, _TOO_FEW = 2**16, 100
_MOST_READ, _MOST_COMPUTED = 2**24, 2**20
_PATCHES_ALONG, _PATCH = 12, 24


def sample_values(layer: Map) -> Any:
    """Finite values only. Of measurements there are none only if the map has none."""
    return recall(layer, "sample", lambda: _sample(layer))


def find_extremes(layer: Map) -> list[float] | None:
    """The lowest and the highest finite value. It reads every cell."""
    values = recall(layer, "scan", lambda: _scan(layer, plan_windows([layer])))
    return [float(values.min()), float(values.max())] if values.size else None


def _sample(layer: Map) -> Any:
    height, width = layer.grid.shape
    count, is_costly = height * width, _is_costly([layer])
    if count <= (_WANTED if is_costly else _MOST_READ):
        return _scan(layer, plan_windows([layer]))
    # All that lies behind an operation that looks at other cells is computed in full, however few are kept.
    in_full = [each for each in trace_lineage([layer]) if not each.operation.is_per_cell]
    if count <= (_MOST_COMPUTED if _is_costly(in_full) else _MOST_READ):
        step = isqrt(count // _WANTED) + 1
        values = _keep_finite(read_thinned([layer], Window(0, 0, height, width), step)[0])
    else:
        values = _scan(layer, _spread_patches(height, width))
    # A small island, or a rare value among zeros, can lie between the places that were tried.
    if layer.is_categorical:
        has_missed = not (values.size or layer.categories)
    else:
        may_read_all = count <= _MOST_READ or not is_costly
        has_missed = values.size < _TOO_FEW or (may_read_all and values.min() == values.max())
    return _scan(layer, plan_windows([layer])) if has_missed else values


def _is_costly(maps: Sequence[Map]) -> bool:
    return any(each.operation.is_costly for each in trace_lineage(maps))


def _spread_patches(height: int, width: int) -> list[Window]:
    """Evenly from edge to edge."""
    tall, wide = min(_PATCH, height), min(_PATCH, width)
    tops, lefts = (
        np.unique(np.linspace(0, room, _PATCHES_ALONG).astype(int)).tolist()
        for room in (height - tall, width - wide)
    )
    return [Window(top, left, tall, wide) for top in tops for left in lefts]


def _scan(layer: Map, windows: Sequence[Window]) -> Any:
    """An equal share of each window's values, with the extremes or the classes of them all."""
    every = max(1, sum(window.height * window.width for window in windows) // (4 * _WANTED))

    def pick(block: Block) -> tuple[Any, Any]:
        values = _keep_finite(block.read(layer))
        if layer.is_categorical or not values.size:
            return np.empty(0, values.dtype), np.unique(values)
        # A fixed step could fall in with the width of the block, and see only a few columns.
        some = np.random.default_rng(0).choice(values, values.size // every + 1) if every > 1 else values
        return some, np.array([values.min(), values.max()])

    parts = [part for _, part in stream(pick, windows, "Sampling")]
    some, rare = map(np.concatenate, zip(*parts, strict=True))
    rare = np.unique(rare)
    return rare if layer.is_categorical or not rare.size else np.append(some, rare[[0, -1]])


def _keep_finite(cells: Cells) -> Any:
    values = cells.compressed()
    return values[np.isfinite(values)]
