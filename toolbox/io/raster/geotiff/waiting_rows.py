"""Thin bands of rows, as striped files give them, that wait until they make a row of tiles."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.values import Grid, Window
from toolbox.values.blocks.planning import TILE

MOST_BYTES_IN_MEMORY = 2**27
"""Of a row of tiles of all files in a pass. A larger one waits on the disk."""
_LAYER_TILES_AT_ONCE, _MOST_TILES_ALONG = 64, 4


class WholeTiles:
    """Turns the blocks of a pass, which come in order, into pieces of whole tiles."""

    def __init__(self, grid: Grid, file: Path) -> None:
        """Rows wait in `file` if memory has no room for them."""
        self._grid, self._file = grid, file
        self._waiting: WaitingRows | None = None

    def add(
        self, window: Window, cells: NDArray[Any], has_room: bool
    ) -> Iterator[tuple[Window, NDArray[Any]]]:
        """Take (layer, row, column) cells, and yield the pieces that they complete."""
        if self._grid.is_whole_tiles(window, TILE, TILE):
            yield window, cells
            return
        if self._waiting is None:
            self._waiting = WaitingRows(len(cells), window.width, None if has_room else self._file)
        self._waiting.add(cells)
        bottom = window.top + window.height
        if bottom % TILE == 0 or bottom == self._grid.height:
            rows, self._waiting = self._waiting, None
            for left, piece in rows.take():
                yield Window(bottom - piece.shape[1], left, *piece.shape[1:]), piece


class WaitingRows:
    def __init__(self, layers: int, width: int, file: Path | None) -> None:
        """They wait in `file`, or else in memory."""
        self._file = file
        step = TILE * max(1, min(_MOST_TILES_ALONG, _LAYER_TILES_AT_ONCE // layers))
        self._pieces: dict[int, list[Any]] = {left: [] for left in range(0, width, step)}
        """By first column: the cells of each band, or where they lie in the file."""
        self._step = step

    def add(self, cells: NDArray[Any]) -> None:
        """(layer, row, column)"""
        cut = {left: cells[:, :, left : left + self._step] for left in self._pieces}
        if self._file is None:
            for left, piece in cut.items():
                self._pieces[left].append(piece)
            return
        with self._file.open("ab") as file:
            for left, piece in cut.items():
                self._pieces[left].append((file.tell(), piece.shape, piece.dtype))
                file.write(np.ascontiguousarray(piece).data)

    def take(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """All rows, some tiles at a time: the first column, and the cells."""
        for left, pieces in self._pieces.items():
            yield left, np.concatenate(_read(self._file, pieces) if self._file else pieces, axis=1)
        if self._file:
            self._file.unlink()


def _read(path: Path, pieces: list[Any]) -> list[NDArray[Any]]:
    found = []
    with path.open("rb") as file:
        for start, shape, dtype in pieces:
            file.seek(start)
            found.append(np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape))
    return found
