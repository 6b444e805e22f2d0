"""Makes the new grid of `raster.align` when it is given a CRS or a cell size."""

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.spatial.extents import locate_cells, project_extent
from toolbox.spatial.ground import ground_of
from toolbox.spatial.seams import Extent
from toolbox.values import Grid
from toolbox.values.crs import as_grid_crs, is_same_crs, parse_crs

_MOST_CELLS, _EDGE_STEPS = 2**40, 1440
_WIDEST_METRES = 6e7  # No world map is wider than this.


def make_covering_grid(source: Grid, crs: str | int | None, cell_size: float | None) -> Grid:
    """Make a grid that covers the source, with edges at multiples of the cell size.

    Across the antimeridian, its longitudes continue beyond 180.
    """
    if crs and not source.crs:
        raise ToolboxError("the first input has no CRS to start from. Give it with the reader option crs.")
    target = as_grid_crs(parse_crs(crs)) if crs else source.crs
    extent = _find_extent(source, target.to_wkt()) if crs and target else Extent(*source.bounds)
    size = cell_size or _choose_cell_size(source, target.to_wkt() if target else "", extent)
    edges = np.round(np.array(extent) / size, 6)
    (west, south), (east, north) = np.floor(edges[:2]), np.ceil(edges[2:])
    if target and (turn := ground_of(target.to_wkt()).turn):  # No place may be on the grid twice.
        east = min(east, west + np.ceil(np.round(turn / size, 6)))
    if not 1 < (east - west) * (north - south) <= _MOST_CELLS:
        raise ToolboxError(
            f"cells of {size:g} give {east - west:,.0f} x {north - south:,.0f} of them. Give cell_size in "
            "the units of the CRS."
        )
    return Grid(
        int(north - south), int(east - west), Affine(size, 0, west * size, 0, -size, north * size), target
    )


def _find_extent(source: Grid, crs: str) -> Extent:
    """Find the extent of the source in a CRS.

    A local or polar projection cannot show a global grid, so the extent is then cut to the area of use of the
    CRS.
    """
    extent, ground = project_extent(source, crs, _EDGE_STEPS), ground_of(crs)
    lattice = np.array(source.positions(*source.sample_lattice()))
    if ground.crs.is_projected and (usable := _find_usable_part(source, crs)):
        is_lost = np.isnan(locate_cells(source, lattice, crs)) & ~np.isnan(
            locate_cells(source, lattice, "EPSG:4326")
        )
        if not extent or is_lost.any() or (extent.north - extent.south) * ground.unit > _WIDEST_METRES:
            feedback.note(
                "The new CRS cannot show all of the first input, so the grid covers its area of use."
            )
            extent = project_extent(usable, crs, _EDGE_STEPS)
    if not extent:
        raise ToolboxError("the first input has no place in the new CRS. Check both.")
    return extent


def _find_usable_part(source: Grid, crs: str) -> Grid | None:
    """Find the part of the source that is in the area of use of a CRS, as a lon/lat grid of one cell."""
    code, own = as_grid_crs(crs).to_authority(), project_extent(source, "EPSG:4326")
    area = parse_crs(":".join(code)).area_of_use if code else None
    if not (area and own):
        return None
    use = Extent(area.west, area.south, area.east + 360 * (area.east < area.west), area.north)
    if not (copies := own.repeat_over(use, 360)):
        return None
    west, east = max(use.west, copies[0].west), min(use.east, copies[-1].east)
    south, north = max(use.south, own.south), min(use.north, own.north)
    return Grid(1, 1, Affine(east - west, 0, west, 0, south - north, north), as_grid_crs(parse_crs(4326)))


def _choose_cell_size(source: Grid, crs: str, extent: Extent) -> float:
    """Choose the cell size as GDAL does.

    GDAL's choice fails at a seam or a pole, so there the size of a typical source cell is used.
    """
    assert source.wkt
    if is_same_crs(source.wkt, crs):
        return float(np.hypot(*np.subtract(extent[2:], extent[:2])) / np.hypot(*source.shape))
    typical = float(np.sqrt(abs(np.prod(_measure_typical_steps(source, crs)))))
    try:
        size = warp.calculate_default_transform(source.crs, crs, source.width, source.height, *source.bounds)[
            0
        ].a
    except (CPLE_BaseError, RasterioError):
        return typical
    return float(size) if 0.5 < size / typical < 2 else typical


def _measure_typical_steps(source: Grid, crs: str) -> tuple[float, float]:
    """Measure the typical height and width of a source cell in another CRS."""
    positions = np.array(source.positions(*source.sample_lattice())).clip(
        0, np.array(source.shape)[:, None] - 1
    )
    here, below, beside = (
        locate_cells(source, positions + step, crs) for step in ([[0], [0]], [[1], [0]], [[0], [1]])
    )
    down, across = (
        np.ma.median(np.ma.masked_invalid(np.hypot(*(there - here)))) for there in (below, beside)
    )
    return float(down), float(across)
