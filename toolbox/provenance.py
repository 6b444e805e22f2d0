"""Which files a value in memory came from, so that saving it never replaces one of them."""

import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

KEY = "toolbox.sources"
"""In a table's attrs, which pandas hands on to the tables that are made from it."""

_files: dict[int, frozenset[Path]] = {}  # by id, because not every value has a hash


class _Sources(str):
    """Paths, parted by NUL. It is text, so that pandas can store it with a table."""

    def __eq__(self, other: object) -> bool:
        # `concat` drops all attrs, and so the description too, unless those of its parts are equal.
        return isinstance(other, _Sources)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> Any:
        return str, (str(self),)


def came_from(value: T, files: Iterable[Path]) -> T:
    if not (files := frozenset(files)):
        return value
    if isinstance(attrs := getattr(value, "attrs", None), dict):
        attrs[KEY] = _Sources("\0".join(sorted(map(str, files | sources(value)))))
    else:
        if id(value) not in _files:
            weakref.finalize(value, _files.pop, id(value), None)
        _files[id(value)] = files | sources(value)
    return value


def sources(value: object) -> frozenset[Path]:
    if isinstance(found := getattr(value, "attrs", {}).get(KEY), _Sources):
        return frozenset(map(Path, found.split("\0")))
    return _files.get(id(value), frozenset())


def without_sources(table: Any) -> Any:
    """For a file or the cache, in which the paths of this computer have no place."""
    plain = table.copy(deep=False)
    plain.attrs.pop(KEY, None)
    return plain
