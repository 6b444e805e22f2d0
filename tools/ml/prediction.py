"""A model's predictions, as maps and as columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.threads import remembered
from toolbox.tools.ml.cases import Cases, CellReader, RowReader
from toolbox.tools.methods.support import State
from toolbox.tools.ml.model import Model
from toolbox.tools.ml.new_data import as_column, over_rows
from toolbox.tools.ml.predictors import Floats
from toolbox.values import Block, Map, Operation, Stack, Support
from toolbox.values.blocks import Cells

FLOAT = np.dtype(np.float64)


class Prediction:
    def __init__(self, model: Model, cases: Cases) -> None:
        self.model, self.cases = model, cases
        self._sums = model.sums(cases.values)

    @remembered
    def response(self) -> Floats:
        return self.model.trees.response(self._sums)

    def layer(self, position: int) -> Cells:
        """The value, or the probability of one class."""
        return self.cases.spread(self.response[position], np.nan)

    def winner(self, codes: NDArray[Any]) -> Cells:
        """The most probable class, as its entry in `codes`."""
        return self.cases.spread(codes[self.model.trees.winner(self._sums)])


class Predicting(Operation):
    """With `states`, cells that are outside get no value."""

    def __init__(self, model: Model, reader: CellReader, states: Map | None) -> None:
        self.model, self.reader, self.states = model, reader, states
        self.grid, self.parents = reader.grid, [*reader.maps, *filter(None, [states])]
        self.codes, self.nodata = model.target.map_codes()

    def compute(self, block: Block, output: int | None) -> Cells:
        found = block.once(self, lambda: Prediction(self.model, self.reader.read(block)))
        cells = found.winner(self.codes) if output is None else found.layer(output)
        return cells if self.states is None else masked_outside(cells, block.read(self.states).data)

    def map(self, support: Support | None) -> Map:
        target = self.model.target
        if not target.classes:
            return Map(self, 0, target.name, FLOAT, units=target.units, support=support)
        legend = target.categories()
        return Map(self, None, target.name, self.codes.dtype, self.nodata, legend, support=support)

    def probability(self, support: Support | None) -> Stack | None:
        classes = enumerate(self.model.target.class_names)
        layers = [Map(self, i, name, FLOAT, support=support) for i, name in classes]
        return Stack(layers, support, dimension="class") if layers else None


def masked_outside(cells: Cells, states: NDArray[Any] | None) -> Cells:
    if states is None:
        return cells
    return np.ma.MaskedArray(cells.data, np.ma.getmaskarray(cells) | (states == State.outside))


def predict_rows(model: Model, reader: RowReader, states: NDArray[Any] | None) -> dict[str, Any]:
    """The columns `prediction` and `p_<class>`. With `states`, rows that are outside get no value."""
    classes = np.arange(len(model.classes))

    def predict(rows: slice) -> list[Cells]:
        found = Prediction(model, reader.read(rows))
        return [
            found.winner(classes) if model.classes else found.layer(0),
            *map(found.layer, classes.tolist()),
        ]

    parts = over_rows(len(reader.failed), predict, "Predicting")
    first, *others = (masked_outside(np.ma.concatenate(p), states) for p in zip(*parts, strict=True))
    columns = {"prediction": class_column(model.classes, first) if model.classes else as_column(first)}
    named = zip(model.target.class_names, others, strict=True)
    return columns | {f"p_{name}": as_column(cells) for name, cells in named}


def class_column(classes: tuple[Any, ...], positions: Cells) -> Any:
    """The classes at the positions, in the type of the training data."""
    import pandas as pd

    if isinstance(classes[0], str):
        return pd.array(classes, dtype="str").take(positions.filled(-1), allow_fill=True)
    if np.ma.is_masked(positions) and all(isinstance(value, int) for value in classes):
        return pd.array(classes).take(positions.filled(-1), allow_fill=True)
    column = np.array(classes)[positions.data]
    return np.where(positions.mask, np.nan, column) if np.ma.is_masked(positions) else column
