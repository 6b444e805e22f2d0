"""The data files of a project, as the dialogs list and describe them."""

import os
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from toolbox.confinement import is_allowed
from toolbox.editor.answers import answer
from toolbox.editor.workspace import GRAPHS, Workspace
from toolbox.graph.parts import RECORD
from toolbox.io import read_model, read_stack, read_table
from toolbox.io.raster.cf_file import is_zarr
from toolbox.io.raster.opening import RASTER_ENDINGS
from toolbox.io.table.formats import has_table_ending
from toolbox.paths import reading
from toolbox.registry import all_kinds
from toolbox.spatial.places import Places
from toolbox.values.places import attribute_names

_MOST_LISTED = 2000


def file_routes(workspace: Workspace) -> APIRouter:
    api = APIRouter()

    @api.get("/files")
    def files(path: str = ".") -> Response:
        return answer(listing(workspace, path))

    @api.get("/file")
    def file(path: str, graph: str) -> Response:
        return answer(describe(workspace, path, graph))

    return api


def listing(workspace: Workspace, name: str) -> dict[str, Any]:
    with reading(workspace.path(name)) as folder:
        files = sorted(folder.iterdir(), key=lambda file: (not file.is_dir(), file.name.casefold()))
        entries = [
            {
                "name": file.name,
                "path": workspace.name(file),
                "type": _type(file),
                "bytes": file.stat().st_size,
            }
            for file in files
            if not file.name.startswith(".") and is_allowed(file) and file.exists() and _type(file)
        ]
    return {
        "path": workspace.name(folder),
        "parent": workspace.name(folder.parent)
        if folder != folder.parent and is_allowed(folder.parent)
        else None,
        "roots": [workspace.name(root) for root in workspace.folders],
        "entries": entries[:_MOST_LISTED],
    }


def describe(workspace: Workspace, name: str, graph: str) -> dict[str, Any]:
    """What a data file holds, and its path as the graph would give it."""
    path, folder = workspace.path(name), workspace.graph(graph).parent
    is_near = path.is_relative_to(workspace.root) and folder.is_relative_to(workspace.root)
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
        "graph": GRAPHS,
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
