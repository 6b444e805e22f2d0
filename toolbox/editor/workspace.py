"""The project folder: its graphs and their unsaved drafts."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolbox.base.confinement import is_allowed, require_allowed
from toolbox.cache import compute_digest
from toolbox.editor.drafts import Draft, find_drafts
from toolbox.editor.text.editing import BLANK
from toolbox.editor.text.graph_file import read_graph, version_of, write_graph
from toolbox.errors import ToolboxError

GRAPHS = (".yaml", ".yml")


class Conflict(ToolboxError):
    """The file on disk is not the one that the edits started from."""


class Workspace:
    def __init__(self, root: Path, others: Sequence[Path] = ()) -> None:
        self.root = root.resolve()
        self.key = compute_digest(str(self.root))
        self.folders = [self.root, *(folder.resolve() for folder in others)]

    def path(self, name: str) -> Path:
        return require_allowed(Path(os.path.normpath(self.root / name)))

    def name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def graph(self, name: str) -> Path:
        if Path(name).suffix.lower() not in GRAPHS:
            raise ToolboxError(f'"{name}" is no graph. End the name in .yaml.')
        return self.path(name)

    def open(self, name: str) -> dict[str, Any]:
        """The file, or a blank graph if there is none, and its drafts."""
        path = self.graph(name)
        saved = read_graph(path)
        if saved is None:
            try:
                # A path such as ../plots.csv leads nowhere from a folder that does not exist.
                path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    path.stat()  # It fails for a name that the disk cannot take.
            except OSError as error:
                raise ToolboxError(f"{name} cannot be made: {error.strerror}. Choose another name.") from None
        return {
            "path": self.name(path),
            "text": BLANK if saved is None else saved,
            "saved": saved,
            "version": version_of(saved),
            "drafts": self.list_drafts(path),
        }

    def track(self, name: str, text: str, version: str, before: str | None) -> dict[str, Any]:
        """An edited text becomes a draft, in place of the one `before`. An unedited one follows its file.

        Without `before`, the text is only being looked at, and no draft changes.
        """
        path = self.graph(name)
        saved, warning = _read_if_text(path), ""
        is_edited = text != saved and (version_of(text) != version if version else text != BLANK)
        if not is_edited and saved is not None:
            text, version = saved, version_of(saved)
        try:
            if is_edited and before is not None:
                Draft(str(path), text, version).keep()
            if before is not None and before != text:
                Draft(str(path), before).discard()
        except OSError as error:
            warning = f"No draft of your edits can be kept in the cache folder: {error.strerror}. Save often."
        return {
            "text": text,
            "version": version,
            "saved": saved,
            "isEdited": is_edited,
            "isBehind": _is_behind(version, saved),
            "drafts": [draft for draft in self.list_drafts(path) if draft["text"] != text],
            "warning": warning,
        }

    def list_drafts(self, graph: Path | None = None) -> list[dict[str, Any]]:
        """The drafts of one graph, or of the project, that differ from their file. The newest come first."""
        found = []
        for draft in find_drafts(graph):
            path = graph or Path(draft.graph)
            if not is_allowed(path):
                continue
            saved = _read_if_text(path)
            if draft.text == saved:
                draft.discard()
                continue
            found.append(
                {
                    "path": self.name(path),
                    "text": draft.text,
                    "version": draft.version,
                    "time": draft.time,
                    "isNew": saved is None,
                    "isBehind": _is_behind(draft.version, saved),
                }
            )
        return found

    def discard_draft(self, name: str, text: str) -> None:
        Draft(str(self.graph(name)), text).discard()

    def save(self, name: str, text: str, version: str, overwrite: bool) -> str:
        path = self.graph(name)
        saved = _read_if_text(path)
        if saved != text:
            is_unreadable = saved is None and path.is_file()
            if not overwrite and (is_unreadable or _is_behind(version, saved)):
                raise Conflict(f"{name} has changed on disk since it was opened.")
            write_graph(path, text)
        self.discard_draft(name, text)
        return version_of(text)


def _is_behind(version: str, saved: str | None) -> bool:
    return saved is not None and version != version_of(saved)


def _read_if_text(path: Path) -> str | None:
    """A file that has become unreadable must not stop the work on the text that is open."""
    with suppress(ToolboxError):
        return read_graph(path)
    return None
