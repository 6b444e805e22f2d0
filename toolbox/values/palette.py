"""Colours for categories, the same in pictures and in GeoTIFFs."""

from collections.abc import Mapping
from colorsys import hls_to_rgb

from toolbox.values.raster.maps import Category

# Paul Tol's muted scheme, which colour-blind readers can tell apart.
_FIRST = (
    "#117733", "#CC6677", "#DDCC77", "#332288", "#88CCEE", "#882255", "#44AA99", "#999933",
    "#AA4499",
)  # fmt: skip
_GOLDEN = 0.618034


def colours(categories: Mapping[int, Category]) -> dict[int, str]:
    """Each category's own colour as #RRGGBB, or one by its position."""
    return {code: c.colour or _colour(i) for i, (code, c) in enumerate(sorted(categories.items()))}


def _colour(position: int) -> str:
    if position < len(_FIRST):
        return _FIRST[position]
    rgb = hls_to_rgb(position * _GOLDEN % 1, 0.35 + 0.15 * (position % 3), 0.6)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex().upper()
