"""The linear trend of kriging with drift, as a model, so that it finds its predictors and gets support."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.errors import ToolboxError
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods.drift import KrigingWithDrift, Terms, count_terms
from toolbox.tools.methods.variogram import VariogramModel
from toolbox.tools.ml.interpolation.place_model import FunctionEstimator
from toolbox.tools.ml.models.cross_fitting import make_and_report_folds
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.records import Records, TableSource
from toolbox.tools.ml.records.target import Target
from toolbox.values import Table

_LEAST_SPARE_RECORDS = 3


class TrendRecords:
    """The records of a linear trend."""

    def __init__(self, records: Records, observed: Floats) -> None:
        self.records, self.observed = records, observed
        self.terms = count_terms([predictor.levels for predictor in records.predictors])
        self._is_categorical = [bool(predictor.levels) for predictor in records.predictors]

    @classmethod
    def from_table(
        cls, table: Table, origin: Origin, values: Floats, columns: Sequence[str], categorical: Any
    ) -> "TrendRecords":
        """Read the predictors of the records at `origin`, which have these values."""
        source = TableSource(table.iloc[origin.rows], columns, categorical, origin.target, ())
        rows = source.find_complete_rows()
        found = cls(replace(source.records(rows), origin=origin[rows]), values[rows])
        found.check(len(rows))
        return found

    def check(self, records: int) -> None:
        if records < self.terms + _LEAST_SPARE_RECORDS:
            raise ToolboxError(
                f"the trend has {self.terms:,} coefficients, which {records:,} records cannot settle. Use "
                "fewer predictors or categories."
            )

    def compute_residuals(self) -> Floats:
        """Compute the residuals of ordinary least squares, whose variogram kriging with drift uses."""
        values = self.records.values
        return Terms(values, self._is_categorical).fit_plainly(values, self.observed)[1]

    def krige(
        self,
        points: Floats,
        metres: Callable[[Any], Any],
        rows: Ints | slice = slice(None),
        neighbours: int | None = None,
        variogram: VariogramModel | None = None,
    ) -> KrigingWithDrift:
        """Fit on some of the records. `points` has the places of all."""
        known = points[:, rows], self.observed[rows], self.records.values[:, rows]
        return KrigingWithDrift(*known, self._is_categorical, metres, neighbours, variogram)

    def make_model(self, kriging: KrigingWithDrift, cv: Scheme | None) -> SingleModel:
        """Make the model of the trend. A predictor is as important as its effect is large."""
        records, target = self.records, Target(str(self.records.origin.target))
        effects = np.array([effect.std() for effect in kriging.compute_effects(records.values)])
        estimator, shares = FunctionEstimator(kriging.compute_trend), effects / (effects.sum() or 1)
        folds = make_and_report_folds(cv, records, self.observed, target)
        return SingleModel(records, target, self.observed, {"method": "trend"}, estimator, shares, folds)
