from typing import Annotated

import numpy as np
from pydantic import Field

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, NamesOf, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places, make_points_of_columns
from toolbox.tools.cv.origin import Origin
from toolbox.values import Table
from toolbox.values.table.columns import as_labels
from toolbox.values.table.geometry import are_points, has_geometry, split_multipoints


class Thin(Args):
    table: Table
    """The points to thin, in any CRS."""
    distance: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    """The least distance between two points that are kept, in metres on the ground."""
    by: Annotated[Name | None, NamesOf("table")] = None
    """A column such as the species or the year. The points of each of its values are then thinned on their
    own."""
    seed: Annotated[int, Field(ge=0)] = 1
    """The seed of the random order in which the points are tried."""


def _foresee(args: Thin) -> Foresight:
    if args.by and args.table.names:
        names.find(args.by, args.table.names, "column")
    return {"table": Outline(args.table.names, predictors=args.table.predictors, dates=args.table.dates)}


@tool(
    "sample.thin",
    Thin,
    foresee=_foresee,
    keywords=["spatial thinning", "rarefy", "sampling bias", "duplicates", "species distribution"],
)
def thin(args: Thin) -> Table:
    """Drop points at random until no two are nearer to each other than a distance.

    Thinning keeps well-visited places from outweighing the rest. Every point that is dropped lies within the
    distance of one that is kept. The rows keep their order, and one without a location is dropped and
    counted.

    Example:
        >>> import geopandas as gpd
        >>> from toolbox.tools import sample
        >>> seen = gpd.GeoDataFrame(geometry=gpd.points_from_xy([10, 10.001, 11], [60, 60, 60]), crs=4326)
        >>> len(sample.thin(table=seen, distance=1000))
        2
    """
    from toolbox.tools.methods.kernels.thinning_kernel import keep_apart

    table = make_points_of_columns(args.table)
    if has_geometry(table) and not are_points(table) and not are_points(table := split_multipoints(table)):
        raise ToolboxError("the table holds other shapes, and this needs points. Take their centroids.")
    places = Places.require_from(table)
    rows = np.flatnonzero(np.isfinite(places.xy).all(axis=0))
    if not len(rows):
        raise ToolboxError("no record has a location. Check the table, and its x and y.")
    if lost := len(table) - len(rows):
        feedback.warn(f"Dropped {names.format_count(lost, 'record')} without a location.")
    located = Origin(rows, len(table), places[rows] if lost else places).require_places()
    metric = Metric(located)
    points, reach = metric.embed(located), metric.to_straight(args.distance)
    if not np.isfinite(points).all():
        raise ToolboxError("some points lie where their projection has no place on earth. Check the crs.")
    order = np.random.default_rng(args.seed).permutation(len(rows))
    groups = np.zeros(len(rows), np.int64)
    if args.by:
        groups[:] = as_labels(table[names.find(args.by, table.columns, "column")])[0][rows[order]]
    is_kept = np.zeros(len(table), bool)
    is_kept[rows[order[keep_apart(points.take(order, axis=0), groups, reach)]]] = True
    feedback.note(
        f"Kept {is_kept.sum():,} of {len(table):,} records, at least {args.distance:,.10g} m apart."
    )
    return table[is_kept]
