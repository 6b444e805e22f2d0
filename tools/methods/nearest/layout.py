"""Lays records out as the kernels read them: 32 to a leaf, on whole cache lines."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints, Singles
from toolbox.tools.methods.kernels.lanes import allocate_aligned
from toolbox.tools.methods.kernels.nearest_kernel import WIDTH

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])


def look_up_costs(points: Floats, cost: Floats) -> Floats:
    """Give the cost of each level in the last rows of (dimension, point) `points`."""
    levels = points[len(points) - len(cost) :].astype(np.int64)
    return np.take_along_axis(cost, levels, axis=1)


def list_category_rows(points: Floats, cost: Floats, shrink: float) -> list[Floats]:
    """List the rows that end a leaf: the levels, and then their costs."""
    return [points[len(points) - len(cost) :], look_up_costs(points, cost) * np.square(shrink)]


def arrange_in_lanes(items: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Rearrange an (item, row) array as (node, row, lane). Spare lanes repeat the last item."""
    padded = np.pad(items, [(0, -len(items) % WIDTH), (0, 0)], mode="edge")
    nodes = allocate_aligned((len(padded) // WIDTH, items.shape[1], WIDTH), dtype)
    nodes[:] = padded.reshape(len(nodes), WIDTH, -1).transpose(0, 2, 1)
    return nodes


def build_parents(leaves: Singles, records: Ints) -> tuple[Singles, Singles, Ints, Floats]:
    """Build the `lows`, `highs`, `starts` and `counts` of the tiers above the leaves."""

    def by_node(counts: NDArray[Any]) -> NDArray[Any]:
        return np.pad(counts, (0, -len(counts) % WIDTH)).reshape(-1, WIDTH)

    lows, highs, counts = [leaves], [leaves], [by_node(records)]
    while len(lows) == 1 or len(lows[0]) > 1:
        lows.insert(0, arrange_in_lanes(lows[0].min(axis=2), np.float32))
        highs.insert(0, arrange_in_lanes(highs[0].max(axis=2), np.float32))
        counts.insert(0, by_node(counts[0].sum(axis=1)))
    starts = np.cumsum([0, *map(len, lows[:-1])])
    return (
        _join_parts(lows[:-1], np.float32),
        _join_parts(highs[:-1], np.float32),
        starts,
        _join_parts(counts, np.float64),
    )


def align_arrays(fields: Arrays) -> Arrays:
    """Copy a named tuple, with each of its arrays on a cache line."""
    return type(fields)(*(_join_parts([x], x.dtype) if isinstance(x, np.ndarray) else x for x in fields))


def _join_parts(parts: list[NDArray[Any]], dtype: Any) -> NDArray[Any]:
    return np.concatenate(parts, out=allocate_aligned((sum(map(len, parts)), *parts[0].shape[1:]), dtype))
