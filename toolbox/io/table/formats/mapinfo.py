"""MapInfo's tables (.tab) and exchange files (.mif). They are only read."""

import re
from pathlib import Path

from toolbox.errors import ToolboxError
from toolbox.io.table.formats.vector import BLANKS, SingleLayer

# A view and a seamless table name other tables, and a raster or a linked table names its source.
_LINK = re.compile(rb'(?i)create\s+view|open\s+table|isseamless|\bfile\s*"')
_MARKUP = re.compile(rb"(?i)<[?a-z]")  # Another of GDAL's drivers may take up a file that has any.
_LONGEST_HEADER = 2**16
_UNSAFE = (
    "the editor opens only a MapInfo table that holds its own records and names no other file. "
    "Save it as GeoPackage."
)


class MapInfoTable(SingleLayer):
    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(64).lstrip(BLANKS).lower().startswith(b"!table")

    def check_self_contained(self, path: Path, start: bytes) -> None:
        if _MARKUP.search(start) or _LINK.search(start) or path.stat().st_size > _LONGEST_HEADER:
            raise ToolboxError(_UNSAFE)


class MapInfoExchange(SingleLayer):
    def check_self_contained(self, path: Path, start: bytes) -> None:
        if _MARKUP.search(start) or not start.lower().startswith(b"version"):
            raise ToolboxError(_UNSAFE)
