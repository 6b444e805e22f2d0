"""Puts compressed tiles into a GeoTIFF whose header GDAL has written.

Tiles are compressed where their block is computed, by ISA-L, which is several times as fast as GDAL's
deflate. And unlike GDAL, Python raises an error when a write fails.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.values import Grid, Window
from toolbox.values.blocks.planning import TILE

# tifffile misreads the highest int32 as a nodata value, and says so, although GDAL has written it rightly.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def compress_tiles(cells: NDArray[Any], nodata: float) -> list[bytes]:
    """The tiles of (band, row, column) cells, in that order."""
    from isal import isal_zlib

    def cut_tiles() -> Iterator[NDArray[Any]]:
        for band in cells:
            for window in Grid(*band.shape).windows(TILE, TILE):
                tile = band[window.slices]
                if window.shape != (TILE, TILE):
                    tile = np.full((TILE, TILE), nodata, band.dtype)
                    tile[: window.height, : window.width] = band[window.slices]
                yield np.ascontiguousarray(tile)

    return [isal_zlib.compress(tile.data.cast("B"), 1) for tile in cut_tiles()]


class TileFile:
    """It is open only while tiles are added, as a pass may write more files than can be open at once."""

    def __init__(self, path: Path, bands: int, grid: Grid) -> None:
        self.path = path
        self._offsets, self._sizes = np.zeros(
            (2, bands, -(-grid.height // TILE), -(-grid.width // TILE)), np.int64
        )

    def add(self, window: Window, tiles: Sequence[bytes]) -> None:
        at = slice(None), *(slice(span.start // TILE, -(-span.stop // TILE)) for span in window.slices)
        sizes, shape = np.array([len(tile) for tile in tiles]), self._sizes[at].shape
        self._sizes[at] = sizes.reshape(shape)
        with self.path.open("ab") as file:
            self._offsets[at] = (file.tell() + np.cumsum(sizes) - sizes).reshape(shape)
            file.writelines(tiles)

    def finish(self) -> None:
        """Tells the header where the tiles lie."""
        from tifffile import TiffFile, TiffFileError

        try:
            with TiffFile(self.path, mode="r+") as tiff:
                tags, dtype = tiff.pages.first.tags, "Q" if tiff.is_bigtiff else "I"
                for name, values in (("TileOffsets", self._offsets), ("TileByteCounts", self._sizes)):
                    tags[name].overwrite(values.ravel().tolist(), dtype=dtype)
        except (TiffFileError, IndexError, KeyError) as error:
            raise OSError(f"the header of {self.path.name} was not written ({error})") from None
