from collections.abc import Sequence

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.values import Block, Cells, Grid, Map, Operation, Window
from toolbox.values.raster.maps import states_of


def corner_of(grid: Grid, among: Grid) -> tuple[int, int]:
    """Find the row and column of `among` at which a grid starts."""
    row, column = among.positions(*grid.coordinates(0, 0))
    return round(float(row)), round(float(column))


def list_misfits(grid: Grid, among: Grid) -> list[str]:
    """List the differences that keep a grid's cells from lining up with those of another grid."""
    return among.part(Window(*corner_of(grid, among), *grid.shape)).list_differences(grid)


class Shifting(Operation):
    """Gives maps another extent with the same cells. With `wrap`, a global map continues past its seam."""

    def __init__(self, layers: Sequence[Map], grid: Grid, wrap: bool = False) -> None:
        self.grid, self.parents, self.wrap = grid, layers, wrap
        self.offset = corner_of(grid, layers[0].grid)
        if differences := list_misfits(grid, layers[0].grid):
            raise ToolboxError(
                f"its cells do not line up with the first's: they differ in {' and '.join(differences)}. Use "
                "raster.align first."
            )

    def compute(self, block: Block, position: int) -> Cells:
        return block.read_window(self.parents[position], self._move_window(block.window), self.wrap)

    def sources_of(self, position: int) -> Sequence[Map]:
        return [self.parents[position]]

    def carry_states(self, position: int) -> "Shifting":
        return Shifting(states_of(self.sources_of(position)), self.grid, self.wrap)

    def maps(self) -> list[Map]:
        return [layer.remake(self, i) for i, layer in enumerate(self.parents)]

    def _move_window(self, window: Window) -> Window:
        return window._replace(top=window.top + self.offset[0], left=window.left + self.offset[1])


class TileLayout:
    """Where tiles lie on the grid that they are shifted to."""

    def __init__(self, tiles: Sequence[Shifting]) -> None:
        self._starts = -np.array([tile.offset for tile in tiles]).T
        self._ends = self._starts + np.array([tile.parents[0].grid.shape for tile in tiles]).T

    def find_tiles(self, window: Window) -> list[tuple[int, Window]]:
        """List the position of each tile that reaches into a window, with the part that it covers."""
        corner = np.array([[window.top], [window.left]])
        starts = np.maximum(self._starts, corner)
        sizes = np.minimum(self._ends, corner + np.array(window.shape)[:, None]) - starts
        near = np.flatnonzero((sizes > 0).all(axis=0)).tolist()
        return [(i, Window(*starts[:, i].tolist(), *sizes[:, i].tolist())) for i in near]
