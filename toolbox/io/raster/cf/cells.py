"""Reads the cells of an xarray variable block by block, from memory, dask, netCDF or Zarr."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from operator import sub
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.axes import Placement
from toolbox.io.raster.gdal.file import DAMAGED, opening
from toolbox.values import Block, Window
from toolbox.values.blocks.planning import TILE
from toolbox.values.raster.sources import Decoding, RasterSource

if TYPE_CHECKING:
    import xarray as xr

Position = tuple[int, ...]
"""A layer's position along each dimension that is not spatial."""

_MOST_AT_ONCE = 2**25  # values
_MOST_KEPT_BYTES = 2**30


class Store(NamedTuple):
    """The file behind a variable."""

    path: Path
    group: str
    open: Callable[[], Any]
    """Gives its `DataTree`. No file stays open between passes."""


class _OpenStore:
    def __init__(self, store: Store) -> None:
        self.tree = store.open()

    def close(self) -> None:
        with opening:
            self.tree.close()


class Variable(RasterSource):
    def __init__(
        self,
        array: "xr.DataArray",
        placement: Placement,
        decodings: Mapping[Position, Decoding],
        store: Store | None,
    ) -> None:
        super().__init__(placement.grid, decodings)
        self.name, self.store, self.files = array.name, store, [store.path] if store else []
        self._is_netcdf = store is not None and store.path.is_file()
        self.variable = None if store else array.variable
        self.dimensions = [
            *(name for name in array.dims if name not in placement.dimensions),
            *placement.dimensions,
        ]
        chunks: dict[Any, Any] = dict(array.chunksizes) or (
            array.encoding.get("preferred_chunks", {}) if store else {}
        )
        self.chunk = [int(np.max(chunks.get(name, 1))) for name in self.dimensions]
        """How much is decoded at once along each dimension. Without chunks, a window costs only its cells."""
        self.stored_width = self.chunk[-1] if chunks else 0

    def read_stored(self, block: Block, window: Window, step: Position) -> NDArray[Any]:
        *depths, height, width = self.chunk
        if height * width <= TILE * TILE:
            first, depths = self._find_steps_in_chunk(step, depths, window.height * window.width)
            values = block.once((self, "from", first), partial(self._load, block, first, depths, window))
            return values[*map(sub, step, first)]
        # A large chunk serves many blocks, so a row of them is kept for the layers of this variable.
        first, depths = self._find_steps_in_chunk(step, depths, height * width)
        values = np.empty(window.shape, self.decodings[step].stored_type)
        row_bytes = len(self.decodings) * height * self.grid.width * values.itemsize
        kept = block.shared.reserve_latest(self, min(2 * row_bytes, _MOST_KEPT_BYTES))
        for tile in self.stored.find_tiles_under(window, height, width):
            whole = kept.get((first, tile), partial(self._load, block, first, depths, tile))
            values[window.slices_of(tile)] = whole[*map(sub, step, first), *tile.slices_of(window)]
        return values

    def _find_steps_in_chunk(
        self, step: Position, depths: list[int], cells: int
    ) -> tuple[Position, list[int]]:
        """The first and the number of the steps that share a chunk with this one, as far as they fit."""
        if math.prod(depths) * cells > _MOST_AT_ONCE:
            depths = [
                min(depth, max(1, _MOST_AT_ONCE // cells)) if i == 0 else 1 for i, depth in enumerate(depths)
            ]
        return tuple(at - at % depth for at, depth in zip(step, depths, strict=True)), depths

    def _load(self, block: Block, first: Position, depths: list[int], window: Window) -> NDArray[Any]:
        spans = [*(slice(at, at + depth) for at, depth in zip(first, depths, strict=True)), *window.slices]
        variable: Any = self.variable
        if store := self.store:
            tree = block.shared.handles.get(store.path, partial(_OpenStore, store)).tree
            variable = tree[store.group].variables[self.name]
        try:
            # The netCDF library is not safe if one thread opens a file while another reads.
            with opening if self._is_netcdf else nullcontext():
                values = variable.isel(dict(zip(self.dimensions, spans, strict=True))).to_numpy()
        except (OSError, RuntimeError, ValueError) as error:
            if not self.store:
                raise
            raise ToolboxError(f"{self.store.path}: {DAMAGED} ({error})") from None
        order = [variable.dims.index(name) for name in self.dimensions]
        return values.transpose(order).astype(self.decodings[first].stored_type, copy=False)
