"""Finds the nested HEALPix cell on WGS84 that holds the centre of each cell of a grid.

Projecting every centre is slow. So only a lattice is projected, and the places between its nodes are
interpolated. A centre that may then lie on either side of a border is projected after all.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.spatial.ground import compute_cell_areas, reproject_xy
from toolbox.values.grid import Grid, Window

NO_CELL = -1
_EARTH_AREA = 510_065_621_724_088.0  # square metres, on WGS84
_FINEST = 29  # The columns and rows of this depth serve as coordinates within each of the 12 base cells.
_SIDE_BITS = 5  # A square of the lattice is 32 cells wide.
_SIDE = 1 << _SIDE_BITS
_SAFETY = 4  # At a bend or a jump, the error is up to twice that in the middle of a side.
_ROUNDING = 8
_LONGEST_SIDE = 2**24  # Beyond it, the interpolation would overflow.
_ENDS = (0,), (0, 2), (2,)  # the corners between which the first, middle and last node of a side lie
_POLE = 90 + 1e-9


def compute_healpix_area(depth: int) -> float:
    """Compute the square metres of each HEALPix cell of a depth."""
    return _EARTH_AREA / (12 * 4**depth)


def find_largest_cell_area(grid: Grid) -> float:
    """Find the square metres of the largest among cells from all over a grid."""
    rows, columns = (np.unique(np.linspace(0, size - 1, 9).astype(int)).tolist() for size in grid.shape)
    return max(
        compute_cell_areas(grid, Window(row, column, 1, 1)).item() for row in rows for column in columns
    )


def find_healpix_ids(grid: Grid, window: Window, depth: int) -> NDArray[np.int64]:
    """Find the id for each cell of a window, or `NO_CELL` where its centre is not on the earth."""
    from healpix_geo.nested import base_cell_coordinates_to_healpix

    shift = _FINEST - depth
    bases, corners, errors = _survey_squares(grid, window, min(1 << shift, _LONGEST_SIDE))
    places = [_interpolate(nodes, window) for nodes in corners]
    margin = errors.repeat(_SIDE, axis=1).repeat(_SIDE, axis=0)[: window.height, : window.width]
    is_doubtful = margin < 0
    starts = np.zeros(window.shape, bool)
    for place in places:
        is_doubtful |= ((place - margin) ^ (place + margin)) >> shift != 0
        place >>= shift
        starts[:, 1:] |= place[:, 1:] != place[:, :-1]
    # Along a row, cells come in runs of one id, and only the first of each run is looked up.
    starts |= is_doubtful
    starts[:, 1:] |= is_doubtful[:, :-1]
    starts[:, 0] = True
    first = np.flatnonzero(starts)
    ids, is_projected = np.empty(len(first), np.int64), is_doubtful.ravel()[first]
    if is_projected.any():
        rows, columns = np.divmod(first[is_projected], window.width)
        ids[is_projected] = _project(grid, window.top + rows, window.left + columns, depth)
    if len(sure := first[~is_projected]):
        base = (
            bases.repeat(_SIDE, axis=1).repeat(_SIDE, axis=0)[: window.height, : window.width].ravel()[sure]
        )
        i, j = (place.ravel()[sure].view(np.uint32) for place in places)
        ids[~is_projected] = base_cell_coordinates_to_healpix(base, i, j, depth, num_threads=1)
    return ids.repeat(np.diff(first, append=starts.size)).reshape(window.shape)


def _project(grid: Grid, rows: Any, columns: Any, depth: int) -> NDArray[np.int64]:
    from healpix_geo.nested import lonlat_to_healpix

    assert grid.wkt
    lon, lat = reproject_xy(np.array(grid.coordinates(rows + 0.5, columns + 0.5)), grid.wkt, "EPSG:4326")
    is_off = ~(np.abs(lat) <= _POLE) | np.isnan(lon)
    lon, lat = np.where(is_off, 0, lon), np.where(is_off, 0, lat.clip(-90, 90))
    ids = lonlat_to_healpix(lon.ravel(), lat.ravel(), depth, ellipsoid="WGS84", num_threads=1)
    return np.where(is_off, NO_CELL, np.asarray(ids, np.int64).reshape(lon.shape))


def _survey_squares(grid: Grid, window: Window, most_error: int) -> tuple[Any, Any, Any]:
    """Project the corners of the lattice's squares, and check them at the middles of each and of its sides.

    It gives each square's base cell, both coordinates of the corners, and how far an interpolated place may
    be off in each square. That is -1 for a square in which nothing can be interpolated.
    """
    from healpix_geo.nested import healpix_to_base_cell_coordinates

    rows, columns = (np.arange(2 * -(-size // _SIDE) + 1) * (_SIDE // 2) for size in window.shape)
    ids = _project(grid, window.top + rows[:, None], window.left + columns, _FINEST)
    base, *both = healpix_to_base_cell_coordinates(ids.clip(0).astype(np.uint64), _FINEST, num_threads=1)
    base, nodes = np.where(ids == NO_CELL, 255, base).astype(np.uint8), np.array(both, np.int64)

    def pick(values: Any, down: int, across: int) -> Any:
        """Take one of the 3 x 3 nodes of every square."""
        return values[..., down : len(rows) - 2 + down : 2, across : len(columns) - 2 + across : 2]

    own, origin = pick(base, 0, 0), pick(nodes, 0, 0)
    is_smooth, error = own != 255, np.zeros(own.shape, np.int64)
    for down, across in np.ndindex(3, 3):
        ends = [pick(nodes, d, a) for d in _ENDS[down] for a in _ENDS[across]]
        found = pick(nodes, down, across)
        error = np.maximum(error, np.abs(sum(ends) // len(ends) - found).max(axis=0))
        is_smooth &= (pick(base, down, across) == own) & (np.abs(found - origin).max(axis=0) < _LONGEST_SIDE)
    error = _SAFETY * error + _ROUNDING
    errors = np.where(is_smooth & (error < most_error), error, -1).astype(np.int32)
    return own, nodes[:, ::2, ::2].astype(np.int32), errors


def _interpolate(nodes: NDArray[np.int32], window: Window) -> NDArray[np.int32]:
    """Interpolate along the rows of nodes, and then down the columns."""
    steps = np.arange(_SIDE, dtype=np.int32)
    along = nodes[:, :-1, None] + (np.diff(nodes, axis=1)[:, :, None] * steps >> _SIDE_BITS)
    along = along.reshape(len(nodes), 1, -1)[:, :, : window.width]
    places = np.diff(along, axis=0) * steps[: window.height, None]
    places >>= _SIDE_BITS
    places += along[:-1]
    return places.reshape(-1, window.width)[: window.height]
