"""Computes sums over all pairs of records, without holding the pairs in memory."""

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.kernels.lanes import compile_kernel

_STEPS = 1024


@compile_kernel
def sum_pairs(
    points: Floats, values: Floats, are_classes: bool, edges: Floats, first: int, step: int
) -> Floats:
    """Sum over the pairs of every `step`-th record with each later record, by bin of distance.

    The three rows of the result are the count, the distance and the squared difference. The points must be
    sorted along their first dimension.
    """
    sums, reach = np.zeros((3, len(edges) - 1)), edges[-1]
    bin_from = np.searchsorted(edges, np.arange(_STEPS + 1) * (reach / _STEPS) * (1 - 1e-9), side="right") - 1
    for i in range(first, len(values), step):
        last = np.searchsorted(points[0], points[0, i] + reach, side="right")
        apart = np.zeros(last - i - 1)
        for axis in points:
            apart += (axis[i + 1 : last] - axis[i]) ** 2
        for j, distance in enumerate(np.sqrt(apart)):
            if 0 < distance < reach:
                at = bin_from[int(distance * (_STEPS / reach))]
                while distance >= edges[at + 1]:
                    at += 1
                gap = values[i + 1 + j] - values[i]
                sums[0, at] += 1
                sums[1, at] += distance
                sums[2, at] += (gap != 0) * 1.0 if are_classes else gap * gap
    return sums
