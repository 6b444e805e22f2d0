"""The routes that show computed values."""

import asyncio
from collections.abc import Callable
from io import BytesIO
from threading import Event
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from PIL import Image
from pydantic import FiniteFloat

from toolbox.base import feedback
from toolbox.editor import preview
from toolbox.editor.answers import make_response
from toolbox.editor.exact import keep_exact
from toolbox.editor.maps import base_map, facts, records, sample, shapes, tiles
from toolbox.editor.maps.colouring import Stretch
from toolbox.editor.maps.frame import Tile
from toolbox.editor.rows import read_page
from toolbox.editor.runs.runner import Runner
from toolbox.errors import ToolboxError
from toolbox.registry import load_kinds
from toolbox.values import Grid, Map, Stack
from toolbox.values.raster.description import Colour

Position = Annotated[int, Query(ge=0)]
TileNumber = Annotated[int, Query(ge=-(2**40), le=2**40)]


def make_preview_routes(runner: Runner) -> APIRouter:
    api = APIRouter(prefix="/preview")
    one_tile = asyncio.Lock()

    def require_computed(key: str, output: str = "") -> Any:
        found = runner.get_ready_value(key, output or None)
        if found is None:
            raise HTTPException(404, "This output is not computed. Run its node.")
        return found

    Value = Annotated[Any, Depends(require_computed)]

    def choose_layer(value: Value, layer: Position = 0) -> Map:
        return _pick_layer(value, layer)

    def find_view_grid(value: Value, view_key: str = "", view_output: str = "") -> Grid:
        """That of the map in whose rows and columns the page shows the value: by default its own."""
        return _pick_layer(require_computed(view_key, view_output) if view_key else value, 0).grid

    Layer = Annotated[Map, Depends(choose_layer)]
    View = Annotated[Grid, Depends(find_view_grid)]

    def choose_tile(view: View, z: Annotated[int, Query(ge=-16, le=8)], x: TileNumber, y: TileNumber) -> Tile:
        return Tile(view, z, x, y)

    Frame = Annotated[Tile, Depends(choose_tile)]

    @api.get("")
    async def describe(
        request: Request, value: Value, layer: Annotated[int | None, Query(ge=0)] = None
    ) -> Response:
        if isinstance(value, Map | Stack):
            return await _answer_while_wanted(request, lambda: facts.describe(value, layer))
        return await _answer_while_wanted(request, lambda: preview.describe(value))

    @api.get("/extremes")
    async def extremes(request: Request, layer: Layer) -> Response:
        return await _answer_while_wanted(request, lambda: sample.find_extremes(layer))

    @api.get("/rows")
    def rows(
        value: Value, start: Position = 0, sort: str | None = None, descending: bool = False
    ) -> Response:
        return make_response(
            keep_exact(read_page(load_kinds()["table"].take(value), start, sort, descending))
        )

    @api.get("/chart")
    def chart(value: Value, name: str, large: bool = False) -> Response:
        return Response(preview.render_chart(value, name, large), media_type="image/png")

    @api.get("/cell")
    def cell(value: Value, layer: Layer, view: View, row: FiniteFloat, column: FiniteFloat) -> Response:
        return make_response(keep_exact(facts.inspect(value, layer, view, (row, column))))

    @api.get("/scale")
    def scale(view: View, row: FiniteFloat, column: FiniteFloat) -> Response:
        return make_response(facts.measure_column(view, row, column))

    @api.get("/tile")
    async def tile(
        request: Request,
        layer: Layer,
        frame: Frame,
        stretch: Annotated[Stretch, Depends()],
        show: Literal["hatched", "value", "support"] = "hatched",
    ) -> Response:
        shown = layer.states if show == "support" and layer.states is not None else layer
        hatching = layer.states if show == "hatched" else None
        async with one_tile:  # a tile uses all threads, and the user may have moved on meanwhile
            if await request.is_disconnected():
                return Response(status_code=204)
            return await run_in_threadpool(lambda: _send(tiles.draw_tile(shown, hatching, frame, stretch)))

    @api.get("/records")
    def list_records(layer: Layer) -> Response:
        return make_response(records.list_records(layer))

    @api.get("/records/legend")
    async def records_legend(request: Request, layer: Layer, by: str, model: Position = 0) -> Response:
        return await _answer_while_wanted(request, lambda: records.describe_records(layer, model, by))

    @api.get("/records/tile")
    def records_tile(layer: Layer, frame: Frame, by: str, model: Position = 0) -> Response:
        return _send(records.draw_records(layer, model, by, frame))

    @api.get("/shapes/tile")
    def shapes_tile(value: Value, frame: Frame, colour: Annotated[Colour, Query()] = "#FFFFFF") -> Response:
        load_kinds()["table"].take(value)
        return _send(shapes.draw_shapes(value, colour, frame))

    @api.get("/base/tile")
    def base_tile(frame: Frame, address: str) -> Response:
        return _send(base_map.draw_base_map(address, frame))

    return api


async def _answer_while_wanted(request: Request, work: Callable[[], Any]) -> Response:
    """For work that can take long. It is cancelled when the page gives up the request."""
    is_given_up = Event()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        is_given_up.set()

    watching = asyncio.create_task(watch())
    try:
        with feedback.cancel_on(is_given_up):
            return make_response(await run_in_threadpool(work))
    except feedback.Cancelled:
        return Response(status_code=204)
    finally:
        watching.cancel()


def _pick_layer(value: Any, position: int) -> Map:
    if not isinstance(value, Map | Stack) or position >= len(value.layers):
        raise ToolboxError("this output has no such layer.")
    return value.layers[position]


def _send(picture: Image.Image) -> Response:
    picture.save(buffer := BytesIO(), "PNG", compress_level=1)
    return Response(buffer.getvalue(), media_type="image/png")
