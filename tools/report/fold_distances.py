"""Checks whether held-out records lie as far from the training records as the map's cells do.

The report shows distances, and not a map of the records: their locations can be confidential.
"""

from typing import NamedTuple

import numpy as np

from toolbox.base import names
from toolbox.spatial.cell_picking import locate_centres
from toolbox.spatial.distances import can_measure
from toolbox.tools.cv.distances import compare
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.neighbours import MUCH_NEARER
from toolbox.tools.report.documents import Section, draw_chart_picture
from toolbox.tools.report.evidence import ReportEvidence, name_of
from toolbox.tools.report.thinned import choose_thinning_step
from toolbox.values import Table

_MOST_PLACES = 5000


class FoldDistances(NamedTuple):
    folds: Folds
    distances: Table
    summary: Table
    to_cells: float
    """The median distance from the training records to a cell of the map."""
    across: float
    """The median distance from the training records to a held-out record."""

    @property
    def are_near(self) -> bool:
        return self.across < MUCH_NEARER * self.to_cells

    def section(self) -> Section:
        description = (
            f"Distances to the nearest training record. The median is {self.across:,.0f} m for a held-out "
            f"record, and {self.to_cells:,.0f} m for a cell of the map."
        )
        verdict = "Held-out records lie about as far from the training records as the map's cells do."
        if self.are_near:
            verdict = (
                "Held-out records lie much nearer to the training records than the map's cells do, so the "
                "scores are likely optimistic."
            )
        elif self.to_cells < MUCH_NEARER * self.across:
            verdict = (
                "Held-out records lie much further from the training records than the map's cells do, so the "
                "scores are likely pessimistic, and the threshold generous."
            )
        text = (
            f"There are {len(self.folds):,} folds, from {name_of(self.folds)}. {verdict} The area between "
            f"the two curves is W = {names.format_number(self.summary['w'].iloc[-1])} m."
        )
        return Section("Folds", [text, draw_chart_picture(self.distances, description)])


def measure(evidence: ReportEvidence) -> FoldDistances | None:
    """Measure the distances for the folds that gave the scores, or else for those of the threshold."""
    grid, model = evidence.grid, evidence.model
    records = (model.records.origin if model.folds else evidence.origin).places
    rows, columns = np.nonzero(~np.ma.getmaskarray(evidence.thinned_states.get()))
    if not (records and grid.is_placed and len(rows) and np.isfinite(records.xy).all()):
        return None
    cells = np.random.default_rng(0).permutation((rows * grid.width + columns) * choose_thinning_step(grid))
    places, folds = locate_centres(grid, cells[:_MOST_PLACES]), model.folds or evidence.rule.measure.folds
    if not can_measure(records, places):
        return None
    found = compare(records, places, folds)
    return FoldDistances(folds, found.distances, found.summary, *found.summary["median"].iloc[1:])
