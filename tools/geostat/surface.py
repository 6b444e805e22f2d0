"""Makes the maps and the columns of `geostat.interpolate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.parallel.rows import run_over_rows
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places
from toolbox.tools import ml
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.methods.drift import KrigingWithDrift
from toolbox.tools.methods.interpolation import Interpolator
from toolbox.values import Block, Cells, Grid, Map, Operation, Stack, Table
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.masks import from_floats, has_value
from toolbox.values.table.geometry import list_attribute_names


@dataclass(frozen=True, eq=False)
class Surface:
    """An interpolation, or the sum of a trend and the interpolation of its residuals.

    Each of the two is a model with a support of its own, and a sum has the worse of those.
    """

    engine: Interpolator
    metric: Metric
    by_place: ml.SingleModel
    trend: ml.SingleModel | None
    support: Any

    def make_maps(self, reference: Map, grid: Grid, predictors: Stack | None) -> dict[str, Map | None]:
        locating = _CellCoordinates(reference, grid, self.metric)
        axes = [Map(locating, i, name, np.dtype(float)) for i, name in enumerate(self.by_place.names)]
        found = self._predict(self.by_place, predictors=Stack(axes))
        total, support, layers = found.map, found.support, []
        if self.trend and predictors is not None:
            trend = self._predict(self.trend, predictors=predictors).map
            total = total.remake(PerCell(np.ma.add, total, trend), name=trend.name, units=trend.units)
            support = None if support is None else total.states
            layers = [predictors[name] for name in self._find_drift(predictors.names, "stack")]

        def compute_variance(predicted: Cells, *others: Cells) -> Cells:
            known, values = ~np.ma.getmaskarray(predicted), np.full(predicted.shape, np.nan)
            rows = [cells.data[known].astype(np.float64) for cells in others]
            for j, layer in enumerate(layers):
                rows[len(axes) + j] = self._drift[j].from_layer(layer, rows[len(axes) + j])
            values[known] = self.engine.variance(np.array(rows))
            return from_floats(values)

        spread = PerCell(compute_variance, total, *axes, *layers)
        spread.is_costly = True
        variance = Map(spread, None, "variance", np.dtype(float), holds="values")
        return {"map": total, "support": support, "variance": variance if self.engine.variogram else None}

    def make_columns(self, places: Table, points: Floats) -> dict[str, Any]:
        """Make the new columns for a table of places, which has any predictors."""
        import pandas as pd

        found = self._predict_rows(self.by_place, dict(zip(self.by_place.names, points, strict=True)))
        if self.trend:
            own = find_predictors(self.trend.names, list_attribute_names(places), "table of places")
            columns = {name: places[column].array for name, column in zip(self.trend.names, own, strict=True)}
            found = _add_trend(found, self._predict_rows(self.trend, columns))
            drift = (p.from_column(places[column]) for p, column in zip(self._drift, own, strict=False))
            points = np.vstack([points, *drift])
        if self.engine.variogram:
            known = np.flatnonzero(found["prediction"].notna())
            parts = run_over_rows(
                len(known), lambda rows: self.engine.variance(points[:, known[rows]]), "Kriging"
            )
            found.insert(1, "variance", pd.Series(np.concatenate(parts), known))
        return {name: column.array for name, column in found.items()}

    @property
    def _drift(self) -> Sequence[Any]:
        """The predictors that the variance depends on."""
        return self.trend.predictors if self.trend and isinstance(self.engine, KrigingWithDrift) else ()

    def _find_drift(self, available: Sequence[str], where: str) -> list[str]:
        return find_predictors((predictor.name for predictor in self._drift), available, where)

    def _predict(self, model: ml.SingleModel, **data: Any) -> Any:
        rule = None if self.support == "none" else model.rule
        return ml.predict(model=model, rule=rule, support=self.support, **data)

    def _predict_rows(self, model: ml.SingleModel, columns: dict[str, Any]) -> Table:
        import pandas as pd

        return self._predict(model, table=pd.DataFrame(columns)).table.iloc[:, len(columns) :]


def _add_trend(by_place: Table, trend: Table) -> Table:
    found = trend.assign(prediction=trend["prediction"] + by_place["prediction"])
    if "support" in found:
        found.insert(found.columns.get_loc("di") + 1, "place_di", by_place["di"])
        is_worse = by_place["support"] > trend["support"]  # No data is the highest state.
        for name in ("support", "reason"):
            found[name] = trend[name].mask(is_worse, by_place[name])
    return found


class _CellCoordinates(Operation):
    """Computes the coordinates of each cell, in the space of the metric."""

    def __init__(self, reference: Map, grid: Grid, metric: Metric) -> None:
        self.grid, self.parents = grid, [reference]
        self.metric, self.crs = metric, grid.wkt

    def sources_of(self, axis: int) -> Sequence[Map]:
        return ()  # Only the gaps of the reference are used, not its values.

    def compute(self, block: Block, axis: int) -> Cells:
        points = block.once(
            self, lambda: self.metric.points(Places(self.grid.centres(block.window), self.crs))
        )
        values = points[axis].reshape(block.window.shape)
        return np.ma.MaskedArray(values, ~has_value(block, self.parents[0]))
