"""Reads the cells of a raster file, block by block."""

import math
import warnings
import weakref
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from toolbox.base.open_files import check_spare_files, explain_lack_of_files, is_out_of_files
from toolbox.base.paths import Url
from toolbox.errors import ToolboxError
from toolbox.io.raster import remote
from toolbox.io.raster.gdal.text_grids import needs_float64
from toolbox.parallel.threads import make_lock
from toolbox.values import Block, Cells, Grid, Window
from toolbox.values.blocks import gdal_cache
from toolbox.values.blocks.latest import between_passes
from toolbox.values.blocks.planning import TILE
from toolbox.values.raster.sources import Decoding, RasterSource

DAMAGED = "the file is damaged or truncated. Copy or export it again."
CHANGED = "has changed since it was opened. Read it again."
_MOST_AT_ONCE = 2**25  # values
opening = make_lock()  # warning filters belong to the whole process


def open_dataset(address: str | Path, mode: str = "r", **profile: Any) -> Any:
    settings = (
        rasterio.Env(**remote.GDAL_SETTINGS) if str(address).startswith(remote.PREFIX) else nullcontext()
    )
    with opening, warnings.catch_warnings(), settings:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        check_spare_files()
        dataset = rasterio.open(address, mode, **profile)
        if not needs_float64(dataset):
            return dataset
        dataset.close()
        return rasterio.open(address, mode, **profile, DATATYPE="Float64")


def address_of(source: Path | Url) -> str:
    return remote.PREFIX + source.address if isinstance(source, Url) else str(source)


class RasterFile(RasterSource):
    """The bands of one GDAL data set. The band `alpha` and the file `mask` are 0 where there is no data."""

    def __init__(
        self,
        dataset: Any,
        path: Path | Url,
        stored: Grid,
        decodings: Mapping[int, Decoding],
        alpha: int | None,
        mask: Path | Url | None,
    ) -> None:
        super().__init__(stored, decodings)
        self.address, self.path, self.alpha, self.mask = dataset.name, path, alpha, mask
        self._layout = dataset.shape, dataset.transform, dataset.count
        self.files = [] if isinstance(path, Url) else [Path(file) for file in dataset.files]
        self._has_one_type = len(set(dataset.dtypes)) == 1
        # Such a file decodes all its bands at once, whichever is asked for.
        self.is_interleaved = dataset.interleaving == Interleaving.pixel and self._has_one_type
        self.stored_width = dataset.block_shapes[0][1]
        self.count = dataset.count
        # Asking GDAL for the mask of a nodata value reads the band again. Only 64-bit integers need that.
        self.needs_mask = [
            MaskFlags.alpha not in flags
            and flags != [MaskFlags.all_valid]
            and (flags != [MaskFlags.nodata] or dtype.endswith("int64"))
            for flags, dtype in zip(dataset.mask_flag_enums, dataset.dtypes, strict=True)
        ]
        cell_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        self._tile_bytes = cell_bytes * math.prod(dataset.block_shapes[0]) if self.is_interleaved else 0
        self._shares_tiles = dataset.driver == "GTiff" and min(dataset.block_shapes[0]) >= TILE
        self._token = token = uuid4()
        weakref.finalize(self, between_passes.forget, lambda key: key[0] == token)

    def compute(self, block: Block, band: Hashable) -> Cells:
        decode = partial(super().compute, block, band)
        if not self.is_read_again:
            return decode()
        return between_passes.get(
            (self._token, block.once(self._token, self._read_versions), band, block.window), decode
        )

    def _read_versions(self) -> tuple[int, ...]:
        return tuple(file.stat().st_mtime_ns for file in self.files if file.exists())

    def read_stored(self, block: Block, window: Window, band: int) -> NDArray[Any]:
        try:
            dataset = block.shared.handles.get(self, self._reopen)
            gdal_cache.prepare_to_read(self._tile_bytes)
            values = self._read_band(block, dataset, window, band)
            masks = [dataset.read_masks(band, window=window.ranges)] if self.needs_mask[band - 1] else []
            if self.alpha:
                masks.append(self._read_band(block, dataset, window, self.alpha))
            if self.mask:
                file = block.shared.handles.get(
                    self.mask, partial(open_dataset, address_of(self.mask), driver="GTiff")
                )
                masks.append(file.read(min(band, file.count), window=window.ranges))
        except (RasterioError, OSError) as error:
            if is_out_of_files(error):
                raise ToolboxError(f"{self.path}: {explain_lack_of_files()}") from None
            if any("vsicurl" in str(file) for file in (self.address, *self.files)):
                raise ToolboxError(f"{self.path}: {remote.LOST}") from None  # GDAL would quote the query
            raise ToolboxError(f"{self.path}: {DAMAGED} ({error.__cause__ or error})") from None
        return np.ma.MaskedArray(values, ~np.all(masks, axis=0)) if masks else values

    def _read_band(self, block: Block, dataset: Any, window: Window, band: int) -> Any:
        """Read other bands along with it where that is possible, as each call costs time for every band."""
        if not self._has_one_type or self.count * window.height * window.width > _MOST_AT_ONCE:
            return self._read_stored(block, dataset, window, [band])[0]
        calls: list[dict[int, Any]] = block.once(self, list)
        used = block.shared.outputs_used.setdefault(self, set())
        used.add(band)
        if not any(band in read for read in calls):
            bands = sorted(self._guess_wanted_bands(band, used, len(calls)).difference(*calls))
            calls.append(dict(zip(bands, self._read_stored(block, dataset, window, bands), strict=True)))
        return next(read[band] for read in calls if band in read)

    def _guess_wanted_bands(self, band: int, used: set[int], calls_so_far: int) -> set[int]:
        """Guess which bands a block will ask for. As a rule, they are those that earlier blocks `used`."""
        if self.is_interleaved and calls_so_far >= 2:  # Each further call would decode all bands again.
            return set(range(1, self.count + 1))
        if not self.is_interleaved and calls_so_far == 0:  # This one may show that the block is empty.
            return {band}
        return used.copy()

    def _read_stored(self, block: Block, dataset: Any, window: Window, bands: list[int]) -> Any:
        """Windows that cut through tiles share them, where GDAL would decode each once for every thread."""
        height, width = dataset.block_shapes[0]
        if not self._shares_tiles or self.stored.is_whole_tiles(window, height, width):
            return dataset.read(bands, window=window.ranges)
        values = np.empty((len(bands), *window.shape), dataset.dtypes[bands[0] - 1])
        for tile in self.stored.find_tiles_under(window, height, width):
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
        if (dataset.shape, dataset.transform, dataset.count) != self._layout:
            raise ToolboxError(f"{self.path} {CHANGED}")
        return dataset
