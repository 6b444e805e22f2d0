"""The files that a pass keeps open, as far as the system's limit allows."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from threading import get_ident
from typing import Any

from toolbox.open_files import count_spare_files

_LEFT_FREE = 160  # GDAL opens up to 100 tiles of VRTs by itself, and the rest of the program needs some
_MOST_PER_THREAD = 1024  # each holds buffers too
_FILES_PER_HANDLE = 4  # at most, with its sidecars
_BATCH = 4


class Handles:
    """GDAL needs a handle for each thread. So a thread uses, and closes, only its own."""

    def __init__(self) -> None:
        self._by_thread: defaultdict[int, dict[Hashable, Any]] = defaultdict(dict)
        """The most lately used come last."""
        self._closed: set[Hashable] = set()
        self._opens_until_count = 0

    def get(self, key: Hashable, open: Callable[[], Any]) -> Any:
        """It stays open at least until this thread asks for another."""
        own = self._by_thread[get_ident()]
        if key in own:
            own[key] = own.pop(key)
            return own[key]
        # Files that come round again are layers. Closing the oldest would always hit the one that is next.
        is_layer = (get_ident(), key) in self._closed
        for _ in range(min(len(own), max(self._count_surplus(), len(own) + 1 - _MOST_PER_THREAD))):
            closing = next(reversed(own) if is_layer else iter(own))
            self._closed.add((get_ident(), closing))
            own.pop(closing).close()
        own[key] = open()
        return own[key]

    def _count_surplus(self) -> int:
        """How many to close. Counting the open files takes time, so room is made for several at once."""
        self._opens_until_count -= 1
        if self._opens_until_count > 0:
            return 0
        spare = count_spare_files() - _LEFT_FREE
        self._opens_until_count = max(spare // _FILES_PER_HANDLE, _BATCH)
        return _BATCH - spare

    def close(self) -> None:
        for own in self._by_thread.values():
            while own:
                own.popitem()[1].close()
