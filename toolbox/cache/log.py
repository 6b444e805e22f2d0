"""Results of blocks, appended to files as they come, so that a killed run loses only the last."""

import os
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np

from toolbox.cache.packing import CHECKSUM_BYTES, DamagedEntry, add_checksum, pack, unpack, verify_checksum

Box = tuple[int, int, int, int]
"""Top, left, height and width."""

_HEAD = struct.Struct("<4qQ")  # the box, and the size of its content


class Log:
    """A folder with a file for each writer, so that two runs at once never meet.

    No file stays open, as a pass may write to more logs than the system allows open files.
    """

    def __init__(self, folder: Path, has_room: Callable[[int], bool] = lambda size: True) -> None:
        self.folder, self._has_room = folder, has_room
        self._places: dict[Box, tuple[Path, int, int]] = {}
        self._path: Path | None = None
        self._lock, self._is_full = Lock(), False
        with suppress(OSError):
            for file in sorted(folder.glob("*.log"), key=lambda file: file.stat().st_mtime_ns):
                self._scan(file)
        self.boxes = np.array(list(self._places), np.int64).reshape(-1, 4)
        """The boxes that earlier writers left."""

    def __contains__(self, box: Box) -> bool:
        return box in self._places

    def get(self, box: Box) -> Any:
        """Read the value of a box, or give None if it is absent or damaged."""
        with suppress(KeyError, OSError, DamagedEntry):
            path, start, size = self._places[box]
            with path.open("rb") as file:
                file.seek(start)
                return unpack(file.read(size))
        return None

    def add(self, box: Box, value: Any) -> None:
        """Append a value. Once one cannot be kept, as on a full disk, no later one is."""
        if self._is_full:
            return
        try:
            content = pack(value)
            record = add_checksum(_HEAD.pack(*box, len(content))) + content
            with self._lock:
                if self._is_full or not self._has_room(len(record)):
                    raise OSError
                if self._path is None:
                    self.folder.mkdir(parents=True, exist_ok=True)
                    self._path = self.folder / f"{uuid4().hex}.log"
                    self._path.touch()
                with self._path.open("r+b") as file:  # it fails if another run has cleared the cache
                    end = file.seek(0, os.SEEK_END) + file.write(record)
                self._places[box] = self._path, end - len(content), len(content)
        except (OSError, TypeError):
            self._is_full = True

    def _scan(self, path: Path) -> None:
        end = path.stat().st_size
        with path.open("rb", buffering=0) as file, suppress(DamagedEntry, struct.error):
            while head := file.read(CHECKSUM_BYTES + _HEAD.size):
                top, left, height, width, size = _HEAD.unpack(verify_checksum(head))
                if file.tell() + size > end:
                    return
                self._places[top, left, height, width] = path, file.tell(), size
                file.seek(size, 1)
