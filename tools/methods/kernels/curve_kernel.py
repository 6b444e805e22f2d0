"""Adds up piecewise cubic curves, without a column for each spline."""

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.lanes import compile_kernel

_ROWS = 512  # The sums of this many rows stay in the processor's cache from one predictor to the next.


@compile_kernel
def add_curves(
    starts: Ints, edges: Floats, widths: Floats, cubics: Floats, values: Floats, sums: Floats
) -> None:
    """Add each predictor's curve to `sums`. `Curves` describes the arrays."""
    pieces, places = np.empty(_ROWS, np.uint64), np.empty(_ROWS)
    for first in range(0, values.shape[1], _ROWS):
        for j in range(len(values)):
            own = values[j, first : first + _ROWS]
            pieces[:] = starts[j]
            left = starts[j + 1] - starts[j]
            while left > 1:  # All rows take each step of the binary search together, so nothing branches.
                half = np.uint64(left // 2)
                for i in range(len(own)):
                    pieces[i] += half * np.uint64(edges[pieces[i] + half] <= own[i])
                left -= left // 2
            for i in range(len(own)):
                places[i] = min(max((own[i] - edges[pieces[i]]) / widths[pieces[i]], 0.0), 1.0)
            for output in range(len(sums)):
                c, total = cubics[output], sums[output, first : first + _ROWS]
                for i in range(len(own)):
                    p, u = pieces[i], places[i]
                    total[i] += c[p, 0] + u * (c[p, 1] + u * (c[p, 2] + u * c[p, 3]))
