"""Lists the sheets and the columns of a table's file, without reading its records."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePath

from toolbox.io.fingerprints import fingerprint_file
from toolbox.io.formats import list_handlers
from toolbox.io.table.formats import Reading, find_table_reader
from toolbox.io.table.packed import is_packed, list_tables_in_zip, unpack_table


def list_sheets(path: Path) -> list[str]:
    """List all that the option `sheet` can name: sheets, layers, or the files in a zip and their sheets."""
    members = list_tables_in_zip(path)
    if len(members) < 2:
        return _list_sheets_in(path, None)
    found = []
    for member in members:
        inner = _list_sheets_in(path, member)
        found += [f"{member}/{sheet}" for sheet in inner] if len(inner) > 1 else [member]
    return found


def _list_sheets_in(path: Path, member: str | None) -> list[str]:
    """Nothing is unpacked where the name already shows that the file holds one table."""
    handlers = list_handlers("table", PurePath((member or path.name).lower().removesuffix(".gz")).suffix)
    if handlers and not any(handler.has_sheets for handler in handlers):
        return []
    with unpack_table(path, member) as (file, _):
        handler = find_table_reader(file)
        return handler.list_sheets(file) if handler.has_sheets else []


def list_columns(path: Path, sheet: str | None, separator: str | None, encoding: str | None) -> list[str]:
    """List the columns of attributes and of plain coordinates."""
    if (known := read_first_cells(path, sheet, separator, encoding)) is not None:
        return list(known)
    with unpack_table(path, sheet) as (file, part):
        return find_table_reader(file).list_columns(file, Reading(part, separator, encoding))


def read_first_cells(
    path: Path, sheet: str | None, separator: str | None, encoding: str | None
) -> Mapping[str, Sequence[str]] | None:
    """Give each column's first cells if the format tells them quickly, packed or not. Else return None."""
    if not (is_packed(path) or find_table_reader(path).has_quick_columns):
        return None
    fingerprint = tuple(fingerprint_file(path).values())
    return _read_cached_first_cells(path.absolute(), fingerprint, Reading(sheet, separator, encoding))


@lru_cache(maxsize=32)
def _read_cached_first_cells(
    path: Path, _fingerprint: object, reading: Reading
) -> Mapping[str, Sequence[str]] | None:
    """The editor asks at every edit, so the file is read again only when it has changed."""
    with unpack_table(path, reading.sheet) as (file, part):
        handler = find_table_reader(file)
        if not handler.has_quick_columns:
            return None
        return handler.read_first_cells(file, reading._replace(sheet=part))
