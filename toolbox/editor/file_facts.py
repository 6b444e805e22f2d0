"""What a data file holds, and what the user must still say before it can be used."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolbox.base import feedback
from toolbox.base.paths import guard_reading
from toolbox.editor.crs_offers import find_crs_of_neighbours
from toolbox.errors import ToolboxError
from toolbox.io import read_stack, read_table
from toolbox.io.table.coordinates import guess_coordinates
from toolbox.registry import load_kinds
from toolbox.spatial.places import Places, format_extent
from toolbox.values.crs import could_be_degrees
from toolbox.values.table.geometry import has_geometry, list_attribute_names

NO_CRS = (
    "The coordinates have no CRS, so they cannot be placed on a map. Choose the one that they are in, or "
    "local for plain metres."
)
_NO_RASTER_CRS = "It has no CRS. It will take that of the records that it is used with, unless you give one."
_PLACING = "x", "y", "crs"


@dataclass
class FileFacts:
    kind: str
    options: dict[str, Any]
    """For the reader: those that the user gave, and the proposed coordinates."""
    facts: str = ""
    names: list[str] = field(default_factory=list)
    """Of its columns, layers or predictors."""
    sheets: list[str] = field(default_factory=list)
    located: bool = False
    """Whether it has shapes or cells, and so needs no columns of coordinates."""
    asks_crs: bool = False
    asks_date_order: bool = False
    crs_offers: dict[str, str] = field(default_factory=dict)
    """Each with the reason why it may be the right one."""
    problem: str | None = None
    """An option must settle it."""
    warning: str | None = None
    is_read: bool = False


def describe_file(path: Path, type: str | None, options: dict[str, Any]) -> FileFacts:
    """An option that is None was cleared by the user, so none is proposed in its place."""
    if type not in ("table", "raster", "folder"):
        if type is None or type not in load_kinds():
            raise ToolboxError(f"{path.name} is no file of data that the toolbox knows. Choose another.")
        value = load_kinds()[type].take(path)
        return FileFacts(type, {}, repr(value), list(getattr(value, "names", ())), is_read=True)
    found = FileFacts("table" if type == "table" else "stack", options)
    try:
        with feedback.silence_notes():  # the run says it
            (_describe_table if type == "table" else _describe_raster)(path, found)
    except ToolboxError as error:
        found.problem = str(error).removeprefix(f"{path}: ")
        found.asks_date_order = error.about == "date_order"
    found.options = _keep_given(found.options)
    found.asks_date_order |= "date_order" in found.options
    return found


def _keep_given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _describe_raster(path: Path, found: FileFacts) -> None:
    found.located, found.asks_crs = True, "crs" in found.options
    stack = read_stack(path, **_keep_given(found.options))
    found.facts, found.names, found.is_read = str(stack.grid), list(stack.names), True
    if stack.grid.is_placed and not stack.grid.crs:
        found.asks_crs, found.warning = True, _NO_RASTER_CRS


def _describe_table(path: Path, found: FileFacts) -> None:
    from toolbox.io.table.contents import list_sheets
    from toolbox.io.table.locations import with_locations

    with guard_reading(path):
        sheets = list_sheets(path)
    found.sheets = sheets if len(sheets) > 1 else []
    if found.sheets and not found.options.get("sheet"):
        raise ToolboxError(f"It holds {len(sheets)} tables. Choose one.")
    table = read_table(path, **{k: v for k, v in _keep_given(found.options).items() if k not in _PLACING})
    found.facts, found.names, found.is_read = f"{len(table):,} records", list_attribute_names(table), True
    found.located = has_geometry(table)
    if not found.located and (guess := guess_coordinates(table)):
        chosen = {"x": guess.x, "y": guess.y} | found.options
        is_kept = (chosen["x"], chosen["y"]) == (guess.x, guess.y)
        found.options = chosen | {"crs": chosen.get("crs", guess.crs if is_kept else None)}
    x, y, crs = map(found.options.get, _PLACING)
    if not (found.located or x or y):
        found.options.pop("crs", None)
        found.warning = "Without coordinates, its records cannot be placed on a map."
        return
    if not found.located and not (x and y):
        raise ToolboxError("Choose both columns of the coordinates, or neither.")
    places = Places.require_from(with_locations(table, x, y, None))
    found.asks_crs = not places.crs
    if found.asks_crs:
        found.facts += f"\n{format_extent(*places.xy)}"
        found.crs_offers = find_crs_of_neighbours(path, places)
        if could_be_degrees(*places.xy):
            found.crs_offers["EPSG:4326"] = "longitude and latitude"
        if crs is None:
            raise ToolboxError(NO_CRS)
    found.facts += f"\n{with_locations(table, x, y, crs).crs.name}"
