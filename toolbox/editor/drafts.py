"""Edits that are not saved yet, kept in the cache folder so that a crash or a closed tab loses none.

A draft is named by its graph and its text. So two tabs that edit one graph never write to the same draft.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from toolbox.cache import compute_digest, find_cache_folder
from toolbox.editor.text.graph_file import replace_file


@dataclass(frozen=True)
class Draft:
    graph: str
    """The full path of its file, which need not exist."""
    text: str
    version: str = ""
    """The version of the file that the edits started from."""
    time: float = field(default_factory=time.time)

    def keep(self) -> None:
        if not self._file.exists():
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            replace_file(self._file, json.dumps(asdict(self)).encode())

    def discard(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    @property
    def _file(self) -> Path:
        return _find_folder() / f"{_make_prefix(Path(self.graph))}-{compute_digest(self.text)}.json"


def find_drafts(graph: Path | None = None) -> list[Draft]:
    """The drafts of one graph or of all, the newest first."""
    found = []
    for file in _find_folder().glob(f"{_make_prefix(graph) if graph else '*'}-*.json"):
        with suppress(OSError, ValueError, TypeError):
            found.append(Draft(**json.loads(file.read_bytes())))
    return sorted(found, key=lambda draft: -draft.time)


def _find_folder() -> Path:
    return find_cache_folder() / "drafts"


def _make_prefix(graph: Path) -> str:
    return compute_digest(str(graph.resolve()))
