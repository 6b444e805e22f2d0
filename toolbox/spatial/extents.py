"""Finds a grid's extent in another CRS, also across the antimeridian, over a pole, or off the earth."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.spatial.ground import ground_of, reproject_xy
from toolbox.spatial.seams import Extent, find_shortest_span, wrap
from toolbox.values.crs import is_same_crs
from toolbox.values.grid import Grid

_STEPS, _HALVINGS = 16, 24
_DATUM_METRES = 50  # A change of datum and back may miss by this many metres.
JUST_INSIDE = 1e-9
"""The share of a turn that keeps a place on its own side of a seam."""


def project_extent(grid: Grid, crs: str | None, edge_steps: int = 4 * _STEPS) -> Extent | None:
    """Find the extent of a grid in a CRS. Return None if no part of the grid has a place in that CRS."""
    if not (crs and grid.wkt) or is_same_crs(grid.wkt, crs):
        return Extent(*grid.bounds)
    target = ground_of(crs)
    lattice = np.array(np.meshgrid(*(np.linspace(0, size, _STEPS + 1) for size in grid.shape), indexing="ij"))
    inner = locate_cells(grid, lattice, crs)
    poles = _locate_poles(grid)
    nearest_to_poles = np.clip(poles, 0, np.array(grid.shape)[:, None])
    more = np.hstack(
        [
            _sample_edges(grid, edge_steps),
            _find_limb(grid, lattice, np.isfinite(inner[0]), crs),
            nearest_to_poles,
        ]
    )
    x, y = np.hstack([inner.reshape(2, -1), locate_cells(grid, more, crs), _sample_seam(grid, crs, inner)])
    x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    if not x.size:
        return None
    if not target.turn:
        return Extent(*map(float, (x.min(), y.min(), x.max(), y.max())))
    turn, (west, east) = target.turn, find_shortest_span(x, x, target.turn)
    steps = np.abs(wrap(np.append(np.diff(inner[0], axis=0), np.diff(inner[0], axis=1)), -turn / 2, turn))
    has_poles = (nearest_to_poles == poles).all(axis=0) & (not ground_of(grid.wkt).turn)
    if has_poles.any() or turn - (east - west) <= min(1.01 * np.fmax.reduce(steps, initial=0), turn / 8):
        west, east = -turn / 2, turn / 2
    if target.crs.is_geographic:
        y = np.append(y, np.array([-turn / 4, turn / 4])[has_poles])
    return Extent(west, float(y.min()), east, float(y.max()))


def locate_cells(grid: Grid, positions: Any, crs: str) -> Floats:
    """Find the x and y of (row, column) positions in another CRS.

    They are NaN where a position is off the earth, or where that CRS has no true place for it. Far from its
    centre, a projection gives meaningless numbers.
    """
    assert grid.wkt
    own, (x, y) = ground_of(grid.wkt), grid.coordinates(*positions)
    if own.crs.is_geographic and own.turn:
        y = np.clip(y, -own.turn / 4, own.turn / 4)
    found = reproject_xy(np.array([x, y]), grid.wkt, crs)
    across, down = reproject_xy(found, crs, grid.wkt) - [x, y]
    across = wrap(across, -own.turn / 2, own.turn) if own.turn else across
    across = across * np.cos(y * own.unit) if own.crs.is_geographic else across
    slack = abs(grid.transform.determinant) ** 0.5 / 10 + _DATUM_METRES / own.rough_metres
    return np.where(np.hypot(across, down) <= slack, found, np.nan)


def _sample_edges(grid: Grid, steps: int) -> Floats:
    along, level = np.linspace(0, 1, steps + 1), np.zeros(steps + 1)
    shares = np.hstack([[level, along], [level + 1, along], [along, level], [along, level + 1]])
    return shares * np.array(grid.shape)[:, None]


def _find_limb(grid: Grid, lattice: Floats, has_place: Any, crs: str) -> Floats:
    """Find the edge of the area that has a place in the CRS.

    It is searched by bisection between neighbouring positions of which only one has a place.
    """
    pairs = []
    for points, known in ((lattice, has_place), (lattice.swapaxes(1, 2), has_place.T)):
        for near, far in ((slice(1, None), slice(-1)), (slice(-1), slice(1, None))):
            is_border = known[near] & ~known[far]
            pairs.append([points[:, near][:, is_border], points[:, far][:, is_border]])
    inside, outside = np.concatenate(pairs, axis=2)
    for _ in range(_HALVINGS if inside.size else 0):
        middle = (inside + outside) / 2
        is_inside = np.isfinite(locate_cells(grid, middle, crs)[0])
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return inside


def _locate_poles(grid: Grid) -> Floats:
    """Find the rows and columns of the south and the north pole, or NaN for one that is not projected."""
    assert grid.wkt
    own = ground_of(grid.wkt)
    return np.array(grid.positions(*own.from_radians(np.zeros(2), np.array([-np.pi / 2, np.pi / 2]))))


def _sample_seam(grid: Grid, crs: str, lattice: Floats) -> Floats:
    """Sample the seam of a world map where it lies on the grid.

    A place on the seam appears at both edges of the map.
    """
    assert grid.wkt
    target, own = ground_of(crs), ground_of(grid.wkt)
    steps = [np.hypot(*np.diff(lattice, axis=axis)) for axis in (1, 2)]
    if target.turn or target.is_local or all(each.max() < 3 * each.min() for each in steps):
        return np.empty((2, 0))
    lat = np.tile(np.linspace(-np.pi / 2, np.pi / 2, 721), 2)
    lon = target.central_meridian + np.repeat([-np.pi, np.pi], len(lat) // 2) * (1 - JUST_INSIDE)
    lonlat = np.array([lon, lat]) / ground_of(target.lonlat).unit
    x, y = reproject_xy(lonlat, target.lonlat, grid.wkt)
    rows, columns = grid.positions(wrap(x, grid.bounds[0], own.turn) if own.turn else x, y)
    is_near = (rows >= 0) & (rows <= grid.height) & (columns >= 0) & (columns <= grid.width)
    is_near[is_near] = np.isfinite(locate_cells(grid, (rows[is_near], columns[is_near]), crs)[0])
    return target.from_radians(lon[is_near], lat[is_near])
