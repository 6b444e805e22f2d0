"""Reads every n-th cell of a lazy map, without computing the others."""

from collections.abc import Sequence

from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block, find_cell_sources
from toolbox.values.blocks.passes import Pass, paste_pieces
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.blocks.streaming import stream
from toolbox.values.grid import Grid, Window
from toolbox.values.raster.maps import Map


def thin(cells: Cells, window: Window, step: int) -> Cells:
    """Take the cells of a block whose row and column on the grid are multiples of `step`."""
    return cells[-window.top % step :: step, -window.left % step :: step].copy()


def merge_thinned(parts: Sequence[tuple[Window, Cells]], whole: Window, step: int) -> Cells:
    """Merge the thinned blocks of a window whose corner is at a multiple of `step`."""

    def thin_window(window: Window) -> Window:
        top, left = -(-window.top // step), -(-window.left // step)
        bottom, right = -(-(window.top + window.height) // step), -(-(window.left + window.width) // step)
        return Window(top, left, bottom - top, right - left)

    return paste_pieces(
        [(thin_window(window), piece) for window, piece in parts], thin_window(whole), parts[0][1].dtype
    )


def read_thinned(maps: Sequence[Map], window: Window, step: int) -> list[Cells]:
    """Read every n-th cell of the maps.

    Their sources are read in full, but the operations that work cell by cell are computed only for the cells
    that are kept.
    """
    sources = find_cell_sources(maps)
    height, width = plan_windows(sources)[0].shape
    pieces = [
        Window(window.top + tile.top, window.left + tile.left, *tile.shape)
        for tile in Grid(*window.shape).windows(height, width)
    ]
    parts = list(
        stream(lambda block: [thin(block.read(m), block.window, step) for m in sources], pieces, "Reading")
    )
    kept = [
        merge_thinned([(piece, found[i]) for piece, found in parts], window, step)
        for i in range(len(sources))
    ]
    block = Block(Window(0, 0, *kept[0].shape), Pass())
    for source, cells in zip(sources, kept, strict=True):
        block.put(source, cells)
    return [block.read(map) for map in maps]
