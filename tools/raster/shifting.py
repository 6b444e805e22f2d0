from collections.abc import Sequence
from dataclasses import replace

from toolbox.errors import ToolboxError
from toolbox.values import Block, Cells, Grid, Map, Operation, Window


class Shifting(Operation):
    """Maps on another extent of the same cells."""

    def __init__(self, layers: Sequence[Map], grid: Grid) -> None:
        self.grid, self.parents = grid, layers
        own = layers[0].grid
        self.offset = [round(float(at)) for at in own.positions(*grid.coordinates(0, 0))]
        if differences := own.part(Window(self.offset[0], self.offset[1], *grid.shape)).differences(grid):
            raise ToolboxError(
                f"its cells do not line up with the first's: they differ in {' and '.join(differences)}. Use "
                "raster.align first."
            )

    def covers(self, window: Window) -> bool:
        (top, left), (height, width) = self._moved(window)[:2], self.parents[0].grid.shape
        return -window.height < top < height and -window.width < left < width

    def compute(self, block: Block, position: int) -> Cells:
        return block.read_window(self.parents[position], self._moved(block.window))

    def maps(self) -> list[Map]:
        return [
            replace(layer, operation=self, output=i, support=None) for i, layer in enumerate(self.parents)
        ]

    def _moved(self, window: Window) -> Window:
        return window._replace(top=window.top + self.offset[0], left=window.left + self.offset[1])
