"""The data files of a project, as the dialogs list and describe them."""

import os
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, TypeAdapter

from toolbox.base.confinement import is_allowed
from toolbox.base.paths import Url, guard_reading
from toolbox.editor.answers import make_response
from toolbox.editor.crs_offers import search_crs
from toolbox.editor.file_facts import describe_file
from toolbox.editor.workspace import GRAPHS, Workspace
from toolbox.errors import ToolboxError
from toolbox.graph import parse_value
from toolbox.graph.parts import RECORD, map_leaves
from toolbox.io.formats import list_endings
from toolbox.io.raster.formats.zarr import is_zarr
from toolbox.io.table.packed import has_table_ending
from toolbox.registry import load_kinds

_MOST_LISTED = 2000


class RelinkRequest(BaseModel):
    sources: dict[str, Any]
    """For each input that was copied: its path, or a list or mapping of paths."""
    folder: str
    """Of the graph that they were copied from."""
    graph: str


def make_file_routes(workspace: Workspace) -> APIRouter:
    api = APIRouter()

    @api.get("/files")
    def files(path: str = ".") -> Response:
        return make_response(list_folder(workspace, path))

    @api.get("/file")
    def file(path: str, graph: str, options: str = "{}") -> Response:
        """`options` are the reader's, as JSON."""
        found = workspace.path(path)
        facts = describe_file(found, _guess_file_type(found), _parse_options(options))
        return make_response({"link": make_link_to(workspace, found, graph), **vars(facts)})

    @api.get("/crs")
    def crs(search: str) -> Response:
        return make_response(search_crs(search))

    @api.post("/relink")
    def relink(given: RelinkRequest) -> Response:
        folder = Path(given.folder)
        if folder == workspace.graph(given.graph).parent:
            return make_response(given.sources)
        move = partial(_move_link, workspace, folder=folder, graph=given.graph)
        return make_response({name: map_leaves(move, source) for name, source in given.sources.items()})

    return api


def _parse_options(text: str) -> dict[str, Any]:
    try:
        options = TypeAdapter(dict[str, Any]).validate_json(text)
    except ValueError:
        raise ToolboxError("the options must be a JSON object.") from None
    if isinstance(options.get("nodata"), str):  # A field gives text, and this may be a number.
        options["nodata"] = parse_value(options["nodata"])
    return options


def list_folder(workspace: Workspace, name: str) -> dict[str, Any]:
    with guard_reading(workspace.path(name)) as folder:
        files = sorted(folder.iterdir(), key=lambda file: (not file.is_dir(), file.name.casefold()))
        entries = [
            {
                "name": file.name,
                "path": workspace.name(file),
                "type": _guess_file_type(file),
                "bytes": file.stat().st_size,
            }
            for file in files
            if not file.name.startswith(".") and is_allowed(file) and file.exists() and _guess_file_type(file)
        ]
    return {
        "path": workspace.name(folder),
        "parent": workspace.name(folder.parent)
        if folder != folder.parent and is_allowed(folder.parent)
        else None,
        "roots": [workspace.name(root) for root in workspace.folders],
        "entries": entries[:_MOST_LISTED],
    }


def make_link_to(workspace: Workspace, path: Path, graph: str) -> str:
    """The path of a file as a graph would give it."""
    folder = workspace.graph(graph).parent
    is_near = path.is_relative_to(workspace.root) and folder.is_relative_to(workspace.root)
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()


def _move_link(workspace: Workspace, link: Any, folder: Path, graph: str) -> Any:
    """A path in a graph in `folder`, as another graph would give it."""
    if not isinstance(link, str) or Url.of(link) or link.startswith("~") or PureWindowsPath(link).anchor:
        return link
    return make_link_to(workspace, Path(os.path.normpath(folder / link.replace("\\", "/"))), graph)


def _guess_file_type(file: Path) -> str | None:
    types = {
        "graph": GRAPHS,
        "raster": list_endings("raster"),
        **{name: kind.endings for name, kind in load_kinds().items() if kind.read},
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
