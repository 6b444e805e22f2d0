"""Fixed-width vectors for numba kernels.

LLVM lowers each operation for the processor it compiles on, so one kernel serves AVX-512, AVX2 and
NEON. A comparison gives an integer with one bit per lane. Nothing here checks bounds.

numba's disk cache watches only the file of the cached kernel: after an edit here, delete the
`*.nbi` files beside it.
"""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike, NDArray

inlined: Callable[[Callable[..., Any]], Any] = njit(inline="always", error_model="numpy")

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def compile_kernel(function: Callable[..., Any]) -> Any:
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # where no folder can be written to, each process compiles it again
        compiled.enable_caching()
    return compiled


class Lanes(types.Type):
    """The numba type of `width` numbers that are worked on at once."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _has_feature(context: Any, name: str) -> bool:
    return f"+{name}" in context.codegen().magic_tuple()[2].split(",")


def _take_lanes(builder: Any, vector: Any, positions: range) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(positions))(list(positions)))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    """Return the value itself if it is a vector, and otherwise a vector with it in every lane."""
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, lanes.dtype), _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes.width), None))


def _compute_address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    data = args[0]
    if not isinstance(signature.args[0], types.CPointer):
        data = context.make_array(signature.args[0])(context, builder, data).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(target).as_pointer())


def _call(builder: Any, name: str, lanes: Lanes, result: Any, *args: Any) -> Any:
    declared = ir.FunctionType(result, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{lanes.width}f{lanes.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, full_name), args)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """Load `array.ravel()[start : start + width]` from a C-ordered array."""
    lanes = Lanes(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_compute_address(context, builder, signature, args, lanes), align=1)

    return lanes(array, start, width), generate


@intrinsic
def load_item(_: Any, array: Any, start: Any) -> Any:
    """Load `array.ravel()[start]`, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_compute_address(context, builder, signature, args, array.dtype))

    return array.dtype(array, start), generate


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _compute_address(context, builder, signature, args, lanes), align=1)

    return types.void(array, start, lanes), generate


@intrinsic
def store_chosen(_: Any, array: Any, start: Any, lanes: Any, bits: Any) -> Any:
    """Store the int64 lanes whose bits are set one after another, and return the position after them.

    The array needs room for all lanes, as what follows the chosen ones is overwritten.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, chosen = args[2], builder.trunc(args[3], ir.IntType(lanes.width))
        if _has_feature(context, "avx512f"):
            mask = builder.bitcast(chosen, ir.VectorType(ir.IntType(1), lanes.width))
            declared = ir.FunctionType(vector.type, [vector.type, mask.type, vector.type])
            name = f"llvm.experimental.vector.compress.v{lanes.width}i64"
            compress = cgutils.get_or_insert_function(builder.module, declared, name)
            packed = builder.call(compress, [vector, mask, vector])
            builder.store(packed, _compute_address(context, builder, signature, args, lanes), align=1)
            return builder.add(args[1], builder.zext(builder.ctpop(chosen), _I64))
        end = args[1]
        for lane in range(lanes.width):
            address = _compute_address(context, builder, signature, (args[0], end), lanes.dtype)
            builder.store(builder.extract_element(vector, _I32(lane)), address)
            end = builder.add(end, builder.and_(builder.lshr(args[3], _I64(lane)), _I64(1)))
        return end

    return types.int64(array, types.int64, lanes, types.int64), generate


@intrinsic(prefer_literal=True)
def repeat(_: Any, number: Any, width: Any) -> Any:
    lanes = Lanes(types.unliteral(number), width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], number, lanes)

    return lanes(number, width), generate


def _make_binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an operation whose first operand is a vector, and whose second is a vector or a number."""

    @intrinsic
    def operation(_: Any, lanes: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, args[0], _as_vector(context, builder, args[1], other, lanes))

        return lanes(lanes, other), generate

    return operation


def _make_comparison(sign: str) -> Any:
    @intrinsic
    def comparison(_: Any, lanes: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            compare = builder.icmp_signed if lanes.dtype in types.integer_domain else builder.fcmp_ordered
            both = args[0], _as_vector(context, builder, args[1], other, lanes)
            # Without mask registers, the bits of more than 16 lanes are gathered by slow shuffles.
            width = lanes.width if _has_feature(context, "avx512f") else min(lanes.width, 16)
            bits = _I64(0)
            for first in range(0, lanes.width, width):
                truths = compare(sign, *(_take_lanes(builder, v, range(first, first + width)) for v in both))
                part = builder.zext(builder.bitcast(truths, ir.IntType(width)), _I64)
                bits = builder.or_(bits, builder.shl(part, _I64(first)))
            return bits

        return types.int64(lanes, other), generate

    return comparison


def _make_extreme(sign: str) -> Any:
    return _make_binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b))


at_most, equal = _make_comparison("<="), _make_comparison("==")
larger, smaller = _make_extreme(">"), _make_extreme("<")


def _define(symbol: Any, for_floats: str = "", for_integers: str = "") -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        if isinstance(a.type.element, ir.IntType):
            return getattr(builder, for_integers)(a, b)
        # `contract` allows fused multiply-adds; it never reorders a sum.
        return getattr(builder, for_floats)(a, b, flags=["contract"])

    operation = _make_binary(emit)
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if isinstance(a, Lanes) else None)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.and_, for_integers="and_")

rounded_product = _make_binary(lambda builder, a, b: builder.fmul(a, b))
"""A product that is never fused with the sum that follows it."""


@intrinsic
def where(_: Any, bits: Any, chosen: Any, other: Any) -> Any:
    """Take each lane from `chosen` if its bit is set, and otherwise from `other`, which may be a number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = builder.trunc(args[0], ir.IntType(chosen.width))
        mask = builder.bitcast(narrow, ir.VectorType(ir.IntType(1), chosen.width))
        return builder.select(mask, args[1], _as_vector(context, builder, args[2], other, chosen))

    return chosen(types.int64, chosen, other), generate


@intrinsic
def take_root(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "sqrt", lanes, args[0].type, args[0])

    return lanes(lanes), generate


@intrinsic
def find_least(_: Any, lanes: Any) -> Any:
    """Find the lowest value among the lanes. No lane may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lowest = _call(builder, "vector.reduce.fmin", lanes, args[0].type.element, args[0])
        lowest.fastmath.add("nnan")
        return lowest

    return lanes.dtype(lanes), generate


@intrinsic
def add_lanes(_: Any, lanes: Any) -> Any:
    """Add up the lanes, from the first to the last."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        return _call(builder, "vector.reduce.fadd", lanes, element, element(-0.0), args[0])

    return lanes.dtype(lanes), generate


@intrinsic
def add_pair_products(_: Any, total: Any, pairs: Any, pair: Any) -> Any:
    """Add to each int32 lane of `total` the dot product of two pairs of int16, each packed in an int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = 2 * total.width
        narrow, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(_I32, count)
        packed = args[1], _as_vector(context, builder, args[2], pair, pairs)
        products = builder.mul(*(builder.sext(builder.bitcast(vector, narrow), wide) for vector in packed))
        even, odd = (_take_lanes(builder, products, range(start, count, 2)) for start in (0, 1))
        return builder.add(args[0], builder.add(even, odd))  # On x86, all this becomes one or two steps.

    return total(total, pairs, pair), generate


@intrinsic
def as_singles(_: Any, whole: Any) -> Any:
    """Convert lanes of whole numbers to float32."""
    lanes = Lanes(types.float32, whole.width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(lanes))

    return lanes(whole), generate


@intrinsic
def find_first_bit(_: Any, bits: Any) -> Any:
    """Find the position of the lowest set bit. At least one bit must be set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start to bring `array.ravel()[start]` into the cache. Any `start` is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _compute_address(context, builder, signature, args, types.uint8)
        declared = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, start), generate


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Allocate zeros that start on a cache line. A vector that straddles two lines loads at half speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
