"""A module for each format of rasters, each with a row in `io/formats.py`."""

from pathlib import Path

from toolbox.io.formats import Handler
from toolbox.io.raster.geotiff.cell_types import DType
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map, Stack
from toolbox.values.blocks.writers import BlockWriter


class RasterHandler(Handler):
    def read(self, path: Path, options: StackOptions) -> list[Map]:
        """Open the layers as lazy maps."""
        raise NotImplementedError

    def make_writer(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> BlockWriter:
        raise NotImplementedError
