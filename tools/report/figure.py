"""Draws the report's maps: the prediction, its support, and the prediction hatched where outside."""

import numpy as np

from toolbox.plotting.maps import draw_map, keep_text_plain, make_map_figure, to_png
from toolbox.tools.methods.support import State
from toolbox.values import Cells, Map

_HATCH_PIXELS = 600  # This is about the number of pixels along the map in the picture.


def draw_applicability_figure(prediction: Map, states: Map, images: Cells) -> bytes:
    with keep_text_plain():
        figure, (first, second, third) = make_map_figure(prediction.grid, 3)
        draw_map(first, "Prediction", prediction, images[0])
        draw_map(second, "Support", states, images[1])
        draw_map(third, "Prediction, hatched where outside", prediction, images[0])
        outside = images[1].filled(0) == State.outside
        scale = max(1, round(_HATCH_PIXELS / max(outside.shape)))
        fine = outside.repeat(scale, 0).repeat(scale, 1)
        width = max(1, round(max(fine.shape) / 300))
        is_line = np.add.outer(*map(np.arange, fine.shape)) // width % 4 == 0
        shade = np.where(is_line, 0.15, 0.97)
        veil = np.dstack([shade, shade, shade, fine])
        third.imshow(
            veil, extent=third.images[0].get_extent(), aspect=third.get_aspect(), interpolation="nearest"
        )
    return to_png(figure)
