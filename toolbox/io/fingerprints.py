"""Tells whether an input has changed: its own files, their sidecars, and all that a VRT links to."""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from toolbox.confinement import is_allowed
from toolbox.io.raster import remote, sidecars
from toolbox.io.table.descriptions import SIDECAR
from toolbox.paths import Url

Fingerprints = dict[str, dict[str, Any] | None]
"""By path or URL. None is for a source in which a change would not show."""

_HASHED_UP_TO = 4 * 2**20
_LINKS = "sourcefilename", "sourcedataset", "srcdatasource"
_NO_SIDECARS = (
    ".csv", ".geojson", ".gpkg", ".json", ".model", ".parquet", ".pdf", ".png", ".svg", ".tif", ".tiff",
    ".xlsx", ".yaml", ".yml", ".py", ".log", "-shm",
)  # fmt: skip


def fingerprints(sources: Iterable[Path | Url]) -> Fingerprints:
    found: Fingerprints = {}
    waiting, listing = list(sources), cache(lambda folder: sorted(os.listdir(folder)))  # noqa: PTH208
    while waiting:
        source = waiting.pop()
        if isinstance(source, Url):
            found[str(source)] = _of_url(source)
        elif (name := os.path.abspath(source)) not in found:  # noqa: PTH100 (a symlink has its own sidecars)
            found[name], path = None, Path(name)
            with suppress(OSError, ElementTree.ParseError):
                if is_allowed(path):
                    waiting += [path.resolve(), *_linked(path), *_sidecars(path, listing)]
                    found[name] = {} if path.is_dir() else of_file(path)
    return dict(sorted(found.items()))


def of_file(path: Path) -> dict[str, Any]:
    """No program can set the time `changed` back. A small file is hashed too, as some clocks are coarse."""
    stat = path.stat()
    mark = {"size": stat.st_size, "modified": stat.st_mtime_ns, "changed": stat.st_ctime_ns}
    return mark | ({"sha256": sha256(path)} if stat.st_size <= _HASHED_UP_TO else {})


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _of_url(url: Url) -> dict[str, Any] | None:
    mark = remote.check_geotiff(url)
    beside = [remote.sidecar_mark(remote.beside(url, pattern)) for pattern in sidecars.ALL]
    whole = hashlib.sha256(repr([url.address, beside]).encode()).hexdigest()
    return mark | {"address_and_sidecar_sha256": whole} if mark["etag"] or mark["modified"] else None


def _sidecars(path: Path, listing: Any) -> Iterator[Path]:
    names, start = listing(path.parent), f"{path.stem}."
    for name in takewhile(
        lambda name: name.startswith(start), islice(names, bisect_left(names, start), None)
    ):
        is_sidecar = name.endswith(SIDECAR) or not name.lower().endswith(_NO_SIDECARS)
        if is_sidecar and (path.parent / name).is_file():
            yield path.parent / name


def _linked(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from path.iterdir()
        return
    with path.open("rb") as file:
        start = file.read(2**10).lower()
    for element in ElementTree.parse(path).iter() if b"<vrtdataset" in start or b"<ogrvrt" in start else ():
        if element.tag.lower() in _LINKS and element.text:
            is_relative = {k.lower(): v for k, v in element.attrib.items()}.get("relativetovrt") == "1"
            yield (path.resolve().parent if is_relative else Path()) / element.text
