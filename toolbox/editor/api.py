"""The routes of graphs and runs. The page holds the graph's text and sends it along with each request."""

import logging
import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import AfterValidator, BaseModel

from toolbox import gallery
from toolbox.editor.answers import make_response, mend_text
from toolbox.editor.reading import read_text
from toolbox.editor.runs.runner import Runner
from toolbox.editor.text.editing import Edit, apply_edits
from toolbox.editor.watching import Watch
from toolbox.editor.workspace import Workspace
from toolbox.errors import ToolboxError
from toolbox.graph.check import make_partial_plan
from toolbox.graph.document import Document
from toolbox.graph.parts import Source
from toolbox.graph.script import as_script
from toolbox.io.saving import SaveOptions, endings_of
from toolbox.registry import Args, load_kinds, load_tools
from toolbox.registry.schema import build_fields_schema, build_tool_schema
from toolbox.run.session import Session


class TextRequest(BaseModel):
    path: str
    text: Annotated[str, AfterValidator(mend_text)]
    version: str = ""


class Change(TextRequest):
    edits: list[Edit] = []
    before: str | None = None
    """The text whose draft this one takes the place of. Without it, no draft is kept."""


class SaveRequest(TextRequest):
    overwrite: bool = False


class RunRequest(TextRequest):
    target: str | None = None
    output: str | None = None


class CancelRequest(BaseModel):
    path: str | None = None


class NamedRequest(BaseModel):
    name: str


def _apply_edits(given: Change) -> str:
    try:
        return str(mend_text(apply_edits(given.text, given.edits)))
    except ToolboxError:
        raise
    except Exception as error:  # YAML has rare forms, such as sets and lists as keys, that edits do not know.
        logging.getLogger("toolbox").exception("An edit failed")
        raise ToolboxError(f"this edit cannot be made here ({error!r}). Make it in the YAML view.") from None


def make_graph_routes(workspace: Workspace, runner: Runner, first: str | None) -> APIRouter:
    api, watch = APIRouter(), Watch()

    def open_session(given: TextRequest) -> Session:
        return Session(make_partial_plan(Document(workspace.graph(given.path), given.text)), runner.results)

    def name_files(about: dict[str, Any]) -> dict[str, Any]:
        return about | {"files": [workspace.name(file) for file in about["files"]]}

    @api.get("/start")
    def start() -> Response:
        kinds = {
            name: {
                "takes": [name, *kind.also_takes],
                "takesOne": kind.also_takes_one,
                "options": build_fields_schema(kind.options or Args) if kind.read else None,
                "endings": endings_of(kind),
            }
            for name, kind in load_kinds().items()
        }
        tools = {id: build_tool_schema(tool) for id, tool in load_tools().items()}
        about = {"project": workspace.root.name, "graph": first, "gallery": gallery.list_summaries()}
        about["projectKey"] = workspace.key
        return make_response(
            {**about, "tools": tools, "kinds": kinds, "saving": build_fields_schema(SaveOptions)}
        )

    @api.post("/gallery")
    def example(given: NamedRequest) -> Response:
        folder = workspace.path(given.name)
        graph = folder / "graph.yaml"
        return make_response(
            {"path": workspace.name(graph if graph.exists() else gallery.write(given.name, folder))}
        )

    @api.get("/graph")
    def open_graph(path: str) -> Response:
        return make_response(workspace.open(path))

    @api.post("/edit")
    def edit(given: Change) -> Response:
        read_at, graph = time.time_ns(), workspace.graph(given.path)
        text = _apply_edits(given) if given.edits else given.text
        file = workspace.track(given.path, text, given.version, given.before)
        reading, files = read_text(graph, file["text"], runner)
        return make_response(file | reading | {"stamp": watch.stamp([graph, *files], read_at)})

    @api.get("/drafts")
    def drafts() -> Response:
        return make_response(workspace.list_drafts())

    @api.post("/discard")
    def discard(given: TextRequest) -> None:
        workspace.discard_draft(given.path, given.text)

    @api.post("/save")
    def save(given: SaveRequest) -> Response:
        return make_response(
            {"version": workspace.save(given.path, given.text, given.version, given.overwrite)}
        )

    @api.post("/script")
    def script(given: TextRequest) -> Response:
        plan = open_session(given).plan
        plan.document.raise_problems()
        return make_response({"script": as_script(plan)})

    @api.post("/run")
    def run(given: RunRequest) -> Response:
        runner.start(
            open_session(given), Source(given.target, given.output or None) if given.target else None
        )
        return status(given.path)

    @api.post("/cancel")
    def cancel(given: CancelRequest | None = None) -> Response:
        path = given.path if given else None
        if job := runner.job_of(workspace.graph(path) if path else None):
            job.cancel()
        return status(path)

    @api.get("/status")
    def status(
        path: str | None = None, wait: Annotated[float, Query(ge=0, le=5)] = 0, stamp: str = ""
    ) -> Response:
        """The last run of that graph, or else of any, and whether the files behind `stamp` changed."""
        found = name_files(runner.status(workspace.graph(path) if path else None, wait))
        summary = found.get("summary") and name_files(found["summary"])
        return make_response(
            found | {"summary": summary, "isOutdated": bool(stamp) and watch.is_outdated(stamp)}
        )

    return api
