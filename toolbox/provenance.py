"""Which files a value in memory came from, so that saving it never replaces one of them."""

import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_files: dict[int, frozenset[Path]] = {}  # by id, because a DataFrame has no hash


def came_from(value: T, files: Iterable[Path]) -> T:
    if files := frozenset(files):
        if id(value) not in _files:
            weakref.finalize(value, _files.pop, id(value), None)
        _files[id(value)] = files | sources(value)
    return value


def sources(value: object) -> frozenset[Path]:
    return _files.get(id(value), frozenset())
