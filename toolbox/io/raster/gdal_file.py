"""Reads the cells of a raster file, block by block."""

import math
import warnings
import weakref
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np
import rasterio
from rasterio.enums import Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from toolbox.errors import ToolboxError
from toolbox.io.raster import remote
from toolbox.paths import Url
from toolbox.values import Block, Cells, Grid, Operation, Window, gdal_cache
from toolbox.values.arrays import Scaling
from toolbox.values.blocks import TILE
from toolbox.values.gaps import NoData, gaps
from toolbox.values.latest import between_passes

DAMAGED = "the file is damaged or truncated. Copy or export it again."
_MOST_AT_ONCE = 2**25  # values
_opening = Lock()  # warning filters belong to the whole process


def open_dataset(address: str | Path, mode: str = "r", **profile: Any) -> Any:
    settings = (
        rasterio.Env(**remote.GDAL_SETTINGS) if str(address).startswith(remote.PREFIX) else nullcontext()
    )
    with _opening, warnings.catch_warnings(), settings:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(address, mode, **profile)


class RasterFile(Operation):
    """The bands of one GDAL data set, north up and in real units."""

    def __init__(self, dataset: Any, path: Path | Url, nodata: NoData) -> None:
        self.address, self.path, self.nodata = dataset.name, path, nodata
        self.stored = Grid(dataset.height, dataset.width, dataset.transform, dataset.crs or None)
        self.grid = self.stored.north_up()
        self.files = [] if isinstance(path, Url) else [Path(file) for file in dataset.files]
        self._has_one_type = len(set(dataset.dtypes)) == 1
        # Such a file decodes all its bands at once, whichever is asked for.
        self.is_interleaved = dataset.interleaving == Interleaving.pixel and self._has_one_type
        self.stored_width = dataset.block_shapes[0][1]
        self.count, self.declared = dataset.count, dataset.nodatavals
        self.scalings = list(map(Scaling, dataset.scales, dataset.offsets))
        # Asking GDAL for the mask of a nodata value reads the band again. Only 64-bit integers need that.
        self.needs_mask = [
            flags != [MaskFlags.all_valid] and (flags != [MaskFlags.nodata] or dtype.endswith("int64"))
            for flags, dtype in zip(dataset.mask_flag_enums, dataset.dtypes, strict=True)
        ]
        self.cell_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        self._tile_bytes = self.cell_bytes * math.prod(dataset.block_shapes[0]) if self.is_interleaved else 0
        self._shares_tiles = dataset.driver == "GTiff" and min(dataset.block_shapes[0]) >= TILE
        self._token = token = uuid4()
        weakref.finalize(self, between_passes.forget, lambda key: key[0] == token)

    def compute(self, block: Block, band: int) -> Cells:
        if not self.is_read_again:
            return self._decoded(block, band)
        key = self._token, block.once(self._token, self._versions), band, block.window
        return between_passes.get(key, lambda: self._decoded(block, band))

    def _versions(self) -> tuple[int, ...]:
        return tuple(file.stat().st_mtime_ns for file in self.files if file.exists())

    def _decoded(self, block: Block, band: int) -> Cells:
        window, is_flipped = block.window, self.stored is not self.grid
        if is_flipped:
            window = window._replace(top=self.grid.height - window.top - window.height)
        try:
            dataset = block.shared.handle(self, self._reopen)
            gdal_cache.before_reading(self._tile_bytes)
            if self._has_one_type and self.count * window.height * window.width <= _MOST_AT_ONCE:
                values = self._with_others(block, dataset, window, band)
            else:
                (values,) = self._stored(block, dataset, window, [band])
            masked = self.needs_mask[band - 1] and dataset.read_masks(band, window=window.ranges) == 0
        except RasterioError as error:
            cause = remote.LOST if isinstance(self.path, Url) else DAMAGED
            raise ToolboxError(f"{self.path}: {cause} ({error.__cause__ or error})") from None
        place = f"{self.path}, band {band},"
        missing = gaps(values, masked, self.declared[band - 1], self.nodata, place)
        rows = slice(None, None, -1 if is_flipped else 1)
        return np.ma.MaskedArray(self.scalings[band - 1].applied(values)[rows], missing[rows])

    def _with_others(self, block: Block, dataset: Any, window: Window, band: int) -> Any:
        """In one call with the bands that earlier blocks used, as a call costs rasterio time for each band.

        Bands that lie apart begin with one alone, which may show that the block is empty.
        """
        calls: list[dict[int, Any]] = block.once(self, list)
        used = block.shared.outputs_used.setdefault(self, set())
        used.add(band)
        if not any(band in read for read in calls):
            guess = used.copy() if calls or self.is_interleaved else {band}
            if self.is_interleaved and len(calls) > 1:
                guess = set(range(1, self.count + 1))
            bands = sorted(guess.difference(*calls))
            calls.append(dict(zip(bands, self._stored(block, dataset, window, bands), strict=True)))
        return next(read[band] for read in calls if band in read)

    def _stored(self, block: Block, dataset: Any, window: Window, bands: list[int]) -> Any:
        """Windows that cut through tiles share them, where GDAL would decode each once for every thread."""
        height, width = dataset.block_shapes[0]
        if not self._shares_tiles or self.stored.is_whole_tiles(window, height, width):
            return dataset.read(bands, window=window.ranges)
        values = np.empty((len(bands), *window.shape), dataset.dtypes[bands[0] - 1])
        for tile in self.stored.tiles_under(window, height, width):
            whole = block.shared.decoded.get(
                (self, tile, *bands), partial(dataset.read, bands, window=tile.ranges)
            )
            values[:, *window.slices_of(tile)] = whole[:, *tile.slices_of(window)]
        return values

    def _reopen(self) -> Any:
        if self.files and not self.files[0].exists():
            raise ToolboxError(
                f"{self.files[0]} is not there. Restore it. On a cluster, every worker needs it at that path."
            )
        dataset = open_dataset(self.address)
        layout = self.grid.shape, self.stored.transform, self.count
        if (dataset.shape, dataset.transform, dataset.count) != layout:
            raise ToolboxError(f"{self.path} has changed since it was opened. Read it again.")
        return dataset
