"""A fitted additive model as plain arrays."""

from dataclasses import dataclass

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.additive.links import Link, Linked

POWERS = 4


@dataclass(frozen=True, eq=False)
class Curves(Linked):
    """A curve for each predictor and output, made of cubic pieces. It is level beyond its ends."""

    link: Link
    baseline: Floats
    starts: Ints
    """The first piece of each predictor, and then the number of all pieces."""
    edges: Floats
    """The value at which each piece begins."""
    widths: Floats
    cubics: Floats
    """As (output, piece, power), for a variable that runs from 0 to 1 across the piece."""

    def sum_curves(self, values: Floats) -> Floats:
        """Return (output, row) sums for (predictor, row) values."""
        return self._add(self.starts, values, self.baseline)

    def measure_spread(self, values: Floats, weights: Floats | None) -> Floats:
        """Measure the standard deviation of each predictor's curves over some rows."""
        variances = []
        for j in range(len(values)):
            terms = self._add(self.starts[j : j + 2], values[j : j + 1], 0 * self.baseline)
            terms -= terms[:, :1].copy()  # A level curve then gives exactly 0.
            terms -= np.average(terms, axis=1, weights=weights, keepdims=True)
            variances.append(np.average(terms**2, axis=1, weights=weights).sum())
        return np.sqrt(variances)

    def is_sound(self) -> bool:
        """Check that the kernel will stay in bounds, and that the pieces are in order."""
        starts = self.starts
        return bool(
            starts[0] == 0
            and starts[-1] == len(self.edges)
            and (starts[1:] > starts[:-1]).all()
            and (self.widths > 0).all()
            and all((np.diff(own) > 0).all() for own in np.split(self.edges, starts[1:-1]))
        )

    def _add(self, starts: Ints, values: Floats, baseline: Floats) -> Floats:
        from toolbox.tools.methods.kernels.curve_kernel import add_curves

        # Numba would compile the kernel once more for an array that is read-only.
        values = np.require(values, np.float64, ["C", "W"])
        sums = np.repeat(baseline[:, None], values.shape[1], axis=1)
        add_curves(starts, self.edges, self.widths, self.cubics, values, sums)
        return sums
