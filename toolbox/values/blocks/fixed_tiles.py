"""Operations whose result would depend on where a block starts, such as a warp or a running sum."""

from abc import abstractmethod
from functools import partial
from typing import Any

from toolbox.values.base import Cells
from toolbox.values.blocks.memory import LONG
from toolbox.values.blocks.operations import Block, Operation
from toolbox.values.blocks.passes import paste_pieces
from toolbox.values.grid import Window


class FixedTiles(Operation):
    """Computes the same tiles whatever the blocks are, and cuts each block out of them."""

    side, is_costly = 512, True
    chain_steps = LONG // 4  # Each such step widens what a block depends on by a tile on every side.

    @property
    def stored_width(self) -> int:  # type: ignore[override]
        return self.side

    @abstractmethod
    def compute_tile(self, block: Block, output: Any) -> Cells: ...

    def compute(self, block: Block, output: Any) -> Cells:
        def cells(tile: Window) -> Cells:
            key, make = (self, output, tile), partial(self.compute_tile, block.at(tile), output)
            shelved = partial(block.shared.shelf.get, key, make, block.memory.is_in_long_chain)
            return block.shared.latest.get(key, shelved)

        pieces = [
            (tile, cells(tile)) for tile in self.grid.find_tiles_under(block.window, self.side, self.side)
        ]
        return paste_pieces(pieces, block.window, pieces[0][1].dtype)
