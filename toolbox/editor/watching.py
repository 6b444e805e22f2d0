"""Tells the page, at little cost, whether a file behind what it shows has changed."""

import time
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from uuid import uuid4

from toolbox.base.confinement import is_allowed

Marks = dict[Path, tuple[int, ...] | None]

_MOST_STAMPS = 64
_CLOCK_TICK_NS = 20_000_000  # File times lag behind the clock by up to a tick.


def mark_files(files: Iterable[Path]) -> Marks:
    """What changes with each file. None stands for one that is missing."""
    return {file: _mark(file) for file in files}


def _mark(file: Path) -> tuple[int, ...] | None:
    try:
        stat = file.stat()
    except (OSError, ValueError):
        return None
    return stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns


class Watch:
    def __init__(self) -> None:
        self._marks: dict[str, Marks] = {}
        self._lock = Lock()

    def stamp(self, files: Iterable[Path], read_at: int) -> str:
        """Names the state of files that were read from the time `read_at` on, in nanoseconds."""
        stamp, marks = uuid4().hex, mark_files(filter(is_allowed, set(files)))
        # Folders are left out here, as merely reading a GeoPackage can change its folder.
        times = (moment for file, mark in marks.items() if mark and not file.is_dir() for moment in mark[2:])
        if any(read_at - _CLOCK_TICK_NS <= moment <= time.time_ns() for moment in times):
            return stamp  # A file changed while it was read, so this stamp is outdated from the start.
        with self._lock:
            self._marks[stamp] = marks
            for old in list(self._marks)[:-_MOST_STAMPS]:
                del self._marks[old]
        return stamp

    def is_outdated(self, stamp: str) -> bool:
        marks = self._marks.get(stamp)
        return marks is None or mark_files(marks) != marks
