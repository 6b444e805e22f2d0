"""Colours for categories, the same in pictures and in GeoTIFFs."""

from collections.abc import Iterable, Mapping
from colorsys import hls_to_rgb
from dataclasses import replace
from typing import Annotated, TypeVar

from pydantic import AfterValidator

from toolbox.errors import ToolboxError
from toolbox.values.raster.description import Description

Described = TypeVar("Described", bound=Description)

# Paul Tol's muted scheme, which colour-blind readers can tell apart.
_FIRST = (
    "#117733", "#CC6677", "#DDCC77", "#332288", "#88CCEE", "#882255", "#44AA99", "#999933",
    "#AA4499",
)  # fmt: skip
_GOLDEN = 0.618034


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
    named = {
        code: c.colour or _pick_colour(i) for i, (code, c) in enumerate(sorted(layer.categories.items()))
    }
    others = {
        code: layer.palette.get(code) or _pick_colour(len(named) + abs(code))
        for code in map(int, found)
        if code not in named
    }
    return dict(sorted((named | others).items()))


def _pick_colour(position: int) -> str:
    if position < len(_FIRST):
        return _FIRST[position]
    rgb = hls_to_rgb(position * _GOLDEN % 1, 0.35 + 0.15 * (position % 3), 0.6)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex().upper()
