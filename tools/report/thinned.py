"""Every n-th cell of a map, for the parts of the report that need no more."""

from typing import Any

from toolbox.values import Block, Cells, Grid, Map, Tally, Window
from toolbox.values.raster.thinning import merge_thinned, thin

_MOST_ALONG = 1200


def choose_thinning_step(grid: Grid) -> int:
    return -(-max(grid.shape) // _MOST_ALONG)


def gather_thinned(layer: Map) -> Tally[Cells]:
    step, whole = choose_thinning_step(layer.grid), Window(0, 0, *layer.grid.shape)

    def part(block: Block) -> tuple[Any, Cells]:
        return tuple(block.window), thin(block.read(layer), block.window, step)

    def join(parts: list[tuple[Any, Cells]]) -> Cells:
        return merge_thinned([(Window(*window), cells) for window, cells in parts], whole, step)

    return Tally([layer], part, join)
