"""CSV and other text tables. The description lies in a sidecar."""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolbox.io.table.descriptions import find_text_columns, write_sidecar
from toolbox.io.table.formats import CellLimits, Reading, TableHandler
from toolbox.io.table.text.header import FORMULA_START
from toolbox.io.table.text.layout import layout_of
from toolbox.io.table.text.quotes import read_first_rows
from toolbox.parallel import threads
from toolbox.values.base import Table
from toolbox.values.table.dates import are_whole_days

_CHARACTERS_LOOKED_AT = 2**18


class Delimited(TableHandler):
    limits = CellLimits(time_zones="none")  # Arrow would need a database of zones, which Windows lacks
    has_quick_columns = True

    def read(self, path: Path, reading: Reading) -> tuple[Table, None]:
        from toolbox.io.table.text.records import read_text_table

        layout = layout_of(path, reading.separator, reading.encoding)
        text = [*reading.text, *find_text_columns(path, None, layout.header)]
        return read_text_table(layout, reading.decimal, text), None

    def list_columns(self, path: Path, reading: Reading) -> list[str]:
        return [name for name in layout_of(path, reading.separator, reading.encoding).header if name]

    def read_first_cells(self, path: Path, reading: Reading) -> dict[str, list[str]]:
        layout = layout_of(path, reading.separator, reading.encoding)
        start = layout.text[layout.records_start : layout.records_start + _CHARACTERS_LOOKED_AT]
        rows, _ = read_first_rows(start, layout.separator, layout.quoting)
        return {
            name: [row[i] for row in rows if i < len(row)] for i, name in enumerate(layout.header) if name
        }

    def write(self, table: Table, path: Path, description: str | None) -> None:
        import pyarrow as pa
        import pyarrow.csv

        columns = [_escape_formulas(_as_arrow(table[name])) for name in table]
        header = _escape_formulas(pa.array(list(table), pa.string())).to_pylist()
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(header)
        whole = pa.table(columns, names=header)

        def format_lines(rows: slice) -> Any:
            sink = pa.BufferOutputStream()
            pyarrow.csv.write_csv(whole[rows], sink, pyarrow.csv.WriteOptions(include_header=False))
            return sink.getvalue()

        with path.open("ab") as records:
            records.writelines(
                threads.map_in_threads(format_lines, threads.split_among_threads(len(whole), 2000, 20_000))
            )
        if description:
            write_sidecar(description, path)


def _as_arrow(column: Any) -> Any:
    """Dates are written without a time of day, or without fractions of a second, if they have none."""
    import pyarrow as pa

    cells = pa.array(column, from_pandas=True)
    if column.dtype.kind == "M":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.date32() if are_whole_days(column) else pa.timestamp("s"))
    return cells


def _escape_formulas(column: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    return pc.replace_substring_regex(column, f"^({FORMULA_START})", r"'\1")
