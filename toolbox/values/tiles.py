"""Operations whose result would depend on where a block starts, such as a warp or a running sum."""

from abc import abstractmethod
from typing import Any

import numpy as np

from toolbox.values.blocks import Block, Cells, Operation
from toolbox.values.grid import Window


class FixedTiles(Operation):
    """Computes the same tiles whatever the blocks are, and cuts each block out of them."""

    side = 512

    @property
    def stored_width(self) -> int:  # type: ignore[override]
        return self.side

    @abstractmethod
    def compute_tile(self, block: Block, output: Any) -> Cells: ...

    def compute(self, block: Block, output: Any) -> Cells:
        top, left, height, width = block.window

        def piece(row: int, column: int) -> Cells:
            tile = Window(
                row, column, min(self.side, self.grid.height - row), min(self.side, self.grid.width - column)
            )
            cells = block.lately((self, output, tile), lambda: self.compute_tile(block.at(tile), output))
            return cells[
                max(top - row, 0) : top + height - row, max(left - column, 0) : left + width - column
            ]

        rows, columns = (
            range(start - start % self.side, start + size, self.side)
            for start, size in ((top, height), (left, width))
        )
        pieces = [[piece(row, column) for column in columns] for row in rows]
        if len(rows) == len(columns) == 1:
            return pieces[0][0]
        values, missing = (
            np.block([[of(p) for p in row] for row in pieces]) for of in (np.ma.getdata, np.ma.getmaskarray)
        )
        return np.ma.MaskedArray(values, missing)
