"""A model's predictions, as maps and as columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.parallel.rows import run_over_rows
from toolbox.parallel.threads import remembered
from toolbox.spatial.training import TrainingRecords
from toolbox.tools.methods.support import State
from toolbox.tools.ml.models.cutoff import Cutoff
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.shown_records import show_model_records
from toolbox.tools.ml.records.cases import Cases, CellReader, RowReader
from toolbox.values import Block, Category, Cells, Map, Operation
from toolbox.values.per_cell import PerCell
from toolbox.values.table.columns import as_column, make_label_column

FLOAT = np.dtype(np.float64)
_RANGE = {0: Category("unsuitable", "#E4E1DA"), 1: Category("suitable", "#62BA82")}


class Prediction:
    def __init__(self, model: SingleModel, cases: Cases, sums: Floats | None = None) -> None:
        self.model, self.cases = model, cases
        self._sums = model.sums(cases.values) if sums is None else sums

    @remembered
    def response(self) -> Floats:
        return self.model.response(self._sums)

    def layer(self, position: int) -> Cells:
        """Give the predicted value, or the probability of one class."""
        return self.cases.spread(self.response[position], np.nan)

    def pick_winner(self, codes: NDArray[Any], cutoff: Cutoff | None) -> Cells:
        """Give the most probable class, or that on the score's side of a cutoff, as its entry in `codes`."""
        winner = cutoff.pick_winner(self.response) if cutoff else self.model.pick_winner(self._sums)
        return self.cases.spread(codes[winner])


class PredictionOperation(Operation):
    is_per_cell = is_costly = True

    def __init__(self, model: SingleModel, reader: CellReader, cutoff: Cutoff | None = None) -> None:
        self.model, self.reader, self.cutoff = model, reader, cutoff
        self.grid, self.parents = reader.grid, reader.maps
        self.codes, self.nodata = model.target.assign_map_codes()

    def sources_of(self, output: int | None) -> Sequence[Map]:
        return ()  # Its support is assessed anew, with that of its predictors.

    def compute(self, block: Block, output: int | None) -> Cells:
        found = self.predict(block)
        return found.pick_winner(self.codes, self.cutoff) if output is None else found.layer(output)

    def predict(self, block: Block) -> Prediction:
        model, cases = self.model, self.reader.read(block)
        # A calibrated model shares the sums with its raw one.
        sums = block.once((model.trees, self.reader.key), lambda: model.sums(cases.values))
        return block.once(self, lambda: Prediction(model, cases, sums))

    def map(self) -> Map:
        target = self.model.target
        if not target.classes:
            return Map(self, 0, target.name, FLOAT, units=target.units, holds="values")
        is_range = self.model.needs_cutoff and target.class_names == ["0", "1"] and not target.labels_of_codes
        legend, cutoff = (
            _RANGE if is_range else target.categories(),
            self.cutoff.value if self.cutoff else None,
        )
        return Map(self, None, target.name, self.codes.dtype, self.nodata, categories=legend, cutoff=cutoff)

    def probabilities(self) -> list[Map]:
        labels = self.model.target.labels_of_codes
        if self.model.design.kind == "background":
            labels = {"0": "background", "1": "presence"} | labels
        return [
            Map(self, i, name, FLOAT, holds="values", units=self.model.output, label=labels.get(name))
            for i, name in enumerate(_list_probable_classes(self.model))
        ]

    def training_records(self) -> TrainingRecords | None:
        return show_model_records(self.model, self.cutoff)


def _list_probable_classes(model: SingleModel) -> list[str]:
    is_bare = not model.trees.has_probability
    return [] if is_bare else model.target.class_names


def mask_layer(layer: Map, states: Map) -> Map:
    """Remove the layer's values where its support is outside."""
    return layer.remake(PerCell(mask_outside, layer, states))


def mask_outside(cells: Cells, states: NDArray[Any] | None) -> Cells:
    if states is None:
        return cells
    return np.ma.MaskedArray(cells.data, np.ma.getmaskarray(cells) | (np.asarray(states) == State.outside))


def predict_rows(
    model: SingleModel, reader: RowReader, states: NDArray[Any] | None, cutoff: Cutoff | None = None
) -> dict[str, Any]:
    """Make the columns `prediction` and `p_<class>`. With `states`, rows that are outside get no value."""
    classes, probable = np.arange(len(model.classes)), _list_probable_classes(model)

    def predict(rows: slice) -> list[Cells]:
        found = Prediction(model, reader.read(rows))
        return [
            found.pick_winner(classes, cutoff) if model.classes else found.layer(0),
            *map(found.layer, range(len(probable))),
        ]

    parts = run_over_rows(len(reader.failed), predict, "Predicting")
    first, *others = (mask_outside(np.ma.concatenate(p), states) for p in zip(*parts, strict=True))
    columns = {"prediction": make_label_column(model.classes, first) if model.classes else as_column(first)}
    if model.needs_cutoff and not cutoff:
        columns.clear()
    named = zip(probable, others, strict=True)
    return columns | {f"p_{name}": as_column(cells) for name, cells in named}
