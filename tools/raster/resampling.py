"""Resamples maps onto another grid, tile by tile."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from toolbox.tools.raster.warping import Warping
from toolbox.values import Block, Cells, Grid, Map, Operation, Support, Window
from toolbox.values.blocks.fixed_tiles import FixedTiles
from toolbox.values.raster.maps import states_of
from toolbox.values.raster.masks import as_floats, from_floats
from toolbox.values.raster.support import as_states

_SOURCE_SIDE = 2048
_AT_A_POINT = "nearest", "bilinear", "cubic"
_NO_WEIGHT = 1e-9


class Resampling(FixedTiles):
    """Resamples layers by one method. Each output is named by a layer's position and a data type."""

    def __init__(self, warping: Warping, layers: Sequence[Map], method: str) -> None:
        self.grid, self.parents, self.warping, self.method = warping.grid, layers, warping, method
        self.side = int(2 ** np.clip(np.floor(np.log2(_SOURCE_SIDE / max(warping.scales))), 0, 9))

    def sources_of(self, output: tuple[int, np.dtype[Any]]) -> Sequence[Map]:
        return [self.parents[output[0]]]

    def carry_states(self, output: tuple[int, np.dtype[Any]]) -> Operation:
        # A statistic depends on all source cells under the new cell.
        method = self.method if self.method in _AT_A_POINT else "average"
        return _ResamplingStates(self.warping, states_of(self.sources_of(output)), method)

    def compute_tile(self, block: Block, output: tuple[int, np.dtype[Any]]) -> Cells:
        (position, dtype), work = output, np.result_type(output[1], np.float32)
        layer = self.parents[position]

        def resample_part(window: Window, part: Grid) -> Any:
            if self.method == "sum" and not self.warping.needs_gathering:
                return self._resample_sum(block, layer, window, part)
            return self._resample(
                block, as_floats(block.read_window(layer, window, wrap=True), work), window, part
            )

        return from_floats(self._fill_tile(block, resample_part, ()), dtype)

    def _resample(self, block: Block, values: Any, window: Window, part: Grid) -> Any:
        if self.warping.needs_gathering and self.method not in _AT_A_POINT:
            return self.warping.gather(block, values, window, part, self.method)
        if self.method == "mode" and (np.abs(values) > 2**24).any():
            # GDAL counts the values as float32, which merges long codes. Their ranks stay apart.
            codes, ranks = np.unique(values, return_inverse=True)
            found = self.warping.warp(np.where(np.isnan(values), np.nan, ranks), window, part, "mode")
            return np.append(codes, np.nan)[np.nan_to_num(found, nan=-1).astype(np.intp)]
        return self.warping.warp(values, window, part, self.method)

    def _fill_tile(self, block: Block, resampled: Any, bands: tuple[int, ...]) -> Any:
        warping, shape = self.warping, (*bands, *block.window.shape)
        near = warping.clip_to_reach(block.window)
        part = self.grid.part(near or block.window)
        window = near and block.once(
            (warping, "under"), partial(warping.find_window_under, part, warping.margin)
        )
        if not (near and window):
            return np.full(shape, np.nan)
        found = resampled(window, part)
        if np.any(is_off := block.once((warping, "off"), partial(warping.is_off_earth, part))):
            found[..., is_off] = np.nan
        if near == block.window:
            return found
        whole = np.full(shape, np.nan, found.dtype)
        whole[..., *block.window.slices_of(near)] = found
        return whole

    def _resample_sum(self, block: Block, layer: Map, window: Window, part: Grid) -> Any:
        """Resample by sum, as the mean times the number of source cells in each new cell.

        Gaps and cells beyond the source count as zero. GDAL's own sum is not used, because it smears a column
        over the tile where edges meet (OSGeo/gdal#13539).
        """
        (top, left, height, width), margin = window, self.warping.margin
        window = Window(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
        values = as_floats(block.read_window(layer, window, wrap=True))
        known = np.isfinite(values)
        mean, share = (
            self.warping.warp(v, window, part, "average") for v in (np.where(known, values, 0), known * 1.0)
        )
        return np.where(share > _NO_WEIGHT, mean * self.warping.count_cells_under(part), np.nan)


class _ResamplingStates(Resampling):
    """Resamples support states.

    It resamples a mask of "review or worse" and a mask of "outside". A new cell gets a state if that mask has
    any weight in it.
    """

    def sources_of(self, output: Any) -> Sequence[Map]:
        return ()

    def compute_tile(self, block: Block, output: Any) -> Cells:
        def resample_part(window: Window, part: Grid) -> Any:
            states = block.read_window(self.parents[0], window, wrap=True)
            marks = np.array([as_floats(states >= state) for state in (Support.REVIEW, Support.OUTSIDE)])
            return self._resample(block, marks, window, part)

        review, outside = np.abs(self._fill_tile(block, resample_part, (2,)))
        return as_states(np.select([outside > _NO_WEIGHT, review > _NO_WEIGHT, review >= 0], [3, 2, 1], 0))
