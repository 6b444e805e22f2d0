"""The routes of "Start from my data"."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Json

from toolbox.editor.answers import make_response
from toolbox.editor.workspace import Workspace
from toolbox.gallery import starter
from toolbox.graph import parse_value
from toolbox.values.crs import describe_crs


class LayersRequest(BaseModel):
    paths: list[str]
    crs: str = ""
    nodata: str = ""
    """As typed."""


class StartRequest(BaseModel):
    records: str
    options: dict[str, Any] = {}
    layers: LayersRequest
    categorical: list[str] | None = None
    column: str | None = None
    """None for presences without absences."""
    task: starter.Task = "auto"
    graph: str = ""
    """By default a free name, after the column."""


def make_starter_routes(workspace: Workspace) -> APIRouter:
    api = APIRouter()

    def make_layer_request(
        given: LayersRequest, categorical: list[str] | None = None
    ) -> starter.LayerRequest:
        paths = [workspace.path(path) for path in given.paths]
        return starter.LayerRequest(paths, given.crs or None, parse_value(given.nodata), categorical)

    def find_free_graph(stem: str) -> Path:
        paths = (workspace.graph(f"{stem}_{n}.yaml" if n > 1 else f"{stem}.yaml") for n in count(1))
        return next(path for path in paths if not path.exists() and not workspace.list_drafts(path))

    @api.get("/starter/layers")
    def describe_layers(layers: Annotated[Json[LayersRequest], Query()]) -> Response:
        try:
            inputs = starter.read_layers(make_layer_request(layers))
        except starter.OpenQuestion as question:
            return _ask(question)
        grid = inputs[0].stack.grid
        return make_response(
            {
                "names": [name for each in inputs for name in each.stack.names],
                "doubtful": [name for each in inputs for name in each.doubtful],
                "grid": str(grid),
                "isAligned": len(inputs) > 1,
                "crs": grid.crs and describe_crs(grid.crs),
            }
        )

    @api.post("/starter")
    def write_graph(given: StartRequest) -> Response:
        stem = starter.as_file_name(given.column or Path(given.records).stem)
        request = starter.Request(
            workspace.graph(given.graph) if given.graph else find_free_graph(stem),
            workspace.path(given.records),
            make_layer_request(given.layers, given.categorical),
            given.column,
            given.options,
            given.task,
            presence_only=given.column is None,
        )
        try:
            starter.write(request)
        except starter.OpenQuestion as question:
            return _ask(question)
        return make_response({"path": workspace.name(request.graph)})

    return api


def _ask(question: starter.OpenQuestion) -> Response:
    return make_response({"question": {"subject": question.subject, "text": str(question)}})
