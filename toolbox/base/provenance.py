"""Which files a value in memory came from, so that saving it never replaces one of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

KEY = "source_files"
"""Where a table keeps its sources in `attrs`, which pandas hands on to the tables that are made from it."""


@dataclass(frozen=True, eq=False)
class Origin:
    """Some files, and the origins before them. So each step of a long chain lists only its own files."""

    files: Sequence[Path]
    earlier: Sequence["Origin"] = ()

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> Any:
        # The paths of this computer mean nothing on another, and pickle would recurse along the chain.
        return Origin, ((),)


class Traced(list[Origin]):
    """Origins that were worked out from a value's parts. In a pickled copy they are None, and unknown."""

    def __reduce__(self) -> Any:
        return type(None), ()


class HasOrigins:
    """Something that can be made from files."""

    _origins: frozenset[Origin] = frozenset()


class _Sources(str):
    """Paths with NUL between them. It is text, so that pandas can store it with a table."""

    def __eq__(self, other: object) -> bool:
        # `concat` drops all attrs, and so the description too, unless those of its parts are equal.
        return isinstance(other, _Sources)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> Any:
        return str, (str(self),)


def record_sources(value: T, files: Iterable[Path] = (), origins: Iterable[Origin] = ()) -> T:
    """Note on a value that it was made from these files, and from the files of these origins."""
    files = list(files)
    if not (origins := [*origins, Origin(files)] if files else list(origins)):
        return value
    origins = [*origins, *get_origins(value)]
    if isinstance(attrs := getattr(value, "attrs", None), dict):
        attrs[KEY] = _Sources("\0".join(sorted(map(str, list_files(origins)))))
    elif hasattr(value, "__dict__"):  # Many values are frozen, and a plug-in's may be of any class.
        vars(value)["_origins"] = frozenset(origins)
    return value


def get_origins(value: object) -> list[Origin]:
    """Give what `record_sources` has noted on a value."""
    if isinstance(found := getattr(value, "attrs", {}).get(KEY), _Sources):
        return [Origin([Path(file) for file in found.split("\0")])]
    return list(getattr(value, "_origins", ()))


def list_files(origins: Iterable[Origin]) -> frozenset[Path]:
    seen, waiting = set(), list(origins)
    while waiting:
        if (origin := waiting.pop()) not in seen:
            seen.add(origin)
            waiting += origin.earlier
    return frozenset(file for origin in seen for file in origin.files)


def without_sources(table: Any) -> Any:
    """Copy a table for a file or the cache, in which the paths of this computer have no place."""
    plain = table.copy(deep=False)
    plain.attrs.pop(KEY, None)
    return plain
