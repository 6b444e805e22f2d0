"""The routes that show computed values."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from toolbox.editor import preview
from toolbox.editor.answers import answer
from toolbox.editor.runner import Runner
from toolbox.errors import ToolboxError
from toolbox.registry import all_kinds
from toolbox.values import Map, Stack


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
        return answer(preview.describe(value, layer))

    @api.get("/rows")
    def rows(value: Value, start: Layer = 0, sort: str | None = None, descending: bool = False) -> Response:
        return answer(preview.rows(all_kinds()["table"].take(value), start, sort, descending))

    @api.get("/chart")
    def chart(value: Value, name: str) -> Response:
        return Response(preview.chart(preview.charted_tables(value).get(name)), media_type="image/png")

    @api.get("/cell")
    def cell(value: Value, row: int, column: int, layer: Layer = 0) -> Response:
        from toolbox.editor import map_preview

        return answer(map_preview.inspect(raster_at(value, layer), layer, row, column))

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
