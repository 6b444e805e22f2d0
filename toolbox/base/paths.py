"""Paths that users give."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from toolbox.base import names
from toolbox.base.confinement import require_allowed
from toolbox.errors import ToolboxError, locate_errors

AnyPath = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Url:
    """Shown without its password and query, which may hold a key."""

    address: str

    @classmethod
    def of(cls, given: object) -> "Url | None":
        is_url = isinstance(given, str) and given.lower().startswith(("http://", "https://"))
        return given if isinstance(given, Url) else cls(str(given)) if is_url else None

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(unquote(str(self)))

    def __repr__(self) -> str:
        return re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", self.address)[0], count=1)


def expand_home(path: AnyPath) -> Path:
    """Expand ~ to a home folder. In a name such as ~drivers.tif it is nobody's home, and stays."""
    given = Path(path)
    with suppress(RuntimeError, ValueError, IndexError):
        # Windows makes up a home for any name, so another user's counts only if it is there.
        if given.parts[0] == "~" or (given.parts[0][0] == "~" and Path(given.parts[0]).expanduser().is_dir()):
            return given.expanduser()
    return given


def require_existing(given: object) -> Path:
    if url := Url.of(given):
        raise ToolboxError(f"{url}: only a GeoTIFF is read from a URL. Download this file first.")
    if not isinstance(given, str | PathLike):
        raise ToolboxError(f"a path is needed, not a value of type {type(given).__name__}.")
    path = require_allowed(expand_home(given))
    if not path.exists():
        beside = [other.name for other in path.parent.glob("*")] if path.parent.is_dir() else []
        near = names.find_nearest_name(path.name, beside)
        guess = f'Did you mean "{near}"?' if near else "Check the path."
        if not near and not path.suffix:
            guess += " If it is the name of a column or a layer, give it to a setting such as column or band."
        raise ToolboxError(f"{path} does not exist. {guess}")
    return path


@contextmanager
def guard_reading(given: object) -> Iterator[Path]:
    """Yield the path of a file to read, and put its name before the errors that arise inside."""
    path = require_existing(given)
    with locate_errors(str(path)):
        try:
            yield path
        except OSError as error:
            raise ToolboxError(f"it cannot be read: {error.strerror or error}.") from None


def text_of(path: Path, encoding: str | None = None) -> str:
    from charset_normalizer import from_bytes

    if encoding is not None:
        try:
            return path.read_bytes().decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise ToolboxError(
                f"it is not text in {encoding} ({error}). Correct the option encoding."
            ) from None
    # Tables are no prose, so the library gets no sample to judge: it takes the first encoding that is valid.
    reading = from_bytes(
        path.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if reading is None:
        raise ToolboxError(
            "it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or for a table give the "
            "option encoding."
        )
    return str(reading)


def name_beside(path: PurePath, pattern: str) -> str:
    """Name a sidecar. `base` keeps any ending but .tif, so that a.tif and a.tiff share no sidecar."""
    base = path.stem if path.suffix.lower() == ".tif" else path.name
    return pattern.format(name=path.name, stem=path.stem, base=base)
