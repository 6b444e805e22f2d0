"""Keeps points that lie apart, in time that does not depend on how dense they are."""

import numpy as np

from toolbox.array_types import Floats, Ints, Truths
from toolbox.tools.methods.kernels.lanes import compile_kernel

_MIX = 0x2545F4914F6CDD1D
_MOST_BOXES = 2.0**40  # along one axis, so that rounding cannot move a point by a whole box


@compile_kernel
def keep_apart(points: Floats, groups: Ints, distance: float) -> Truths:
    """Go through (point, dimension) in order, and keep each unless a kept one of its group is too near.

    Only the kept points are filed, in boxes that are over twice the distance wide. So a box holds few, and
    along each axis only the nearer of the two neighbouring boxes can matter. Boxes share a hash table.
    """
    count, dimensions = points.shape
    side = max(2.01 * distance, np.abs(points).max() / _MOST_BOXES)
    bits = int(np.log2(count)) + 2
    latest, earlier = np.full(1 << bits, -1, np.int32), np.empty(count, np.int32)
    is_kept, boxes = np.zeros(count, np.bool_), np.empty((dimensions, 2), np.int64)
    for i in range(count):
        for axis in range(dimensions):
            position = points[i, axis] / side
            own = int(np.floor(position))
            boxes[axis, 0], boxes[axis, 1] = own, own + (1 if position - own > 0.5 else -1)
        is_free, home = True, 0
        for corner in range(1 << dimensions):
            key = groups[i] * _MIX
            for axis in range(dimensions):
                key = ((key ^ (key >> 29)) + boxes[axis, corner >> axis & 1]) * _MIX
            slot = key >> (64 - bits) & ((1 << bits) - 1)
            home = home if corner else slot
            other = latest[slot]
            while is_free and other >= 0:
                squares = 0.0
                for axis in range(dimensions):
                    squares += ((points[i, axis] - points[other, axis]) / distance) ** 2
                is_free = squares >= 1 or groups[other] != groups[i]
                other = earlier[other]
            if not is_free:
                break
        if is_free:
            is_kept[i], earlier[i], latest[home] = True, latest[home], i
    return is_kept
