"""The ways to a picture of a map: a finished figure, a quick look, a thumbnail, and the user's own axes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.plotting.cartography.composing import Composer
from toolbox.plotting.cartography.design import MM_PER_INCH, Design
from toolbox.plotting.cartography.drawing import draw_figure, draw_on_axes
from toolbox.plotting.cartography.samples import Sample, sample_layers
from toolbox.plotting.figures import MapFigure
from toolbox.plotting.files import SCREEN_DPI
from toolbox.values import Map, Tally, Window
from toolbox.values.raster.maps import Raster
from toolbox.values.raster.thinning import read_thinned

_MOST_IN_FIGURE, _MOST_AT_A_GLANCE = 24, 12
_PANEL_MM, _OVERVIEW_PIXELS = 127, 400
_GLANCE = Design(support="panel", scales="each", is_lettered=False, font_size=10, dpi=2 * SCREEN_DPI)


def make_figure(raster: Raster, design: Design) -> Tally[MapFigure]:
    """Make a figure from one pass over all cells."""
    return _gather(Composer(raster, design, _MOST_IN_FIGURE), design.dpi)


def draw_picture(raster: Raster) -> Tally[MapFigure]:
    """Make the picture of a map or stack that takes no settings. Its size grows with its panels."""
    return _gather(_compose_glance(raster), SCREEN_DPI)


def draw_overview(raster: Raster) -> bytes:
    """Draw a small PNG with the description of a map or stack, and compute only the cells shown."""
    composer, step = _compose_glance(raster), -(-max(raster.grid.shape) // _OVERVIEW_PIXELS)
    composer.design = replace(composer.design, font_size=12)
    composer.notes.insert(0, "\n".join(line.strip() for line in repr(raster).splitlines()) + "\n")
    maps = [*composer.layers, *composer.states]
    images = read_thinned(maps, Window(0, 0, *raster.grid.shape), step)
    samples = {map: Sample.of(image, step) for map, image in zip(maps, images, strict=True)}
    return _finish(composer, SCREEN_DPI / 2, samples).encode("png")


def draw_on(raster: Raster, each: Sequence[Axes]) -> None:
    """Draw each layer on one of the user's axes."""
    width, height = np.divide(each[0].bbox.size, each[0].figure.dpi) * MM_PER_INCH
    design = Design(scales="each", is_lettered=False, width=width * len(each), height=height)
    composer = Composer(raster, design, len(raster.layers))
    if len(composer.layers) != len(each):
        raise ToolboxError(
            f"ax has {len(each)} axes for {names.format_count(len(composer.layers), 'layer')}. Give one for "
            f'each, or take one layer, as in stack["{raster.layers[0].name}"].'
        )
    step = composer.choose_step()
    draw_on_axes(sample_layers(composer.layers, composer.states, step, composer.compose).get(), each)


def arrange_panels(panels: int) -> tuple[int, int]:
    """Give the rows and the columns."""
    columns = 2 if panels == 4 else min(panels, 3)
    return -(-panels // columns), columns


def _compose_glance(raster: Raster) -> Composer:
    composer = Composer(raster, _GLANCE, _MOST_AT_A_GLANCE)
    _, across = arrange_panels(composer.panel_count)
    composer.design = replace(_GLANCE, width=_PANEL_MM * across, panels_across=across)
    return composer


def _gather(composer: Composer, dpi: float) -> Tally[MapFigure]:
    finish = partial(_finish, composer, dpi)
    return sample_layers(composer.layers, composer.states, composer.choose_step(), finish)


def _finish(composer: Composer, dpi: float, samples: dict[Map, Sample]) -> MapFigure:
    return MapFigure(partial(draw_figure, composer.compose(samples)), composer.design.width, dpi)
