"""Draws dots and lines on a clear tile. The work follows the pixels, not the number of records."""

from typing import Any

import numpy as np
import shapely
from PIL import Image, ImageDraw

from toolbox.editor.maps.frame import Tile, compute_tile_width
from toolbox.values.blocks.planning import TILE

_FINE = 2  # pixels of the picture to one of the screen, which smooths the edges
_LEAST_RADIUS, _MOST_RADIUS = 1.5 * _FINE, 4.5 * _FINE
_LINE, _RIM = 3, 7
_DARK, _LIGHT = (20, 20, 20, 255), (255, 255, 255, 255)


class Sheet:
    """Places are given as columns and rows of the tile's grid."""

    def __init__(self, tile: Tile) -> None:
        self.size = np.array([compute_tile_width(tile.grid), TILE]) * _FINE
        self.scale, self.corner = self.size / tile.span, self.size * [tile.x, tile.y]
        self.picture = Image.new("RGBA", tuple(self.size.tolist()))

    def draw_dots(self, places: Any, colours: Any) -> None:
        """From (dot, 2) places and (dot, 4) colours. Crowded dots are smaller, and some stand for others."""
        if not len(places):
            return
        pixels = places * self.scale
        radius = _choose_radius(pixels)
        own = pixels - self.corner
        near = np.flatnonzero(((own > -5 * radius) & (own < self.size + 5 * radius)).all(axis=1))
        # Tables are often sorted by class, so their order must not decide which dots lie on top.
        near = near[np.argsort(np.sin(near * 1e3))]
        spacing = radius if radius > _LEAST_RADIUS else 3 * radius  # The map must show through a crowd.
        _, first = np.unique((pixels[near] // spacing) @ [1, 1j], return_index=True)
        shown, pen = near[np.sort(first)], ImageDraw.Draw(self.picture)
        rim = int(radius // 4)
        for centre, colour in zip(np.floor(own[shown]).tolist(), colours[shown].tolist(), strict=True):
            pen.circle(centre, round(radius), tuple(colour), _DARK if colour[1] > 128 else _LIGHT, rim)

    def draw_lines(self, lines: Any, colour: tuple[int, ...]) -> None:
        """With a dark rim, so that they show on any colour."""
        from scipy.ndimage import maximum_filter

        (left, top), (right, bottom) = (self.corner + np.array([[-_RIM] * 2, self.size + _RIM])) / self.scale
        box = shapely.bounds(lines).T
        near = lines[(box[0] <= right) & (box[2] >= left) & (box[1] <= bottom) & (box[3] >= top)]
        steps = shapely.segmentize(shapely.clip_by_rect(near, left, top, right, bottom), 1 / self.scale.max())
        pixels = np.floor(shapely.get_coordinates(steps) * self.scale - self.corner).astype(int) + _RIM
        is_hit = np.zeros(self.size[::-1] + 2 * _RIM + 1, bool)
        is_hit[tuple(np.clip(pixels, 0, self.size + 2 * _RIM).T[::-1])] = True
        for width, ink in ((_RIM, _DARK), (_LINE, colour)):
            mask = maximum_filter(is_hit, width)[_RIM : -_RIM - 1, _RIM : -_RIM - 1]
            self.picture.paste(ink, mask=Image.fromarray(mask))


def _choose_radius(pixels: Any) -> float:
    """From the room that each dot has, so that it is the same in all tiles of a zoom."""
    low, high = np.quantile(pixels[:: 1 + len(pixels) // 1000], [0.05, 0.95], axis=0)
    room = np.prod(np.maximum(high - low, TILE / 2)) / len(pixels)
    return float(np.clip(0.4 * np.sqrt(room), _LEAST_RADIUS, _MOST_RADIUS))
