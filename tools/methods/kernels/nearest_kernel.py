"""The nearest-record kernel: an exact search in a wide tree of boxes.

A leaf holds 32 records and a parent 32 boxes, so one vector pass tests them all. Those passes run in
float32 and only rule records out, with room for their rounding. Whatever they let through is measured
again in float64, so the result is that of a plain search.

With many dimensions, the tree holds sketches of the records, which are never farther apart than the records.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints, Singles
from toolbox.tools.methods.kernels.lanes import (
    add_lanes,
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
    rounded_product,
    smaller,
    store,
    take_root,
    where,
)

Numbers = NDArray[np.floating]

WIDTH = 32
GIVEN_UP = -2
ROUNDING = 2.0**-24
UNDERFLOW = 1e-35
_AXES_AT_ONCE = 8
_LONGEST_PAUSE = 63  # queries


class Points(NamedTuple):
    """The distinct records. Dimensions are the numbers first, then the categories."""

    values: Floats
    """(point, dimension): a number as it was measured, or the position of a level."""
    first: Ints
    """The first record that each point stands for."""
    factor: Floats
    """What a difference in each number is multiplied by."""
    cost: Floats
    """(category, level): when two levels differ, each adds its cost to the squared distance."""


class Boxes(NamedTuple):
    """The tree. Its axes are the numbers of the points, or those of their sketches."""

    centre: Floats
    factor: Floats
    shrink: float
    """The float32 copies hold (axis - centre) * factor * shrink, so that none overflows."""
    leaves: Singles
    """(leaf, row, lane). Rows: each axis, each category, and then each category's cost."""
    lows: Singles
    highs: Singles
    """(parent, row, lane): the least and the most of each child, in the rows of `leaves`."""
    starts: Ints
    """The number of the first node of each tier, from the root down to the leaves."""
    counts: Floats
    """(node, lane): how many records lie there."""
    leading: int
    """How many axes are tested at first. The others are read only while a leaf may hold a near record."""
    has_rest: bool
    """Whether the first axis is the length of what a sketch leaves out."""
    error: float
    """How far a place on the axes may be off before it becomes float32, relative to its length."""
    patience: float
    """The work after which a query is given up, in passes over one row of a leaf."""


class BarredRecords(NamedTuple):
    """Records that some queries must not find, as in cross-validation."""

    split: Ints
    """For each query, which list applies. Empty where nothing is barred."""
    starts: Ints
    points: Ints
    """List i is points[starts[i] : starts[i + 1]], with a point once per barred record. For a scan,
    each list must ascend."""


@compile_kernel
def search(
    points: Points,
    tree: Boxes,
    queries: Floats,
    places: Floats,
    barred: BarredRecords,
    unit: float,
    radius: float,
) -> tuple[Floats, Ints]:
    """Search the tree for each of the (dimension, query) `queries`, which have `places` on its axes.

    Distances are multiples of `unit`. With a negative `radius`, return the distance to the nearest record and
    that record. It is the first record on ties, and -1 if all are barred. Otherwise, the second array holds
    the number of records that are nearer than `radius`. Where the boxes rule out too little, it is GIVEN_UP,
    and the distance is the least that was found.
    """
    values, first, factor, cost = points
    centre, scale, shrink, leaves, lows, highs, starts, counts, leading, has_rest, error, patience = tree
    axes, categories, bottom = len(centre), len(cost), len(starts) - 1
    distances, found = np.zeros(queries.shape[1]), np.zeros(queries.shape[1], np.int64)
    if len(barred.split):
        counts = counts.copy()
    query, rough = np.empty(len(queries)), np.empty(leaves.shape[1], np.float32)
    bounds = np.empty((bottom + 1, WIDTH), np.float32)
    pending = np.empty(bottom + 1, np.int64)
    counting, winner, split, pause, resume = radius >= 0, -1, -1, 0, 0
    drift = (axes + categories + 8) * ROUNDING + error

    for q in range(queries.shape[1]):
        if len(barred.split) and barred.split[q] != split:
            _recount(counts, starts, barred, split, 1)
            split, winner = barred.split[q], -1
            _recount(counts, starts, barred, split, -1)

        for d in range(len(queries)):
            query[d] = queries[d, q]
        length = 0.0
        for d in range(axes):
            scaled = (places[d, q] - centre[d]) * scale[d] * shrink
            rough[d] = scaled
            length += scaled * scaled
        for c in range(categories):
            rough[axes + c] = level = query[len(factor) + c]
            rough[axes + categories + c] = cost[c, int(level)] * shrink * shrink
        slack = 3 * (ROUNDING + error) * np.sqrt(length)

        # The last query's winner is a good start where queries are neighbouring cells.
        if counting:
            best = (radius * unit) ** 2
        else:
            best = compute_squared_distance(values, winner, query, factor, cost) if winner >= 0 else np.inf
        limit = _compute_upper_bound(best, shrink, drift, slack)
        sure = max(0.0, radius * unit * shrink * (1 - drift) - slack) ** 2 - UNDERFLOW
        certain = repeat(0.0, WIDTH)

        tier, node, work, allowed = 0, 0, 0, patience if q >= resume else -1.0
        while tier >= 0 and work <= allowed:
            near = _to_boxes(lows, highs, starts[tier] + node, rough, leading, axes, categories)
            store(bounds, tier * WIDTH, near)
            held = load(counts, (starts[tier] + node) * WIDTH, WIDTH)
            pending[tier] = at_most(near, limit) & ~equal(held, 0)

            if tier == bottom - 1:
                # The nearest leaf goes first. To rank the others would cost more than it saves.
                boxes, waiting = near, pending[tier]
                choice = _find_lowest(boxes, waiting)
                while waiting and work <= allowed:
                    leaf = node * WIDTH + find_first_bit(choice)
                    choice = waiting = waiting & ~(choice & -choice)
                    near = _to_records(leaves, leaf, rough, leading, axes, categories)
                    close = at_most(near, limit) & ~(np.int64(leaf == winner // WIDTH) << (winner % WIDTH))
                    done = leading
                    while close and done < axes:
                        near = near + _sum_squares(leaves, leaf, rough, done, min(done + _AXES_AT_ONCE, axes))
                        close &= at_most(near, limit)
                        done += _AXES_AT_ONCE
                    work += done
                    if not close:
                        continue
                    held = load(counts, (starts[bottom] + leaf) * WIDTH, WIDTH)
                    close &= ~equal(held, 0)
                    if counting:
                        surely = at_most(near, sure)
                        if has_rest:  # At the worst, the two rests point in opposite directions.
                            rests = load(leaves, leaf * leaves.shape[1] * WIDTH, WIDTH)
                            surely = at_most(near + rests * (rough[0] * 4), sure)
                        certain = where(surely, certain + held, certain)
                        close &= ~surely
                    while close:
                        lane = find_first_bit(_find_lowest(near, close))
                        close &= ~(1 << lane)
                        point, work = leaf * WIDTH + lane, work + 16 + len(query) // 4
                        squared = compute_squared_distance(values, point, query, factor, cost)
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

        distances[q] = np.sqrt(best) / unit
        if work > allowed:
            found[q] = GIVEN_UP
            if q >= resume:  # The next queries would fare no better, so ever more of them are not tried.
                resume, pause = q + 1 + pause, min(2 * pause + 1, _LONGEST_PAUSE)
        elif counting:
            found[q], pause = found[q] + int(add_lanes(certain)), 0
        else:
            found[q], pause = first[winner] if winner >= 0 else -1, 0
    return distances, found


@inlined
def _find_lowest(near: Singles, among: int) -> int:
    return int(equal(near, find_least(where(among, near, np.inf))) & among)


@inlined
def _compute_upper_bound(squared: float, shrink: float, drift: float, slack: float) -> np.float32:
    """Compute the highest value that a float32 pass can give for a record at this squared distance."""
    return np.float32((np.sqrt(squared) * shrink * (1 + drift) + slack) ** 2 + UNDERFLOW)


@inlined
def compute_squared_distance(
    values: Floats, point: int, query: Floats, factor: Floats, cost: Floats
) -> float:
    # Subtracting before scaling keeps a tie between two records an exact tie.
    total, done, start = 0.0, 0, point * values.shape[1]
    if len(factor) >= 16:  # Eight sums run side by side, in the same way on any processor.
        sums = repeat(0.0, 8)
        while done + 8 <= len(factor):
            gaps = (load(query, done, 8) - load(values, start + done, 8)) * load(factor, done, 8)
            sums = sums + rounded_product(gaps, gaps)
            done += 8
        total = add_lanes(sums)
    for d in range(done, len(factor)):
        total += ((load_item(query, d) - load_item(values, start + d)) * load_item(factor, d)) ** 2
    for c in range(len(cost)):
        ours, theirs = int(query[len(factor) + c]), int(values[point, len(factor) + c])
        total += (cost[c, ours] + cost[c, theirs]) * (ours != theirs)
    return total


@inlined
def _sum_squares(leaves: Numbers, leaf: int, query: Numbers, first: int, end: int) -> Numbers:
    start = leaf * leaves.shape[1] * WIDTH
    total = repeat(leaves.dtype.type(0), WIDTH)
    for d in range(first, end):
        gap = load(leaves, start + d * WIDTH, WIDTH) - load_item(query, d)
        total = total + gap * gap
    return total


@inlined
def add_costs(
    total: Numbers, leaves: Numbers, leaf: int, query: Numbers, axes: int, categories: int
) -> Numbers:
    """Add what the categories contribute to the squared distances. Their rows follow those of the axes."""
    start = leaf * leaves.shape[1] * WIDTH
    for d in range(axes, axes + categories):
        row = d + categories
        same = equal(load(leaves, start + d * WIDTH, WIDTH), load_item(query, d))
        total = where(same, total, total + (load(leaves, start + row * WIDTH, WIDTH) + load_item(query, row)))
    return total


@inlined
def _to_records(
    leaves: Numbers, leaf: int, query: Numbers, leading: int, axes: int, categories: int
) -> Numbers:
    return add_costs(_sum_squares(leaves, leaf, query, 0, leading), leaves, leaf, query, axes, categories)


@inlined
def _to_boxes(
    lows: Singles, highs: Singles, parent: int, query: Singles, leading: int, axes: int, categories: int
) -> Singles:
    start = parent * lows.shape[1] * WIDTH
    total = repeat(np.float32(0), WIDTH)
    for d in range(leading):
        at = start + d * WIDTH
        edge = smaller(larger(load(lows, at, WIDTH), load_item(query, d)), load(highs, at, WIDTH))
        gap = edge - load_item(query, d)
        total = total + gap * gap
    for d in range(axes, axes + categories):
        at, row = start + d * WIDTH, d + categories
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
    leaves: Floats, rows: Floats, counts: Floats, numbers: int, categories: int, chosen: Ints
) -> Floats:
    """Sum the distances from each lane of the `chosen` leaves to all earlier records.

    `rows` is `leaves` as (point, row). Pairs within a leaf are met twice, so they count half.
    """
    sums = np.empty((len(chosen), WIDTH))
    for i in range(len(chosen)):
        total = repeat(0.0, WIDTH)
        for point in range((chosen[i] + 1) * WIDTH):
            share = counts[point] * (0.5 if point >= chosen[i] * WIDTH else 1.0)
            squared = _to_records(leaves, chosen[i], rows[point], numbers, numbers, categories)
            total = total + take_root(squared) * share
        store(sums, i * WIDTH, total * load(counts, chosen[i] * WIDTH, WIDTH))
    return sums
