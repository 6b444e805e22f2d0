"""The routes of graphs and runs. The page holds the graph's text and sends it along with each request."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from toolbox import gallery
from toolbox.editor.answers import answer
from toolbox.editor.editing import Edit, edited
from toolbox.editor.runner import Runner
from toolbox.editor.view import view
from toolbox.editor.workspace import Workspace
from toolbox.errors import GraphError
from toolbox.graph.check import survey
from toolbox.graph.document import Document
from toolbox.graph.parts import Source
from toolbox.graph.script import as_script
from toolbox.io.saving import SaveOptions, endings_of
from toolbox.registry import Args, all_kinds, all_tools
from toolbox.registry.schema import fields_schema, tool_schema
from toolbox.session import Session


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
        return answer({**about, "tools": tools, "kinds": kinds, "saving": fields_schema(SaveOptions)})

    @api.post("/gallery")
    def example(given: Named) -> Response:
        folder = workspace.path(given.name)
        graph = folder / "graph.yaml"
        return answer(
            {"path": workspace.name(graph if graph.exists() else gallery.write(given.name, folder))}
        )

    @api.get("/graph")
    def open_graph(path: str) -> Response:
        return answer(workspace.open(path))

    @api.post("/edit")
    def edit(given: Change) -> Response:
        given.text = edited(given.text, given.edits) if given.edits else given.text
        workspace.keep_draft(given.path, given.text, given.version)
        try:
            shown = view(session(given))
        except GraphError as error:
            shown = {"parts": [], "problems": error.problems, "unreadable": True}
        return answer({"text": given.text, "view": shown})

    @api.post("/discard")
    def discard(given: Named) -> None:
        workspace.discard_draft(given.name)

    @api.post("/save")
    def save(given: Saving) -> Response:
        return answer({"version": workspace.save(given.path, given.text, given.version, given.overwrite)})

    @api.post("/script")
    def script(given: Text) -> Response:
        plan = session(given).plan
        plan.document.raise_problems()
        return answer({"script": as_script(plan)})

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
        return answer(found | {"files": [workspace.name(Path(file)) for file in found["files"]]})

    return api
