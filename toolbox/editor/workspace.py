"""The project folder: its graphs, their unsaved drafts, and its data files."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolbox.cache import cache_folder
from toolbox.confinement import allowed, is_allowed
from toolbox.editor.editing import BLANK
from toolbox.errors import ToolboxError
from toolbox.graph.parts import RECORD
from toolbox.io import read_model, read_stack, read_table
from toolbox.io.fingerprints import sha256
from toolbox.io.raster.cf_file import is_zarr
from toolbox.io.raster.opening import RASTER_ENDINGS
from toolbox.io.staging import Staging
from toolbox.io.table.formats import has_table_ending
from toolbox.paths import reading, text_of
from toolbox.registry import all_kinds
from toolbox.spatial.places import Places
from toolbox.values.places import attribute_names

_GRAPHS = (".yaml", ".yml")
_MOST_LISTED = 2000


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
        if Path(name).suffix.lower() not in _GRAPHS:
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

    def listing(self, name: str) -> dict[str, Any]:
        with reading(self.path(name)) as folder:
            files = sorted(folder.iterdir(), key=lambda file: (not file.is_dir(), file.name.casefold()))
            entries = [
                {
                    "name": file.name,
                    "path": self.name(file),
                    "type": _type(file),
                    "bytes": file.stat().st_size,
                }
                for file in files
                if not file.name.startswith(".") and is_allowed(file) and file.exists() and _type(file)
            ]
        return {
            "path": self.name(folder),
            "parent": self.name(folder.parent)
            if folder != folder.parent and is_allowed(folder.parent)
            else None,
            "roots": [self.name(root) for root in self.folders],
            "entries": entries[:_MOST_LISTED],
        }

    def describe(self, name: str, graph: str) -> dict[str, Any]:
        """What a data file holds, and its path as the graph would give it."""
        path, folder = self.path(name), self.graph(graph).parent
        is_near = path.is_relative_to(self.root) and folder.is_relative_to(self.root)
        link = {"link": Path(os.path.relpath(path, folder) if is_near else path).as_posix()}
        kind = _type(path)
        if kind in ("raster", "folder"):
            stack = read_stack(path)
            return link | {"kind": "stack", "facts": str(stack.grid), "names": stack.names}
        if kind == "table":
            table = read_table(path)
            places = Places.of(table)
            crs = (f", {table.crs.name}" if table.crs else ", no CRS") if places else ""
            return link | {
                "kind": kind,
                "facts": f"{len(table):,} records{crs}",
                "names": attribute_names(table),
                "located": bool(places),
            }
        value = read_model(path) if kind == "model" else all_kinds()["rule"].take(path)
        return link | {"kind": kind, "facts": repr(value), "names": value.names}


def _type(file: Path) -> str | None:
    types = {
        "graph": _GRAPHS,
        "raster": RASTER_ENDINGS,
        "model": (".model",),
        "rule": (".json",),
    }
    if file.is_dir():
        return "raster" if is_zarr(file) else "folder"
    if has_table_ending(file):
        return "table"
    return (
        None
        if file.name.endswith((".support.json", ".schema.json", ".toolbox.json")) or file.name == RECORD
        else next((t for t, ends in types.items() if file.suffix.lower() in ends), None)
    )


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
