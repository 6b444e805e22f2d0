"""Computes exact distances to marked cells on a plane, for one window at a time.

Along a row, each column's nearest mark gives a parabola of squared distances, and the answer is their
lower envelope (Felzenszwalb and Huttenlocher, 2012).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Ints
from toolbox.tools.methods.kernels.lanes import compile_kernel


class Marks:
    """Marked cells, sorted by column and row."""

    def __init__(self, rows: Ints, columns: Ints, cell_height: float, cell_width: float) -> None:
        order = np.lexsort((rows, columns))
        self.columns, starts = np.unique(columns[order], return_index=True)
        self.rows, self.starts = rows[order], np.append(starts, len(rows))
        self.cell = float(cell_height), float(cell_width)

    def distances(self, top: int, left: int, height: int, width: int) -> NDArray[np.float64]:
        found = np.empty((height, width))
        _fill(
            found, top, left, self.rows, self.columns, self.starts, self.cell[0] / self.cell[1], self.cell[1]
        )
        return found


@compile_kernel
def _find_candidates(
    shape: Any, top: int, left: int, rows: Any, columns: Any, starts: Any, aspect: float
) -> Any:
    """Find the columns that can hold the nearest mark of a cell in the window.

    For each, also return its last mark above the window, or its first mark if none is above.
    """
    bottom, right = top + shape[0] - 1, left + shape[1] - 1
    marks, least, reach = np.empty_like(columns), np.full(len(columns), np.inf), np.inf
    for i, column in enumerate(columns):
        below = starts[i] + np.searchsorted(rows[starts[i] : starts[i + 1]], top)
        marks[i] = max(below - 1, starts[i])
        for row in rows[marks[i] : min(below + 1, starts[i + 1])]:
            near = (aspect * max(top - row, row - bottom, 0)) ** 2 + max(
                left - column, column - right, 0
            ) ** 2
            far = (aspect * max(row - top, bottom - row)) ** 2 + max(column - left, right - column) ** 2
            least[i], reach = min(least[i], near), min(reach, far)
    kept = np.flatnonzero(least <= reach)
    return kept, marks[kept]


@compile_kernel
def _fill(
    found: Any, top: int, left: int, rows: Any, columns: Any, starts: Any, aspect: float, cell_width: float
) -> None:
    kept, marks = _find_candidates(found.shape, top, left, rows, columns, starts, aspect)
    apex, lift, begins = np.empty(len(kept)), np.empty(len(kept)), np.empty(len(kept) + 1)
    for y in range(found.shape[0]):
        row, last = top + y, -1
        for k, i in enumerate(kept):
            while marks[k] + 1 < starts[i + 1] and rows[marks[k] + 1] - row < row - rows[marks[k]]:
                marks[k] += 1
            x, squared, crossing = float(columns[i] - left), (aspect * (rows[marks[k]] - row)) ** 2, -np.inf
            while last >= 0:
                crossing = (x + apex[last] + (squared - lift[last]) / (x - apex[last])) / 2
                if crossing > begins[last]:
                    break
                last -= 1
            last += 1
            apex[last], lift[last], begins[last] = x, squared, crossing if last else -np.inf
        begins[last + 1], k = np.inf, 0
        for x in range(found.shape[1]):
            while begins[k + 1] < x:
                k += 1
            found[y, x] = cell_width * np.sqrt((x - apex[k]) ** 2 + lift[k])
