"""Colours for categories, the same in pictures and in GeoTIFFs."""

import re
from collections.abc import Iterable, Mapping
from colorsys import hls_to_rgb
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator

from toolbox.errors import ToolboxError
from toolbox.values.raster.description import Category, Description

Described = TypeVar("Described", bound=Description)

# Paul Tol's muted scheme, which colour-blind readers can tell apart.
_FIRST = (
    "#117733", "#CC6677", "#DDCC77", "#332288", "#88CCEE", "#882255", "#44AA99", "#999933",
    "#AA4499",
)  # fmt: skip
_GOLDEN = 0.618034
_MOST_DISTINCT, _ALIKE = 64, 45

# Readers expect blue water and green forest. A name belongs to the first kind whose words it has. The first
# shades stay apart for readers who confuse red and green.
_CUSTOMARY = {
    r"wetland|marsh|swamp|bog|mangrove|peat": ("#4FB3C9", "#2B8A86"),
    r"water|lake|river|sea|ocean": ("#2F6FC1", "#88BBE8", "#234B8A"),
    r"built|urban|developed|settlement|artificial|impervious": ("#E0566B", "#9E1F35", "#F2A0AC", "#5E1220"),
    r"crop|cropland|agriculture|agricultural|arable|farmland": ("#F2C12E", "#D9952B", "#F7E9A8"),
    r"forest|tree|wood|woodland": ("#14592F", "#4E9E55", "#78BF8A"),
    r"shrub|shrubland|scrub|heath": ("#94852B", "#B39B6B"),
    r"grass|grassland|herbaceous|meadow|pasture": ("#B5DE9C", "#8FC45F"),
    r"bare|barren|sand|sediment|rock": ("#CFC4BC", "#8E8178"),
    r"snow|ice|glacier": ("#C9ECFF",),
}
_NEGATION = re.compile(r"\b(no|non|not|other|loss|gain|to)\b")
_EITHER_OR = {("0", "1"), ("false", "true"), ("no", "yes"), ("absence", "presence"), ("absent", "present")}
_NO, _YES = "#D9D9D9", "#117733"


def _parse_colour(given: str) -> str:
    from PIL import ImageColor

    try:
        return "#" + bytes(ImageColor.getrgb(given.strip())[:3]).hex().upper()
    except ValueError:
        raise ValueError('it should be a colour, such as darkgreen or "#117733"') from None


GivenColour = Annotated[str, AfterValidator(_parse_colour)]
"""A colour as a user gives it, by a name of CSS or a code. It becomes #RRGGBB."""


def set_colours(layer: Described, colours: Mapping[str, str]) -> Described:
    """Give colours to the classes with these names or codes. The layer then holds classes."""
    by_code = {code: colour for name, colour in colours.items() for code in layer.codes_of(name)}
    if odd := [code for code in by_code if code % 1 != 0]:
        raise ToolboxError(f"colours are for classes, whose codes are whole numbers, not {odd[0]:g}.")
    named = {code: c._replace(colour=by_code.get(code, c.colour)) for code, c in layer.categories.items()}
    others = {int(code): colour for code, colour in by_code.items() if code not in named}
    return replace(layer, holds="classes", categories=named, palette={**layer.palette, **others})


def assign_colours(layer: Description, found: Iterable[float] = ()) -> dict[int, str]:
    """Assign a colour #RRGGBB to each named code and each code in `found`, in ascending order of code."""
    legend = sorted(layer.categories.items())
    chosen = _colour_classes(tuple(category for _, category in legend))
    named = {code: colour for (code, _), colour in zip(legend, chosen, strict=True)}
    others = {
        code: layer.palette.get(code) or _pick_colour(len(named) + abs(code))
        for code in map(int, found)
        if code not in named
    }
    return dict(sorted((named | others).items()))


@lru_cache(64)
def _colour_classes(classes: tuple[Category, ...]) -> list[str]:
    words = [" ".join(re.findall(r"[^\W_]+", each.name.lower())) for each in classes]
    colours = [each.colour for each in classes]
    if tuple(words) in _EITHER_OR:
        return [colours[0] or _NO, colours[1] or _YES]
    kinds = [_find_kind(name) for name in words]
    if 2 * sum(map(bool, kinds)) >= len(kinds):  # One such word among many names may be chance.
        for i, kind in enumerate(kinds):
            shades = (shade for shade in _CUSTOMARY.get(kind, ()) if shade not in colours)
            colours[i] = colours[i] or next(shades, None)
    taken = list(filter(None, colours))[:_MOST_DISTINCT]
    for i, colour in enumerate(colours):
        usual = _pick_colour(i)
        is_free = not colour and (_measure_unlikeness(_as_rgb(taken), _as_rgb([usual])) > _ALIKE).all()
        colours[i] = usual if is_free else colour
    spare = [] if all(colours) else _list_distinct(tuple(filter(None, colours)))
    return [colour or (spare.pop(0) if spare else _pick_colour(i)) for i, colour in enumerate(colours)]


def _find_kind(name: str) -> str:
    kinds = (kind for kind in _CUSTOMARY if re.search(rf"\b({kind})s?\b", name))
    return "" if _NEGATION.search(name) else next(kinds, "")


def _as_rgb(colours: Iterable[str]) -> Any:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours]).reshape(-1, 3)


def _measure_unlikeness(rgb: Any, other: Any) -> Any:
    return np.sqrt((rgb - other) ** 2 @ [0.3, 0.5, 0.2])  # The eye weighs green most.


def _list_distinct(used: tuple[str, ...]) -> list[str]:
    """List further colours, each as unlike as possible to white, black and all before it."""
    offered, found = np.array(list(product(range(45, 226, 20), repeat=3))), []
    taken = _as_rgb([*used[:_MOST_DISTINCT], "#FFFFFF", "#000000"])
    nearest = _measure_unlikeness(offered[:, None], taken).min(axis=1)
    for _ in range(_MOST_DISTINCT):
        best = offered[nearest.argmax()]
        found.append("#" + bytes(best.tolist()).hex().upper())
        nearest = np.minimum(nearest, _measure_unlikeness(offered, best))
    return found


@lru_cache(1)
def _list_defaults() -> list[str]:
    return [*_FIRST, *_list_distinct(_FIRST)]


def _pick_colour(position: int) -> str:
    if position < _MOST_DISTINCT:
        return _FIRST[position] if position < len(_FIRST) else _list_defaults()[position]
    rgb = hls_to_rgb(position * _GOLDEN % 1, 0.35 + 0.15 * (position % 3), 0.6)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex().upper()
