"""An index that finds the nearest record, counts records within a radius, and gives their mean distance."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.grouping import find_distinct_records, order_by_similarity
from toolbox.tools.methods.kernels.lanes import allocate_aligned
from toolbox.tools.methods.kernels.nearest_kernel import WIDTH, BarredRecords, Boxes, search, sum_distances

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

_NONE = np.empty(0, np.int64)
NOTHING_BARRED = BarredRecords(_NONE, _NONE, _NONE)


class Index:
    """Records of numbers and categories under a weighted Euclidean distance.

    Records and queries are (dimension, row): first a dimension per `factor`, then one per row of
    `cost`, holding the position of a level. The last cost is that of an unseen level, -1. This
    equals a distance over one 0/1 column per level, at a price that does not grow with the levels.
    """

    def __init__(self, records: Floats, factor: Floats, cost: Floats, are_distinct: bool = False) -> None:
        # Equal records would all be ties, so only one of each is indexed.
        first, distinct = (
            (np.arange(records.shape[1]),) * 2 if are_distinct else find_distinct_records(records)
        )
        points = np.ascontiguousarray(records[:, first])
        typical = np.sqrt(2 * np.median(_compute_costs(points, cost), axis=1))
        scale = np.concatenate([factor, typical])
        cap = np.concatenate([np.full(len(factor), np.inf), typical])
        order = order_by_similarity(points, scale, cap, WIDTH, pairs=64)
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        self._point_of = place[distinct]
        points = points[:, order]

        centre = np.median(points[: len(factor)], axis=1)
        scaled = (points[: len(factor)] - centre[:, None]) * factor[:, None]
        shrink = 1 / (max(np.abs(scaled).max(initial=0), np.sqrt(cost.max(initial=0))) or 1)
        self._rows = np.vstack(
            [scaled * shrink, points[len(factor) :], _compute_costs(points, cost) * shrink**2]
        )
        leaves = _arrange_in_lanes(self._rows.T, np.float32)
        self._tree = Boxes(
            np.ascontiguousarray(points.T),
            first[order],
            factor,
            cost,
            centre,
            float(shrink),
            leaves,
            *_build_parents(leaves, np.bincount(self._point_of)),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Align the arrays again, because a copy in another process has lost its alignment."""
        vars(self).update(state)
        vectors: Any = {name: getattr(self._tree, name) for name in ("leaves", "lows", "highs", "counts")}
        vectors = {name: _join_parts([array], array.dtype) for name, array in vectors.items()}
        self._tree = self._tree._replace(**vectors)

    @classmethod
    def from_points(cls, points: Floats, are_distinct: bool = False) -> "Index":
        """Make an index that uses the plain Euclidean distance."""
        return cls(points, np.ones(len(points)), np.zeros((0, 1)), are_distinct)

    def bar_records(self, split: Ints, starts: Ints, records: Ints) -> BarredRecords:
        """Bar query i from finding `records[starts[s] : starts[s + 1]]`, where s is `split[i]`."""
        return BarredRecords(split, starts, self._point_of[records])

    def nearest(
        self, queries: Floats, unit: float, barred: BarredRecords = NOTHING_BARRED
    ) -> tuple[Floats, Ints]:
        """Return the distance to the nearest record in multiples of `unit`, and that record.

        On ties it is the first record.
        """
        distances, records = search(self._tree, np.ascontiguousarray(queries), barred, unit, -1.0)
        return distances, records

    def within(
        self, queries: Floats, unit: float, radius: float, barred: BarredRecords = NOTHING_BARRED
    ) -> Ints:
        """Count the records whose distance, in multiples of `unit`, is less than `radius`."""
        counts: Ints = search(self._tree, np.ascontiguousarray(queries), barred, unit, radius)[1]
        return counts

    def mean_distance(self, each: Mapper = map) -> float:
        """Compute the mean distance over all pairs of records. `each` may spread the work over threads."""
        tree, records = self._tree, len(self._point_of)
        leaves = _arrange_in_lanes(self._rows.T, np.float64)
        rows = np.ascontiguousarray(leaves.transpose(0, 2, 1).reshape(-1, leaves.shape[1]))
        counts = tree.counts[tree.starts[-1] :].ravel()
        shape = len(tree.factor), tree.points.shape[1]
        tasks = 1 + len(leaves) // 64  # Each task takes every n-th leaf, so that the tasks are of equal size.
        chosen = [np.arange(task, len(leaves), tasks) for task in range(tasks)]
        sums = each(lambda some: sum_distances(leaves, rows, counts, *shape, some).sum(), chosen)
        return float(sum(sums) / tree.shrink / (records * (records - 1) / 2))


def _compute_costs(points: Floats, cost: Floats) -> Floats:
    levels = points[len(points) - len(cost) :].astype(np.int64)
    return np.take_along_axis(cost, levels, axis=1)


def _arrange_in_lanes(items: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Rearrange an (item, row) array as (node, row, lane). Spare lanes repeat the last item."""
    padded = np.pad(items, [(0, -len(items) % WIDTH), (0, 0)], mode="edge")
    nodes = allocate_aligned((len(padded) // WIDTH, items.shape[1], WIDTH), dtype)
    nodes[:] = padded.reshape(len(nodes), WIDTH, -1).transpose(0, 2, 1)
    return nodes


def _build_parents(
    leaves: NDArray[np.float32], records: Ints
) -> tuple[NDArray[np.float32], NDArray[np.float32], Ints, Floats]:
    """Build the `lows`, `highs`, `starts` and `counts` of the tiers above the leaves."""

    def by_node(counts: NDArray[Any]) -> NDArray[Any]:
        return np.pad(counts, (0, -len(counts) % WIDTH)).reshape(-1, WIDTH)

    lows, highs, counts = [leaves], [leaves], [by_node(records)]
    while len(lows) == 1 or len(lows[0]) > 1:
        lows.insert(0, _arrange_in_lanes(lows[0].min(axis=2), np.float32))
        highs.insert(0, _arrange_in_lanes(highs[0].max(axis=2), np.float32))
        counts.insert(0, by_node(counts[0].sum(axis=1)))
    starts = np.cumsum([0, *map(len, lows[:-1])])
    return (
        _join_parts(lows[:-1], np.float32),
        _join_parts(highs[:-1], np.float32),
        starts,
        _join_parts(counts, np.float64),
    )


def _join_parts(parts: list[NDArray[Any]], dtype: type) -> NDArray[Any]:
    return np.concatenate(parts, out=allocate_aligned((sum(map(len, parts)), *parts[0].shape[1:]), dtype))
