"""Relates the cells of a source grid to those of a new grid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio.enums import Resampling

from toolbox.errors import ToolboxError
from toolbox.spatial.extents import locate_cells, project_extent
from toolbox.spatial.ground import reproject_xy, turn_of
from toolbox.spatial.places import Places, format_extent
from toolbox.spatial.seams import Extent, wrap
from toolbox.tools.methods.binning import reduce_bins
from toolbox.values import Block, Grid, Window
from toolbox.values.crs import LOCAL, is_same_crs

_MARGIN = 0.02
_BULGE = 0.002  # An edge may curve by this share beyond the places at which it is measured.
_ASKEW_DEGREES = 15
_PIECES_ALONG, _MOST_PIECES = 4, 16  # much smaller cells lie within one source cell, whatever their shape


class Warping:
    """Warps cells from a source grid onto a new grid.

    GDAL approximates the projection within each piece that it warps, to an eighth of a cell.
    """

    def __init__(self, source: Grid, grid: Grid) -> None:
        self.source, self.grid = source, grid
        self.is_reprojected = bool(
            grid.crs and self.source.crs and not is_same_crs(grid.crs, self.source.crs)
        )
        self.turn, self.own_turn = (turn_of(g.wkt) for g in (self.source, grid))
        self.reach = project_extent(self.source, grid.wkt)
        """The extent of the source, in the coordinates of the new grid."""
        near = self.clip_to_reach(Window(0, 0, *grid.shape))
        if not (shared := near and self.find_window_under(grid.part(near), 0)):
            ours, theirs = np.array(self.reach or [np.nan] * 4), np.array(grid.bounds)
            raise ToolboxError(
                f"it does not overlap the new grid. It spans {format_extent(ours[::2], ours[1::2])}, and the "
                f"grid {format_extent(theirs[::2], theirs[1::2])}. Check their CRS."
            )
        steps = self._measure_steps(shared)
        lengths = np.hypot(*steps.swapaxes(0, 1))
        self.scales = np.median(lengths, axis=1).tolist() if lengths.size else [1.0, 1.0]
        """The number of source cells along one new cell, across and down. Near a pole, one new cell may span
        all longitudes."""
        askew = np.abs([steps[0, 1], steps[1, 0]]) * self._measure_cell_sides()[::-1, None]
        along = np.abs([steps[0, 0], steps[1, 1]]) * self._measure_cell_sides()[:, None]
        is_turned = (askew > np.tan(np.radians(_ASKEW_DEGREES)) * along).any()
        self.is_distorted = bool(is_turned or self._crosses_seam())
        """Whether a new cell is not an upright box among the source's cells."""
        self.pieces = int(np.ceil(_PIECES_ALONG / np.sqrt(np.prod(self.scales))))
        """The number of pieces into which `gather` cuts each side of a source cell."""
        self.needs_gathering = self.is_distorted and self.pieces <= _MOST_PIECES
        self.margin = 2 + int(np.ceil(2 * max(self.scales)))

    def _crosses_seam(self) -> bool:
        """Tell whether the new grid crosses the seam of a cylindrical source.

        GDAL handles only the seam of lon/lat grids.
        """
        if not (self.is_reprojected and self.turn) or (self.source.crs and self.source.crs.is_geographic):
            return False
        under = project_extent(self.grid, self.source.wkt)
        return bool(under and max(-under.west, under.east) >= self.turn / 2 * (1 - _BULGE))

    def _measure_cell_sides(self) -> Any:
        t = self.source.transform
        return np.hypot([t.a, t.b], [t.d, t.e])

    def _measure_steps(self, shared: Window) -> Any:
        """Measure how far a step of one new cell moves in the source, at places that both grids cover.

        The axes of the result are: a step across or down; the source's column or row; and the place.
        """
        own = Places(np.array(self.source.part(shared).sample_lattice()), self.source.wkt).on(self.grid)
        rows, columns = self.grid.positions(*own)
        is_shared = (rows >= 0) & (rows <= self.grid.height) & (columns >= 0) & (columns <= self.grid.width)
        if not is_shared.any():
            rows, columns = self.grid.positions(*self.grid.sample_lattice())
            is_shared = np.isfinite(rows)
        start = np.array([rows, columns])[:, is_shared].clip(0, np.array(self.grid.shape)[:, None] - 1)
        here, *ends = (self._to_source(start + step) for step in ([[0], [0]], [[0], [1]], [[1], [0]]))
        steps = np.array([self._to_cells(end - here) for end in ends])
        return steps[..., np.isfinite(steps).all(axis=(0, 1))]

    def _to_source(self, positions: Any) -> Any:
        xy = np.array(self.grid.coordinates(*positions))
        return reproject_xy(xy, self.grid.wkt, self.source.wkt) if self.grid.wkt and self.source.wkt else xy

    def _to_cells(self, steps: Any) -> Any:
        """Convert steps in the source's x and y to columns and rows, taking the short way round the earth."""
        t = self.source.transform
        across = wrap(steps[0], -self.turn / 2, self.turn) if self.turn else steps[0]
        return np.array(Grid(1, 1, Affine(t.a, t.b, 0, t.d, t.e, 0)).positions(across, steps[1]))[::-1]

    def clip_to_reach(self, window: Window) -> Window | None:
        """Find the part of a window that the source may cover.

        Far from the source, its projection gives meaningless coordinates.
        """
        part = self.grid.part(window)
        copies = (
            self.reach.pad(_MARGIN).repeat_over(Extent(*part.bounds), self.own_turn) if self.reach else []
        )
        near = part.find_window_over(copies[0]._replace(east=copies[-1].east), 2) if copies else None
        return near and near._replace(top=window.top + near.top, left=window.left + near.left)

    def find_window_under(self, part: Grid, margin: int) -> Window | None:
        """Find the window of source cells that lie under a part of the new grid."""
        if not (under := project_extent(part, self.source.wkt)):
            return None
        under, own = under.pad(_BULGE * self.is_reprojected), Extent(*self.source.bounds)
        if self.source.wraps:  # the window runs on across the seam
            rows = self.source.find_window_over(own._replace(south=under.south, north=under.north), margin)
            left, right = self.source.positions([under.west, under.east], [under.north] * 2)[1]
            left, right = int(np.floor(left)) - margin, int(np.ceil(right)) + margin
            return rows and rows._replace(left=left, width=right - left)
        copies = under.repeat_over(own.pad(_MARGIN), self.turn)
        return (
            self.source.find_window_over(copies[0]._replace(east=copies[-1].east), margin) if copies else None
        )

    def warp(self, values: Any, window: Window, part: Grid, method: str) -> Any:
        """Warp values with GDAL. NaN means no value, and `values` may have a first axis of bands."""
        source, found = self.source.part(window), []
        shifts = self._find_shifts(source, part)
        # At poles and seams, GDAL misjudges which source cells it needs.
        extra = max(source.shape) if self.is_distorted else 0
        for shift in shifts:
            grids = self._describe_for_gdal(source.move_east(shift), part)
            found.append(_reproject(values, *grids, method, self.scales, SOURCE_EXTRA=extra))
        return _first_of(found, (*values.shape[:-2], *part.shape))

    def gather(self, block: Block, values: Any, window: Window, part: Grid, method: str) -> Any:
        """Compute a statistic of the source cells that lie in each new cell.

        If those cells are few, they are first cut into pieces. This replaces GDAL where `is_distorted` is
        true, because GDAL treats a cell as the box between two of its corners.
        """
        pieces = self.pieces
        width = min(window.width, self.source.width)  # a window round a pole holds some columns twice
        count, source = part.height * part.width, self.source.part(window._replace(width=width))
        fine = Grid(
            window.height * pieces, width * pieces, source.transform @ Affine.scale(1 / pieces), source.crs
        )

        def find_owners() -> Any:
            numbers = np.arange(count, dtype=np.float32).reshape(part.shape)
            grids = self._describe_for_gdal(part, fine)
            found = _reproject(numbers, *grids, "nearest", [1, 1], SOURCE_EXTRA=max(part.shape))
            return np.nan_to_num(found, copy=False, nan=count).astype(np.int64).ravel()

        bins, found = block.once((self, window), find_owners), []
        for band in values.reshape(-1, *window.shape)[..., :width]:
            split = band if pieces == 1 else band.repeat(pieces, 0).repeat(pieces, 1)
            found.append(reduce_bins(split.ravel(), bins, count, method))
        # Near a pole, a new cell may be too narrow to hold any piece.
        shape, nearest = (*values.shape[:-2], *part.shape), self.warp(values, window, part, "nearest")
        if method == "sum":
            return _first_of([np.reshape(found, shape) / pieces**2, nearest * 0], shape)
        return _first_of([np.reshape(found, shape), nearest], shape)

    def _describe_for_gdal(self, first: Grid, second: Grid) -> tuple[Grid, Grid]:
        """Return the grids to give to GDAL.

        If they share a CRS, they get a local one, so that GDAL transforms nothing.
        """
        if self.is_reprojected:
            return first, second
        return replace(first, crs=LOCAL), replace(second, crs=LOCAL)

    def _find_shifts(self, source: Grid, part: Grid) -> list[float]:
        """Find how far a window must move along x to lie where GDAL looks for it."""
        if not self.turn:
            return [0]
        own, wanted = Extent(*source.bounds), Extent(*part.bounds)
        if self.is_reprojected:
            if source.crs and source.crs.is_geographic and own.east - own.west <= self.turn:
                return [0]  # GDAL itself wraps longitudes about the middle of such a window
            wanted = Extent(-self.turn / 2, own.south, self.turn / 2, own.north)
        copies = own.repeat_over(wanted._replace(south=own.south, north=own.north), self.turn)
        covering = [copy for copy in copies if copy.west <= wanted.west and copy.east >= wanted.east]
        return [self.turn * round((copy.west - own.west) / self.turn) for copy in covering[:1] or copies]

    def is_off_earth(self, part: Grid) -> Any:
        """Find the cells that are not on the earth, such as the corners of a world map.

        GDAL would fill them from the far side.
        """
        if not (self.is_reprojected and self.source.wkt and not self.own_turn):
            return False
        corners = np.array([[0.5, 0.5, part.height - 0.5, part.height - 0.5], [0.5, part.width - 0.5] * 2])
        if np.isfinite(locate_cells(part, corners, self.source.wkt)).all():
            return False
        return np.isnan(locate_cells(part, np.indices(part.shape) + 0.5, self.source.wkt)[0])

    def count_cells_under(self, part: Grid) -> Any:
        """Count how many source cells each new cell covers."""
        corners = np.array(
            self.grid.positions(*part.coordinates(*np.indices((part.height + 1, part.width + 1))))
        )
        xy = self._to_source(corners)
        falling, rising = (
            self._to_cells(d) for d in (xy[:, 1:, 1:] - xy[:, :-1, :-1], xy[:, 1:, :-1] - xy[:, :-1, 1:])
        )
        return np.abs(falling[0] * rising[1] - falling[1] * rising[0]) / 2


def _reproject(
    values: Any, source: Grid, target: Grid, method: str, scales: Sequence[float], **more: Any
) -> Any:
    warped = np.full((*values.shape[:-2], *target.shape), np.nan, values.dtype)
    nodata = np.nan if np.isnan(values).any() else None  # GDAL is faster without one
    warp.reproject(
        values, warped, init_dest_nodata=False,
        src_transform=source.transform, src_crs=source.crs, src_nodata=nodata,
        dst_transform=target.transform, dst_crs=target.crs, dst_nodata=nodata,
        resampling=Resampling[method], XSCALE=1 / scales[0], YSCALE=1 / scales[1], **more,
    )  # fmt: skip
    return warped


def _first_of(arrays: list[Any], shape: tuple[int, ...]) -> Any:
    """Take the first value that is not NaN in each cell."""
    return reduce(lambda a, b: np.where(np.isnan(a), b, a), arrays) if arrays else np.full(shape, np.nan)
