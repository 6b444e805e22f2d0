"""Two lower bounds of the distance, for records with many numbers. Both only rule records out."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.lanes import allocate_aligned
from toolbox.tools.methods.kernels.nearest_kernel import WIDTH, BarredRecords, Points
from toolbox.tools.methods.kernels.wide_kernel import FAR, UNIT, Directions, draw_sketches, scan
from toolbox.tools.methods.nearest.layout import align_arrays, arrange_in_lanes, list_category_rows

_MOST_AXES = 48
_SAMPLE = 2000  # records; any axes give the exact result, so good ones will do


class Sketcher:
    """Sketches a row by its place on the leading principal axes, and the length of the rest.

    Two sketches are never farther apart than their rows. With correlated numbers they are nearly as far, and
    their first few axes tell most of it. Numbers count as (number - centre) * factor.
    """

    def __init__(self, numbers: Floats, centre: Floats, factor: Floats) -> None:
        self._centre, self._factor = centre, factor
        sample = (numbers[:, :: 1 + numbers.shape[1] // _SAMPLE].T - centre) * factor
        axes = _find_principal_axes(sample - sample.mean(axis=0))
        self.has_rest = len(axes) < len(centre)
        self._axes = np.ascontiguousarray(np.pad(axes, [(0, len(axes) % 2), (0, 0)]))
        self._rows = slice(0 if self.has_rest else 1, 1 + len(axes))
        # The rest is the root of a difference of squares, so its error is the root of theirs.
        skew = np.linalg.norm(axes @ axes.T - np.eye(len(axes)))
        self.error = 2 * float(np.sqrt(skew + 4 * axes.size * np.finfo(np.float64).eps))

    def sketch(self, rows: Floats) -> Floats:
        """Sketch (dimension, row) `rows` as (axis, row), with spare columns at the end."""
        count = rows.shape[1]
        sketches = np.empty((1 + len(self._axes), count + -count % WIDTH + 8))
        scratch = allocate_aligned((len(self._centre), WIDTH), np.float64)
        draw_sketches(rows, self._centre, self._factor, self._axes, scratch, sketches)
        return sketches[self._rows]


def _find_principal_axes(sample: Floats) -> Floats:
    """Estimate the leading axes of a centred (row, number) sample, as rows with the widest first."""
    # Subspace iteration takes little time also with thousands of numbers, unlike a full decomposition.
    basis = np.random.default_rng(0).normal(size=(sample.shape[1], min(_MOST_AXES, sample.shape[1])))
    for _ in range(4):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    places = sample @ basis
    axes: Floats = (basis @ np.linalg.eigh(places.T @ places)[1]).T[::-1]
    return axes


class Scanner:
    """Compares a query with every record, by dot products of their directions in 16 bits."""

    def __init__(self, points: Points, counts: Floats, centre: Floats, shrink: float) -> None:
        self._points, self._counts, self._centre, self._shrink = points, counts, centre, shrink
        pairs, figures = self._find_directions(points.values)
        self._records = Directions(arrange_in_lanes(pairs, np.int32), arrange_in_lanes(figures, np.float32))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _records=align_arrays(state["_records"]))

    def scan(
        self, queries: Floats, reach: Floats, barred: BarredRecords, unit: float, radius: float
    ) -> tuple[Floats, Ints]:
        """Answer (query, dimension) `queries` as the tree would, from the records within their `reach`."""
        asked = self._find_directions(np.pad(queries, [(0, -len(queries) % 4), (0, 0)]))
        known = self._points, self._records, self._counts, self._shrink
        distances, found = scan(*known, queries, asked, reach, barred, unit, radius)
        return distances, found

    def _find_directions(self, rows: Floats) -> Directions:
        numbers = len(self._centre)
        with np.errstate(over="ignore"):
            scaled = (rows[:, :numbers] - self._centre) * (self._points.factor * self._shrink)
        np.clip(scaled, -FAR, FAR, out=scaled)
        squares = np.einsum("ij,ij->i", scaled, scaled)
        steps = np.maximum(np.sqrt(squares), 1e-100) / UNIT
        whole = np.zeros((len(rows), numbers + numbers % 2), np.int16)
        scaled /= steps[:, None]
        whole[:, :numbers] = np.rint(scaled, out=scaled)
        figures = np.vstack([squares, steps, *list_category_rows(rows.T, self._points.cost, self._shrink)])
        return Directions(whole.view(np.int32), np.ascontiguousarray(figures.T, np.float32))
