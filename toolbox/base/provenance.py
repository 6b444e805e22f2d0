"""Which files a value in memory came from, so that saving it never replaces one of them."""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

KEY = "toolbox.sources"
"""In a table's attrs, which pandas hands on to the tables that are made from it."""


@dataclass(frozen=True, eq=False)
class Origin:
    files: Sequence[Path]
    earlier: Sequence["Origin"] = ()


_marks: dict[int, set[Origin]] = {}  # by id, because not every value has a hash


class _Sources(str):
    """Paths, parted by NUL. It is text, so that pandas can store it with a table."""

    def __eq__(self, other: object) -> bool:
        # `concat` drops all attrs, and so the description too, unless those of its parts are equal.
        return isinstance(other, _Sources)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> Any:
        return str, (str(self),)


def record_sources(value: T, files: Iterable[Path] = (), origins: Iterable[Origin] = ()) -> T:
    files, origins = list(files), list(origins)
    if not (files or origins):
        return value
    origin = origins[0] if len(origins) == 1 and not files else Origin(files, origins)
    if isinstance(attrs := getattr(value, "attrs", None), dict):
        attrs[KEY] = _Sources("\0".join(sorted(map(str, list_files([origin, *marks_of(value)])))))
    else:
        if id(value) not in _marks:
            weakref.finalize(value, _marks.pop, id(value), None)
        _marks.setdefault(id(value), set()).add(origin)
    return value


def marks_of(value: object) -> list[Origin]:
    """What `record_sources` was told about it."""
    if isinstance(found := getattr(value, "attrs", {}).get(KEY), _Sources):
        return [Origin([Path(file) for file in found.split("\0")])]
    return list(_marks.get(id(value), ()))


def get_sources(value: object) -> frozenset[Path]:
    return list_files(marks_of(value))


def list_files(origins: Iterable[Origin]) -> frozenset[Path]:
    seen, waiting = set(), list(origins)
    while waiting:
        if (origin := waiting.pop()) not in seen:
            seen.add(origin)
            waiting += origin.earlier
    return frozenset(file for origin in seen for file in origin.files)


def without_sources(table: Any) -> Any:
    """For a file or the cache, in which the paths of this computer have no place."""
    plain = table.copy(deep=False)
    plain.attrs.pop(KEY, None)
    return plain
