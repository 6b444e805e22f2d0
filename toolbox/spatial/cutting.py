"""Cuts shapes to an extent, and mends those that jump at a seam."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from toolbox.spatial.seams import Extent

Shapes = NDArray[Any]
"""An array of shapely's geometries, with None for a missing one."""


def cut(shapes: Shapes, extent: Extent, turn: float | None) -> Shapes:
    """Cut each shape to the extent, with None if nothing is left.

    With a `turn`, parts that lie whole turns away are moved into the extent too.
    """
    west, south, east, north = shapely.bounds(shapes).T
    if turn and extent.east - extent.west > turn:
        extent = extent._replace(east=extent.west + turn)
    is_level = (south <= extent.north) & (north >= extent.south)
    result = np.full(len(shapes), None, object)
    if not is_level.any():
        return result
    reach = Extent(west[is_level].min(), extent.south, east[is_level].max(), extent.north).pad(1e-9)
    for copy in extent.repeat_over(reach, turn):
        near = np.flatnonzero(is_level & (west <= copy.east) & (east >= copy.west))
        pieces = shapes[near]
        sticks_out = ((west < copy.west) | (east > copy.east) | (south < copy.south) | (north > copy.north))[
            near
        ]
        pieces[sticks_out] = _keep_own_dimension(
            shapely.intersection(pieces[sticks_out], shapely.box(*copy)), pieces[sticks_out]
        )
        if copy.west != extent.west:
            assert turn
            pieces = _shift(pieces, turn * round((extent.west - copy.west) / turn))
        near, pieces = near[~shapely.is_missing(pieces)], pieces[~shapely.is_missing(pieces)]
        is_second = ~shapely.is_missing(result[near])
        pieces[is_second] = shapely.union(*map(repair, (result[near[is_second]], pieces[is_second])))
        result[near] = pieces
    return result


def _keep_own_dimension(pieces: Shapes, wholes: Shapes) -> Shapes:
    """Drop pieces of a lower dimension than their shape.

    A polygon that only touches the extent leaves a line, which must not be burnt into cells.
    """
    for i in np.flatnonzero(shapely.get_type_id(pieces) == shapely.GeometryType.GEOMETRYCOLLECTION):
        if shapely.get_type_id(wholes[i]) != shapely.GeometryType.GEOMETRYCOLLECTION:
            parts = shapely.get_parts(pieces[i])
            pieces[i] = shapely.union_all(
                parts[shapely.get_dimensions(parts) == shapely.get_dimensions(wholes[i])]
            )
    is_left = ~shapely.is_empty(pieces) & (shapely.get_dimensions(pieces) == shapely.get_dimensions(wholes))
    return np.where(is_left, pieces, np.array(None))


def _shift(shapes: Any, across: float) -> Any:
    return shapely.transform(shapes, lambda xy: xy + np.array([across, 0]))


def repair(shapes: Shapes) -> Shapes:
    """Repair shapes that the toolbox's own rounding has made invalid."""
    shapes, is_broken = shapes.copy(), ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[is_broken] = shapely.make_valid(shapes[is_broken], method="structure", keep_collapsed=False)
    return shapes


def list_simple_parts(shape: Any) -> list[Any]:
    """List the points, lines and polygons of a shape, however deep they lie in collections."""
    if not hasattr(shape, "geoms"):
        return [] if shape is None or shape.is_empty else [shape]
    return [part for member in shape.geoms for part in list_simple_parts(member)]


def edges_of(shape: Any) -> NDArray[np.float64]:
    """Return how far each edge of a shape goes in x and in y, as an (edge, 2) array."""
    parts = list_simple_parts(shape)
    lines = [
        line
        for part in parts
        for line in (shapely.get_rings(part) if part.geom_type == "Polygon" else [part])
    ]
    return np.vstack([np.empty((0, 2)), *(np.diff(shapely.get_coordinates(line), axis=0) for line in lines)])


def mend(shapes: Shapes, turn: float, jumps: Callable[[NDArray[np.float64]], Any]) -> Shapes:
    """Make the edges for which `jumps` is true take the short way across the seam.

    The shapes may then reach beyond the seam.
    """
    shapes, (west, _, east, _) = shapes.copy(), shapely.bounds(shapes).T
    for i in np.flatnonzero(east - west > turn / 2):
        if jumps(edges_of(shapes[i])).any():
            shapes[i] = shapely.union_all([_unwrap(part, turn) for part in list_simple_parts(shapes[i])])
    return shapes


def _unwrap(part: Any, turn: float) -> Any:
    if part.geom_type != "Polygon":
        return shapely.transform(
            part, lambda xy: np.column_stack([np.unwrap(xy[:, 0], period=turn), xy[:, 1]])
        )
    outer, *holes = (_fill_ring(ring, turn) for ring in shapely.get_rings(part))
    for hole in (hole for hole in holes if not hole.is_empty):
        for copy in Extent(*hole.bounds).repeat_over(Extent(*outer.bounds), turn):
            outer = outer.difference(_shift(hole, copy.west - hole.bounds[0]))
    return outer


def _fill_ring(ring: Any, turn: float) -> Any:
    """Make the polygon inside a ring. A ring that goes round the earth encloses the nearer pole."""
    x, y = shapely.get_coordinates(ring).T
    x = np.unwrap(x, period=turn)
    if abs(x[-1] - x[0]) < turn / 2:
        return repair(np.array([shapely.Polygon(np.column_stack([x, y]))]))[0]
    # From the point nearest the pole, the way to the pole crosses no other part of the ring.
    pole = np.copysign(max(turn / 4, np.abs(y).max()), y.mean())
    start, whole = int(np.argmin(np.abs(y - pole))), turn * round((x[-1] - x[0]) / turn)
    x, y = np.append(x[start:-1], x[: start + 1] + whole), np.append(y[start:-1], y[: start + 1])
    cap = np.column_stack([[*x, x[-1], x[0]], [*y, pole, pole]])
    return repair(np.array([shapely.Polygon(cap)]))[0]
