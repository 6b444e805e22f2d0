"""The files that a pass keeps open, as far as the system's limit allows."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import islice
from threading import get_ident
from typing import Any

from toolbox.base.open_files import count_spare_files
from toolbox.parallel.threads import count_threads

_LEFT_FREE = 160  # GDAL opens up to 100 tiles of VRTs by itself, and the rest of the program needs some
_MOST_PER_THREAD = 1024  # Each handle also holds buffers.
_FILES_PER_HANDLE = 4  # A handle opens at most this many files, with its sidecars.
_FREED_AT_ONCE = 32


class Handles:
    """The open files of a pass. GDAL needs a handle for each thread, so a thread uses only its own."""

    def __init__(self) -> None:
        self._by_thread: defaultdict[int, _OwnHandles] = defaultdict(_OwnHandles)

    def get(self, key: Hashable, open: Callable[[], Any]) -> Any:
        """Get this thread's handle of a file. It stays open at least until the thread asks for another."""
        return self._by_thread[get_ident()].get(key, open)

    def close(self) -> None:
        for own in self._by_thread.values():
            own.close(len(own.handles))


class _OwnHandles:
    def __init__(self) -> None:
        self.handles: dict[Hashable, Any] = {}
        """The open handles, with the most lately used last."""
        self._closed: set[Hashable] = set()
        self._opens_until_count = 0

    def get(self, key: Hashable, open: Callable[[], Any]) -> Any:
        if key in self.handles:
            self.handles[key] = self.handles.pop(key)
        else:
            # A file that is opened again is probably one of many layers that are read in turn. The oldest
            # handle is then the next to be needed, so the newest are closed.
            self.close(self._count_surplus(), newest_first=key in self._closed)
            self.handles[key] = open()
        return self.handles[key]

    def close(self, count: int, newest_first: bool = False) -> None:
        for key in list(islice(reversed(self.handles) if newest_first else self.handles, count)):
            self._closed.add(key)
            self.handles.pop(key).close()

    def _count_surplus(self) -> int:
        """Count the handles to close. Counting open files is slow, so it waits while there is surely room."""
        self._opens_until_count -= 1
        if self._opens_until_count <= 0:
            spare = count_spare_files() - _LEFT_FREE
            self._opens_until_count = spare // (_FILES_PER_HANDLE * count_threads())
            if spare <= 0:
                return _FREED_AT_ONCE - spare
        return int(len(self.handles) >= _MOST_PER_THREAD)
