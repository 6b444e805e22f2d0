"""Lists all files behind a source, for the overwrite guard, the fingerprints and the editor's confinement."""

import os
import re
import time
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import rasterio
from rasterio.errors import RasterioError

from toolbox.base.confinement import is_allowed, is_confined
from toolbox.io.formats import GEOTIFF, list_saved_endings
from toolbox.io.table.descriptions import SIDECAR

LINK_TAGS = "sourcefilename", "sourcedataset", "srcdatasource", "indexdataset", "dataset"
SNIFFED_BYTES = 2**10  # as far as GDAL looks to tell a format
_LINKING_ROOTS = b"<vrtdataset", b"<ogrvrt", b"<gdaltileindexdataset"
_INDEX_ENDINGS = ".gti.gpkg", ".gti.fgb", ".gti.parquet"
_NO_SIDECARS = (
    *list_saved_endings("table", "raster", "picture"), ".json", ".model", ".yaml", ".yml", ".py", ".log",
)  # fmt: skip
_WRAPPER = re.compile(r"(?i)vrt://|/vsi(zip|gzip|tar|7z|rar)/")
_REMOTE = re.compile(r"(?i)/vsi|[a-z]{2}://")
_SEPARATORS = re.compile(r'["?{}]|:(?![\\/])')
_SETTLED_SECONDS = 2


class SourceFile(NamedTuple):
    path: Path
    role: Literal["data", "sidecar", "member", "index", "unknown"] = "data"
    """A member lies in a folder such as a Zarr store. An index lists tiles. An unknown source is no file
    here, so a change in it would not show."""
    address: str = ""
    """How another file names it, if that is more than a path: NETCDF:"a.nc":rain, or a URL."""


def find_source_files(sources: Iterable[Path]) -> Iterator[SourceFile]:
    """These files, their sidecars, and all that they link to. Each is opened only after it was yielded."""
    waiting, seen, listing = [SourceFile(source) for source in sources], set(), cache(list_names)
    given = set(waiting)
    while waiting:
        file = waiting.pop()
        is_given = file in given
        # Only its folder is resolved, because a symlink has sidecars of its own.
        file = file._replace(path=Path(os.path.realpath(file.path.parent), file.path.name))
        if file in seen:
            continue
        seen.add(file)
        yield file
        if file.role == "unknown" or not is_allowed(file.path):
            continue
        try:
            waiting.append(file._replace(path=file.path.resolve()))
            waiting += _find_linked(file, asks_gdal=not is_given)
            if file.role in ("data", "index"):
                waiting += _find_sidecars(file.path, listing(file.path.parent))
        except (OSError, ElementTree.ParseError):
            yield file._replace(role="unknown")


def list_names(folder: Path) -> list[str]:
    """Sorted without regard to letter case. Many runs on one large folder share a listing for a second."""
    changed, now = folder.stat().st_mtime, time.time()
    list_names = _list_names if now - changed > _SETTLED_SECONDS else _list_names.__wrapped__
    return list_names(folder, changed, int(now))


@lru_cache(maxsize=8)
def _list_names(folder: Path, *_: float) -> list[str]:
    return sorted(os.listdir(folder), key=str.lower)  # noqa: PTH208


def find_same_stem(path: Path, names: list[str]) -> list[Path]:
    """The names in its folder that differ only in their ending. GDAL ignores letter case too."""
    stem = path.stem.lower()
    after = (names[i] for i in range(bisect_left(names, f"{stem}.", key=str.lower), len(names)))
    return [path.parent / name for name in takewhile(lambda name: name.lower().startswith(f"{stem}."), after)]


def _find_sidecars(path: Path, names: list[str]) -> Iterator[SourceFile]:
    """Any file of its stem, unless that is an output's kind of file, or the sidecar of one."""
    for other in find_same_stem(path, names):
        name, own = other.name.lower(), path.name.lower()
        endings = Path(
            f"name{name.removeprefix(own if name.startswith(own) else path.stem.lower())}"
        ).suffixes
        is_foreign = name.endswith("-shm") or any(
            ending.partition("-")[0] in _NO_SIDECARS for ending in endings
        )
        if name != own and (name == own + SIDECAR or not is_foreign) and other.is_file():
            yield SourceFile(other, "data" if name in (f"{own}.ovr", f"{own}.msk") else "sidecar")


def _find_linked(file: SourceFile, asks_gdal: bool) -> Iterator[SourceFile]:
    """A reader has asked GDAL about the source itself, but not about the files that this links to."""
    path = file.path
    if path.is_dir():
        yield from (SourceFile(member, "member") for member in path.iterdir())
    if file.role in ("sidecar", "member") or path.is_dir():
        return
    with path.open("rb") as stream:
        start = stream.read(SNIFFED_BYTES).lower()
    if any(root in start for root in _LINKING_ROOTS):
        yield from _find_named_in_xml(path)
    elif is_confined():  # GDAL might follow links out of the folders, and the editor opens no such format
        return
    elif file.role == "index" or path.name.lower().endswith(_INDEX_ENDINGS):
        yield from _find_tiles_in_index(path)
    elif asks_gdal and path.suffix.lower() not in GEOTIFF:
        with (
            suppress(RasterioError),
            warnings.catch_warnings(action="ignore"),
            rasterio.open(path) as dataset,
        ):
            yield from (_locate(name, Path()) for name in dataset.files)


def _find_named_in_xml(path: Path) -> Iterator[SourceFile]:
    root, folder = ElementTree.parse(path).getroot(), path.resolve().parent
    is_index = "tileindex" in root.tag.lower()
    for element in root.iter():
        tag = element.tag.rpartition("}")[2].lower()
        if tag in LINK_TAGS and element.text:
            is_relative = {k.lower(): v for k, v in element.attrib.items()}.get("relativetovrt") == "1"
            folders = [folder] if is_relative or is_index else []
            if not is_relative:
                folders.append(Path())
            found = _locate(element.text, *folders)
            yield found._replace(role="index") if tag == "indexdataset" and found.role == "data" else found


def _find_tiles_in_index(path: Path) -> Iterator[SourceFile]:
    """Any text that names a file counts, as there are several ways to say which column holds the tiles."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        for layer, _ in pyogrio.list_layers(path):
            columns = pyogrio.raw.read(path, layer=layer, read_geometry=False)[3]
            noted = pyogrio.read_info(path, layer=layer)["layer_metadata"] or {}
            texts = {
                text for column in (*columns, noted.values()) for text in column if isinstance(text, str)
            }
            for tile in (_locate(text, path.parent, Path()) for text in texts):
                if _REMOTE.search(tile.address) or (tile.role != "unknown" and os.path.isfile(tile.path)):  # noqa: PTH113
                    yield tile
    except (DataLayerError, DataSourceError):
        yield SourceFile(path, "unknown")


def _locate(address: str, *folders: Path) -> SourceFile:
    """The file that GDAL reads for an address, which may name a variable in it, or a member of an archive."""
    # os.path answers False where Path raises, as for a name that is too long.
    for folder in folders:
        if os.path.exists(folder / address):  # noqa: PTH110
            return SourceFile(folder / address)
    inner = _WRAPPER.sub("", address)
    for piece in () if _REMOTE.search(inner) else _SEPARATORS.split(inner):
        for file in (file for folder in folders for file in (folder / piece, *(folder / piece).parents)):
            if os.path.isfile(file):  # noqa: PTH113
                return SourceFile(file, "index" if address.startswith("GTI:") else "data", address)
    return SourceFile(folders[0] / address, "unknown", address)
