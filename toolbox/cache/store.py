"""The cache: a folder for each key, of which the least lately used go first."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from platformdirs import user_cache_path

from toolbox.cache.log import Log
from toolbox.cache.packing import DamagedEntry, pack, unpack
from toolbox.errors import ToolboxError

T = TypeVar("T")

_DEFAULT_GB = 10
_KEY_DIGITS = 32
_current: ContextVar["Cache | None"] = ContextVar("cache", default=None)


def find_cache_folder() -> Path:
    return Path(os.environ.get("TOOLBOX_CACHE") or user_cache_path("geoml-toolbox")).expanduser().absolute()


def compute_digest(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:_KEY_DIGITS]


class Cache:
    """No failure to read or write it stops a run."""

    def __init__(self, version: str = "") -> None:
        self.folder, self.cap = find_cache_folder() / "entries", _read_size_limit()
        self.version = version
        """The version of the code. It enters the keys that are made from content."""
        self._room: dict[str, float] = {}

    def get(self, key: str) -> Any:
        """Read the value of a key, or give None if it is absent or damaged."""
        with suppress(OSError, DamagedEntry):
            return unpack((self.entry(key) / "value").read_bytes())
        return None

    def has(self, key: str) -> bool:
        with suppress(OSError):
            return (self.folder / key / "value").is_file()
        return False

    def put(self, key: str, value: Any) -> None:
        with suppress(OSError, TypeError):
            content = pack(value)
            if self.has_room("values", len(content)):
                with self.write_atomically(key, "value") as path:
                    path.write_bytes(content)

    def log(self, key: str) -> Log:
        return Log(self.entry(key), lambda size: self.has_room("blocks", size))

    def entry(self, key: str) -> Path:
        """Give the folder of a key, and mark it as lately used."""
        with suppress(OSError):
            os.utime(self.folder / key)
        return self.folder / key

    @contextmanager
    def write_atomically(self, key: str, name: str) -> Iterator[Path]:
        """Yield a path at which to write a file or folder of an entry. Other runs see it once it is whole."""
        unfinished = self.folder / key / uuid4().hex
        unfinished.parent.mkdir(exist_ok=True)
        try:
            yield unfinished
            if unfinished.is_dir():  # A folder cannot take the place of another in one step.
                shutil.rmtree(unfinished.with_name(name), ignore_errors=True)
            unfinished.replace(unfinished.with_name(name))
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.unlink(missing_ok=True)

    def has_room(self, use: str, size: int) -> bool:
        """Take room if there is any. Each use gets a third, so that a huge map pushes out no model."""
        if use not in self._room:
            self._room[use] = 0
            with suppress(OSError):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds training records
                self._room[use] = min(self.cap, shutil.disk_usage(self.folder).free / 2) / 3
        if size > self._room[use]:
            return False
        self._room[use] -= size
        return True

    def sizes(self) -> dict[Path, int]:
        """Count the bytes of each entry. The most lately used come first."""
        found = []
        for entry in self.folder.glob("[0-9a-f]" * _KEY_DIGITS):
            with suppress(OSError):
                found.append((entry.stat().st_mtime_ns, entry, _count_bytes(entry)))
        return {entry: size for _, entry, size in sorted(found, reverse=True)}

    def trim(self) -> None:
        """Bring the cache under its size limit, if this run added to it."""
        total = 0
        for entry, size in self.sizes().items() if self._room else ():
            if (total := total + size) > self.cap:
                shutil.rmtree(entry, ignore_errors=True)

    def clear(self) -> None:
        for entry in self.sizes():
            shutil.rmtree(entry, ignore_errors=True)


def _count_bytes(folder: Path | os.DirEntry[str]) -> int:
    with os.scandir(folder) as entries:
        return sum(_count_bytes(each) if each.is_dir() else each.stat().st_size for each in entries)


def _read_size_limit() -> float:
    given = os.environ.get("TOOLBOX_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e9
    raise ToolboxError(f'TOOLBOX_CACHE_GB must be a number of gigabytes, such as 10 or 0.5, not "{given}".')


def get_current() -> Cache | None:
    return _current.get()


@contextmanager
def use_cache(cache: Cache | None) -> Iterator[None]:
    token = _current.set(cache)
    try:
        yield
    finally:
        _current.reset(token)
        if cache:
            cache.trim()


def memoise(compute: Callable[[], T], *inputs: Any) -> T:
    """Compute a result, or find it in the run's cache by its `inputs`, which are plain data or arrays."""
    cache = get_current()
    if cache is None:
        return compute()
    key = compute_digest(cache.version, [hashlib.sha256(pack(part)).digest() for part in inputs])
    if (value := cache.get(key)) is None:
        cache.put(key, value := compute())
    return value
