"""Writes a map or stack as a tiled, compressed GeoTIFF, block by block."""

import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from toolbox.errors import ToolboxError
from toolbox.io.legends import has_legend, write_categories
from toolbox.io.rasters import open_dataset
from toolbox.threads import thread_count
from toolbox.values import Block, Map, Stack, Window
from toolbox.values.blocks import TILE, small_gdal_cache
from toolbox.values.palette import colours

_WIDEST = 4 * TILE

DType = Literal[
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"
]


class GeoTiff:
    def __init__(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> None:
        self.layers, self.grid, self.path = raster.layers, raster.grid, path
        self.is_cog = is_cog
        natural = np.result_type(*(layer.dtype for layer in self.layers))
        self.dtype: np.dtype[Any] = np.dtype(dtype or (np.float32 if natural.kind == "f" else natural))
        self.nodata: float = np.nan
        if self.dtype.kind != "f":
            own = {layer.nodata for layer in self.layers}
            if not dtype and (len(own) > 1 or None in own) and natural.itemsize < 4:
                self.dtype = np.dtype(f"i{2 * natural.itemsize}")  # to have a value to spare
            # GDAL holds nodata as a float64.
            limits = np.iinfo(self.dtype.name)
            low, high = max(limits.min, -(2**53)), min(limits.max, 2**53)
            shared = own.pop() if len(own) == 1 else None
            self.nodata = shared if shared is not None and low <= shared <= high else int(low or high)
        self._dataset: Any = None
        self._waiting: list[tuple[Window, NDArray[Any]]] = []
        self._checksums: dict[Window, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A worker only encodes."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def encode(self, block: Block) -> NDArray[Any]:
        """The block's cells as they are stored. Any thread may call this."""
        stored = np.empty((len(self.layers), *block.window.shape), self.dtype)
        for band, layer in zip(stored, self.layers, strict=True):
            cells = block.read(layer)
            values, missing = cells.data, np.ma.getmaskarray(cells)
            if self.dtype.kind != "f" and values.dtype.kind == "f":
                values = np.rint(values)
            with np.errstate(invalid="ignore", over="ignore"):
                band[:] = values
            if self.dtype.kind == "f":
                is_lost = np.isinf(band) & np.isfinite(values)
            else:
                is_lost = (band != values) | (band == self.nodata)
            if (is_lost := is_lost & ~missing).any():
                raise ToolboxError(
                    f'{self.path.name}: the value {values[is_lost][0]:g} of "{layer.name}" does not '
                    f"fit {self.dtype} with nodata {self.nodata}. Choose a wider dtype."
                )
            np.copyto(band, self.dtype.type(self.nodata), where=missing)
        return stored

    def write(self, window: Window, stored: NDArray[Any]) -> None:
        """Takes the blocks in order. Thin bands of rows wait until they make whole tiles."""
        bottom = window.top + window.height
        self._waiting.append((window, stored))
        if bottom % TILE and bottom < self.grid.height:
            return
        self._dataset = self._dataset or self._create()
        top, bands, self._waiting = self._waiting[0][0].top, [cells for _, cells in self._waiting], []
        for left in range(0, window.width, _WIDEST):
            stored = np.concatenate([band[:, :, left : left + _WIDEST] for band in bands], axis=1)
            piece = Window(top, window.left + left, *stored.shape[1:])
            self._dataset.write(stored, window=_ranges(piece))
            self._checksums[piece] = zlib.crc32(stored.data)

    def close(self) -> None:
        if self._dataset:
            self._dataset.close()

    def finish(self) -> None:
        self.close()
        if self.is_cog:
            self._optimise()
        self._verify()
        write_categories(self.layers, self.path)

    def _optimise(self) -> None:
        """GDAL makes a COG only as a copy, which streams. Whole numbers may be classes, so none are mixed."""
        plain = self.path.replace(self.path.with_name(f".plain-{self.path.name}"))
        try:
            with small_gdal_cache():
                rasterio.shutil.copy(
                    plain, self.path, driver="COG", compress="deflate", level=1, blocksize=TILE,
                    bigtiff="if_safer", resampling="average" if self.dtype.kind == "f" else "nearest",
                    num_threads=thread_count(),
                )  # fmt: skip
        except CPLE_BaseError as error:
            raise OSError(error) from None
        plain.unlink()

    def _verify(self) -> None:
        """Reads all back, because GDAL raises nothing when a write fails at closing."""
        try:
            with open_dataset(self.path) as written:
                is_whole = all(
                    zlib.crc32(written.read(window=_ranges(window))) == checksum
                    for window, checksum in self._checksums.items()
                )
        except RasterioError:
            is_whole = False
        if not is_whole:
            raise OSError(f"{self.path.name} did not read back as it was written")

    def _create(self) -> Any:
        grid = self.grid
        dataset = open_dataset(
            self.path, "w", driver="GTiff", height=grid.height, width=grid.width,
            count=len(self.layers), dtype=self.dtype.name, nodata=self.nodata, crs=grid.crs,
            transform=grid.transform if grid.is_placed else None,
            tiled=True, blockxsize=TILE, blockysize=TILE, interleave="band",
            compress="zstd" if self.is_cog else "deflate", zstd_level=1, num_threads=thread_count(),
            zlevel=1, bigtiff="if_safer", photometric="palette" if self._has_palette else "minisblack",
        )  # fmt: skip
        dataset.descriptions = [layer.name for layer in self.layers]
        if any(layer.units for layer in self.layers):
            dataset.units = [layer.units or "" for layer in self.layers]
        if self._has_palette:
            palette = colours(self.layers[0].categories).items()
            dataset.write_colormap(1, {code: (*bytes.fromhex(rgb[1:]), 255) for code, rgb in palette})
        return dataset

    @property
    def _has_palette(self) -> bool:
        """TIFF has room for a colour table only with one band of 8 or 16 bits."""
        first, *others = self.layers
        return (
            not others
            and self.dtype.name in ("uint8", "uint16")
            and has_legend(first)
            and max(first.categories) <= np.iinfo(self.dtype).max
        )


def _ranges(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((span.start, span.stop) for span in window.slices)
