"""Keeps recently used cells in a fixed amount of memory."""

from collections.abc import Callable, Hashable
from threading import Lock, RLock
from typing import Any, TypeVar

from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])


class Latest:
    """A store of cells that drops the oldest first. Any thread may use it."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._cells: dict[Hashable, Any] = {}
        self._making: dict[Hashable, Lock] = {}
        self._bytes = 0
        self._lock = RLock()  # a finalizer may call `forget` at any moment

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """Get the cells of a key, or make them. A thread waits for cells that another is making."""
        with self._making.setdefault(key, Lock()):
            try:
                if (cells := self._cells.get(key)) is None:
                    self._add(key, cells := make())
                return cells
            finally:
                self._making.pop(key, None)

    def _add(self, key: Hashable, cells: NDArray[Any]) -> None:
        with self._lock:
            self._drop(key)
            self._cells[key] = cells
            self._bytes += cells.nbytes
            while self._bytes > self.most_bytes:
                self._drop(next(iter(self._cells)))

    def forget(self, is_over: Callable[[Any], bool]) -> None:
        with self._lock:
            for key in filter(is_over, list(self._cells)):
                self._drop(key)

    def _drop(self, key: Hashable) -> None:
        if (cells := self._cells.pop(key, None)) is not None:
            self._bytes -= cells.nbytes


between_passes = Latest(384 * 2**20)
"""Decoded cells of files, for the whole process."""
