"""Resamples a map onto another grid, tile by tile."""

from typing import Any

import numpy as np
from rasterio import warp
from rasterio.crs import CRS
from rasterio.enums import Resampling

from toolbox.errors import ToolboxError
from toolbox.spatial.places import extent_text
from toolbox.values import Block, Cells, Grid, Map, Window
from toolbox.values.masks import as_floats, from_floats
from toolbox.values.tiles import FixedTiles

NO_CRS = CRS.from_wkt('LOCAL_CS["unknown",UNIT["metre",1]]')
_SOURCE_SIDE = 2048


class Warping(FixedTiles):
    """GDAL approximates a projection within each piece that it warps, to an eighth of a cell."""

    def __init__(self, layer: Map, grid: Grid) -> None:
        self.grid, self.parents, self.source = grid, [layer], layer.grid
        self.systems = self.source.crs or NO_CRS, grid.crs or NO_CRS
        whole = self._under(grid, 0)
        if whole is None:
            ours, theirs = (
                np.array(warp.transform_bounds(*self.systems, *self.source.bounds)),
                np.array(grid.bounds),
            )
            raise ToolboxError(
                f"it does not overlap the new grid. It spans {extent_text(ours[::2], ours[1::2])}, and the "
                f"grid {extent_text(theirs[::2], theirs[1::2])}. Check their CRS."
            )
        self.scales = self._scales(whole)
        self.side = int(2 ** np.clip(np.floor(np.log2(_SOURCE_SIDE / max(self.scales))), 0, 9))

    def _scales(self, shared: Window) -> tuple[float, float]:
        """Source cells along one new cell, across and down, in the middle of what both cover."""
        middle = self.source.coordinates([shared.top + shared.height / 2], [shared.left + shared.width / 2])
        (x,), (y,) = warp.transform(*self.systems, *middle)
        t = self.grid.transform
        steps = warp.transform(*self.systems[::-1], [x, x + t.a, x + t.b], [y, y + t.d, y + t.e])
        rows, columns = self.source.positions(*np.array(steps))
        across, down = np.nan_to_num(np.hypot(rows[1:] - rows[0], columns[1:] - columns[0]), nan=1, posinf=1)
        return float(across), float(down)

    def _under(self, part: Grid, margin: int) -> Window | None:
        """The source's cells under a part of the new grid."""
        west, south, east, north = warp.transform_bounds(*self.systems[::-1], *part.bounds)
        own = self.source.bounds
        if not np.isfinite([west, south, east, north]).all():
            west, south, east, north = own
        elif self.source.wraps:  # the window runs on across the seam
            rows = self.source.window_over((own[0], south, own[2], north), margin)
            columns = self.source.positions([west, east + 360 * (west > east)], [north, north])[1]
            left, right = int(np.floor(columns.min())) - margin, int(np.ceil(columns.max())) + margin
            return rows and rows._replace(left=left, width=right - left)
        elif self.systems[0].is_geographic:  # either may run from 0 to 360, or across the antimeridian
            turn = 360 * round(((own[0] + own[2]) - (west + east)) / 720)
            is_cut = west > east or east + turn - 360 > own[0] or west + turn + 360 < own[2]
            west, east = (own[0], own[2]) if is_cut else (west + turn, east + turn)
        return self.source.window_over((west, south, east, north), margin)

    def compute_tile(self, block: Block, output: tuple[str, np.dtype[Any]]) -> Cells:
        (method, dtype), part = output, self.grid.part(block.window)
        work, margin = np.result_type(dtype, np.float32), 2 + int(np.ceil(2 * max(self.scales)))
        window = self._under(part, margin)
        if window is None:
            return from_floats(np.full(part.shape, np.nan, work), dtype)
        if method == "sum":
            return from_floats(self._summed(block, window, margin, part), dtype)
        values = as_floats(block.read_window(self.parents[0], window, wrap=True), work)
        return from_floats(self._warped(values, window, part, method), dtype)

    def _warped(self, values: Any, window: Window, part: Grid, method: str) -> Any:
        warped = np.full(part.shape, np.nan, values.dtype)
        nodata = np.nan if np.isnan(values).any() else None  # GDAL is faster without one
        warp.reproject(
            values, warped, init_dest_nodata=False,
            src_transform=self.source.part(window).transform, src_crs=self.systems[0], src_nodata=nodata,
            dst_transform=part.transform, dst_crs=self.systems[1], dst_nodata=nodata,
            resampling=Resampling[method], XSCALE=1 / self.scales[0], YSCALE=1 / self.scales[1],
        )  # fmt: skip
        return warped

    def _summed(self, block: Block, window: Window, margin: int, part: Grid) -> Any:
        """The mean, with zeros around and in the gaps, times the source cells in each new one.

        GDAL's own sum smears a column over the tile where edges meet (OSGeo/gdal#13539).
        """
        top, left, height, width = window
        window = Window(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
        values = as_floats(block.read_window(self.parents[0], window, wrap=True))
        known = np.isfinite(values)
        mean, share = (
            self._warped(v, window, part, "average") for v in (np.where(known, values, 0), known * 1.0)
        )
        return np.where(share > 1e-9, mean * self._cells_under(part), np.nan)

    def _cells_under(self, part: Grid) -> Any:
        from toolbox.spatial.ground import reprojected

        corners = np.array(part.coordinates(*np.indices((part.height + 1, part.width + 1))))
        xy = reprojected(corners, self.systems[1].to_wkt(), self.systems[0].to_wkt())
        falling, rising = xy[:, 1:, 1:] - xy[:, :-1, :-1], xy[:, 1:, :-1] - xy[:, :-1, 1:]
        if self.systems[0].is_geographic:
            falling[0], rising[0] = (falling[0] + 180) % 360 - 180, (rising[0] + 180) % 360 - 180
        return np.abs(
            (falling[0] * rising[1] - falling[1] * rising[0]) / 2 / self.source.transform.determinant
        )
