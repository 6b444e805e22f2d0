"""All that a figure shows, before it has a place on a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

import numpy as np

from toolbox.array_types import Floats
from toolbox.plotting.cartography.class_scales import ClassScale
from toolbox.plotting.cartography.design import Design
from toolbox.plotting.cartography.overlays import Points
from toolbox.plotting.cartography.samples import Sample
from toolbox.plotting.cartography.value_scales import RgbScale, ValueScale
from toolbox.values import Grid

Scale = ValueScale | ClassScale | RgbScale

_NEARLY_WHITE = 0.92
_GREYS = 0.8, 0.65, 0.5


def name_panel(position: int) -> str:
    """Give a to z, and then aa, bb and so on."""
    return ascii_lowercase[position % 26] * (position // 26 + 1)


@dataclass(frozen=True, eq=False)
class MapPanel:
    title: str
    samples: Sequence[Sample]
    """One layer, or red, green and blue."""
    scale: Scale
    states: Sample | None = None
    """The support that is hatched on top."""

    @cached_property
    def gap_colour(self) -> str | None:
        """The grey of cells without a value, if blank cells could be taken for one of the colours."""
        if isinstance(self.scale, RgbScale) or not np.ma.is_masked(self.samples[0].cells):
            return None
        colours = self.scale.list_colours()[:, :3]
        if not (colours >= _NEARLY_WHITE).all(axis=1).any():
            return None
        return str(max(_GREYS, key=lambda grey: min(0.1, np.abs(colours - grey).max(axis=1).min())))


@dataclass(frozen=True, eq=False)
class Content:
    grid: Grid
    design: Design
    panels: Sequence[MapPanel]
    points: Points | None
    point_scale: ValueScale | ClassScale | None
    outlines: Sequence[Floats]
    notes: Sequence[str]
