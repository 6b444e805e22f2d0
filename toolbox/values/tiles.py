"""Operations whose result would depend on where a block starts, such as a warp or a running sum."""

from abc import abstractmethod
from typing import Any

from toolbox.values.base import Cells
from toolbox.values.blocks import Block, Operation
from toolbox.values.grid import Window
from toolbox.values.passes import pasted


class FixedTiles(Operation):
    """Computes the same tiles whatever the blocks are, and cuts each block out of them."""

    side, is_costly = 512, True

    @property
    def stored_width(self) -> int:  # type: ignore[override]
        return self.side

    @abstractmethod
    def compute_tile(self, block: Block, output: Any) -> Cells: ...

    def compute(self, block: Block, output: Any) -> Cells:
        def cells(tile: Window) -> Cells:
            return block.shared.latest.get(
                (self, output, tile), lambda: self.compute_tile(block.at(tile), output)
            )

        pieces = [(tile, cells(tile)) for tile in self.grid.tiles_under(block.window, self.side, self.side)]
        return pasted(pieces, block.window, pieces[0][1].dtype)
