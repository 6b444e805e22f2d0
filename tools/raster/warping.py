"""Resamples maps onto another grid, tile by tile."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio.enums import Resampling

from toolbox.errors import ToolboxError
from toolbox.spatial.extents import extent_in, locate_cells
from toolbox.spatial.ground import ground_of, reprojected
from toolbox.spatial.places import Places, extent_text
from toolbox.spatial.seams import Extent, wrap
from toolbox.values import Block, Cells, Grid, Map, Operation, Support, Window
from toolbox.values.crs import LOCAL, same_crs
from toolbox.values.masks import as_floats, from_floats
from toolbox.values.raster.support import as_states, states_of
from toolbox.values.tiles import FixedTiles

_SOURCE_SIDE = 2048
_MARGIN = 0.02
_BULGE = 0.002  # by which an edge may curve beyond the places at which it is measured
_ASKEW_DEGREES, _PROBES_PER_CELL = 15, 1.5
_OVER_AREAS = "average", "mode", "min", "max"
_NO_WEIGHT = 1e-9


class Warping:
    """How the cells of one grid lie under those of another.

    GDAL approximates a projection within each piece that it warps, to an eighth of a cell.
    """

    def __init__(self, layers: Sequence[Map], grid: Grid) -> None:
        self.layers, self.source, self.grid = layers, layers[0].grid, grid
        self.is_reprojected = bool(grid.crs and self.source.crs and not same_crs(grid.crs, self.source.crs))
        self.turn, self.own_turn = (ground_of(g.wkt).turn if g.wkt else None for g in (self.source, grid))
        self.reach = extent_in(self.source, grid.wkt)
        """Of the source, in the coordinates of the new grid."""
        near = self.within_reach(Window(0, 0, *grid.shape))
        if not (windows := self.windows_under(grid.part(near), 0) if near else []):
            ours, theirs = np.array(self.reach or [np.nan] * 4), np.array(grid.bounds)
            raise ToolboxError(
                f"it does not overlap the new grid. It spans {extent_text(ours[::2], ours[1::2])}, and the "
                f"grid {extent_text(theirs[::2], theirs[1::2])}. Check their CRS."
            )
        steps = self._measure_steps(windows[0])
        lengths = np.hypot(*steps.swapaxes(0, 1))
        self.scales = np.median(lengths, axis=1).tolist() if lengths.size else [1.0, 1.0]
        """Source cells along one new cell, across and down. Near a pole, one may span all longitudes."""
        askew = np.abs([steps[0, 1], steps[1, 0]]) * self._cell_sides()[::-1, None]
        along = np.abs([steps[0, 0], steps[1, 1]]) * self._cell_sides()[:, None]
        self.is_turned = bool((askew > np.tan(np.radians(_ASKEW_DEGREES)) * along).any())
        self.margin = 2 + int(np.ceil(2 * max(self.scales)))
        self._operations: dict[str, _Resampling] = {}

    def by(self, method: str) -> Operation:
        """Its outputs are pairs of a layer's position and a data type."""
        return self._operations.setdefault(method, _Resampling(self, self.layers, method))

    def _cell_sides(self) -> Any:
        t = self.source.transform
        return np.hypot([t.a, t.b], [t.d, t.e])

    def _measure_steps(self, shared: Window) -> Any:
        """(across or down, source column or row, place): where one new cell leads, over what both cover."""
        own = Places(np.array(self.source.part(shared).lattice()), self.source.wkt).on(self.grid)
        rows, columns = self.grid.positions(*own)
        is_shared = (rows >= 0) & (rows <= self.grid.height) & (columns >= 0) & (columns <= self.grid.width)
        if not is_shared.any():
            rows, columns = self.grid.positions(*self.grid.lattice())
            is_shared = np.isfinite(rows)
        start = np.array([rows, columns])[:, is_shared].clip(0, np.array(self.grid.shape)[:, None] - 1)
        here, *ends = (self._in_source(start + step) for step in ([[0], [0]], [[0], [1]], [[1], [0]]))
        steps = np.array([self._in_cells(end - here) for end in ends])
        return steps[..., np.isfinite(steps).all(axis=(0, 1))]

    def _in_source(self, positions: Any) -> Any:
        xy = np.array(self.grid.coordinates(*positions))
        return reprojected(xy, self.grid.wkt, self.source.wkt) if self.grid.wkt and self.source.wkt else xy

    def _in_cells(self, steps: Any) -> Any:
        """From steps in the source's x and y to its columns and rows, the short way round."""
        t = self.source.transform
        across = wrap(steps[0], -self.turn / 2, self.turn) if self.turn else steps[0]
        return np.array(Grid(1, 1, Affine(t.a, t.b, 0, t.d, t.e, 0)).positions(across, steps[1]))[::-1]

    def within_reach(self, window: Window) -> Window | None:
        """The part of a window that the source may cover. Far from it, its projection means nothing."""
        part = self.grid.part(window)
        copies = (
            self.reach.pad(_MARGIN).copies_over(Extent(*part.bounds), self.own_turn) if self.reach else []
        )
        near = part.window_over(copies[0]._replace(east=copies[-1].east), 2) if copies else None
        return near and near._replace(top=window.top + near.top, left=window.left + near.left)

    def windows_under(self, part: Grid, margin: int) -> list[Window]:
        """The source's cells under a part of the new grid. Two if its seam lies between them."""
        if not (under := extent_in(part, self.source.wkt)):
            return []
        under, own = under.pad(_BULGE * self.is_reprojected), Extent(*self.source.bounds)
        if self.source.wraps:  # the window runs on across the seam
            rows = self.source.window_over(own._replace(south=under.south, north=under.north), margin)
            left, right = self.source.positions([under.west, under.east], [under.north] * 2)[1]
            left, right = int(np.floor(left)) - margin, int(np.ceil(right)) + margin
            return [rows._replace(left=left, width=right - left)] if rows else []
        windows = (
            self.source.window_over(copy, margin) for copy in under.copies_over(own.pad(_MARGIN), self.turn)
        )
        return list(dict.fromkeys(filter(None, windows)))

    def warp(self, values: Any, window: Window, part: Grid, method: str) -> Any:
        """NaN is no value. `values` may have a first axis of bands."""
        source, found = self.source.part(window), []
        if self.is_turned and method in _OVER_AREAS:
            # GDAL takes a cell for the box between two of its corners, which fails where axes are turned.
            # So the cell is probed on a finer grid first.
            across, down = (int(np.ceil(_PROBES_PER_CELL * max(scale, 2))) for scale in self.scales)
            fine = Grid(
                part.height * down,
                part.width * across,
                part.transform @ Affine.scale(1 / across, 1 / down),
                part.crs,
            )
            probed = self.warp(values, window, fine, "nearest")
            return _reproject(
                probed, replace(fine, crs=LOCAL), replace(part, crs=LOCAL), method, [across, down]
            )
        for shift in self._shifts(source, part):
            grids = replace(source, transform=Affine.translation(shift, 0) @ source.transform), part
            grids = grids if self.is_reprojected else (replace(grids[0], crs=LOCAL), replace(part, crs=LOCAL))
            found.append(_reproject(values, *grids, method, self.scales))
        return first_of(found, (*values.shape[:-2], *part.shape))

    def _shifts(self, source: Grid, part: Grid) -> list[float]:
        """By how much a window must move for its x to be that in which GDAL looks for it."""
        if not self.turn:
            return [0]
        own, wanted = Extent(*source.bounds), Extent(*part.bounds)
        if self.is_reprojected:
            if source.crs and source.crs.is_geographic and own.east - own.west <= self.turn:
                return [0]  # GDAL itself wraps longitudes about the middle of such a window
            wanted = Extent(-self.turn / 2, own.south, self.turn / 2, own.north)
        copies = own.copies_over(wanted._replace(south=own.south, north=own.north), self.turn)
        covering = [copy for copy in copies if copy.west <= wanted.west and copy.east >= wanted.east]
        return [self.turn * round((copy.west - own.west) / self.turn) for copy in covering[:1] or copies]

    def is_off_earth(self, part: Grid) -> Any:
        """The corners of a world map show no place, yet GDAL would fill them from the far side."""
        if not (self.is_reprojected and self.source.wkt and not self.own_turn):
            return False
        corners = np.array([[0.5, 0.5, part.height - 0.5, part.height - 0.5], [0.5, part.width - 0.5] * 2])
        if np.isfinite(locate_cells(part, corners, self.source.wkt)).all():
            return False
        return np.isnan(locate_cells(part, np.indices(part.shape) + 0.5, self.source.wkt)[0])

    def cells_under(self, part: Grid) -> Any:
        """How many source cells each new cell covers."""
        corners = np.array(
            self.grid.positions(*part.coordinates(*np.indices((part.height + 1, part.width + 1))))
        )
        xy = self._in_source(corners)
        falling, rising = (
            self._in_cells(d) for d in (xy[:, 1:, 1:] - xy[:, :-1, :-1], xy[:, 1:, :-1] - xy[:, :-1, 1:])
        )
        return np.abs(falling[0] * rising[1] - falling[1] * rising[0]) / 2


def _reproject(values: Any, source: Grid, target: Grid, method: str, scales: Sequence[float]) -> Any:
    warped = np.full((*values.shape[:-2], *target.shape), np.nan, values.dtype)
    nodata = np.nan if np.isnan(values).any() else None  # GDAL is faster without one
    warp.reproject(
        values, warped, init_dest_nodata=False,
        src_transform=source.transform, src_crs=source.crs, src_nodata=nodata,
        dst_transform=target.transform, dst_crs=target.crs, dst_nodata=nodata,
        resampling=Resampling[method], XSCALE=1 / scales[0], YSCALE=1 / scales[1],
        SOURCE_EXTRA=max(source.shape),  # GDAL's own idea of what it needs is lost at poles and seams
    )  # fmt: skip
    return warped


def first_of(arrays: list[Any], shape: tuple[int, ...]) -> Any:
    """In each cell, the first value that is not NaN."""
    return reduce(lambda a, b: np.where(np.isnan(a), b, a), arrays) if arrays else np.full(shape, np.nan)


class _Resampling(FixedTiles):
    def __init__(self, warping: Warping, layers: Sequence[Map], method: str) -> None:
        self.grid, self.parents, self.warping, self.method = warping.grid, layers, warping, method
        self.side = int(2 ** np.clip(np.floor(np.log2(_SOURCE_SIDE / max(warping.scales))), 0, 9))

    def sources_of(self, output: tuple[int, np.dtype[Any]]) -> Sequence[Map]:
        return [self.parents[output[0]]]

    def carry_states(self, output: tuple[int, np.dtype[Any]]) -> Operation:
        # A statistic of the cells under a new one comes from all of them.
        method = self.method if self.method in ("nearest", "bilinear", "cubic") else "average"
        return _ResamplingStates(self.warping, states_of(self.sources_of(output)), method)

    def compute_tile(self, block: Block, output: tuple[int, np.dtype[Any]]) -> Cells:
        (position, dtype), work = output, np.result_type(output[1], np.float32)
        layer = self.parents[position]

        def resampled(window: Window, part: Grid) -> Any:
            if self.method == "sum":
                return self._summed(block, layer, window, part)
            return self.warping.warp(
                as_floats(block.read_window(layer, window, wrap=True), work), window, part, self.method
            )

        return from_floats(self._over_windows(block, resampled, ()), dtype)

    def _over_windows(self, block: Block, resampled: Any, bands: tuple[int, ...]) -> Any:
        warping, shape = self.warping, (*bands, *block.window.shape)
        if not (near := warping.within_reach(block.window)):
            return np.full(shape, np.nan)
        part = self.grid.part(near)
        windows = block.once((warping, "windows"), partial(warping.windows_under, part, warping.margin))
        found = first_of([resampled(window, part) for window in windows], (*bands, *part.shape))
        if windows and np.any(is_off := block.once((warping, "off"), partial(warping.is_off_earth, part))):
            found[..., is_off] = np.nan
        if near == block.window:
            return found
        whole = np.full(shape, np.nan, found.dtype)
        whole[..., *block.window.slices_of(near)] = found
        return whole

    def _summed(self, block: Block, layer: Map, window: Window, part: Grid) -> Any:
        """The mean, with zeros around and in the gaps, times the source cells in each new one.

        GDAL's own sum smears a column over the tile where edges meet (OSGeo/gdal#13539).
        """
        (top, left, height, width), margin = window, self.warping.margin
        window = Window(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
        values = as_floats(block.read_window(layer, window, wrap=True))
        known = np.isfinite(values)
        mean, share = (
            self.warping.warp(v, window, part, "average") for v in (np.where(known, values, 0), known * 1.0)
        )
        return np.where(share > _NO_WEIGHT, mean * self.warping.cells_under(part), np.nan)


class _ResamplingStates(_Resampling):
    """Resamples 1 for "at least in review" and for "outside". Any weight that is left counts."""

    def sources_of(self, output: Any) -> Sequence[Map]:
        return ()

    def compute_tile(self, block: Block, output: Any) -> Cells:
        def resampled(window: Window, part: Grid) -> Any:
            states = block.read_window(self.parents[0], window, wrap=True)
            marks = np.array([as_floats(states >= state) for state in (Support.REVIEW, Support.OUTSIDE)])
            return self.warping.warp(marks, window, part, self.method)

        review, outside = np.abs(self._over_windows(block, resampled, (2,)))
        return as_states(np.select([outside > _NO_WEIGHT, review > _NO_WEIGHT, review >= 0], [3, 2, 1], 0))
