"""A random sample of a map's cells, assessed by a rule."""

import numpy as np

from toolbox.array_types import Ints
from toolbox.parallel.rows import run_over_rows
from toolbox.spatial.cell_drawing import draw
from toolbox.tools.methods.covering import Placed
from toolbox.tools.methods.support import State
from toolbox.tools.ml.applicability.assessment import Assessment
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.records.cases import Cases, CellReader
from toolbox.tools.ml.records.predictors import with_levels
from toolbox.values import Grid, Map, Stack


class AssessedCells:
    """Up to `count` complete cells, drawn where `within` is not zero, with the DI and the state of each."""

    def __init__(
        self, rule: Rule, stack: Stack, grid: Grid, within: Map | None, count: int, seed: int
    ) -> None:
        reader = CellReader(rule.measure.records.predictors, stack, None, None, grid)
        self.rule, self.layers = rule, reader.layers
        self.drawn = draw(grid, self.layers, count, seed, within)
        self.cells, self.stored = self.drawn.cells, self.drawn.values
        self.values = np.empty((len(self.layers), len(self.cells)))
        self.di, self.is_outside = np.empty(len(self.cells)), np.empty(len(self.cells), bool)
        if not len(self.cells):
            return
        for row, predictor, layer, stored in zip(
            self.values, reader.predictors, self.layers, self.stored, strict=True
        ):
            row[:] = predictor.from_layer(layer, stored)
        run_over_rows(len(self.cells), self._assess, "Measuring applicability")

    def _assess(self, rows: slice) -> None:
        assessment = Assessment(self.rule, Cases.complete(self.values[:, rows]))
        self.di[rows], self.is_outside[rows] = assessment.di, assessment.support == State.outside

    def place_in_space(self, rows: Ints) -> Placed:
        """Give their points in the rule's space, their categories as stored, and which are unseen."""
        measure = self.rule.measure
        indexed, chosen = (
            with_levels(self.values[:, rows], measure.records.predictors),
            measure.is_categorical,
        )
        codes = np.array([found[rows] for found in self.stored], np.float64)[chosen]
        return measure.space.embed(indexed), codes, indexed[chosen] < 0
