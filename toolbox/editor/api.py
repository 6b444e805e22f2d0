"""The routes. The page holds the graph's text and sends it along, so an edit needs no state here."""

import asyncio
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from pydantic_core import to_json

from toolbox import gallery
from toolbox.editor import preview
from toolbox.editor.editing import Edit, edited
from toolbox.editor.runner import Runner
from toolbox.editor.view import view
from toolbox.editor.workspace import Workspace
from toolbox.errors import GraphError, ToolboxError
from toolbox.graph.check import survey
from toolbox.graph.document import Document
from toolbox.graph.parts import Source
from toolbox.graph.script import as_script
from toolbox.io.saving import SaveOptions, endings_of
from toolbox.registry import Args, all_kinds, all_tools
from toolbox.registry.schema import fields_schema, tool_schema
from toolbox.session import Session
from toolbox.values import Map, Stack


class Text(BaseModel):
    path: str
    text: str
    version: str = ""


class Change(Text):
    edits: list[Edit] = []


class Saving(Text):
    overwrite: bool = False


class Running(Text):
    target: str | None = None
    output: str | None = None


class Named(BaseModel):
    name: str


def _json(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")


def graph_routes(workspace: Workspace, runner: Runner, first: str | None) -> APIRouter:
    api = APIRouter()

    def session(given: Text) -> Session:
        return Session(survey(Document(workspace.graph(given.path), given.text)), runner.results)

    @api.get("/start")
    def start() -> Response:
        kinds = {
            name: {
                "takes": [name, *kind.also_takes],
                "takesOne": kind.also_takes_one,
                "options": fields_schema(kind.options or Args) if kind.read else None,
                "endings": endings_of(kind),
            }
            for name, kind in all_kinds().items()
        }
        tools = {id: tool_schema(tool) for id, tool in all_tools().items()}
        about = {"project": workspace.root.name, "graph": first, "gallery": gallery.summaries()}
        return _json({**about, "tools": tools, "kinds": kinds, "saving": fields_schema(SaveOptions)})

    @api.get("/files")
    def files(path: str = ".") -> Response:
        return _json(workspace.listing(path))

    @api.get("/file")
    def file(path: str, graph: str) -> Response:
        return _json(workspace.describe(path, graph))

    @api.post("/gallery")
    def example(given: Named) -> Response:
        folder = workspace.path(given.name)
        graph = folder / "graph.yaml"
        return _json({"path": workspace.name(graph if graph.exists() else gallery.write(given.name, folder))})

    @api.get("/graph")
    def open_graph(path: str) -> Response:
        return _json(workspace.open(path))

    @api.post("/edit")
    def edit(given: Change) -> Response:
        given.text = edited(given.text, given.edits) if given.edits else given.text
        workspace.keep_draft(given.path, given.text, given.version)
        try:
            shown = view(session(given))
        except GraphError as error:
            shown = {"parts": [], "problems": error.problems, "unreadable": True}
        return _json({"text": given.text, "view": shown})

    @api.post("/discard")
    def discard(given: Named) -> None:
        workspace.discard_draft(given.name)

    @api.post("/save")
    def save(given: Saving) -> Response:
        return _json({"version": workspace.save(given.path, given.text, given.version, given.overwrite)})

    @api.post("/script")
    def script(given: Text) -> Response:
        plan = session(given).plan
        plan.document.raise_problems()
        return _json({"script": as_script(plan)})

    @api.post("/run")
    def run(given: Running) -> Response:
        runner.start(session(given), Source(given.target, given.output or None) if given.target else None)
        return status()

    @api.post("/cancel")
    def cancel() -> Response:
        runner.cancel()
        return status()

    @api.get("/status")
    def status(wait: Annotated[float, Query(ge=0, le=5)] = 0) -> Response:
        found = runner.status(wait)
        return _json(found | {"files": [workspace.name(Path(file)) for file in found["files"]]})

    return api


def preview_routes(runner: Runner) -> APIRouter:
    api, one_tile = APIRouter(prefix="/preview"), asyncio.Lock()
    Layer = Annotated[int, Query(ge=0)]

    def computed(key: str, output: str = "") -> Any:
        found = runner.ready_value(key, output or None)
        if found is None:
            raise HTTPException(404, "This output is not computed. Run its node.")
        return found

    def raster_at(found: Any, layer: int) -> Map | Stack:
        if not isinstance(found, Map | Stack) or layer >= len(found.layers):
            raise ToolboxError("this output has no such layer.")
        return found

    Value = Annotated[Any, Depends(computed)]

    @api.get("")
    def describe(value: Value, layer: Layer = 0) -> Response:
        return _json(preview.describe(value, layer))

    @api.get("/rows")
    def rows(value: Value, start: Layer = 0, sort: str | None = None, descending: bool = False) -> Response:
        return _json(preview.rows(all_kinds()["table"].take(value), start, sort, descending))

    @api.get("/chart")
    def chart(value: Value, name: str) -> Response:
        return Response(preview.chart(preview.charted_tables(value).get(name)), media_type="image/png")

    @api.get("/cell")
    def cell(value: Value, row: int, column: int, layer: Layer = 0) -> Response:
        from toolbox.editor import map_preview

        return _json(map_preview.inspect(raster_at(value, layer), layer, row, column))

    @api.get("/tile")
    async def tile(
        request: Request,
        value: Value,
        z: Annotated[int, Query(ge=-16, le=8)],
        x: int,
        y: int,
        layer: Layer = 0,
        low: float = 0,
        high: float = 1,
        show: Literal["hatched", "value", "support"] = "hatched",
    ) -> Response:
        from toolbox.editor import map_preview

        shown = raster_at(value, layer).layers[layer]
        states = shown.states
        shown = states if show == "support" and states else shown
        hatching = states if show == "hatched" else None
        async with one_tile:  # a tile uses all threads, and the user may have moved on meanwhile
            if await request.is_disconnected():
                return Response(status_code=204)
            picture = await run_in_threadpool(map_preview.tile, shown, hatching, z, x, y, low, high)
            return Response(picture, media_type="image/png")

    return api
