"""Chooses the blocks of a pass."""

from collections.abc import Iterable, Sequence

from toolbox.parallel import cluster
from toolbox.values.blocks.latest import between_passes
from toolbox.values.blocks.operations import Layer, trace_lineage
from toolbox.values.grid import Grid, Window

TILE = 256
"""The side of the tiles that are written. Blocks divide it, or are multiples of it."""
_MOST_TILES_ALONG = 2
_FEW_MAPS, _MANY_MAPS, _MANY_CELLS = 6, 20, 2**22
_BLOCK_VALUES = 2**22


def plan_windows(maps: Sequence[Layer], side: int | None = None) -> list[Window]:
    """Choose blocks such that no stored tile or row is decoded twice."""
    grid = maps[0].grid
    if side is not None:
        return grid.windows(side, side)
    sources = trace_lineage(maps, until=lambda operation: operation.stored_width > 0)
    stored = max(map.operation.stored_width for map in sources)
    cells = _BLOCK_VALUES // len(sources)
    widths = (map.operation.stored_width for map in sources if not map.operation.is_costly)
    if max(widths, default=0) >= grid.width > TILE:
        rows = max(1, min(max(8, TILE * TILE // grid.width), cells // grid.width))
        return grid.windows(1 << (rows.bit_length() - 1), grid.width)
    wide = _MOST_TILES_ALONG * TILE
    side = wide if (stored >= wide or _is_light(grid, sources)) and wide * wide <= cells else TILE
    return grid.windows(side, side)


def _is_light(grid: Grid, maps: Sequence[Layer]) -> bool:
    """Tell whether a block is so little work that larger ones pay, as they spend less time in Python."""
    cells = grid.height * grid.width
    if any(map.operation.is_costly for map in maps):  # these need more blocks, to keep all threads busy
        return len(maps) <= _FEW_MAPS and cells >= _MANY_CELLS
    return cells >= _MANY_CELLS // 2


def expect_more_passes(maps: Iterable[Layer]) -> None:
    """Keep decoded cells for a tool's later passes, if there are many files and they fit in memory."""
    stored = [map for map in trace_lineage(maps) if map.operation.files]
    sizes = [map.dtype.itemsize * map.grid.height * map.grid.width for map in stored]
    if len(stored) >= _MANY_MAPS and sum(sizes) <= between_passes.most_bytes and not cluster.is_used():
        for map in stored:
            map.operation.is_read_again = True
