"""GeoPackage. The description lies in the layer's metadata.

One that is saved into may hold other layers, which stay, and a GIS may have it open.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.io.table.formats.vector import Vector, read_layer_description, write_layer
from toolbox.values.base import Table
from toolbox.values.table.columns import find_free_name
from toolbox.values.table.description import KEY
from toolbox.values.table.geometry import list_attribute_names

_BOOKKEEPING = "gpkg_", "rtree_", "sqlite_"
_PATIENCE_SECONDS = 0.5


class GeoPackage(Vector):
    limits = replace(Vector.limits, time_zones="utc")

    def read_description(self, path: Path, layer: str) -> str | None:
        return read_layer_description(path, layer)

    def write(self, table: Table, path: Path, description: str | None) -> None:
        # It would take a column named fid or geom, in any letter case, for one of its own.
        taken = [name.lower() for name in list_attribute_names(table)]
        own = {"FID": find_free_name("fid", taken), "GEOMETRY_NAME": find_free_name("geom", taken)}
        metadata = {KEY: description} if description else None
        write_layer(table, path, "GPKG", layer_options=own, layer_metadata=metadata)

    def list_kept_parts(self, path: Path) -> list[str]:
        """List all its tables but the one of its own name: layers, rasters, styles and projects."""
        if path.is_file():
            with _open_alone(path) as database:
                return _list_other_tables(database, path.stem)
        return []  # It does not exist, is damaged, or is no GeoPackage.

    def copy_kept_parts(self, old: Path, new: Path) -> bool:
        if others := self.list_kept_parts(old):
            _merge_packages(old, new)
            feedback.note(
                f'{old.name} keeps {names.quote_names(others)}. The table is its layer "{old.stem}".'
            )
        return bool(others)


def _merge_packages(package: Path, new: Path) -> None:
    """Make `new` a copy of `package` that has the layer which `new` held."""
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
