"""Colours for categories, the same in pictures and in GeoTIFFs."""

from collections.abc import Iterable
from colorsys import hls_to_rgb

from toolbox.values.raster.description import Description

# Paul Tol's muted scheme, which colour-blind readers can tell apart.
_FIRST = (
    "#117733", "#CC6677", "#DDCC77", "#332288", "#88CCEE", "#882255", "#44AA99", "#999933",
    "#AA4499",
)  # fmt: skip
_GOLDEN = 0.618034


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
