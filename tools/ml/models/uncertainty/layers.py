"""A model's quantiles and intervals, as maps and as columns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.parallel.rows import run_over_rows
from toolbox.tools.methods.uncertainty.quantile_forest import QuantileForest
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.prediction import FLOAT, PredictionOperation, mask_outside
from toolbox.tools.ml.models.uncertainty import quantiles
from toolbox.tools.ml.models.uncertainty.intervals import Interval
from toolbox.tools.ml.records.cases import Cases, CellReader, RowReader
from toolbox.values import Block, Cells, Map, Prepared
from toolbox.values.table.columns import as_column

ENDS = "lower", "upper"


class DistributionOperation(PredictionOperation):
    """Its outputs are the quantiles, and then the chance of passing the limit."""

    def __init__(
        self, model: SingleModel, reader: CellReader, levels: list[float], limit: float | None
    ) -> None:
        super().__init__(model, reader)
        self.levels, self.limit = levels, limit
        self.forest = Prepared(lambda: model.quantile_forest)

    def compute(self, block: Block, output: int | None) -> Cells:
        cases = self.reader.read(block)
        rows = block.once(self, lambda: _read_distribution(self.forest.get(), cases, self.levels, self.limit))
        return _spread(cases, rows[output])

    def maps(self) -> dict[str, Map]:
        found = {}
        for row, name in enumerate(quantiles.list_names(self.levels, self.limit)):
            units = self.model.target.units if row < len(self.levels) else "probability"
            found[name] = Map(self, row, name, FLOAT, units=units, holds="values")
        return found


class IntervalOperation(PredictionOperation):
    def __init__(self, interval: Interval, reader: CellReader) -> None:
        super().__init__(interval.model, reader)
        self.interval = interval

    def compute(self, block: Block, output: int | None) -> Cells:
        found = self.predict(block)
        ends = block.once(
            (self, ENDS), lambda: self.interval.compute_ends(found.cases.values, found.response[0])
        )
        return _spread(found.cases, ends[output])

    def maps(self) -> dict[str, Map]:
        units = self.model.target.units
        return {
            name: Map(self, row, name, FLOAT, units=units, holds="values") for row, name in enumerate(ENDS)
        }


def predict_distribution_rows(
    model: SingleModel,
    reader: RowReader,
    levels: list[float],
    limit: float | None,
    states: NDArray[Any] | None,
) -> dict[str, Any]:
    """Make the columns `q_<level>` and `exceedance`. With `states`, rows that are outside get no value."""
    forest = model.quantile_forest
    return _make_columns(
        quantiles.list_names(levels, limit),
        reader,
        lambda cases, _: _read_distribution(forest, cases, levels, limit),
        states,
    )


def predict_interval_rows(
    interval: Interval, reader: RowReader, predicted: Floats, states: NDArray[Any]
) -> dict[str, Any]:
    """Make the columns `lower` and `upper`. Rows that are outside get no value."""
    return _make_columns(
        ENDS,
        reader,
        lambda cases, rows: interval.compute_ends(cases.values, predicted[rows][cases.positions]),
        states,
    )


def _make_columns(
    titles: Sequence[str],
    reader: RowReader,
    compute: Callable[[Cases, slice], Floats],
    states: NDArray[Any] | None,
) -> dict[str, Any]:
    def predict(rows: slice) -> list[Cells]:
        cases = reader.read(rows)
        return [_spread(cases, row) for row in compute(cases, rows)]

    parts = zip(*run_over_rows(len(reader.failed), predict, "Predicting"), strict=True)
    return {
        title: as_column(mask_outside(np.ma.concatenate(part), states))
        for title, part in zip(titles, parts, strict=True)
    }


def _read_distribution(
    forest: QuantileForest, cases: Cases, levels: list[float], limit: float | None
) -> Floats:
    found = forest.predict(cases.values, levels, limit)
    return found.quantiles if limit is None else np.vstack(found)


def _spread(cases: Cases, row: Floats) -> Cells:
    """An imported forest gives no value where all its leaves lack records."""
    return np.ma.masked_invalid(cases.spread(row, np.nan).data, copy=False)
