"""Takes a table out of a zip or gzip file."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from isal import igzip, isal_zlib

from toolbox.base import names
from toolbox.base.confinement import confine_to, is_confined
from toolbox.errors import ToolboxError, locate_errors
from toolbox.io.formats import list_endings

_MOST_BYTES = 2**30
_CHUNK = 2**20
_DAMAGE: tuple[Any, ...] = (
    BadZipFile,
    BadGzipFile,
    EOFError,
    zlib.error,
    isal_zlib.error,
    NotImplementedError,
)
_NOTES = re.compile(r"(?i)(read_?me|licen[cs]e|citations?|rights|copyright)([\W_].*)?")


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".zip", ".gz")


def has_table_ending(path: Path) -> bool:
    name = Path(path.stem) if path.suffix.lower() == ".gz" else path
    return name.suffix.lower() in list_endings("table") or path.suffix.lower() == ".zip"


@contextmanager
def unpack_table(path: Path, sheet: str | None) -> Iterator[tuple[Path, str | None]]:
    """Yield the file to read, which is `path` unless that is packed, and the sheet to choose in it."""
    if not is_packed(path):
        yield path, sheet
        return
    with TemporaryDirectory(prefix="toolbox-") as name:
        folder = Path(name)
        try:
            if path.suffix.lower() == ".gz":
                file = _unpack_gzip(path, folder)
            else:
                file, sheet = _unpack_zip(path, folder, sheet)
        except _DAMAGE as error:
            raise ToolboxError(
                f"it is no {path.suffix} file, or is damaged ({error}). Download or pack it again."
            ) from None
        if file == path:
            yield path, sheet
            return
        # The unpacked files get the same checks as any others, and may read only each other.
        with confine_to([folder]) if is_confined() else nullcontext(), locate_errors(file.name):
            yield file, sheet


def list_tables_in_zip(path: Path) -> list[str]:
    """The list is empty for any other file, and for a damaged one."""
    if path.suffix.lower() != ".zip":
        return []
    with suppress(*_DAMAGE), ZipFile(path) as archive:
        files = [_name(info) for info in archive.infolist() if not info.is_dir()]
        return [str(name) for name in _without_notes([name for name in files if _is_table(name)])]
    return []


def check_unpacked_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ToolboxError(
            f"it unpacks to more than the limit of {_MOST_BYTES // 2**30} GiB. "
            "Give the table as an unpacked CSV or Parquet file."
        )


def _unpack_gzip(path: Path, folder: Path) -> Path:
    with igzip.open(path) as packed:
        size = 0
        while chunk := packed.read(_CHUNK):  # The size that a gzip file states wraps round at 4 GiB.
            size += len(chunk)
            check_unpacked_size(size)
    ending = Path(path.stem).suffix.lower()
    if ending == ".tar":
        raise ToolboxError("it is a tar archive. Unpack it, and give the table that it holds.")
    file = folder / (path.stem if ending in list_endings("table") else f"{path.stem}.txt")
    with igzip.open(path) as packed, file.open("wb") as plain:
        shutil.copyfileobj(packed, plain, _CHUNK)
    return file


def _unpack_zip(path: Path, folder: Path, sheet: str | None) -> tuple[Path, str | None]:
    with ZipFile(path) as archive:
        members = {_name(info): info for info in archive.infolist() if not info.is_dir()}
        tables = [name for name in members if _is_table(name)]
        if not tables:  # GDAL may know it, as it does a zipped geodatabase
            check_unpacked_size(sum(info.file_size for info in members.values()))
            return path, sheet
        chosen, sheet = _choose_table(tables, sheet)
        parts = [name for name in members if _belongs_to(name, chosen)]
        check_unpacked_size(sum(members[name].file_size for name in parts))
        for name in parts:
            info = members[name]
            # With other methods, zipfile does not stop at the stated size.
            if info.flag_bits & 1 or info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ToolboxError(f'"{name}" has a password or an unusual compression. Unpack it first.')
            with archive.open(info) as packed, (folder / _strip_folders(name)).open("wb") as plain:
                shutil.copyfileobj(packed, plain, _CHUNK)
    return folder / _strip_folders(chosen), sheet


def _name(info: ZipInfo) -> PurePosixPath:
    return PurePosixPath(info.filename.replace("\\", "/"))


def _strip_folders(name: PurePosixPath) -> str:
    """The name without its folders or drive, so that the file lands in the temporary folder."""
    return name.name.replace(":", "_")


def _is_table(name: PurePosixPath) -> bool:
    is_hidden = name.name.startswith(".") or "__MACOSX" in name.parts
    return name.suffix.lower() in list_endings("table") and not is_hidden


def _belongs_to(name: PurePosixPath, table: PurePosixPath) -> bool:
    """Whether it is the table or one of its sidecars, such as the .dbf of a shapefile."""
    is_beside = name.parent == table.parent and name.name.lower().startswith(f"{table.stem.lower()}.")
    return name == table or (is_beside and not _is_table(name))


def _without_notes(tables: list[PurePosixPath]) -> list[PurePosixPath]:
    return [name for name in tables if not _NOTES.fullmatch(name.stem)] or tables


def _choose_table(tables: list[PurePosixPath], sheet: str | None) -> tuple[PurePosixPath, str | None]:
    """The file that `sheet` names, and what is left of `sheet` to choose a sheet or layer in that file."""
    likely = _without_notes(tables)
    if sheet is not None:
        for name in tables:
            if sheet.startswith(f"{name}/"):
                return name, sheet.removeprefix(f"{name}/")
        for spell in (str, lambda name: name.name):
            named = [
                name for name in tables if names.simplify_name(spell(name)) == names.simplify_name(sheet)
            ]
            if len(named) == 1:
                return named[0], None
    if len(likely) == 1:
        return likely[0], sheet
    if sheet is None:
        raise ToolboxError(
            f"it holds {len(likely):,} tables: {names.format_list(likely)}. Choose one with the option sheet."
        )
    named = [name for name in tables if names.simplify_name(name.stem) == names.simplify_name(sheet)]
    if len(named) != 1:
        raise ToolboxError(names.describe_unknown(sheet, map(str, tables), "table"))
    return named[0], None
