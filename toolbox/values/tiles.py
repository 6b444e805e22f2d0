"""Operations whose result would depend on where a block starts, such as a warp or a running sum."""

from abc import abstractmethod
from typing import Any

from toolbox.values.blocks import Block, Cells, Operation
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
        top, left, height, width = block.window

        def piece(row: int, column: int) -> tuple[Window, Cells]:
            tile = Window(
                row, column, min(self.side, self.grid.height - row), min(self.side, self.grid.width - column)
            )
            key = self, output, tile
            return tile, block.shared.lately(key, lambda: self.compute_tile(block.at(tile), output))

        rows, columns = (
            range(start - start % self.side, start + size, self.side)
            for start, size in ((top, height), (left, width))
        )
        pieces = [piece(row, column) for row in rows for column in columns]
        return pasted(pieces, block.window, pieces[0][1].dtype)
