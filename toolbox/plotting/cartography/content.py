"""All that a figure shows, before it has a place on a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolbox.array_types import Floats
from toolbox.plotting.cartography.class_scales import ClassScale
from toolbox.plotting.cartography.design import Design
from toolbox.plotting.cartography.overlays import Points
from toolbox.plotting.cartography.samples import Sample
from toolbox.plotting.cartography.value_scales import RgbScale, ValueScale
from toolbox.values import Grid

Scale = ValueScale | ClassScale | RgbScale


@dataclass(frozen=True, eq=False)
class MapPanel:
    title: str
    samples: Sequence[Sample]
    """One layer, or red, green and blue."""
    scale: Scale
    states: Sample | None = None
    """The support that is hatched on top."""


@dataclass(frozen=True, eq=False)
class Content:
    grid: Grid
    design: Design
    panels: Sequence[MapPanel]
    points: Points | None
    point_scale: ValueScale | ClassScale | None
    outlines: Sequence[Floats]
    notes: Sequence[str]
