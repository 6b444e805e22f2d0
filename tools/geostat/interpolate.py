from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel.rows import run_over_rows
from toolbox.registry import Args, Name, NamesOf, Only, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places, format_extent
from toolbox.tools import ml
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.cv.variograms import read_first_fit
from toolbox.tools.geostat.observations import read_observations
from toolbox.tools.geostat.variogram import describe_fit
from toolbox.tools.methods.interpolation import Interpolator, Method
from toolbox.values import Block, Cells, Grid, Map, Operation, Stack, Table
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.masks import from_floats, has_value
from toolbox.values.table.columns import add_columns

_MOST_NEIGHBOURS, _MOST_FOR_GLOBAL = 200, 10_000


class _Inputs(Args):
    table: Table
    """The measured records. They need locations."""
    reference: Stack | None = None
    """A map or stack that gives the result its grid. The result has a value wherever the first layer has
    one."""
    places: Table | None = None
    """The points at which to interpolate, in place of a reference."""
    variogram: Table | None = None
    """The curves that geostat.variogram has fitted. Kriging uses the first. Without them, it fits the best
    curve itself."""
    cv: Scheme | None = None
    """The folds from which the threshold of support is found. By default each record is compared with all
    others."""
    column: Annotated[Name, NamesOf("table")] = "target"
    """The column that holds the measured values."""
    method: Method = "kriging"
    """The method of interpolation. mean is the mean of all records, nearest is the value of the nearest
    record, local_mean is the mean of the nearest records, idw weights them by inverse distance, and kriging
    is ordinary kriging."""
    neighbours: Annotated[int, Field(ge=1)] | None = None
    """How many of the nearest records are used. The default is 8 for local_mean and 12 for idw. Kriging uses
    all records if there are at most 1,000, and otherwise 32."""
    power: Annotated[float, Field(gt=0), Only("method", "idw")] = 2.0
    """The power to which the inverse distance is raised. A higher power gives near records more weight."""


class Interpolate(ml.SupportArgs, _Inputs):
    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if len(self.given("reference", "places")) != 1:
            raise ToolboxError('it needs either the input "reference" or "places".')
        unused = self.given(
            *(["variogram"] if self.method != "kriging" else []),
            *(["neighbours"] if self.method in ("mean", "nearest") else []),
        )
        if unused:
            raise ToolboxError(
                f"{names.quote_names(unused)} has no effect with method {self.method}. Remove it."
            )
        return self


class Interpolated(Outputs):
    map: Map | None = None
    """The interpolated values, if a reference is given."""
    variance: Map | None = None
    """The kriging variance, if a reference is given and the method is kriging."""
    support: Map | None = None
    """The support of each cell, from its distance to the nearest record: 1 is supported, 2 is review and 3 is
    outside. It needs a reference, and is left out if support is none."""
    table: Table | None = None
    """The places with their own columns, then prediction, any variance, di, support and reason. It needs the
    input places."""


def _foresee(args: Interpolate) -> Foresight:
    if args.table.names:
        names.find(args.column, args.table.names, "column")
    if args.reference is None:
        return {"table": Outline()}
    outputs = ["map", "variance"] if args.method == "kriging" else ["map"]
    if args.support != "none":
        outputs.append("support")
    return dict.fromkeys(outputs, Outline(grid=args.reference.grid))


@tool("geostat.interpolate", Interpolate, foresee=_foresee, keywords=["kriging", "IDW", "surface"])
def interpolate(args: Interpolate) -> Interpolated:
    """Predict values from location alone, by kriging or a simpler interpolation.

    Records at the same place count as one record, with their mean value. The support layer is that of a model
    whose only predictors are the coordinates.
    """
    origin, values = read_observations(args.table, args.column)
    grid = None if args.reference is None else args.reference.grid.with_crs(origin.require_places().crs)
    new = (
        Places.require_from(args.places)
        if grid is None
        else Places(np.array(grid.sample_lattice()), grid.wkt, not grid.is_placed)
    )
    metric = Metric(origin.require_places(), new)
    _refuse_far_apart(metric, origin.require_places(), new)
    model, engine = _build_model(args, origin, values, metric)
    if args.reference is None or grid is None:
        return Interpolated(table=_build_table(args, model, engine, metric.points(new)))
    locating = _CellCoordinates(args.reference.layers[0], grid, metric)
    axes = [Map(locating, i, name, np.dtype(float)) for i, name in enumerate(model.names)]
    found = _predict(args, model, predictors=Stack(axes))

    def variance(predicted: Cells, *axes: Cells) -> Cells:
        known, values = ~np.ma.getmaskarray(predicted), np.full(predicted.shape, np.nan)
        values[known] = engine.variance(np.array([axis.data[known] for axis in axes]))
        return from_floats(values)

    spread = PerCell(variance, found.map, *axes)
    spread.is_costly = True
    spread_map = (
        Map(spread, None, "variance", np.dtype(float), holds="values") if args.method == "kriging" else None
    )
    return Interpolated(map=found.map, variance=spread_map, support=found.support)


def _predict(args: Interpolate, model: ml.SingleModel, **data: Any) -> Any:
    rule = None if args.support == "none" else model.rule
    return ml.predict(model=model, rule=rule, support=args.support, **data)


def _build_model(
    args: Interpolate, origin: Origin, values: Floats, metric: Metric
) -> tuple[ml.SingleModel, Interpolator]:
    points, count = metric.points(origin.require_places()), min(args.neighbours or 1, len(values))
    if args.method == "kriging" and count > (_MOST_FOR_GLOBAL if count == len(values) else _MOST_NEIGHBOURS):
        raise ToolboxError(
            f"kriging takes up to {_MOST_NEIGHBOURS} neighbours, or all of up to {_MOST_FOR_GLOBAL:,} "
            "records. Lower neighbours."
        )
    given = None if args.variogram is None else read_first_fit(args.variogram)
    try:
        engine = Interpolator(args.method, points, values, metric.metres, args.neighbours, args.power, given)
    except np.linalg.LinAlgError:
        raise ToolboxError(
            "the kriging system cannot be solved with this variogram. Give it a nugget."
        ) from None
    if engine.variogram and not given:
        feedback.note(f"Variogram: {describe_fit(engine.variogram)}.")
    if merged := len(values) - len(engine.values):
        feedback.note(
            f"{names.format_count(merged, 'record')} at the place of another: each place has their mean."
        )
    return ml.make_place_model(engine.predict, args.method, origin, values, metric, args.cv), engine


def _refuse_far_apart(metric: Metric, records: Places, new: Places) -> None:
    """Refuse records that lie far from the new places.

    That happens when coordinates are swapped, or are in another CRS than was stated.
    """
    ours, theirs = metric.points(records), metric.points(new)
    theirs = theirs[:, np.isfinite(theirs).all(axis=0)]
    if theirs.size:
        gap = np.maximum(ours.min(axis=1) - theirs.max(axis=1), theirs.min(axis=1) - ours.max(axis=1)).max()
        if gap <= 10 * max(np.ptp(ours, axis=1).max(), np.ptp(theirs, axis=1).max()):
            return
    raise ToolboxError(
        f"the records lie far from where they are to be interpolated. They span "
        f"{format_extent(*records.to_crs(new.crs).xy)}, and that spans {format_extent(*new.xy)}. "
        "Check their crs."
    )


def _build_table(args: Interpolate, model: ml.SingleModel, engine: Interpolator, points: Floats) -> Table:
    import pandas as pd

    new = pd.DataFrame(dict(zip(model.names, points, strict=True)))
    found = _predict(args, model, table=new).table.drop(columns=list(model.names))
    if args.method == "kriging":
        known = np.flatnonzero(found["prediction"].notna())
        parts = run_over_rows(len(known), lambda rows: engine.variance(points[:, known[rows]]), "Kriging")
        found.insert(1, "variance", pd.Series(np.concatenate(parts), known))
    return add_columns(args.places, {name: column.array for name, column in found.items()})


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
