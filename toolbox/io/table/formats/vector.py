"""The vector formats, which GDAL reads and writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar

from toolbox.base.confinement import is_confined
from toolbox.errors import ToolboxError
from toolbox.io import links
from toolbox.io.formats import FORMATS
from toolbox.io.table.formats import CellLimits, Reading, TableHandler
from toolbox.io.table.sheets import choose_part
from toolbox.values.base import Table
from toolbox.values.exact import EXACT_BELOW
from toolbox.values.table.dates import find_plain_days
from toolbox.values.table.description import KEY
from toolbox.values.table.geometry import has_geometry

BLANKS = b"\xef\xbb\xbf \t\r\n"
"""A byte order mark and white space, which may come before the signature."""
_UNSAFE = "the editor does not open this format. Save it as CSV, GeoPackage or GeoJSON."


class Vector(TableHandler):
    has_sheets = True
    limits = CellLimits(whole_below=2**63, refused_characters=r"\x00", counts_milliseconds=True)
    shapes = "one"
    open_options: ClassVar[dict[str, str]] = {}

    def read(self, path: Path, reading: Reading) -> tuple[Table, str | None]:
        import pyogrio

        from toolbox.io.table.long_ids import restore_long_ids

        with self._open_layers(path) as layers:
            layer = choose_part(layers, reading.sheet, "layer")
            source = {"layer": layer, "encoding": reading.encoding, **self.open_options}
            table = pyogrio.read_dataframe(path, **source)
            if (table.select_dtypes("float64").abs().max() >= EXACT_BELOW).any():
                info = pyogrio.read_info(path, **source)
                types = dict(zip(info["fields"], info["dtypes"], strict=True))
                table = restore_long_ids(
                    table,
                    [name for name, dtype in types.items() if dtype == "int64"],
                    lambda name: pyogrio.read_arrow(path, columns=[name], **source)[1][name],
                )
            return table, self.read_description(path, layer)

    def read_description(self, path: Path, layer: str) -> str | None:
        return None

    def list_sheets(self, path: Path) -> list[str]:
        with self._open_layers(path) as layers:
            return layers

    def list_columns(self, path: Path, reading: Reading) -> list[str]:
        import pyogrio

        with self._open_layers(path) as layers:
            layer = choose_part(layers, reading.sheet, "layer")
            return list(pyogrio.read_info(path, layer=layer, encoding=reading.encoding)["fields"])

    def prepare(self, table: Table) -> Table:
        if not has_geometry(table):
            raise ToolboxError("this table has no locations. Save it as .csv, .xlsx or .parquet.")
        return table

    def check_self_contained(self, path: Path, start: bytes) -> None:
        """Refuse a file that might make GDAL read from somewhere else, judging by its first bytes."""
        if not start.startswith(tuple(row.signature for row in FORMATS if row.signature)):
            raise ToolboxError(_UNSAFE)

    @contextmanager
    def _open_layers(self, path: Path) -> Iterator[list[str]]:
        """Yield the names of the layers, and put any failure to read the file into the user's words."""
        import pyogrio

        if is_confined():
            start = links.read_start(path) if path.is_file() else b""
            if b"<ogrvrt" in start.lower() or b"gdal_streamed_alg" in start:
                raise ToolboxError(_UNSAFE)
            self.check_self_contained(path, start.lstrip(BLANKS))
            links.check_linked_files(path)
        try:
            yield [name for name, _ in pyogrio.list_layers(path) if name != "layer_styles"]
        except UnicodeDecodeError:
            raise ToolboxError(
                "its text is not in the encoding that it declares or that is given. Give the right one with "
                "the option encoding."
            ) from None
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
            raise ToolboxError(
                "it cannot be read as a table, or a file that belongs to it is missing. Save it as CSV, "
                "Excel (.xlsx), Parquet, GeoPackage, shapefile or GeoJSON."
            ) from None


class SingleLayer(Vector):
    """A format whose file holds one layer, such as a shapefile."""

    has_sheets = False


def read_layer_description(path: Path, layer: str) -> str | None:
    """Read the description from the metadata of a layer: an item of its own, or GDAL's DESCRIPTION."""
    import pyogrio

    items = pyogrio.read_info(path, layer=layer)["layer_metadata"] or {}
    noted = items.get("DESCRIPTION", "")
    return noted.removeprefix(KEY) if noted.startswith(KEY) else items.get(KEY)


def write_layer(table: Table, path: Path, driver: str, **options: Any) -> None:
    from pyogrio.errors import DataLayerError, DataSourceError

    content = BytesIO()  # On a disk, GDAL would keep quiet about writes that fail.
    if days := find_plain_days(table):  # Only through Arrow do they become fields of the type Date.
        table, options = table.assign(**days), options | {"use_arrow": True}
    try:
        table.to_file(content, driver=driver, layer=path.stem, **options)
    except (DataLayerError, DataSourceError) as error:
        raise ToolboxError(
            f"this format cannot hold the table ({error}). Rename that column, or use .parquet."
        ) from None
    path.write_bytes(content.getbuffer())
