from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, NamesOf, Only, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places, format_extent
from toolbox.tools import ml
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.cv.variograms import read_first_fit
from toolbox.tools.geostat.observations import read_observations
from toolbox.tools.geostat.surface import Surface
from toolbox.tools.geostat.trend import TrendArgs
from toolbox.tools.geostat.variogram import describe_fit
from toolbox.tools.methods.drift import KrigingWithDrift
from toolbox.tools.methods.interpolation import Interpolator, Method
from toolbox.values import Grid, Map, Stack, Table
from toolbox.values.table.columns import add_columns

_MOST_NEIGHBOURS, _MOST_FOR_GLOBAL = 200, 10_000


class _Inputs(Args):
    table: Table | None = None
    """The measured records. They need locations. With a model, the default is its own records."""
    reference: Stack | None = None
    """A map or stack that gives the result its grid. The result has a value wherever the first layer has
    one. The default is the predictors."""
    places: Table | None = None
    """The points at which to interpolate, in place of a reference."""
    model: ml.Model | None = None
    """A model of values that serves as the trend. Its held-out residuals are interpolated and added to its
    predictions, which is regression kriging. It finds its own layers among the predictors."""
    variogram: Table | None = None
    """The curves that geostat.variogram has fitted. Kriging uses the first. Without them, it fits the best
    curve itself. With a trend, they must be those of its residuals."""
    cv: Scheme | None = None
    """The folds from which the threshold of support is found. By default each record is compared with all
    others."""
    column: Annotated[Name, NamesOf("table")] = "target"
    """The column that holds the measured values. With a model, the default is its target."""
    method: Method = "kriging"
    """The method of interpolation. mean is the mean of all records, nearest is the value of the nearest
    record, local_mean is the mean of the nearest records, idw weights them by inverse distance, and kriging
    is ordinary kriging, or kriging with drift if there are predictors."""
    neighbours: Annotated[int, Field(ge=1)] | None = None
    """How many of the nearest records are used. The default is 8 for local_mean and 12 for idw. Kriging uses
    all records if there are at most 1,000, and otherwise 32."""
    power: Annotated[float, Field(gt=0), Only("method", "idw")] = 2.0
    """The power to which the inverse distance is raised. A higher power gives near records more weight."""


class Interpolate(ml.SupportArgs, TrendArgs, _Inputs):
    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        targets = self.given("reference", "places")
        if len(targets) == 2 or not (targets or self.predictors is not None):
            raise ToolboxError('it needs either the input "reference" or "places", or else "predictors".')
        unused = self.given(
            *(["variogram"] if self.method != "kriging" else []),
            *(["predictors", "columns"] if self.method != "kriging" and self.model is None else []),
            *(["neighbours"] if self.method in ("mean", "nearest") else []),
        )
        if unused:
            raise ToolboxError(
                f"{names.quote_names(unused)} has no effect with method {self.method}. Remove it."
            )
        return self

    @model_validator(mode="after")
    def _has_records(self) -> Self:
        if not self.given("table", "model"):
            raise ToolboxError('it needs the input "table", or a "model" whose residuals it interpolates.')
        self.check_trend(self.model is not None)
        if self.given("model", "columns") and not self.given("predictors", "places"):
            raise ToolboxError('for a map with a trend, it needs the layers as the input "predictors".')
        return self

    def find_grid(self) -> Grid | None:
        return None if self.places is not None else self.one_grid("reference", "predictors")


class Interpolated(Outputs):
    map: Map | None = None
    """The interpolated values, with any trend. It needs a reference or predictors, and no places."""
    variance: Map | None = None
    """The kriging variance of that map, if the method is kriging. It includes the uncertainty of a linear
    trend."""
    support: Map | None = None
    """The support of each cell of that map, from its distance to the nearest record and from any predictors:
    1 is supported, 2 is review and 3 is outside. It is left out if support is none."""
    table: Table | None = None
    """The places with their own columns, then prediction, any variance, di, support and reason. With a trend,
    di is that of its predictors and place_di that of the location. It needs the input places."""


def _foresee(args: Interpolate) -> Foresight:
    if args.table is not None and args.table.names and (args.model is None or args.given("column")):
        names.find(args.column, args.table.names, "column")
    if args.places is not None:
        return {"table": Outline()}
    needed = args.columns if args.model is None else args.model.names
    if needed and args.predictors is not None and args.predictors.names:
        find_predictors(needed, args.predictors.names, "stack")
    outputs = ["map", "variance"] if args.method == "kriging" else ["map"]
    if args.support != "none":
        outputs.append("support")
    return dict.fromkeys(outputs, Outline(grid=args.find_grid() or None))


@tool(
    "geostat.interpolate",
    Interpolate,
    foresee=_foresee,
    keywords=["kriging", "IDW", "surface", "external drift", "universal kriging", "regression kriging"],
)
def interpolate(args: Interpolate) -> Interpolated:
    """Predict values from location by kriging or a simpler interpolation, alone or on top of a trend.

    With predictors, kriging has a linear trend in them. With a model, the result is that model's prediction
    plus its interpolated residuals. Records at the same place count as one record, with their mean value.
    The support is that of a model whose only predictors are the coordinates, or that of the trend where it
    is worse.
    """
    origin, values, drift = _read_records(args)
    records, grid = origin.require_places(), args.find_grid()
    if grid is None:
        new = Places.require_from(args.places)
    else:
        grid = grid.with_crs(records.crs)
        new = Places(np.array(grid.sample_lattice()), grid.wkt, not grid.is_placed)
    metric = Metric(records, new)
    _refuse_far_apart(metric, records, new)
    engine = _fit_engine(args, metric.points(records), values, drift, metric)
    trend = args.model.first_member if args.model else None
    if drift and isinstance(engine, KrigingWithDrift):
        trend = drift.make_model(engine, args.cv)
    by_place = ml.make_place_model(engine.predict, args.method, origin, values, metric, args.cv)
    surface = Surface(engine, metric, by_place, trend, args.support)
    if grid is None:
        places = args.add_predictors(args.places, trend.names if trend else ())
        return Interpolated(table=add_columns(args.places, surface.make_columns(places, metric.points(new))))
    stack = args.reference
    if stack is None:
        assert trend and args.predictors is not None
        stack = args.predictors[find_predictors(trend.names, args.predictors.names, "stack")]
    return Interpolated(**surface.make_maps(stack.layers[0], grid, args.predictors))


def _read_records(args: Interpolate) -> tuple[Origin, Floats, ml.TrendRecords | None]:
    """Read the values to interpolate, and the records of a linear trend if there is one."""
    if args.model is None:
        if drift := args.read_trend(args.table, args.column):
            return drift.records.origin, drift.observed, drift
        return *read_observations(args.table, args.column), None
    if args.table is None:
        return *ml.find_residuals(args.model), None
    column = args.column if args.given("column") else args.model.target.name
    table = args.add_predictors(args.table, args.model.names)
    return *ml.find_residuals(args.model, (table, *read_observations(args.table, column))), None


def _fit_engine(
    args: Interpolate, points: Floats, values: Floats, drift: ml.TrendRecords | None, metric: Metric
) -> Interpolator:
    count = min(args.neighbours or 1, len(values))
    if args.method == "kriging" and count > (_MOST_FOR_GLOBAL if count == len(values) else _MOST_NEIGHBOURS):
        raise ToolboxError(
            f"kriging takes up to {_MOST_NEIGHBOURS} neighbours, or all of up to {_MOST_FOR_GLOBAL:,} "
            "records. Lower neighbours."
        )
    given = None if args.variogram is None else read_first_fit(args.variogram)
    try:
        engine = (
            drift.krige(points, metric.metres, neighbours=args.neighbours, variogram=given)
            if drift
            else Interpolator(args.method, points, values, metric.metres, args.neighbours, args.power, given)
        )
    except np.linalg.LinAlgError:
        raise ToolboxError(
            "the kriging system cannot be solved with this variogram. Give it a nugget."
        ) from None
    if drift:
        kinds = (f"{p.name} (categorical)" if p.levels else p.name for p in drift.records.predictors)
        feedback.note(f"Trend: linear in {names.format_list(kinds)}.")
    if engine.variogram and not given:
        of = " of the residuals" if drift or args.model else ""
        feedback.note(f"Variogram{of}: {describe_fit(engine.variogram)}.")
    if merged := len(values) - len(engine.values):
        feedback.note(
            f"{names.format_count(merged, 'record')} at the place of another: each place has their mean."
        )
    return engine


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
