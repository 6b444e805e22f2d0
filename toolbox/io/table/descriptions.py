"""Keeps a table's description in its file where there is room, and for CSV in a sidecar."""

import json
from pathlib import Path
from typing import Any

from toolbox.confinement import allowed
from toolbox.errors import ToolboxError
from toolbox.values.table.description import KEY, TableDescription, parse_description

SIDECAR = ".toolbox.json"
_SHEET, _CELL_CHARACTERS = "toolbox description", 30_000


def write_sidecar(text: str, path: Path) -> None:
    content = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    Path(f"{path}{SIDECAR}").write_text(content + "\n", encoding="utf-8")


def add_hidden_sheet(text: str, book: Any) -> None:
    sheet = book.create_sheet(_SHEET)
    sheet.sheet_state = "veryHidden"
    for start in range(0, len(text), _CELL_CHARACTERS):
        sheet.append([f"|{text[start : start + _CELL_CHARACTERS]}|"])  # so that no piece is a formula


def as_layer_option(text: str, path: Path) -> dict[str, Any]:
    """Keywords for writing a vector file."""
    is_package = path.suffix.lower() == ".gpkg"
    return {"layer_metadata": {KEY: text}} if is_package else {"DESCRIPTION": f"{KEY} {text}"}


def read_description(path: Path, sheet: str | None = None) -> TableDescription | None:
    """pandas itself keeps that of a Parquet file."""
    ending, sidecar = path.suffix.lower(), Path(f"{path}{SIDECAR}")
    text: str | None
    try:
        if sidecar.is_file():
            text = allowed(sidecar).read_text(encoding="utf-8")
        elif ending in (".gpkg", ".geojson"):
            text = _from_layer(path, sheet)
        else:
            text = _from_workbook(path) if ending == ".xlsx" else None
        return parse_description(text) if text else None
    except ValueError:
        where = sidecar.name if sidecar.is_file() else "the description in it"
        raise ToolboxError(f"{where} is damaged. Remove that, or save the table again.") from None


def _from_layer(path: Path, layer: str | None) -> str | None:
    import pyogrio

    with path.open("rb") as file:  # GDAL would parse all of a GeoJSON again
        if path.suffix.lower() == ".geojson" and KEY.encode() not in file.read(2**16):
            return None
    layers = [name for name, _ in pyogrio.list_layers(path) if name != "layer_styles"]
    chosen = next((name for name in layers if name.lower() == (layer or "").lower()), layers[0])
    items = pyogrio.read_info(path, layer=chosen)["layer_metadata"] or {}
    noted = items.get("DESCRIPTION", "")
    return noted.removeprefix(KEY) if noted.startswith(KEY) else items.get(KEY)


def _from_workbook(path: Path) -> str | None:
    import openpyxl

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True)
        return "".join(str(row[0])[1:-1] for row in book[_SHEET].values) if _SHEET in book else None
