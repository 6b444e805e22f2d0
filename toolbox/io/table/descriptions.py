"""Keeps a table's description in its file where there is room, and for CSV in a sidecar."""

import json
from pathlib import Path
from typing import Any

from toolbox.confinement import allowed
from toolbox.errors import ToolboxError
from toolbox.values.table.description import KEY, TableDescription, parse_description

SIDECAR = ".toolbox.json"
HIDDEN_SHEET, _CELL_CHARACTERS = "toolbox description", 30_000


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
    sidecar = Path(f"{path}{SIDECAR}")
    try:
        text = allowed(sidecar).read_text(encoding="utf-8") if sidecar.is_file() else embedded
        return parse_description(text) if text else TableDescription()
    except ValueError:
        where = sidecar.name if sidecar.is_file() else "the description in it"
        raise ToolboxError(f"{where} is damaged. Remove that, or save the table again.") from None


def text_in_layer(path: Path, layer: str) -> str | None:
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


def text_in_workbook(book: Any) -> str | None:
    return "".join(str(row[0])[1:-1] for row in book[HIDDEN_SHEET].values) if HIDDEN_SHEET in book else None
