"""Writes a map or stack as a tiled, compressed GeoTIFF, block by block."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError

from toolbox.errors import ToolboxError
from toolbox.io.raster.companions import PREDICTED
from toolbox.io.raster.gdal_file import open_dataset
from toolbox.io.raster.legends import write_categories
from toolbox.io.raster.tiles import TileFile, compressed
from toolbox.threads import thread_count
from toolbox.values import Block, Map, Stack, Window
from toolbox.values.blocks import TILE
from toolbox.values.gdal_cache import small_gdal_cache
from toolbox.values.raster.description import TAG, as_tag
from toolbox.values.raster.palette import colours

_WIDEST = 4 * TILE

DType = Literal[
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"
]


class GeoTiff:
    def __init__(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> None:
        self.layers, self.grid, self.path = raster.layers, raster.grid, path
        self.is_cog, self.is_predicted = is_cog, raster.support is not None
        natural = np.result_type(*(layer.dtype for layer in self.layers))
        self.dtype: np.dtype[Any] = np.dtype(dtype or (np.float32 if natural.kind == "f" else natural))
        self.nodata: float = np.nan
        if self.dtype.kind != "f":
            own = {layer.nodata for layer in self.layers}
            if not dtype and (len(own) > 1 or None in own) and natural.itemsize < 4:
                self.dtype = np.dtype(f"i{2 * natural.itemsize}")  # to have a value to spare
                if natural == np.uint8 and self._palette():
                    self.dtype = np.dtype(np.uint16)  # which has room for a palette too
            # GDAL holds nodata as a float64.
            limits = np.iinfo(self.dtype.name)
            low, high = max(limits.min, -(2**53)), min(limits.max, 2**53)
            shared = own.pop() if len(own) == 1 else None
            self.nodata = shared if shared is not None and low <= shared <= high else int(low or high)
        self._file: TileFile | None = None
        self._waiting: list[NDArray[Any]] = []

    def __getstate__(self) -> dict[str, Any]:
        """A worker only encodes."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def encode(self, block: Block) -> list[bytes] | NDArray[Any]:
        """The block's compressed tiles, or its cells if it is a thin band of rows. Any thread may call
        this."""
        stored = self._stored(block)
        is_whole = self.grid.is_whole_tiles(block.window, TILE, TILE)
        return compressed(stored, self.nodata) if is_whole else stored

    def _stored(self, block: Block) -> NDArray[Any]:
        stored = np.empty((len(self.layers), *block.window.shape), self.dtype)
        for band, layer in zip(stored, self.layers, strict=True):
            cells = block.read(layer)
            values, missing = cells.data, np.ma.getmaskarray(cells)
            if self.dtype.kind != "f" and values.dtype.kind == "f":
                values = np.rint(values)
            with np.errstate(invalid="ignore", over="ignore"):
                band[:] = values
            if self.dtype.kind != "f":
                is_lost = (band != values) | (band == self.nodata)
            elif values.dtype.itemsize > self.dtype.itemsize and np.isinf(band).any():
                is_lost = np.isinf(band) & np.isfinite(values)
            else:
                is_lost = np.False_
            if is_lost.any() and (is_lost := is_lost & ~missing).any():
                raise ToolboxError(
                    f'{self.path.name}: the value {values[is_lost][0]:g} of "{layer.name}" does not '
                    f"fit {self.dtype} with nodata {self.nodata}. Choose a wider dtype."
                )
            if missing.any():
                np.copyto(band, self.dtype.type(self.nodata), where=missing)
        return stored

    def write(self, window: Window, encoded: list[bytes] | NDArray[Any]) -> None:
        """Takes the blocks in order. Thin bands of rows wait until they make whole tiles."""
        self._file = self._file or self._create()
        if isinstance(encoded, list):
            self._file.add(window, encoded)
            return
        self._waiting.append(encoded)
        bottom = window.top + window.height
        if bottom % TILE == 0 or bottom == self.grid.height:
            bands, self._waiting = self._waiting, []
            height = sum(band.shape[1] for band in bands)
            for left in range(0, window.width, _WIDEST):
                cells = np.concatenate([band[:, :, left : left + _WIDEST] for band in bands], axis=1)
                self._file.add(
                    Window(bottom - height, left, *cells.shape[1:]), compressed(cells, self.nodata)
                )

    def close(self) -> None:
        if self._file:
            self._file.close()

    def finish(self) -> None:
        assert self._file
        self._file.finish()
        # GDAL raises nothing when it fails to write the header at closing.
        with open_dataset(self.path) as written:
            if written.descriptions[-1] is None and self.layers[-1].name.strip():
                raise OSError(f"the header of {self.path.name} did not read back as it was written")
        if self.is_cog:
            self._optimise()
        write_categories(self.layers, self.path)

    def _optimise(self) -> None:
        """GDAL makes a COG only as a copy, which streams. Whole numbers may be classes, so none are mixed."""
        are_values = self.dtype.kind == "f" and not any(layer.is_categorical for layer in self.layers)
        plain = self.path.replace(self.path.with_name(f".plain-{self.path.name}"))
        try:
            with small_gdal_cache():
                rasterio.shutil.copy(
                    plain, self.path, driver="COG", compress="deflate", level=1, blocksize=TILE,
                    bigtiff="if_safer", resampling="average" if are_values else "nearest",
                    num_threads=thread_count(),
                )  # fmt: skip
                with open_dataset(plain) as ours, open_dataset(self.path) as copy:
                    for window in self.grid.windows(TILE, TILE):
                        if (
                            ours.read(window=window.ranges).tobytes()
                            != copy.read(window=window.ranges).tobytes()
                        ):
                            raise OSError(f"{self.path.name} did not read back as it was written")
        except CPLE_BaseError as error:
            raise OSError(error) from None
        plain.unlink()

    def _create(self) -> TileFile:
        grid, palette = self.grid, self._palette()
        # TIFF has room for a palette only with one band of 8 or 16 bits.
        has_palette = (
            self.dtype.name in ("uint8", "uint16")
            and bool(palette)
            and 0 <= min(palette) <= max(palette) <= np.iinfo(self.dtype).max
        )
        with open_dataset(
            self.path, "w", driver="GTiff", height=grid.height, width=grid.width,
            count=len(self.layers), dtype=self.dtype.name, nodata=self.nodata, crs=grid.crs,
            transform=grid.transform if grid.is_placed else None,
            tiled=True, blockxsize=TILE, blockysize=TILE, interleave="band", compress="deflate",
            sparse_ok=True, bigtiff="if_safer", photometric="palette" if has_palette else "minisblack",
        ) as dataset:  # fmt: skip
            dataset.descriptions = [layer.name for layer in self.layers]
            if any(layer.units for layer in self.layers):
                dataset.units = [layer.units or "" for layer in self.layers]
            for band, layer in enumerate(self.layers, start=1):
                if layer.facts().keys() - {"units"}:
                    dataset.update_tags(band, **{TAG: as_tag(replace(layer, units=None))})
            if self.is_predicted:
                dataset.update_tags(**{PREDICTED: "beside this file"})
            if has_palette:
                dataset.write_colormap(
                    1, {code: (*bytes.fromhex(rgb[1:]), 255) for code, rgb in palette.items()}
                )
        return TileFile(self.path, len(self.layers), grid)

    def _palette(self) -> dict[int, str]:
        first, *others = self.layers
        return colours(first, first.palette) if first.is_categorical and not others else {}
