"""Finds the centres of shapes and of groups of points, also across the antimeridian and round a pole."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.spatial.ground import ground_of
from toolbox.spatial.seams import Extent, find_shortest_span, wrap
from toolbox.values.table.geometry import find_point_xy


def find_shape_centres(shapes: Any, crs: str | None) -> Floats:
    """Find the centres as (2, shape), with NaN for a missing shape."""
    import shapely

    xy = find_point_xy(shapes)
    others = np.flatnonzero(np.isnan(xy[0]))
    if (shapely.get_type_id(shapes[others]) > 0).any():
        xy[:, others] = find_point_xy(shapely.centroid(_find_centre_across_seam(shapes[others], crs)))
    return xy


def _find_centre_across_seam(shapes: Any, crs: str | None) -> Any:
    """Replace each shape that a seam divides with a point at its centre.

    The point uses the same range of longitudes as the shape.
    """
    import shapely

    from toolbox.spatial.cutting import cut, list_simple_parts, repair
    from toolbox.spatial.placing import mend_own

    if not (crs and (turn := ground_of(crs).turn)):
        return shapes
    wests, _, easts, _ = shapely.bounds(shapes).T
    shapes = mend_own(shapes, crs)
    for i in np.flatnonzero(easts - wests > turn / 2):
        bounds = shapely.bounds(list_simple_parts(shapes[i]))
        west, east = find_shortest_span(bounds[:, 0], bounds[:, 2], turn)
        if east - west < turn:
            around = Extent(west, bounds[:, 1].min() - 1, east, bounds[:, 3].max() + 1).pad(1e-6)
            whole = cut(repair(shapes[[i]]), around, turn)[0].centroid
            shapes[i] = shapely.Point(_as_usual(whole.x, easts[i], turn), whole.y)
    return shapes


def _as_usual(x: Any, highest: Any, turn: float) -> Any:
    """Wrap longitudes to run from 0 to 360 if the given coordinates do, and otherwise from -180 to 180."""
    return wrap(x, np.where(highest > turn / 2, 0, -turn / 2), turn)


def find_group_centres(xy: Floats, groups: Any, crs: str | None) -> Floats:
    """Find the centres as (2, group), for groups that are numbered from 0.

    Each distinct place counts once, as in a union.
    """
    import pandas as pd

    places = pd.DataFrame({"group": groups, "x": xy[0], "y": xy[1]}).drop_duplicates()
    centres = places.groupby("group").mean()
    if not (crs and (turn := ground_of(crs).turn)):
        return centres.to_numpy().T
    by_group = places.groupby("group")["x"]
    for group, own in places[by_group.transform("max") - by_group.transform("min") >= turn / 2].groupby(
        "group"
    ):
        x, y = own[["x", "y"]].dropna().to_numpy().T
        west, east = find_shortest_span(x, x, turn)
        centre: Any = wrap(x, west - turn * 1e-9, turn).mean(), y.mean()
        if east - west >= turn / 2:  # they lie round a pole, or all over the earth
            ground = ground_of(crs)
            a, b, c = ground.to_space(x, y).mean(axis=0)
            centre = ground.from_radians(
                np.arctan2(b, a), np.arctan2(c, np.hypot(a, b) * (1 - ground.geod.es))
            )
        centres.loc[group] = _as_usual(centre[0], x.max(), turn), centre[1]
    return centres.to_numpy().T
