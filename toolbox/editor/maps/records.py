"""The records that a map was learnt from, on top of it."""

from typing import Any

import numpy as np
from PIL import Image, ImageColor

from toolbox.editor.maps.colouring import Stretch, describe_values, paint
from toolbox.editor.maps.frame import Tile, place_points
from toolbox.editor.maps.marks import Sheet
from toolbox.editor.maps.memory import recall
from toolbox.errors import ToolboxError
from toolbox.spatial.training import Colouring, TrainingRecords, find_records
from toolbox.values import Cells, Map

_NO_VALUE = "#9A9A9A"


def list_records(layer: Map) -> list[dict[str, Any]]:
    return [{"subject": each.subject, "colourings": list(each.colourings)} for each in find_records(layer)]


def describe_records(layer: Map, model: int, by: str) -> dict[str, Any]:
    _, colouring, values = _colour_records(layer, model, by)
    found = describe_values(colouring.legend, values.compressed())
    if colouring.legend.is_categorical and not colouring.legend.categories:
        found |= {"categories": [], "more": 0}
    if values.count() < len(values):
        found["categories"].append({"name": colouring.gap, "colour": _NO_VALUE})
    return found | {"title": colouring.title, "stretch": _choose_stretch(colouring, values)}


def draw_records(layer: Map, model: int, by: str, tile: Tile) -> Image.Image:
    records, colouring, values = _colour_records(layer, model, by)
    places = recall(records.places, tile.grid, lambda: place_points(records.places, tile.grid))
    colours = recall(layer, ("colours", model, by), lambda: _paint_records(colouring, values))
    sheet, is_placed = Sheet(tile), np.isfinite(places).all(axis=1)
    sheet.draw_dots(places[is_placed], colours[is_placed])
    return sheet.picture


def _colour_records(layer: Map, model: int, by: str) -> tuple[TrainingRecords, Colouring, Cells]:
    found = find_records(layer)
    if model >= len(found) or by not in found[model].colourings:
        raise ToolboxError(f'this map has no training records to show by "{by}".')
    colouring = found[model].colourings[by]
    values = recall(layer, ("records", model, by), lambda: np.ma.masked_invalid(colouring.read()))
    return found[model], colouring, values


def _choose_stretch(colouring: Colouring, values: Cells) -> Stretch | None:
    if colouring.legend.is_categorical or not values.count():
        return None
    low, high = describe_values(colouring.legend, values.compressed())["range"]
    if not colouring.is_signed:
        return Stretch(low, high)
    reach = max(abs(low), abs(high)) or 1
    return Stretch(-reach, reach, "RdBu", is_reversed=True)


def _paint_records(colouring: Colouring, values: Cells) -> Any:
    colours = paint(colouring.legend, values, _choose_stretch(colouring, values) or Stretch())
    colours[np.ma.getmaskarray(values)] = ImageColor.getcolor(_NO_VALUE, "RGBA")
    return colours
