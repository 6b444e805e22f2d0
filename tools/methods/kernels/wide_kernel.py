"""The nearest-record kernels for many dimensions: sketches for the tree, and a scan of all records."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints, Singles
from toolbox.tools.methods.kernels.lanes import (
    add_pair_products,
    as_singles,
    at_most,
    compile_kernel,
    find_first_bit,
    inlined,
    larger,
    load,
    load_item,
    repeat,
    store,
    take_root,
)
from toolbox.tools.methods.kernels.nearest_kernel import (
    ROUNDING,
    UNDERFLOW,
    WIDTH,
    BarredRecords,
    Points,
    add_costs,
    compute_squared_distance,
)

FAR = 1e15
"""Scaled numbers are clipped to this, so that their squares fit float32. Records reach at most 1."""
UNIT = 2**15 - 1
"""The length of a direction in 16 bits."""
_QUERIES_AT_ONCE = 128


@compile_kernel
def draw_sketches(
    queries: Floats, centre: Floats, factor: Floats, axes: Floats, scaled: Floats, sketches: Floats
) -> None:
    """Write the length of the rest of each query to `sketches`, and then its place on each of the `axes`.

    `scaled` is scratch, as (number, lane). The axes are even in number, and `sketches` has whole lanes.
    """
    count, stride = queries.shape[1], sketches.shape[1]
    for start in range(0, count, WIDTH):
        rest = repeat(0.0, WIDTH)
        for d in range(len(centre)):
            middle, weight = centre[d], factor[d]
            for lane in range(np.uint64(min(WIDTH, count - start))):
                number = (load_item(queries, d * count + start + np.int64(lane)) - middle) * weight
                scaled[np.uint64(d), lane] = min(max(number, -FAR), FAR)
            numbers = load(scaled, d * WIDTH, WIDTH)
            rest = rest + numbers * numbers
        for axis in range(0, len(axes), 2):
            one = other = repeat(0.0, WIDTH)
            for d in range(len(centre)):
                numbers = load(scaled, d * WIDTH, WIDTH)
                one = one + numbers * load_item(axes, axis * len(centre) + d)
                other = other + numbers * load_item(axes, (axis + 1) * len(centre) + d)
            store(sketches, (axis + 1) * stride + start, one)
            store(sketches, (axis + 2) * stride + start, other)
            rest = rest - one * one - other * other
        store(sketches, start, take_root(larger(rest, 0.0)))


class Directions(NamedTuple):
    """Rows as a length and a direction. Records are (leaf, item, lane), and queries (query, item)."""

    pairs: NDArray[np.int32]
    """The direction in int16, two dimensions to an item."""
    figures: Singles
    """The squared length, the length per unit of `pairs`, each category, and each category's cost."""


@compile_kernel
def scan(
    points: Points,
    records: Directions,
    counts: Floats,
    shrink: float,
    queries: Floats,
    asked: Directions,
    reach: Floats,
    barred: BarredRecords,
    unit: float,
    radius: float,
) -> tuple[Floats, Ints]:
    """Answer as `search` does, for (query, dimension) `queries`, by going through all records.

    No record beyond the `reach` of a query is looked at. `asked` must be padded to a multiple of 4 queries.
    """
    values, first, factor, cost = points
    count, counting, (leaves, figures) = len(queries), radius >= 0, records
    # Rounding moves each direction by at most `moved`, so a dot product is off by at most `margin`.
    moved = np.sqrt(len(factor)) / 2
    margin, error = 2 * UNIT * moved + moved * moved, 4 * (len(cost) + 16) * ROUNDING
    best = np.full(count, np.inf)
    limits, found = np.empty(count, np.float32), np.empty(count, np.int64)
    cursors, ends = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for q in range(count):
        limits[q] = (reach[q] * unit * shrink) ** 2 * (1 + error) + UNDERFLOW
        found[q] = 0 if counting else -1
        if len(barred.split):
            cursors[q], ends[q] = barred.starts[barred.split[q]], barred.starts[barred.split[q] + 1]
    sure = (radius * unit * shrink) ** 2 * (1 - error) - UNDERFLOW
    products = np.empty((_QUERIES_AT_ONCE, WIDTH), np.int32)

    for start in range(0, count, _QUERIES_AT_ONCE):
        end = min(start + _QUERIES_AT_ONCE, count)
        for leaf in range(len(leaves)):
            _multiply(leaves, leaf, asked.pairs, start, end, products)
            squares = load(figures, leaf * figures.shape[1] * WIDTH, WIDTH)
            steps = load(figures, (leaf * figures.shape[1] + 1) * WIDTH, WIDTH) * 2
            for q in range(start, end):
                own = asked.figures[q]
                both, scale = squares + load_item(own, 0), steps * load_item(own, 1)
                shared = (as_singles(load(products, (q - start) * WIDTH, WIDTH)) + margin) * scale
                near = add_costs(both * (1 - error) - shared, figures, leaf, own, 2, len(cost))
                close = at_most(near, load_item(limits, q))
                if not close:
                    continue
                surely = at_most(near + both * (2 * error) + scale * (2 * margin), sure) if counting else 0
                while close:
                    lane = find_first_bit(close)
                    close &= close - 1
                    point = leaf * WIDTH + lane
                    held = int(counts[point])
                    while cursors[q] < ends[q] and barred.points[cursors[q]] <= point:
                        held -= barred.points[cursors[q]] == point
                        cursors[q] += 1
                    if not held or surely >> lane & 1:
                        found[q] += held
                        continue
                    squared = compute_squared_distance(values, point, queries[q], factor, cost)
                    if counting:
                        found[q] += held * (np.sqrt(squared) / unit < radius)
                    elif squared < best[q] or (
                        squared == best[q] and (found[q] < 0 or first[point] < found[q])
                    ):
                        best[q], found[q] = squared, first[point]
                        limits[q] = min(limits[q], squared * shrink * shrink * (1 + error) + UNDERFLOW)
                        close &= at_most(near, limits[q])
    for q in range(count):
        best[q] = np.sqrt(best[q]) / unit
    return best, found


@inlined
def _multiply(
    leaves: NDArray[np.int32],
    leaf: int,
    queries: NDArray[np.int32],
    start: int,
    end: int,
    products: NDArray[np.int32],
) -> None:
    """Write the dot products of a leaf with some queries. Four queries share each load of the leaf."""
    pairs = queries.shape[1]
    for q in range(start, end, 4):
        a = b = c = d = repeat(np.int32(0), WIDTH)
        for pair in range(pairs):
            lanes, at = load(leaves, (leaf * pairs + pair) * WIDTH, WIDTH), q * pairs + pair
            a = add_pair_products(a, lanes, load_item(queries, at))
            b = add_pair_products(b, lanes, load_item(queries, at + pairs))
            c = add_pair_products(c, lanes, load_item(queries, at + 2 * pairs))
            d = add_pair_products(d, lanes, load_item(queries, at + 3 * pairs))
        at = (q - start) * WIDTH
        store(products, at, a)
        store(products, at + WIDTH, b)
        store(products, at + 2 * WIDTH, c)
        store(products, at + 3 * WIDTH, d)
