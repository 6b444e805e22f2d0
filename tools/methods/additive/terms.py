"""The columns that stand for one predictor in a linear model, and the curve that their coefficients make."""

from math import factorial
from typing import NamedTuple, Protocol

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.additive.curves import POWERS


class Pieces(NamedTuple):
    """One predictor's part of `Curves`."""

    edges: Floats
    widths: Floats
    cubics: Floats


class Term(Protocol):
    size: int
    """The number of its columns."""

    def expand(self, values: Floats) -> Floats:
        """Return the (record, column) numbers for a predictor's values."""

    def make_pieces(self, coefficients: Floats) -> Pieces:
        """Turn (output, column) coefficients into a curve."""


class Levels:
    """A column of 0 and 1 for each level. The values are positions of levels, with -1 for an unseen one."""

    def __init__(self, count: int) -> None:
        self.size = count

    def expand(self, values: Floats) -> Floats:
        return (values[:, None] == np.arange(self.size)) * 1.0

    def make_pieces(self, coefficients: Floats) -> Pieces:
        cubics = np.zeros((len(coefficients), self.size + 1, POWERS))
        cubics[:, 1:, 0] = coefficients
        return Pieces(np.arange(-1.0, self.size), np.ones(self.size + 1), cubics)


class Splines:
    """A column for each B-spline of scikit-learn's `SplineTransformer`."""

    def __init__(self, knots: Floats, degree: int) -> None:
        from sklearn.preprocessing import SplineTransformer

        self.knots, self.degree, self.size = knots, degree, len(knots) + degree - 1
        self.basis = SplineTransformer(degree=degree, knots=knots[:, None]).fit(knots[:, None]).bsplines_[0]

    def expand(self, values: Floats) -> Floats:
        return self.basis(values)

    def make_pieces(self, coefficients: Floats) -> Pieces:
        from scipy.interpolate import BSpline

        edges, widths = self.knots[:-1], np.diff(self.knots)
        cubics = np.zeros((len(coefficients), len(edges), POWERS))
        for i, (edge, width) in enumerate(zip(edges, widths, strict=True)):
            # On the scale of its own piece, no derivative overflows, whatever the predictor's units are.
            curve = BSpline.construct_fast((self.basis.t - edge) / width, coefficients.T.copy(), self.degree)
            for power in range(self.degree + 1):
                cubics[:, i, power] = curve(0.0, power) / factorial(power)
        return Pieces(edges, widths, cubics)


def choose_term(values: Floats, levels: int, n_knots: int, degree: int) -> Term:
    """Knots at quantiles follow a skewed predictor. Those of its distinct values also never coincide."""
    if levels:
        return Levels(levels)
    distinct = np.unique(values)
    knots = np.unique(np.quantile(distinct, np.linspace(0, 1, min(n_knots, len(distinct)))))
    return Splines(knots, degree) if len(knots) > 1 else Levels(0)
