"""A table's description and the name of its chart as text, which its file or a sidecar holds."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from toolbox.base.confinement import require_allowed
from toolbox.errors import ToolboxError
from toolbox.values.table.description import TableDescription, parse_description

T = TypeVar("T")

SIDECAR = ".toolbox.json"


def add_chart(description: str | None, recipe: str | None) -> str | None:
    if not recipe:
        return description
    return json.dumps({**json.loads(description or "{}"), "chart": json.loads(recipe)}, ensure_ascii=False)


def write_sidecar(text: str, path: Path) -> None:
    content = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    Path(f"{path}{SIDECAR}").write_text(content + "\n", encoding="utf-8")


def read_description(path: Path, embedded: str | None = None) -> TableDescription:
    """Read it from the sidecar, or else from the text that the file itself holds."""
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
