"""Puts the records of a node in order for one predictor.

A key has a record's rank in its high bits, and its position in the node in its low bits. A split may lie
wherever the rank changes.
"""

import numpy as np

from toolbox.tools.methods.kernels.growing import RESOLUTION
from toolbox.tools.methods.kernels.growing.draws import draw_between
from toolbox.tools.methods.kernels.growing.memory import (
    NETWORK_BITS,
    RADIX_BITS,
    Pointer,
    Scratch,
    Task,
    get_value,
    skip,
    step,
)
from toolbox.tools.methods.kernels.growing.network import WIDTH, sort_by_network
from toolbox.tools.methods.kernels.growing.nodes import Node
from toolbox.tools.methods.kernels.lanes import repeat, store

_FEW = 8
_HIGHEST_KEY = np.uint32(2**32 - 1)
_LONG = 32


@step
def count_position_bits(task: Task, node: Node) -> int:
    """Count the low bits of a key. The network takes keys of 32 bits, and larger nodes have keys of 64."""
    bits = min(NETWORK_BITS, 32 - task.most_rank_bits)
    return bits if node.size <= 1 << bits and not task.cuts_at_random else _LONG


@step
def get_record(task: Task, scratch: Scratch, node: Node, key: int) -> int:
    return int(np.int64(scratch.members[node.start + (key & (1 << count_position_bits(task, node)) - 1)]))


@step
def order_records(task: Task, scratch: Scratch, node: Node, batched: int) -> bool:
    """Write the keys for one predictor of the batch, and tell whether it varies in the node."""
    predictor, keys = scratch.batch[batched], skip(scratch.keys, batched * node.size)
    if task.cuts_at_random:
        scratch.random_cuts[batched] = _cut_at_random(task, scratch, node, predictor, keys)
        return not np.isnan(scratch.random_cuts[batched])
    _sort_by_rank(task, scratch, node, predictor, keys)
    return not are_tied(task, scratch, node, predictor, keys[0], keys[node.size - 1])


@step
def are_tied(task: Task, scratch: Scratch, node: Node, predictor: int, lower: int, upper: int) -> bool:
    """Tell whether the records of two keys are too close to split. Their ranks settle nearly every case."""
    shift = count_position_bits(task, node)
    apart = (upper >> shift) - (lower >> shift)
    if apart == 0 or apart > task.tie_reach[predictor]:
        return bool(apart == 0)
    low = get_value(task, predictor, get_record(task, scratch, node, lower))
    return bool(get_value(task, predictor, get_record(task, scratch, node, upper)) <= low + RESOLUTION)


@step
def _sort_by_rank(task: Task, scratch: Scratch, node: Node, predictor: int, keys: Pointer) -> None:
    members, ranks = skip(scratch.members, node.start), skip(task.ranks, predictor * task.records)
    shift, short_keys = count_position_bits(task, node), scratch.short_keys
    if shift == _LONG:
        _sort_by_radix(scratch, members, node.size, ranks, task.rank_bits[predictor], keys)
        return
    store(short_keys, (node.size - 1) // WIDTH * WIDTH, repeat(_HIGHEST_KEY, WIDTH))
    for i in range(node.size):
        short_keys[i] = np.int64(ranks[members[i]]) << shift | i
    if node.size > _FEW:
        sort_by_network(short_keys, node.size, keys)
        return
    for i in range(node.size):
        lower_keys = 0
        for j in range(_FEW):
            lower_keys += short_keys[j] < short_keys[i]
        keys[lower_keys] = short_keys[i]


@step
def _sort_by_radix(
    scratch: Scratch, members: Pointer, count: int, ranks: Pointer, rank_bits: int, keys: Pointer
) -> None:
    other, bins = scratch.other_keys, scratch.bins
    passes = max(1, (rank_bits + RADIX_BITS - 1) // RADIX_BITS)
    if passes % 2:  # Each pass changes sides, and the last must end in `keys`.
        keys, other = other, keys
    for i in range(count):
        keys[i] = np.int64(ranks[members[i]]) << _LONG | i
    digit_bits = (rank_bits + passes - 1) // passes
    mask = (1 << digit_bits) - 1
    for digit in range(passes):
        shift = _LONG + digit * digit_bits
        for i in range(mask + 1):
            bins[i] = 0
        for i in range(count):
            bins[keys[i] >> shift & mask] += 1
        start = 0
        for i in range(mask + 1):
            bins[i], start = start, start + bins[i]
        for i in range(count):
            key = keys[i]
            place = bins[key >> shift & mask]
            bins[key >> shift & mask] = place + 1
            other[place] = key
        keys, other = other, keys


@step
def _cut_at_random(task: Task, scratch: Scratch, node: Node, predictor: int, keys: Pointer) -> float:
    """Draw a threshold, and give the ranks 0 and 1 to its two sides. A constant predictor gives NaN."""
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for i in range(node.size):
        scratch.gathered[i] = value = get_value(task, predictor, scratch.members[node.start + i])
        low, high = min(low, value), max(high, value)
    if high <= low + RESOLUTION:
        return np.nan
    threshold = draw_between(scratch, np.float64(low), np.float64(high))
    if threshold == high:
        threshold = np.float64(low)
    left, right = 0, node.size - 1
    for i in range(node.size):
        goes_right = int(scratch.gathered[i] > threshold)
        keys[left] = keys[right] = goes_right << _LONG | i
        left, right = left + 1 - goes_right, right - goes_right
    return float(threshold)
