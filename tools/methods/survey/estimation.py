"""Estimates from a stratified random sample (Stehman 2014).

Where the strata are the map's classes, the formulas reduce to those of Olofsson et al. (2014).
"""

from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints, Truths


class Estimate(NamedTuple):
    n: int
    """The number of points that it rests on."""
    estimate: float
    se: float
    lower: float
    upper: float


class StratifiedSample:
    """Points in strata of known area. Each stratum needs two points or more.

    `sizes` says how much each point counts beside the others of its stratum.
    """

    def __init__(self, strata: Ints, areas: Floats, sizes: Floats) -> None:
        self.strata, self.areas, self.counts = strata, areas, np.bincount(strata)
        self.weights = sizes * (areas / np.bincount(strata, sizes))[strata]
        """The area that each point stands for."""

    def estimate_share(self, part: Truths | Floats, whole: Truths | Floats, confidence: float) -> Estimate:
        """Estimate the ratio of two areas, with a normal interval that is cut off at 0 and 1."""
        from scipy.special import ndtri

        if not (total := self.weights @ whole):
            return Estimate(0, np.nan, np.nan, np.nan, np.nan)
        share = float(self.weights @ part / total)
        residuals = (part - share * whole) / total
        residuals -= (np.bincount(self.strata, self.weights * residuals) / self.areas)[self.strata]
        squares = np.bincount(self.strata, (self.weights * residuals) ** 2)
        se = round(float(np.sqrt(squares @ (self.counts / (self.counts - 1)))), 15)
        n = int(np.count_nonzero(whole))
        margin = ndtri((1 + confidence) / 2) * se
        return Estimate(n, share, se, max(0.0, share - margin), min(1.0, share + margin))

    def estimate_accuracy(self, part: Truths | Floats, whole: Truths | Floats, confidence: float) -> Estimate:
        """Estimate a share. If all points agree, the interval is binomial, as a normal one has no width."""
        found = self.estimate_share(part, whole, confidence)
        if not found.n or (part.any() and (part != whole).any()):
            return found
        weights = self.weights * whole
        bound = ((1 - confidence) / 2) ** (weights @ weights / weights.sum() ** 2)
        return found._replace(lower=bound) if part.any() else found._replace(upper=1 - bound)


def weigh_evidence_of_area(cell_areas: Floats, mean_areas: Floats) -> float:
    """Give the log odds that points were drawn in proportion to area, and not with equal chances by cell.

    The arguments hold the area of each point's cell, and the mean area of the cells in its stratum.
    """
    return float(np.log(cell_areas / mean_areas).sum())


def size_cells_drawn_once(cell_areas: Floats, mean_areas: Floats, fractions: Floats) -> Floats:
    """Give the sizes of cells that were drawn by area, but never twice.

    They count equally if a small fraction of their stratum was drawn, and by their areas if all of it was.
    """
    return cell_areas / (1 - (1 - np.minimum(fractions, 1)) ** (cell_areas / mean_areas))
