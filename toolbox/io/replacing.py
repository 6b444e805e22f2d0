"""What an output may take the place of, and which files go with the one that it replaces."""

import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from toolbox.errors import ToolboxError
from toolbox.io.formats import FORMATS, GEOTIFF, find_saved_format, find_writer, is_saved_as_folder
from toolbox.io.raster import sidecars
from toolbox.io.source_files import find_same_stem, find_source_files, list_names
from toolbox.io.table.descriptions import SIDECAR

# These follow a file's whole name, as in a.tif.ovr.
_OWN = (
    SIDECAR, ".aux.xml", ".aux", ".vat.dbf", ".vat.cpg", ".msk", ".msk.ovr", ".ovr", ".ovr.aux.xml", ".rrd",
    "-wal", "-shm", "-journal",
)  # fmt: skip
# These follow the stem of a raster, and may belong to another file of that stem, such as a shapefile.
_SHARED = ".aux", ".rrd", ".wld", ".prj", ".vat.dbf", ".vat.cpg"
_RASTERS = [ending for row in FORMATS if row.drivers and row.sidecars for ending in row.saved_as]
_WITHOUT_SHARED = (
    *(ending for row in FORMATS if row.holds == "table" and not row.sidecars for ending in row.saved_as),
    ".json", ".yaml", ".yml", ".model", ".qml", ".xml",
)  # fmt: skip


class InputFiles:
    """Some sources and all files behind them, by whatever path or link they are reached."""

    def __init__(self, sources: Iterable[Path]) -> None:
        self.sources = list(sources)

    @cached_property
    def _are_needed(self) -> dict[tuple[int, int] | Path, bool]:
        files = sorted(find_source_files(self.sources), key=lambda file: file.role != "sidecar")
        return {identity: file.role != "sidecar" for file in files for identity in _identify(file.path)}

    def __contains__(self, path: Path) -> bool:
        return any(identity in self._are_needed for identity in _identify(path))

    def needs(self, path: Path) -> bool:
        """Whether it is among them by more than the likeness of its name."""
        return any(self._are_needed.get(identity) for identity in _identify(path))


def _identify(path: Path) -> Iterator[tuple[int, int] | Path]:
    """Nothing for a file that does not exist. Some network drives give their files no number."""
    with suppress(OSError):
        found = path.stat()
        yield (found.st_dev, found.st_ino) if found.st_ino else path.resolve()


def refuse_to_replace(targets: Iterable[Path], *inputs: InputFiles) -> None:
    for target in filter(Path.exists, targets):
        if target.is_dir() and not is_saved_as_folder(target):
            raise ToolboxError(f"{target} is a folder. Choose another name.")
        if any(target in files for files in inputs):
            raise ToolboxError(
                f"{target} is an input, and an output never replaces one. Choose another name or "
                "output folder."
            )
        if held := next((part for part in target.rglob("*") if any(part in files for files in inputs)), None):
            raise ToolboxError(
                f"{target} holds the input {held.relative_to(target)}, and an output never replaces one. "
                "Choose another name or output folder."
            )
        if not target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
            raise ToolboxError(f"{target} is read-only. Choose another name, or allow writing to it.")
        find_writer(target).check_replaceable(target)


def find_outdated(targets: Iterable[Path]) -> Iterator[Path]:
    """Files that describe one which is being replaced, and would mislead beside the new one."""
    targets, listing = list(targets), cache(list_names)
    for target in list(targets):
        report = sidecars.make_sidecar_path(target, sidecars.REPORT)
        if target.suffix.lower() in GEOTIFF and report.exists():
            targets.append(states := sidecars.make_sidecar_path(target, sidecars.STATES))
            yield from (states, report)
    replaced = set(targets)
    for target in targets:
        yield from _find_describing_files(target, find_same_stem(target, listing(target.parent)), replaced)


def _find_describing_files(target: Path, namesakes: list[Path], replaced: set[Path]) -> list[Path]:
    ending = target.suffix.lower()
    endings = {file: file.name[len(target.stem) :].lower() for file in namesakes}
    # On Linux, A.tif can lie beside a.tif with sidecars of its own.
    others = [file for file in namesakes if file not in replaced and not _is_same(file, target)]
    if any(file.name.lower() == target.name.lower() for file in others):
        endings = {file: rest for file, rest in endings.items() if file.name.startswith(target.stem)}
    own = {ending + rest for rest in _OWN}.union(_list_sidecar_endings(ending))
    own -= {rest for file in others for rest in _list_sidecar_endings(endings.get(file, ""))}
    unclaimed = {*own, *_SHARED, *_WITHOUT_SHARED}
    has_rival = any(
        endings.get(file, "").count(".") == 1 and endings[file] not in unclaimed for file in others
    )
    if ending in _RASTERS and target.exists() and not has_rival:
        own.update(_SHARED)
    return [file for file, rest in endings.items() if rest in own]


def _list_sidecar_endings(ending: str) -> list[str]:
    """List the endings that follow a stem and can belong only to a file with this ending."""
    row = find_saved_format(ending)
    return [pattern.format(ending=ending) for pattern in row.sidecars] if row else []


def _is_same(file: Path, target: Path) -> bool:
    return file.name.lower() == target.name.lower() and target.exists() and file.samefile(target)
