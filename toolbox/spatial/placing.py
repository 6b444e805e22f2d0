"""Brings shapes onto a grid. All tools use this module for that.

An edge is straight in the CRS of its table. Shapes are first cut to the grid's surroundings, because the
grid's projection is meaningless far away. Then they are densified and projected, and their longitudes are
wrapped to those of the grid.
"""

from functools import partial
from typing import Any

import numpy as np
import shapely

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.spatial.cutting import Shapes, cut, edges_of, list_simple_parts, mend, repair
from toolbox.spatial.extents import JUST_INSIDE, project_extent
from toolbox.spatial.ground import ground_of, reproject_xy, turn_of
from toolbox.spatial.places import format_extent
from toolbox.spatial.seams import Extent
from toolbox.values.base import Table
from toolbox.values.crs import is_same_crs
from toolbox.values.grid import Grid
from toolbox.values.table.geometry import NO_LOCATIONS, crs_of, has_geometry, list_attribute_names

_MARGIN = 0.01
_TIGHTEST_BEND = 1e6  # metres of radius
_OFF_BY_CELLS = 1e-3
_ODD_SHARE = 0.000343  # No cell's centre lies on the meridian at this share of a turn.


def place_shapes_on(table: Table, grid: Grid) -> Shapes:
    """Return the table's shapes in the grid's coordinates, with None for a shape that is far away.

    It is an error if no shape touches the grid.
    """
    own, crs = make_valid_shapes(table), crs_of(table) or grid.wkt
    grid = grid.with_crs(crs)
    shapes = _bring_onto(own, crs, grid) if crs and grid.crs else own
    if not shapely.intersects(shapely.envelope(shapes), shapely.box(*grid.bounds)).any():
        ours, theirs = shapely.total_bounds(own), np.array(project_extent(grid, crs) or grid.bounds)
        raise ToolboxError(
            f"no shape lies on the grid. They span {format_extent(ours[::2], ours[1::2])}, and the grid "
            f"{format_extent(theirs[::2], theirs[1::2])}. Check their crs."
        )
    return shapes


def make_valid_shapes(table: Table) -> Shapes:
    """Return the table's shapes in its own CRS, and refuse invalid ones.

    A shape that jumps across the antimeridian is made to continue beyond it.
    """
    if not has_geometry(table):
        raise ToolboxError(NO_LOCATIONS)
    shapes = mend_own(np.asarray(table.geometry.array), crs_of(table))
    if (invalid := np.flatnonzero(~shapely.is_valid(shapes) & ~shapely.is_missing(shapes))).size:
        row = int(invalid[0])
        label = "".join(f" ({name}: {table[name].iloc[row]})" for name in list_attribute_names(table)[:1])
        others = f" So are rows {names.format_list(invalid[1:])}." if len(invalid) > 1 else ""
        raise ToolboxError(
            f"the shape in row {row}{label}, counted from 0, is invalid: "
            f"{shapely.is_valid_reason(shapes[row])}.{others} Repair it, for example with Fix geometries in "
            "QGIS."
        )
    return shapes


def mend_own(shapes: Shapes, crs: str | None) -> Shapes:
    """Mend shapes that jump across the seam of their own CRS.

    An edge that spans most of a turn is taken for a jump that reprojecting has left. If it runs along a
    parallel, it is taken for the side of a box.
    """
    turn = turn_of(crs)
    if not turn:
        return shapes

    def spans(least: float, edges: Any) -> Any:
        return (np.abs(edges[:, 0]) > least * turn) & (np.abs(edges[:, 0]) < 0.9997 * turn)

    shapes = mend(shapes, turn, lambda edges: spans(0.75, edges) & (edges[:, 1] != 0))
    west, south, east, north = shapely.bounds(shapes).T
    for row in np.flatnonzero((east - west > 0.94 * turn) & (north - south < turn / 36)):
        if spans(0.94, edges_of(shapes[row])).any():
            raise ToolboxError(
                f"the shape in row {row}, counted from 0, has an edge from {west[row]:g} to {east[row]:g}, "
                "which may cross the antimeridian or go round the earth. Split it at 180, or write 181 for "
                "-179. If it does go round, add a point to that edge."
            )
    return shapes


def _bring_onto(shapes: Shapes, crs: str, grid: Grid) -> Shapes:
    assert grid.wkt
    target = ground_of(grid.wkt)
    cell = abs(grid.transform.determinant) ** 0.5 * target.rough_metres
    # This is the longest edge whose bend stays within the tolerance.
    metres = (8 * _TIGHTEST_BEND * _OFF_BY_CELLS * cell) ** 0.5
    if not is_same_crs(crs, grid.wkt):
        # Between two projections, shapes go through lon/lat, where they can be cut at the seam.
        source = ground_of(crs)
        is_direct = source.crs.is_geographic or target.crs.is_geographic or source.is_local
        for next_crs in [grid.wkt] if is_direct else [source.lonlat, grid.wkt]:
            near = _find_surroundings(grid, crs)
            shapes = cut(shapes, near, ground_of(crs).turn) if near else np.full(len(shapes), None, object)
            shapes, crs = _project(shapes, crs, next_crs, metres), next_crs
    if not target.turn:
        return shapes
    west, south, east, north = grid.bounds
    return cut(shapes, Extent(west, south - target.turn, east, north + target.turn), target.turn)


def _find_surroundings(grid: Grid, crs: str) -> Extent | None:
    """Find the extent around a grid in a CRS.

    In lon/lat it is at most one turn wide, and does not reach across a seam of the grid's projection.
    """
    assert grid.wkt
    extent, source, target = project_extent(grid, crs), ground_of(crs), ground_of(grid.wkt)
    if not (extent and source.turn and source.crs.is_geographic):
        return extent and extent.pad(_MARGIN)
    turn, (west, south, east, north) = source.turn, extent.pad(_MARGIN)
    extent = Extent(west, max(south, -turn / 4), east, min(north, turn / 4))
    if target.turn:
        return extent
    middle = np.full(2, (extent.south + extent.north) / 2 * source.unit)
    sides = target.central_meridian + np.array([-np.pi, np.pi]) * (1 - JUST_INSIDE)
    is_torn = not np.hypot(*np.diff(target.from_radians(sides, middle))).item() * target.unit < 1
    start = reproject_xy(np.array([sides, middle]) / ground_of(target.lonlat).unit, target.lonlat, crs)[0, 0]
    start, end = start + turn * JUST_INSIDE, start + turn * (1 - 2 * JUST_INSIDE)
    if is_torn and extent.repeat_over(Extent(start, -turn, start, turn), turn):
        return extent._replace(west=start, east=end)
    return extent.shift(turn * _ODD_SHARE) if east - west >= turn else extent


def _project(shapes: Shapes, source: str, target: str, metres: float) -> Shapes:
    """Project shapes to another CRS. Edges that are longer than `metres` are divided, so that they bend."""
    step, turn = metres / ground_of(source).rough_metres, ground_of(target).turn
    is_long = shapely.length(shapes) > step
    shapes = shapes.copy()
    shapes[is_long] = shapely.segmentize(shapes[is_long], step)
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    moved = reproject_xy(points.T, source, target).T
    is_lost = np.isnan(moved).any(axis=1)
    for owner in np.unique(owners[is_lost]):  # these reach beyond the edge of the earth
        shapes[owner] = _without_lost_points(
            shapes[owner], partial(reproject_xy, source=source, target=target)
        )
    is_whole = ~np.isin(np.arange(len(shapes)), owners[is_lost])
    shapes[is_whole] = shapely.set_coordinates(shapely.force_2d(shapes[is_whole]), moved[is_whole[owners]])
    if turn:
        shapes = mend(shapes, turn, lambda edges: np.abs(edges[:, 0]) > turn / 2)
    return repair(shapes)


def _without_lost_points(shape: Any, move: Any) -> Any:
    def keep_finite(line: Any) -> Any:
        points = move(shapely.get_coordinates(line).T).T
        return points[np.isfinite(points).all(axis=1)]

    found = []
    for part in list_simple_parts(shape):
        if part.geom_type == "Polygon":
            outer, *holes = map(keep_finite, shapely.get_rings(part))
            found += (
                [shapely.Polygon(outer, [hole for hole in holes if len(hole) > 3])] if len(outer) > 3 else []
            )
        elif len(points := keep_finite(part)) > (part.geom_type != "Point"):
            found.append(shapely.LineString(points) if len(points) > 1 else shapely.Point(points[0]))
    return shapely.union_all(repair(np.array(found))) if found else None
