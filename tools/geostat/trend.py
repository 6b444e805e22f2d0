"""The predictors of a trend, and their values at the records and at new places."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Names, NamesOf
from toolbox.spatial.cell_picking import find_cells_at, find_point_cells, read_values_at
from toolbox.spatial.places import Places
from toolbox.tools import ml
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.geostat.observations import read_observations
from toolbox.tools.sample.points import describe_layers, make_layer_columns
from toolbox.values import Stack, Table
from toolbox.values.table.columns import add_columns, as_numbers
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import list_attribute_names


class TrendArgs(Args):
    predictors: Stack | None = None
    """The layers of a linear trend, which is also called drift. A table that lacks their columns gets the
    values of the cells at its points."""
    columns: Annotated[Names | None, NamesOf("predictors", "table")] = None
    """The predictors of the trend. The default is all layers of predictors. Without those layers, these are
    columns of the table."""
    categorical: Annotated[Names | None, NamesOf("predictors", "table")] = None
    """The predictors whose numbers are codes of categories. Text, and layers with category names, are
    categorical without this."""

    def check_trend(self, has_model: bool) -> None:
        if has_model and (unused := self.given("columns", "categorical")):
            raise ToolboxError(f'{names.quote_names(unused)} has no effect with a "model". Remove it.')
        if self.categorical and self.predictors is None and not self.columns:
            raise ToolboxError('"categorical" has no effect without "predictors" or "columns". Remove it.')

    def read_trend(self, table: Table, column: str) -> ml.TrendRecords | None:
        """Read the records of the trend, if there is one."""
        if self.predictors is None and not self.columns:
            return None
        needed = self.columns or ()
        if self.predictors is not None:
            needed = find_predictors(needed or self.predictors.names, self.predictors.names, "stack")
        origin, values = read_observations(table, column)
        if names.match(str(origin.target), needed):
            raise ToolboxError(
                f'"{origin.target}" is both the target and a predictor. List the others in columns.'
            )
        table = self.add_predictors(table, needed)
        return ml.TrendRecords.from_table(table, origin, values, needed, self.categorical)

    def add_predictors(self, table: Table, needed: Sequence[str]) -> Table:
        """Add the needed columns that a table lacks from the layers, if there are layers."""
        if self.predictors is None:
            return table
        own = {name: names.match(name, list_attribute_names(table)) for name in needed}
        for name, column in own.items():
            if column and (layer := names.match(name, self.predictors.names)):
                _refuse_other_meaning(table, column, self.predictors[[layer]])
        if lacking := [name for name, column in own.items() if column is None]:
            stack = self.predictors[find_predictors(lacking, self.predictors.names, "stack")]
            feedback.note(f"Read from the layers at the points: {names.format_list(lacking)}.")
            columns = make_layer_columns(stack, find_point_cells(table, stack.grid))
            table = add_columns(table, columns, describe_layers(stack))
        return table


def _refuse_other_meaning(table: Table, column: str, layer: Stack) -> None:
    """Refuse a column that only shares its name with a layer, such as a distance and its square root."""
    ours = as_numbers(table[column])
    if ours is None or description_of(table)[column].role == "predictor":
        return
    (found,) = read_values_at(layer.layers, find_cells_at(layer.grid, Places.require_from(table)))
    theirs = np.ma.filled(found.astype(np.float64), np.nan)
    both = np.isfinite(ours + theirs)
    ours, theirs = ours[both], theirs[both]
    if len(ours) < 10:
        return
    spreads = sorted([ours.std(), theirs.std()])
    if (
        abs(ours.mean() - theirs.mean()) > spreads[1] / 2 + 1e-6 * abs(ours.mean())
        or spreads[1] > 2 * spreads[0]
    ):
        raise ToolboxError(
            f'the column "{column}" is unlike the layer of that name at the same points: their means are '
            f"{ours.mean():.3g} and {theirs.mean():.3g}, and their standard deviations {ours.std():.3g} and "
            f"{theirs.std():.3g}. Rename one of them, or read the layers with sample.points first."
        )
