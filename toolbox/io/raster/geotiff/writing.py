"""Writes a map or stack as a tiled, compressed GeoTIFF, block by block."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError

from toolbox.errors import locate_errors
from toolbox.io.raster.companions import PREDICTED
from toolbox.io.raster.gdal.file import open_dataset
from toolbox.io.raster.geotiff.aux_writing import keep_crs, write_categories
from toolbox.io.raster.geotiff.cell_types import CellType, DType, TypeFit
from toolbox.io.raster.geotiff.tiles import TileFile, compress_tiles
from toolbox.io.raster.geotiff.waiting_rows import WholeTiles
from toolbox.io.raster.sidecars import PAM, make_sidecar_path
from toolbox.parallel.threads import count_library_threads
from toolbox.values import Block, Map, Stack, Window
from toolbox.values.blocks.gdal_cache import limit_gdal_cache
from toolbox.values.blocks.planning import TILE
from toolbox.values.raster.description import TAG, as_tag
from toolbox.values.raster.palette import assign_colours

Encoded = tuple[list[bytes] | NDArray[Any], list[tuple[Any, ...]]]
"""A block's compressed tiles, or its cells if it is a thin band of rows; and how each layer fits the type."""


class GeoTiff:
    tallies = ()

    def __init__(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> None:
        self.layers, self.grid, self.path = raster.layers, raster.grid, path
        self.is_cog, self.is_predicted = is_cog, raster.support is not None
        self.type = CellType.choose(self.layers, dtype, bool(self._make_palette()))
        self._may_average = all(layer.dtype.kind == "f" and not layer.is_categorical for layer in self.layers)
        self._start()

    def _start(self) -> None:
        self._file: TileFile | None = None
        self._tiles = WholeTiles(self.grid, self.path.with_name(f".rows-{self.path.name}"))
        self._fits = [TypeFit()] * len(self.layers)

    def __getstate__(self) -> dict[str, Any]:
        """A worker only encodes."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def encoding(self) -> str:
        return repr(self.type)

    @property
    def cell_bytes(self) -> int:
        return len(self.layers) * self.type.dtype.itemsize

    def encode(self, block: Block) -> Encoded:
        """Any thread may call this."""
        stored, fits = np.empty((len(self.layers), *block.window.shape), self.type.dtype), []
        for band, layer in zip(stored, self.layers, strict=True):
            cells = block.read(layer)
            with locate_errors(self.path.name):
                fits.append(tuple(self.type.store_or_refuse(layer, cells, band)))
        is_whole = self.grid.is_whole_tiles(block.window, TILE, TILE)
        return compress_tiles(stored, self.type.nodata) if is_whole else stored, fits

    def widen_if_needed(self) -> bool:
        """After the last block: whether the type lost something, so that all blocks must come again."""
        with locate_errors(self.path.name):
            if not (wider := self.type.widen_for(self.layers, self._fits)):
                return False
        self.type, self._may_average = wider, False
        self._start()
        return True

    def write(self, window: Window, block: Encoded, has_room: bool) -> None:
        """Takes the blocks in order. Thin bands of rows wait for whole tiles, in memory if it has room."""
        self._file, (encoded, fits) = self._file or self._create(), block
        self._fits = [known.join(TypeFit(*fit)) for known, fit in zip(self._fits, fits, strict=True)]
        if isinstance(encoded, list):
            self._file.add(window, encoded)
            return
        for place, cells in self._tiles.add(window, encoded, has_room):
            self._file.add(place, compress_tiles(cells, self.type.nodata))

    def finish(self) -> None:
        assert self._file
        self._file.finish()
        # GDAL raises nothing when it fails to write the header at closing.
        with open_dataset(self.path) as written:
            if written.descriptions[-1] is None and self.layers[-1].name.strip():
                raise OSError(f"the header of {self.path.name} did not read back as it was written")
        if self.is_cog:
            self._optimise()
        keep_crs(self.grid, self.path)
        write_categories(self.layers, self.path)

    def _optimise(self) -> None:
        """GDAL makes a COG only as a copy, which streams. Whole numbers may be classes, so none are mixed."""
        are_values = self.type.dtype.kind == "f" and self._may_average
        plain = self.path.replace(self.path.with_name(f".plain-{self.path.name}"))
        if (sidecar := make_sidecar_path(self.path, PAM)).exists():
            sidecar.replace(make_sidecar_path(plain, PAM))
        try:
            with limit_gdal_cache():
                rasterio.shutil.copy(
                    plain, self.path, driver="COG", compress="deflate", level=1, blocksize=TILE,
                    bigtiff="if_safer", resampling="average" if are_values else "nearest",
                    num_threads=count_library_threads(),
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
        make_sidecar_path(plain, PAM).unlink(missing_ok=True)

    def _create(self) -> TileFile:
        grid, palette, dtype = self.grid, self._make_palette(), self.type.dtype
        # TIFF has room for a palette only with one band of 8 or 16 bits.
        has_palette = (
            dtype.name in ("uint8", "uint16")
            and bool(palette)
            and 0 <= min(palette) <= max(palette) <= np.iinfo(dtype).max
        )
        with open_dataset(
            self.path, "w", driver="GTiff", height=grid.height, width=grid.width,
            count=len(self.layers), dtype=dtype.name, nodata=self.type.nodata, crs=grid.crs,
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

    def _make_palette(self) -> dict[int, str]:
        first, *others = self.layers
        return assign_colours(first, first.palette) if first.is_categorical and not others else {}
