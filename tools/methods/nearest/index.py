"""An index that finds the nearest record, counts records within a radius, and gives their mean distance."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.grouping import find_distinct_records, order_by_similarity
from toolbox.tools.methods.kernels.nearest_kernel import (
    GIVEN_UP,
    WIDTH,
    BarredRecords,
    Boxes,
    Points,
    search,
    sum_distances,
)
from toolbox.tools.methods.nearest.layout import (
    align_arrays,
    arrange_in_lanes,
    build_parents,
    list_category_rows,
    look_up_costs,
)
from toolbox.tools.methods.nearest.wide import Scanner, Sketcher

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

_NONE = np.empty(0, np.int64)
NOTHING_BARRED = BarredRecords(_NONE, _NONE, _NONE)

_WIDE = 12  # numbers; from here on, sketches save more time than they take
_LEADING_AXES = 8
_QUERIES_AT_ONCE = 1000  # They stay in cache. With a power of two, their rows would share cache sets.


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
        numbers, levels = np.split(points, [len(factor)])
        self._centre = centre = np.median(numbers, axis=1)
        reach = np.abs(numbers - centre[:, None]).max(axis=1) * factor
        shrink = float(1 / (max(reach.max(initial=0), np.sqrt(cost.max(initial=0))) or 1))

        self._sketcher = Sketcher(numbers, centre, factor * shrink) if len(factor) >= _WIDE else None
        places, scale = numbers, factor
        if self._sketcher:
            places = self._sketcher.sketch(points)[:, : len(first)]
            centre, scale = np.zeros(len(places)), np.full(len(places), 1 / shrink)
        order = _order_points(np.vstack([places, levels]), scale, cost)
        self._place = np.empty_like(order)
        self._place[order] = np.arange(len(order))
        self._point_of = self._place[distinct]
        self._points = Points(np.ascontiguousarray(points.T[order]), first[order], factor, cost)

        scaled = (places - centre[:, None]) * scale[:, None] * shrink
        leaves = arrange_in_lanes(
            np.vstack([scaled, *list_category_rows(points, cost, shrink)]).T[order], np.float32
        )
        parents = build_parents(leaves, np.bincount(self._point_of))
        self._tree = Boxes(centre, scale, shrink, leaves, *parents, len(places), False, 0.0, np.inf)
        self._scanner = None
        if self._sketcher:
            self._tree = self._tree._replace(
                leading=min(_LEADING_AXES, len(places)),
                has_rest=self._sketcher.has_rest,
                error=self._sketcher.error,
                # Measured: this takes a little longer than a scan.
                patience=300 + 6 * len(factor) + len(leaves) * (len(factor) / 6 + 2.5),
            )
            counts = self._tree.counts[self._tree.starts[-1] :].ravel()
            self._scanner = Scanner(self._points, counts, self._centre, shrink)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Align the arrays again, because a copy in another process has lost its alignment."""
        vars(self).update(state)
        self._tree = align_arrays(self._tree)

    @classmethod
    def from_points(cls, points: Floats, are_distinct: bool = False) -> "Index":
        """Make an index that uses the plain Euclidean distance."""
        return cls(points, np.ones(len(points)), np.zeros((0, 1)), are_distinct)

    def bar_records(self, split: Ints, starts: Ints, records: Ints) -> BarredRecords:
        """Bar query i from finding `records[starts[s] : starts[s + 1]]`, where s is `split[i]`."""
        points = self._point_of[records]
        if self._scanner:  # It walks through each list once.
            offsets = np.repeat(np.arange(len(starts) - 1) * len(self._place), np.diff(starts))
            points = np.sort(points + offsets) - offsets
        return BarredRecords(split, starts, points)

    def nearest(
        self, queries: Floats, unit: float, barred: BarredRecords = NOTHING_BARRED
    ) -> tuple[Floats, Ints]:
        """Return the distance to the nearest record in multiples of `unit`, and that record.

        On ties it is the first record.
        """
        return self._search(queries, barred, unit, -1.0)

    def within(
        self, queries: Floats, unit: float, radius: float, barred: BarredRecords = NOTHING_BARRED
    ) -> Ints:
        """Count the records whose distance, in multiples of `unit`, is less than `radius`."""
        return self._search(queries, barred, unit, radius)[1]

    def _search(
        self, queries: Floats, barred: BarredRecords, unit: float, radius: float
    ) -> tuple[Floats, Ints]:
        if not (self._sketcher and self._scanner):
            queries = np.ascontiguousarray(queries)
            distances, found = search(self._points, self._tree, queries, queries, barred, unit, radius)
            return distances, found
        distances, found = np.empty(queries.shape[1]), np.empty(queries.shape[1], np.int64)
        for start in range(0, len(found), _QUERIES_AT_ONCE):
            piece = slice(start, start + _QUERIES_AT_ONCE)
            some, own = np.ascontiguousarray(queries[:, piece]), barred._replace(split=barred.split[piece])
            places = self._sketcher.sketch(some)
            distances[piece], found[piece] = search(self._points, self._tree, some, places, own, unit, radius)
            if len(left := np.flatnonzero(found[piece] == GIVEN_UP)):
                own = own._replace(split=own.split[left]) if len(own.split) else own
                answers = self._scanner.scan(
                    np.ascontiguousarray(some.T[left]), distances[start + left], own, unit, radius
                )
                distances[start + left], found[start + left] = answers
        return distances, found

    def mean_distance(self, each: Mapper = map) -> float:
        """Compute the mean distance over all pairs of records. `each` may spread the work over threads."""
        (values, _, factor, cost), shrink, records = self._points, self._tree.shrink, len(self._point_of)
        # The order of sketches follows the rounding of BLAS, and so would a sum in that order.
        order = self._place if self._sketcher else slice(None)
        points = values[order].T
        scaled = (points[: len(factor)] - self._centre[:, None]) * factor[:, None] * shrink
        leaves = arrange_in_lanes(
            np.vstack([scaled, *list_category_rows(points, cost, shrink)]).T, np.float64
        )
        rows = np.ascontiguousarray(leaves.transpose(0, 2, 1).reshape(-1, leaves.shape[1]))
        counts = np.zeros(len(rows))
        counts[: len(values)] = np.bincount(self._point_of)[order]
        tasks = 1 + len(leaves) // 64  # Each task takes every n-th leaf, so that the tasks are of equal size.
        chosen = [np.arange(task, len(leaves), tasks) for task in range(tasks)]
        sums = each(
            lambda some: sum_distances(leaves, rows, counts, len(factor), len(cost), some).sum(), chosen
        )
        return float(sum(sums) / shrink / (records * (records - 1) / 2))


def _order_points(points: Floats, factor: Floats, cost: Floats) -> Ints:
    """Order the points so that each leaf, and each parent, is compact."""
    typical = np.sqrt(2 * np.median(look_up_costs(points, cost), axis=1))
    scale, cap = np.concatenate([factor, typical]), np.concatenate([np.full(len(factor), np.inf), typical])
    return order_by_similarity(points, scale, cap, WIDTH, pairs=64)
