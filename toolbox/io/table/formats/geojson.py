"""GeoJSON. The description lies in the member "description" of the collection."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from toolbox.io.table.formats.vector import SingleLayer, read_layer_description, write_layer
from toolbox.values.base import Table
from toolbox.values.table.description import KEY


class GeoJson(SingleLayer):
    limits = replace(SingleLayer.limits, name="GeoJSON", has_infinity=False)
    # GDAL would cut times to the millisecond, and would ignore the option text.
    open_options: ClassVar[dict[str, str]] = {"DATE_AS_STRING": "YES"}

    def read_description(self, path: Path, layer: str) -> str | None:
        with path.open("rb") as file:  # GDAL would parse the whole file again, so it is asked only if needed.
            has_one = KEY.encode() in file.read(2**16)
        return read_layer_description(path, layer) if has_one else None

    def prepare(self, table: Table) -> Table:
        table = super().prepare(table)
        return table.to_crs(4326) if table.crs else table

    def write(self, table: Table, path: Path, description: str | None) -> None:
        options = {"DESCRIPTION": f"{KEY} {description}"} if description else {}
        write_layer(table, path, "GeoJSON", layer_options=options)
