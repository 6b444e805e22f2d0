"""The nearest-record kernel: an exact search in a wide tree of boxes.

A leaf holds 32 records and a parent 32 boxes, so one vector pass tests them all. Those passes run in
float32 and only rule records out, with room for their rounding. Whatever they let through is measured
again in float64, so the result is that of a plain search.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints, Singles
from toolbox.tools.methods.kernels.lanes import (
    at_most,
    compile_kernel,
    equal,
    find_first_bit,
    find_least,
    inlined,
    larger,
    load,
    load_item,
    repeat,
    smaller,
    store,
    take_root,
    where,
)

WIDTH = 32
_ROUNDING = 2.0**-24
_UNDERFLOW = 1e-35


class Boxes(NamedTuple):
    """The tree, over distinct records. Dimensions are the numbers first, then the categories."""

    points: Floats
    """(point, dimension): a number as it was measured, or the position of a level."""
    first: Ints
    """The first record that each point stands for."""
    factor: Floats
    """What a difference in each number is multiplied by."""
    cost: Floats
    """(category, level): when two levels differ, each adds its cost to the squared distance."""
    centre: Floats
    shrink: float
    """The float32 copies hold (number - centre) * factor * shrink, so that none overflows."""
    leaves: Singles
    """(leaf, row, lane). Rows: each dimension, then each category's cost."""
    lows: Singles
    highs: Singles
    """(parent, row, lane): the least and the most of each child, in the rows of `leaves`."""
    starts: Ints
    """The number of the first node of each tier, from the root down to the leaves."""
    counts: Floats
    """(node, lane): how many records lie there."""


class BarredRecords(NamedTuple):
    """Records that some queries must not find, as in cross-validation."""

    split: Ints
    """For each query, which list applies. Empty where nothing is barred."""
    starts: Ints
    points: Ints
    """List i is points[starts[i] : starts[i + 1]], with a point once per barred record."""


@compile_kernel
def search(
    tree: Boxes, queries: Floats, barred: BarredRecords, unit: float, radius: float
) -> tuple[Floats, Ints]:
    """Search the tree for each of the (dimension, query) `queries`. Distances are multiples of `unit`.

    With a negative `radius`, return the distance to the nearest record and that record. It is the first
    record on ties, and -1 if all are barred. Otherwise, the second array holds the number of records that are
    nearer than `radius`.
    """
    points, first, factor, cost, centre, shrink, leaves, lows, highs, starts, counts = tree
    dimensions, numbers, bottom = len(queries), len(factor), len(starts) - 1
    distances, found = np.zeros(queries.shape[1]), np.zeros(queries.shape[1], np.int64)
    if len(barred.split):
        counts = counts.copy()
    query, rough = np.empty(dimensions), np.empty(leaves.shape[1], np.float32)
    bounds = np.empty((bottom + 1, WIDTH), np.float32)
    pending = np.empty(bottom + 1, np.int64)
    inside = np.empty(WIDTH)
    counting, winner, split = radius >= 0, -1, -1
    drift = (dimensions + 8) * _ROUNDING

    for q in range(queries.shape[1]):
        if len(barred.split) and barred.split[q] != split:
            _recount(counts, starts, barred, split, 1)
            split, winner = barred.split[q], -1
            _recount(counts, starts, barred, split, -1)

        length = 0.0
        for d in range(numbers):
            query[d] = queries[d, q]
            scaled = (query[d] - centre[d]) * factor[d] * shrink
            rough[d] = scaled
            length += scaled * scaled
        for d in range(numbers, dimensions):
            query[d] = rough[d] = queries[d, q]
            rough[d + len(cost)] = cost[d - numbers, int(query[d])] * shrink * shrink
        slack = 3 * _ROUNDING * np.sqrt(length)

        # The last query's winner is a good start where queries are neighbouring cells.
        if counting:
            best = (radius * unit) ** 2
        else:
            best = _compute_squared_distance(points, winner, query, factor, cost) if winner >= 0 else np.inf
        limit = _compute_upper_bound(best, shrink, drift, slack)
        sure = max(0.0, radius * unit * shrink * (1 - drift) - slack) ** 2 - _UNDERFLOW
        certain = repeat(0.0, WIDTH)

        tier, node = 0, 0
        while tier >= 0:
            near = _to_boxes(lows, highs, starts[tier] + node, rough, numbers, dimensions)
            store(bounds, tier * WIDTH, near)
            held = load(counts, (starts[tier] + node) * WIDTH, WIDTH)
            pending[tier] = at_most(near, limit) & ~equal(held, 0)

            if tier == bottom - 1:
                # The nearest leaf goes first. To rank the others would cost more than it saves.
                boxes, waiting = near, pending[tier]
                choice = _find_lowest(boxes, waiting)
                while waiting:
                    leaf = node * WIDTH + find_first_bit(choice)
                    choice = waiting = waiting & ~(choice & -choice)
                    near = _to_records(leaves, leaf, rough, numbers, dimensions)
                    close = at_most(near, limit) & ~(np.int64(leaf == winner // WIDTH) << (winner % WIDTH))
                    if not close:
                        continue
                    held = load(counts, (starts[bottom] + leaf) * WIDTH, WIDTH)
                    close &= ~equal(held, 0)
                    if counting:
                        surely = at_most(near, sure)
                        certain = where(surely, certain + held, certain)
                        close &= ~surely
                    while close:
                        lane = find_first_bit(_find_lowest(near, close))
                        close &= ~(1 << lane)
                        point = leaf * WIDTH + lane
                        squared = _compute_squared_distance(points, point, query, factor, cost)
                        if counting:
                            if np.sqrt(squared) / unit < radius:
                                found[q] += int(counts[starts[bottom] + leaf, lane])
                        elif squared < best or (
                            squared == best and (winner < 0 or first[point] < first[winner])
                        ):
                            best, winner = squared, point
                            limit = _compute_upper_bound(best, shrink, drift, slack)
                            close &= at_most(near, limit)
                            choice = waiting = waiting & at_most(boxes, limit)
                pending[tier] = 0

            while tier >= 0:
                near = load(bounds, tier * WIDTH, WIDTH)
                close = pending[tier] & at_most(near, limit)
                if close:
                    lane = find_first_bit(_find_lowest(near, close))
                    pending[tier] = close & ~(1 << lane)
                    tier, node = tier + 1, node * WIDTH + lane
                    break
                tier, node = tier - 1, node // WIDTH

        if counting:
            store(inside, 0, certain)
            for lane in range(WIDTH):
                found[q] += int(inside[lane])
        else:
            distances[q] = np.sqrt(best) / unit
            found[q] = first[winner] if winner >= 0 else -1
    return distances, found


@inlined
def _find_lowest(near: Singles, among: int) -> int:
    return int(equal(near, find_least(where(among, near, np.inf))) & among)


@inlined
def _compute_upper_bound(squared: float, shrink: float, drift: float, slack: float) -> np.float32:
    """Compute the highest value that a float32 pass can give for a record at this squared distance."""
    return np.float32((np.sqrt(squared) * shrink * (1 + drift) + slack) ** 2 + _UNDERFLOW)


@inlined
def _compute_squared_distance(
    points: Floats, point: int, query: Floats, factor: Floats, cost: Floats
) -> float:
    # Subtracting before scaling keeps a tie between two records an exact tie.
    total = 0.0
    for d in range(len(factor)):
        total += ((query[d] - points[point, d]) * factor[d]) ** 2
    for c in range(len(cost)):
        ours, theirs = int(query[len(factor) + c]), int(points[point, len(factor) + c])
        total += (cost[c, ours] + cost[c, theirs]) * (ours != theirs)
    return total


@inlined
def _to_records(
    leaves: NDArray[np.floating], leaf: int, query: NDArray[np.floating], numbers: int, dimensions: int
) -> NDArray[np.floating]:
    start = leaf * leaves.shape[1] * WIDTH
    total = other = repeat(leaves.dtype.type(0), WIDTH)
    for d in range(numbers):
        gap = load(leaves, start + d * WIDTH, WIDTH) - load_item(query, d)
        total, other = other + gap * gap, total
    total = total + other
    for d in range(numbers, dimensions):
        row = d + dimensions - numbers
        same = equal(load(leaves, start + d * WIDTH, WIDTH), load_item(query, d))
        total = where(same, total, total + (load(leaves, start + row * WIDTH, WIDTH) + load_item(query, row)))
    return total


@inlined
def _to_boxes(
    lows: Singles, highs: Singles, parent: int, query: Singles, numbers: int, dimensions: int
) -> Singles:
    start = parent * lows.shape[1] * WIDTH
    total = other = repeat(np.float32(0), WIDTH)
    for d in range(numbers):
        at = start + d * WIDTH
        edge = smaller(larger(load(lows, at, WIDTH), load_item(query, d)), load(highs, at, WIDTH))
        gap = edge - load_item(query, d)
        total, other = other + gap * gap, total
    total = total + other
    for d in range(numbers, dimensions):
        at, row = start + d * WIDTH, d + dimensions - numbers
        edge = smaller(larger(load(lows, at, WIDTH), load_item(query, d)), load(highs, at, WIDTH))
        apart = load(lows, start + row * WIDTH, WIDTH) + load_item(query, row)
        total = where(equal(edge, load_item(query, d)), total, total + apart)
    return total


@compile_kernel
def _recount(counts: Floats, starts: Ints, barred: BarredRecords, split: int, change: int) -> None:
    if split < 0:
        return
    for i in range(barred.starts[split], barred.starts[split + 1]):
        position = barred.points[i]
        for tier in range(len(starts) - 1, -1, -1):
            counts[starts[tier] + position // WIDTH, position % WIDTH] += change
            position //= WIDTH


@compile_kernel
def sum_distances(
    leaves: Floats, rows: Floats, counts: Floats, numbers: int, dimensions: int, chosen: Ints
) -> Floats:
    """Sum the distances from each lane of the `chosen` leaves to all earlier records.

    `rows` is `leaves` as (point, row). Pairs within a leaf are met twice, so they count half.
    """
    sums = np.empty((len(chosen), WIDTH))
    for i in range(len(chosen)):
        total = repeat(0.0, WIDTH)
        for point in range((chosen[i] + 1) * WIDTH):
            share = counts[point] * (0.5 if point >= chosen[i] * WIDTH else 1.0)
            total = (
                total + take_root(_to_records(leaves, chosen[i], rows[point], numbers, dimensions)) * share
            )
        store(sums, i * WIDTH, total * load(counts, chosen[i] * WIDTH, WIDTH))
    return sums
