"""Parquet and GeoParquet. The description lies in the metadata of the schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolbox.errors import ToolboxError
from toolbox.io.table.formats import CellLimits, Reading, TableHandler
from toolbox.values.base import Table
from toolbox.values.table.description import KEY


class Parquet(TableHandler):
    limits = CellLimits(has_all_types=True)
    shapes = "many"

    def read(self, path: Path, reading: Reading) -> tuple[Table, str | None]:
        from pyarrow import parquet, types

        from toolbox.io.table.long_ids import restore_long_ids

        with _open_schema(path) as schema:
            metadata = schema.metadata or {}
            if b"geo" in metadata:
                from geopandas import read_parquet
            else:
                from pandas import read_parquet
            table = read_parquet(path)
            in_attrs = table.attrs.pop(KEY, None)
            whole = [field.name for field in schema if types.is_integer(field.type)]
            table = restore_long_ids(table, whole, lambda name: parquet.read_table(path, columns=[name])[0])
        return table, metadata.get(KEY.encode(), b"").decode(errors="replace") or in_attrs

    def list_columns(self, path: Path, reading: Reading) -> list[str]:
        with _open_schema(path) as fields:
            return [f.name for f in fields if f.type != "binary" and not f.name.startswith("__index_level")]

    def write(self, table: Table, path: Path, description: str | None) -> None:
        from pyarrow import parquet

        table.to_parquet(path, index=False)
        # pandas keeps the attrs but no other metadata, so a description that names a chart is added later.
        if description != table.attrs.get(KEY):
            with path.open("rb") as file:
                stored = parquet.read_table(file)
            metadata = {**stored.schema.metadata, KEY: description}
            parquet.write_table(stored.replace_schema_metadata(metadata), path)


@contextmanager
def _open_schema(path: Path) -> Iterator[Any]:
    """Yield the file's schema, and put any error of Arrow's into the user's words."""
    from pyarrow import ArrowException, parquet

    try:
        yield parquet.read_schema(path)
    except ArrowException as error:
        raise ToolboxError(f"it is no Parquet file, or is damaged ({error}). Save it again.") from None
