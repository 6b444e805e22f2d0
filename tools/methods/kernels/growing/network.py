"""A bitonic sorting network on vectors of 32-bit keys. It never branches on the data."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from toolbox.tools.methods.kernels.growing.memory import Pointer, step
from toolbox.tools.methods.kernels.lanes import Lanes, load, store

WIDTH = 16


@step
def sort_by_network(keys: Pointer, count: int, wide_keys: Pointer) -> None:
    """Sort the keys, whose last vector is filled up with the highest key, and copy them to 64 bits.

    Each vector is sorted, and then sorted runs merge in pairs. Vectors past the end would never move.
    """
    for at in range(0, count, WIDTH):
        store(keys, at, _sort_lanes(load(keys, at, WIDTH)))
    run = WIDTH
    while run < count:
        upper = run
        while upper < count:
            lower = upper ^ (2 * run - WIDTH)
            low, high = _order_pairs(load(keys, lower, WIDTH), _reverse(load(keys, upper, WIDTH)))
            store(keys, lower, low)
            store(keys, upper, _reverse(high))
            upper = (upper + WIDTH) | run
        distance = run >> 1
        while distance >= WIDTH:
            upper = distance
            while upper < count:
                low, high = _order_pairs(load(keys, upper - distance, WIDTH), load(keys, upper, WIDTH))
                store(keys, upper - distance, low)
                store(keys, upper, high)
                upper = (upper + WIDTH) | distance
            distance >>= 1
        for at in range(0, count, WIDTH):
            store(keys, at, _merge_lanes(load(keys, at, WIDTH)))
        run *= 2
    for at in range(0, count, WIDTH):
        store(wide_keys, at, _widen(load(keys, at, WIDTH)))


def _pick_lanes(builder: Any, first: Any, second: Any, source: Callable[[int], int]) -> Any:
    """Fill each lane from its source. The lanes of `second` are counted after those of `first`."""
    sources = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [source(lane) for lane in range(WIDTH)])
    return builder.shuffle_vector(first, second, sources)


def _emit_order(builder: Any, a: Any, b: Any) -> tuple[Any, Any]:
    is_less = builder.icmp_unsigned("<", a, b)
    return builder.select(is_less, a, b), builder.select(is_less, b, a)


def _emit_exchange(builder: Any, keys: Any, flip: int) -> Any:
    """Put each lane in order with the lane whose number differs from its own in the bits of `flip`."""
    low, high = _emit_order(builder, keys, _pick_lanes(builder, keys, keys, lambda lane: lane ^ flip))
    return _pick_lanes(builder, low, high, lambda lane: lane if lane < lane ^ flip else lane + WIDTH)


def _make_network(*flips: int) -> Any:
    @intrinsic
    def network(_: Any, keys: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            ordered = args[0]
            for flip in flips:
                ordered = _emit_exchange(builder, ordered, flip)
            return ordered

        return keys(keys), generate

    return network


_sort_lanes = _make_network(1, 3, 1, 7, 2, 1, 15, 4, 2, 1)
_merge_lanes = _make_network(8, 4, 2, 1)


@intrinsic
def _reverse(_: Any, keys: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _pick_lanes(builder, args[0], args[0], lambda lane: WIDTH - 1 - lane)

    return keys(keys), generate


@intrinsic
def _widen(_: Any, keys: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(args[0], ir.VectorType(ir.IntType(64), WIDTH))

    return Lanes(types.int64, WIDTH)(keys), generate


@intrinsic
def _order_pairs(_: Any, a: Any, b: Any) -> Any:
    """Return the lower and the higher key of each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, _emit_order(builder, *args))

    return types.UniTuple(a, 2)(a, b), generate
