"""What the kernel reads and writes.

Python fills these tuples with arrays. Inside the kernel each array is a bare pointer, which spares numba the
counting of references and the tests for negative indices. Nothing there checks bounds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from toolbox.tools.methods.kernels.lanes import allocate_aligned

Pointer = Any

step: Callable[[Callable[..., Any]], Any] = njit(
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""Declares a part of the kernel. LLVM inlines it, which compiles much faster than numba's own inlining."""

RADIX_BITS = 11
NETWORK_BITS = 12
BATCH_KEYS = 512
_SPARE = 64  # A vector may reach past the last item.


class Task(NamedTuple):
    """The records and the settings, which all trees of a forest share."""

    values: Pointer
    """The predictors in float64, flat. The two steps lead to the next predictor and to the next record."""
    predictor_step: int
    record_step: int
    ranks: Pointer
    """This and the next two are as `forests.ranks.Ranks` describes them."""
    rank_bits: Pointer
    tie_reach: Pointer
    most_rank_bits: int
    observed: Pointer
    grains: Pointer
    """For each record, the largest power of two that divides its observed value."""
    records: int
    predictors: int
    classes: int
    tried: int
    max_depth: int
    smallest_leaf: int
    smallest_split: int
    is_poisson: bool
    cuts_at_random: bool
    is_exact: bool
    """Whether to give up on a tree in which the order of a sum could make a difference."""
    stopped: Pointer
    """One flag, which another thread may set."""


class Scratch(NamedTuple):
    """The memory of one thread. A record's slot is its position in `members`."""

    members: Pointer
    """The records of each node, side by side. A node lies in one half, and its children in the other."""
    loads: Pointer
    """For each slot, the weight and the weighted value. With over two classes, the second is the class."""
    half: int
    order: Pointer
    """The predictors, in the order that the draws have left them in."""
    constants: Pointer
    """The predictors that are constant in the current node's ancestors, from the root down."""
    random: Pointer
    batch: Pointer
    """The predictors whose candidate splits wait to be scored together."""
    random_cuts: Pointer
    """For each predictor of the batch, its threshold in an extra tree."""
    keys: Pointer
    """The node's records in the order of each predictor of the batch."""
    other_keys: Pointer
    short_keys: Pointer
    bins: Pointer
    gathered: Pointer
    cuts: Pointer
    """For each candidate, the position in `keys` of the first record on its right."""
    left_weights: Pointer
    left_totals: Pointer
    """For each candidate, the `Node.total` of its left side, and later its score."""
    right_totals: Pointer
    class_weights: Pointer
    left_class_weights: Pointer
    neighbours: Pointer
    """For each written node, its record that lies nearest to its parent's threshold."""
    importance: Pointer


def allocate_scratch(task: Task) -> Scratch:
    """Reserve room for all records. The system supplies only the pages that a tree touches."""
    size = task.records + BATCH_KEYS + _SPARE
    return Scratch(
        members=np.empty(2 * size, np.uint32),
        loads=np.empty(4 * size),
        half=size,
        order=np.empty(task.predictors, np.int64),
        constants=np.empty(task.predictors, np.int64),
        random=np.empty(1, np.uint32),
        batch=np.empty(BATCH_KEYS, np.int64),
        random_cuts=np.zeros(BATCH_KEYS),
        keys=np.empty(size, np.int64),
        other_keys=np.empty(size, np.int64),
        short_keys=allocate_aligned((2**NETWORK_BITS + _SPARE,), np.uint32),
        bins=np.empty(2**RADIX_BITS, np.uint32),
        gathered=np.empty(size, np.float32),
        cuts=np.empty(size, np.uint32),
        left_weights=allocate_aligned((size,), np.float64),
        left_totals=allocate_aligned((size,), np.float64),
        right_totals=allocate_aligned((size,), np.float64),
        class_weights=np.empty(task.classes + _SPARE),
        left_class_weights=np.empty(task.classes + _SPARE),
        neighbours=np.empty(2 * size, np.uint32),
        importance=np.empty(task.predictors),
    )


@intrinsic
def as_pointers(_: Any, fields: Any) -> Any:
    """Replace each array in a named tuple by the address of its data. The caller keeps the arrays alive."""
    kinds = [types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind for kind in fields]
    result = types.NamedTuple(kinds, fields.instance_class)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = [builder.extract_value(args[0], i) for i in range(len(fields))]
        for i, kind in enumerate(fields):
            if isinstance(kind, types.Array):
                items[i] = context.make_array(kind)(context, builder, items[i]).data
        return context.make_tuple(builder, result, items)

    return result(fields), generate


@intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """Return a pointer to the item that lies `count` further on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return pointer(pointer, types.int64), generate


@step
def get_value(task: Task, predictor: int, record: int) -> np.float32:
    return np.float32(task.values[predictor * task.predictor_step + record * task.record_step])
