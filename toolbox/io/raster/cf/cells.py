"""Reads the cells of an xarray variable block by block, from memory, dask, netCDF or Zarr."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from operator import sub
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Ints
from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.axes import Placement
from toolbox.io.raster.gdal.file import DAMAGED, opening
from toolbox.values import Block, Window
from toolbox.values.blocks.planning import TILE
from toolbox.values.raster.sources import Decoding, RasterSource, group_positions

if TYPE_CHECKING:
    import xarray as xr

Position = tuple[int, ...]
"""A layer's position along each dimension that is not spatial."""

_MOST_AT_ONCE = 2**25  # values
_MOST_KEPT_BYTES = 2**30
_CHUNKS_AT_ONCE = 256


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
    can_pick = True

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
        on_disk = chunks or array.encoding.get("preferred_chunks")
        self._piece = (
            [int(np.max(on_disk.get(name, 1))) for name in self.dimensions]
            if on_disk
            else [*self.chunk[:-2], TILE, TILE]
        )
        """The part from which single cells are picked at once. An array may still be read from its file."""
        self.stored_width = self.chunk[-1] if chunks else 0

    def read_stored(self, block: Block, window: Window, step: Position) -> NDArray[Any]:
        *depths, height, width = self.chunk
        if height * width <= TILE * TILE:
            first, depths = self._find_steps_in_chunk(step, depths, window.height * window.width)
            load = partial(self._load, block, first, depths, window)
            values = block.memory.carry((self, window, first), load)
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

    def pick_stored(
        self, block: Block, outputs: Sequence[Position], which: Ints, rows: Ints, columns: Ints
    ) -> NDArray[Any]:
        """Each chunk that holds a cell is read once, and no other."""
        places = np.column_stack([np.array(outputs, np.int64)[which], rows, columns])
        *depths, height, width = self._piece
        depths = self._find_steps_in_chunk(outputs[0], depths, height * width)[1]
        pieces = places // [*depths, height, width]
        groups = group_positions(np.ravel_multi_index(tuple(pieces.T), pieces.max(axis=0) + 1))
        values = np.empty(len(places), self.decodings[outputs[0]].stored_type)
        if self.store and not self._is_netcdf:
            import xarray as xr

            # Zarr finds the chunks itself, and reads several at a time.
            for at in range(0, len(groups), _CHUNKS_AT_ONCE):
                feedback.check_cancelled()
                some = np.concatenate(groups[at : at + _CHUNKS_AT_ONCE])
                values[some] = self._index(block, [xr.Variable("cell", each) for each in places[some].T])
            return values
        for some in groups:
            feedback.check_cancelled()
            low, high = places[some].min(axis=0), places[some].max(axis=0) + 1
            box = self._index(block, list(map(slice, low.tolist(), high.tolist())))
            values[some] = box[*(places[some] - low).T]
        return values

    def _load(self, block: Block, first: Position, depths: list[int], window: Window) -> NDArray[Any]:
        spans = [*(slice(at, at + depth) for at, depth in zip(first, depths, strict=True)), *window.slices]
        stored_type = next(iter(self.decodings.values())).stored_type
        return self._index(block, spans).astype(stored_type, copy=False)

    def _index(self, block: Block, indexers: Sequence[Any]) -> NDArray[Any]:
        variable: Any = self.variable
        if store := self.store:
            tree = block.shared.handles.get(store.path, partial(_OpenStore, store)).tree
            variable = tree[store.group].variables[self.name]
        try:
            # The netCDF library is not safe if one thread opens a file while another reads.
            with opening if self._is_netcdf else nullcontext():
                part = variable.isel(dict(zip(self.dimensions, indexers, strict=True)))
                values: NDArray[Any] = part.to_numpy()
        except (OSError, RuntimeError, ValueError) as error:
            if not self.store:
                raise
            raise ToolboxError(f"{self.store.path}: {DAMAGED} ({error})") from None
        return values.transpose(
            [part.dims.index(name) for name in self.dimensions if name in part.dims] or None
        )
