"""A module for each format of rasters, each with a row in `io/formats.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from toolbox.io.formats import Handler
from toolbox.io.raster.geotiff.cell_types import CellType, DType
from toolbox.io.raster.options import StackOptions
from toolbox.values import Block, Grid, Map, Stack, Window


class BlockWriter(Protocol):
    """Writes one file while a pass computes its blocks."""

    path: Path
    grid: Grid
    type: CellType

    @property
    def layers(self) -> Sequence[Map]: ...

    def encode(self, block: Block) -> Any:
        """Turn a block into plain data. Any thread or worker may call this."""

    def write(self, window: Window, block: Any, has_room: bool) -> None:
        """Take the encoded blocks in order."""

    def widen_if_needed(self) -> bool:
        """Return whether the type of the cells lost something, so that all blocks must come again."""

    def finish(self) -> None: ...


class RasterHandler(Handler):
    def read(self, path: Path, options: StackOptions) -> list[Map]:
        """Open the layers as lazy maps."""
        raise NotImplementedError

    def make_writer(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> BlockWriter:
        raise NotImplementedError
