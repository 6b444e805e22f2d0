"""The project folder: its graphs and their unsaved drafts."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolbox.cache import cache_folder
from toolbox.confinement import allowed
from toolbox.editor.editing import BLANK
from toolbox.errors import ToolboxError
from toolbox.io.fingerprints import sha256
from toolbox.io.staging import Staging
from toolbox.paths import reading, text_of

GRAPHS = (".yaml", ".yml")


class Conflict(ToolboxError):
    """The file on disk is not the one that the edits started from."""


class Workspace:
    def __init__(self, root: Path, others: Sequence[Path] = ()) -> None:
        self.root = root.resolve()
        self.folders = [self.root, *(folder.resolve() for folder in others)]

    def path(self, name: str) -> Path:
        return allowed(Path(os.path.normpath(self.root / name)))

    def name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def graph(self, name: str) -> Path:
        if Path(name).suffix.lower() not in GRAPHS:
            raise ToolboxError(f'"{name}" is no graph. End the name in .yaml.')
        return self.path(name)

    def open(self, name: str) -> dict[str, Any]:
        """The saved text, and any draft. `version` is that of the file which the shown text started from."""
        path = self.graph(name)
        saved = None
        if path.exists():
            with reading(path):
                saved = text_of(path).replace("\r\n", "\n")
        try:
            draft = json.loads(_draft(path).read_bytes())
        except (OSError, ValueError):
            draft = {"text": BLANK if saved is None else saved, "version": _version(path)}
        return {"path": self.name(path), "saved": saved, **draft}

    def keep_draft(self, name: str, text: str, version: str) -> None:
        """So that a crash of the page or the server loses no edit."""
        path = self.graph(name)
        if path.is_file() and text_of(path).replace("\r\n", "\n") == text:
            self.discard_draft(name)
        else:
            _write(_draft(path), json.dumps({"text": text, "version": version}).encode())

    def discard_draft(self, name: str) -> None:
        _draft(self.graph(name)).unlink(missing_ok=True)

    def save(self, name: str, text: str, version: str, overwrite: bool) -> str:
        path = self.graph(name)
        if not overwrite and path.exists() and _version(path) != version:
            raise Conflict(f"{name} has changed on disk since it was opened.")
        is_windows = path.is_file() and b"\r\n" in path.read_bytes()
        _write(path.resolve(), (text.replace("\n", "\r\n") if is_windows else text).encode())
        self.discard_draft(name)
        return _version(path)


def _version(path: Path) -> str:
    return sha256(path) if path.is_file() else ""


def _draft(graph: Path) -> Path:
    return cache_folder() / "drafts" / f"{hashlib.sha256(bytes(graph.resolve())).hexdigest()[:32]}.json"


def _write(path: Path, content: bytes) -> None:
    try:
        with Staging() as staging:
            staging.place(path).write_bytes(content)
            staging.commit([])
    except OSError as error:
        raise ToolboxError(f"{path} cannot be written: {error.strerror}.") from None
