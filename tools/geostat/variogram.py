from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel import threads
from toolbox.registry import Args, Name, NamesOf, Needs, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places
from toolbox.tools import ml
from toolbox.tools.geostat.observations import read_observations
from toolbox.tools.geostat.trend import TrendArgs
from toolbox.tools.methods import variogram as method
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    require_labels,
    require_numbers,
)
from toolbox.values.table.charts import Panel, Series, add_background, declare_chart


class _Inputs(Args):
    table: Table | None = None
    """The measured records, which need locations. Give either this or a model."""
    model: ml.Model | None = None
    """A model of values that was fitted with a cv. The variogram is then that of its held-out residuals."""
    column: Annotated[Name, Needs("table"), NamesOf("table")] = "target"
    """The column that holds the measured values."""
    shape: Literal["best", "spherical", "exponential", "gaussian"] = "best"
    """The shape of the curve that is fitted. With best, all three shapes are fitted."""
    bins: Annotated[int, Field(ge=3, le=1000)] = method.BINS
    """The number of distance classes, which all have the same width."""
    max_distance: Annotated[float, Field(gt=0)] | None = None
    """The greatest distance between two records that is used, in metres. The default is half the diagonal of
    the records' extent."""


class Variogram(TrendArgs, _Inputs):
    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if len(self.given("table", "model")) != 1:
            raise ToolboxError('it needs either the input "table" or "model".')
        self.check_trend(self.model is not None)
        if self.model is not None and self.predictors is not None:
            raise ToolboxError('"predictors" has no effect with a "model". Remove it.')
        return self


class Variograms(Outputs):
    empirical: Table
    """A row for each bin, with its mean distance in metres, its semivariance and its number of pairs. Its
    picture also shows the fitted curves."""
    fits: Table
    """A row for each curve, with the best first. It has the shape, the nugget, the sill (which includes the
    nugget), the range in metres, and the misfit. cv.blocks and geostat.interpolate take it as their
    variogram."""


def _foresee(args: Variogram) -> Foresight:
    if args.table is not None and args.table.names:
        names.find(args.column, args.table.names, "column")
    return dict.fromkeys(Variograms.model_fields, Outline())


@tool(
    "geostat.variogram",
    Variogram,
    foresee=_foresee,
    keywords=["semivariance", "autocorrelation", "nugget", "range"],
)
def variogram(args: Variogram) -> Variograms:
    """Measure how the difference between records grows with distance, and fit variogram curves to it.

    The range of a curve is the distance up to which records resemble each other. If there are more than
    20,000 records, a random sample of 20,000 is used. With predictors, the variogram is that of the residuals
    from a linear trend in them, as kriging with drift needs it.
    """
    import pandas as pd

    name, places, values = _read_values(args)
    if len(values) > method.MOST_RECORDS:
        feedback.note(f"The variogram is of {method.MOST_RECORDS:,} of the {len(values):,} records.")
        some = np.random.default_rng(1).choice(len(values), method.MOST_RECORDS, replace=False)
        places, values = places[some], values[some]
    metric = Metric(places)
    points = metric.points(places)
    furthest = args.max_distance or metric.metres(method.measure_half_span(points)) or 1
    edges = np.array([metric.to_straight(edge) for edge in np.linspace(0, furthest, args.bins + 1)])
    found = method.compute_empirical(points, values, edges, threads.map_in_threads)
    found = found._replace(distance=metric.metres(found.distance))
    if len(found.pairs) < 3 or not found.semivariance.any():
        raise ToolboxError(
            "a variogram needs values that differ, and pairs at three distances within "
            f"{names.format_number(furthest)} m. Add records, or raise max_distance."
        )
    fits = method.rank_fits(found, method.SHAPES if args.shape == "best" else (args.shape,))
    feedback.note(f"Variogram of {name}: {describe_fit(fits[0])}.")
    if fits[0].range > furthest:
        feedback.warn(
            "The semivariance still rises at max_distance, as with a trend, so the range is a guess."
        )
    bins = _chart_bins.attach(pd.DataFrame(found._asdict()), name=name)
    curves = _fit_curves.attach(pd.DataFrame(fits), name=name)
    plain_fits = [[fit.shape, *map(float, fit[1:4])] for fit in fits]
    seen = [found.distance.tolist(), found.semivariance.tolist()]
    return Variograms(
        empirical=add_background(bins, ["distance", "semivariance"], fits=plain_fits),
        fits=add_background(curves, [], seen=seen),
    )


def describe_fit(fit: method.VariogramModel) -> str:
    nugget, sill, reach = map(names.format_number, fit[1:4])
    return f"{fit.shape}, with nugget {nugget}, sill {sill} and range {reach} m"


def _read_values(args: Variogram) -> tuple[str, Places, Floats]:
    if args.table is not None:
        if trend := args.read_trend(args.table, args.column):
            return "the trend's residuals", trend.records.origin.require_places(), trend.compute_residuals()
        origin, values = read_observations(args.table, args.column)
        return f'"{origin.target}"', origin.require_places(), values
    assert args.model
    model = args.model.first_member
    if model.classes or not (model.folds and model.heldout) or model.observed is None:
        raise ToolboxError("residuals need a model of values with held-out predictions. Fit one with a cv.")
    held, record = np.unique(model.folds.held, return_inverse=True)
    predicted = np.bincount(record, model.heldout.get()[0]) / np.bincount(record)
    return (
        "the held-out residuals",
        model.records.origin.require_places()[held],
        model.observed[held] - predicted,
    )


@declare_chart("geostat.empirical")
def _chart_bins(table: Table, name: str, fits: Any = ()) -> list[Panel]:
    seen = [require_numbers(table, column) for column in ("distance", "semivariance")]
    return [_make_panel(name, seen, [method.VariogramModel(*fit) for fit in fits])]


@declare_chart("geostat.fits")
def _fit_curves(table: Table, name: str, seen: Any = None) -> list[Panel]:
    shapes: Any = require_labels(table, "shape")
    figures = (require_numbers(table, column) for column in ("nugget", "sill", "range"))
    return [_make_panel(name, seen, list(map(method.VariogramModel, shapes, *figures)))]


def _make_panel(name: str, seen: Any, fits: list[method.VariogramModel]) -> Panel:
    """Make the panel of a variogram. `seen` has the distances and semivariances of the bins, if known."""
    furthest = np.nanmax(seen[0]) if seen else 1.5 * fits[0].range
    unit, scale = ("km", 1000) if furthest > 5000 else ("m", 1)
    along = np.linspace(1e-3, 1.05, 60) * furthest
    series = [Series(x=(along / scale).tolist(), y=fit(along).tolist(), name=fit.shape) for fit in fits]
    if seen:
        x, y = np.divide(seen[0], scale).tolist(), list(seen[1])
        series.insert(0, Series(x=x, y=y, name="observed", style="dots"))
    return Panel(
        style="lines",
        series=series,
        x_label=f"distance in {unit}",
        y_label=f"semivariance of {name}",
        marks={"range": fits[0].range / scale} if fits and fits[0].range < along[-1] else {},
        from_zero=True,
    )
