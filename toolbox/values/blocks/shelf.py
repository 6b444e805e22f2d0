"""Keeps cells on disk that a pass will need again, when memory cannot hold them."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import IO, cast

from toolbox.cache.packing import pack, unpack
from toolbox.values.base import Cells

_MOST_REPEATS = 4  # A tile normally serves four blocks, or three rows of blocks.


class Shelf:
    """A temporary file that takes at most half of the free disk. What does not fit is computed again."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._made: Counter[Hashable] = Counter()
        self._room = 0
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Cells], is_wanted_again: bool) -> Cells:
        """Get the cells of a key, or make them.

        They are stored if they are known to be needed again, or once they have been made several times.
        """
        if key not in self._places:
            cells = make()
            self._made[key] += 1
            if is_wanted_again or self._made[key] > _MOST_REPEATS:
                with suppress(OSError, TypeError):
                    self._put(key, pack(cells))
            return cells
        with self._lock:
            assert self._file
            start, size = self._places[key]
            self._file.seek(start)
            content = self._file.read(size)
        return cast(Cells, unpack(content))

    def _put(self, key: Hashable, content: bytes) -> None:
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts for the pass)
                self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
            start = self._file.seek(0, os.SEEK_END)
            if start + len(content) <= self._room and self._file.write(content) == len(content):
                self._places[key] = start, len(content)

    def close(self) -> None:
        if self._file:
            self._file.close()
