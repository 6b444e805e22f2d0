"""Saves a table into a GeoPackage that exists. It may hold other layers, and a GIS may have it open."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError

_BOOKKEEPING = "gpkg_", "rtree_", "sqlite_"
_PATIENCE_SECONDS = 0.5


def is_geopackage(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg" and path.is_file()


def list_other_layers(package: Path) -> list[str]:
    """All its tables but the one of its own name: layers, rasters, styles and projects."""
    with _open_alone(package) as database:
        return _list_other_tables(database, package.stem)
    return []  # it is damaged, or no GeoPackage


def add_other_layers(new: Path, package: Path) -> bool:
    """Gives the `new` file all else that `package` holds, and says whether there was any."""
    if not (others := list_other_layers(package)):
        return False
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    info, (layout, table) = pyogrio.read_info(new), pyogrio.read_arrow(new)
    shutil.copyfile(package, new)
    try:
        pyogrio.write_arrow(
            table,
            new,
            layer=package.stem,
            geometry_name=layout["geometry_name"],
            geometry_type=layout["geometry_type"],
            crs=layout["crs"],
            layer_metadata=info["layer_metadata"],
            layer_options={"FID": info["fid_column"], "OVERWRITE": "YES"},
        )
        # GDAL keeps quiet about a write that fails while it closes the file.
        saved = pyogrio.read_info(new, layer=package.stem)
    except (DataLayerError, DataSourceError) as error:
        raise OSError(str(error)) from None
    if any(saved[fact] != info[fact] for fact in ("features", "capabilities", "layer_metadata")):
        raise OSError("the new layer did not arrive whole")
    feedback.note(
        f'{package.name} keeps {names.quote_names(others)}. The table is its layer "{package.stem}".'
    )
    return True


def _list_other_tables(database: sqlite3.Connection, own: str) -> list[str]:
    tables = [
        row[0] for row in database.execute("select name from sqlite_master where type in ('table', 'view')")
    ]
    return [name for name in tables if name.lower() != own.lower() and not name.startswith(_BOOKKEEPING)]


@contextmanager
def _open_alone(package: Path) -> Iterator[sqlite3.Connection]:
    """Closing it moves any log (-wal) that a GIS has left into the file. Damage ends the block in silence."""
    with closing(sqlite3.connect(package, timeout=_PATIENCE_SECONDS, isolation_level=None)) as database:
        try:
            database.executescript("pragma locking_mode = exclusive; begin exclusive; commit")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise ToolboxError(
                    f"{package} is open in another program, whose changes would be lost. Close it there, or "
                    "choose another name."
                ) from None
        with suppress(sqlite3.DatabaseError):
            yield database
