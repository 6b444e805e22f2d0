"""What a pass needs of anything that it saves block by block."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from toolbox.values.blocks.operations import Block, Layer
from toolbox.values.blocks.streaming import Tally
from toolbox.values.grid import Grid, Window


class BlockWriter(Protocol):
    """Writes one file while a pass computes its blocks."""

    path: Path
    grid: Grid

    @property
    def layers(self) -> Sequence[Layer]:
        """The maps that it reads."""

    @property
    def tallies(self) -> Sequence[Tally[Any]]:
        """Those that it needs when it finishes. The same pass gathers them."""

    @property
    def encoding(self) -> str:
        """A text that differs if blocks are encoded differently, so that a later run takes up no others."""

    @property
    def cell_bytes(self) -> int:
        """The bytes for each cell of the grid, while rows wait to be written."""

    def encode(self, block: Block) -> Any:
        """Turn a block into plain data. Any thread or worker may call this."""

    def write(self, window: Window, block: Any, has_room: bool) -> None:
        """Take the encoded blocks in order. `has_room` tells whether a row of tiles may wait in memory."""

    def widen_if_needed(self) -> bool:
        """Return whether the type of the cells lost something, so that all blocks must come again."""

    def finish(self) -> None: ...
