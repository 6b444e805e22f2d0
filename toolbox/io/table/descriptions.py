"""Keeps a table's description and the name of its chart in its file, and for CSV in a sidecar."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from toolbox.base.confinement import require_allowed
from toolbox.errors import ToolboxError
from toolbox.values.table.description import KEY, TableDescription, parse_description

T = TypeVar("T")

SIDECAR = ".toolbox.json"
HIDDEN_SHEET, _CELL_CHARACTERS = "toolbox description", 30_000


def add_chart(description: str | None, recipe: str | None) -> str | None:
    if not recipe:
        return description
    return json.dumps({**json.loads(description or "{}"), "chart": json.loads(recipe)}, ensure_ascii=False)


def add_to_parquet(text: str, path: Path) -> None:
    """pandas and geopandas write no metadata but their own."""
    from pyarrow import parquet

    with path.open("rb") as file:
        stored = parquet.read_table(file)
    parquet.write_table(stored.replace_schema_metadata({**stored.schema.metadata, KEY: text}), path)


def write_sidecar(text: str, path: Path) -> None:
    content = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    Path(f"{path}{SIDECAR}").write_text(content + "\n", encoding="utf-8")


def add_hidden_sheet(text: str, book: Any) -> None:
    sheet = book.create_sheet(HIDDEN_SHEET)
    sheet.sheet_state = "veryHidden"
    for start in range(0, len(text), _CELL_CHARACTERS):
        sheet.append([f"|{text[start : start + _CELL_CHARACTERS]}|"])  # so that no piece is a formula


def as_layer_option(text: str, path: Path) -> dict[str, Any]:
    """Keywords for writing a vector file."""
    is_package = path.suffix.lower() == ".gpkg"
    return {"layer_metadata": {KEY: text}} if is_package else {"DESCRIPTION": f"{KEY} {text}"}


def read_description(path: Path, embedded: str | None = None) -> TableDescription:
    """From the sidecar, or else from the text that the file itself holds."""
    return _parse(path, embedded, parse_description)


def find_text_columns(path: Path, embedded: str | None, header: Iterable[str]) -> list[str]:
    described = read_description(path, embedded)
    return [name for name in header if described[name].is_text]


def read_chart(path: Path, embedded: str | None) -> str | None:
    recipe = _parse(path, embedded, json.loads).get("chart")
    return json.dumps(recipe) if recipe else None


def _parse(path: Path, embedded: str | None, parse: Callable[[str], T]) -> T:
    sidecar = Path(f"{path}{SIDECAR}")
    try:
        return parse(
            (require_allowed(sidecar).read_text(encoding="utf-8") if sidecar.is_file() else embedded) or "{}"
        )
    except ValueError:
        where = sidecar.name if sidecar.is_file() else "the description in it"
        raise ToolboxError(f"{where} is damaged. Remove that, or save the table again.") from None


def read_text_in_layer(path: Path, layer: str) -> str | None:
    import pyogrio

    if path.suffix.lower() == ".geojson":
        with path.open("rb") as file:  # GDAL would parse all of it again
            if KEY.encode() not in file.read(2**16):
                return None
    elif path.suffix.lower() != ".gpkg":
        return None
    items = pyogrio.read_info(path, layer=layer)["layer_metadata"] or {}
    noted = items.get("DESCRIPTION", "")
    return noted.removeprefix(KEY) if noted.startswith(KEY) else items.get(KEY)


def read_text_in_workbook(book: Any) -> str | None:
    return "".join(str(row[0])[1:-1] for row in book[HIDDEN_SHEET].values) if HIDDEN_SHEET in book else None
