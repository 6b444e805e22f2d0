"""Lists the sheets and the columns of a table's file, without reading its records."""

from pathlib import Path

import pyarrow.parquet

from toolbox.io.table.formats import TEXT_ENDINGS, WORKBOOK_ENDINGS
from toolbox.io.table.opening import explain_parquet_errors, open_vector_layers
from toolbox.io.table.packed import list_tables_in_zip, unpack_table
from toolbox.io.table.sheets import choose_part
from toolbox.io.table.text.layout import read_column_names
from toolbox.io.table.workbook import list_workbook_sheets, read_workbook_columns

_SINGLE = (*TEXT_ENDINGS, ".parquet", ".shp", ".geojson", ".fgb", ".mif")
"""The formats that hold one table."""


def list_sheets(path: Path) -> list[str]:
    """All that the option `sheet` can name: sheets, layers, or the files in a zip and their sheets."""
    members = list_tables_in_zip(path)
    if len(members) < 2:
        return _list_sheets_in(path, None)
    found = []
    for member in members:
        inner = [] if member.lower().endswith(_SINGLE) else _list_sheets_in(path, member)
        found += [f"{member}/{sheet}" for sheet in inner] if len(inner) > 1 else [member]
    return found


def _list_sheets_in(path: Path, member: str | None) -> list[str]:
    if path.name.lower().removesuffix(".gz").endswith(_SINGLE):
        return []
    with unpack_table(path, member) as (file, _):
        if file.suffix.lower() in WORKBOOK_ENDINGS:
            return list_workbook_sheets(file)
        if file.suffix.lower() in _SINGLE:
            return []
        with open_vector_layers(file) as layers:
            return layers


def list_columns(path: Path, sheet: str | None, separator: str | None, encoding: str | None) -> list[str]:
    """Those of attributes, and of plain coordinates."""
    if (known := read_column_names(path, sheet, separator, encoding)) is not None:
        return list(known)
    with unpack_table(path, sheet) as (file, part):
        if file.suffix.lower() in WORKBOOK_ENDINGS:
            return read_workbook_columns(file, part)
        if file.suffix.lower() == ".parquet":
            with explain_parquet_errors():
                fields = pyarrow.parquet.read_schema(file)
            return [f.name for f in fields if f.type != "binary" and not f.name.startswith("__index_level")]
        import pyogrio

        with open_vector_layers(file) as layers:
            layer = choose_part(layers, part, "layer")
            return list(pyogrio.read_info(file, layer=layer, encoding=encoding)["fields"])
