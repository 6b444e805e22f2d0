"""What a figure of a map should look like. This module needs no matplotlib."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from toolbox.values import Table

Colours = str | Sequence[str] | Mapping[str, str]
Stretch = Literal["auto", "linear", "sqrt", "log"]
Scales = Literal["auto", "one", "each"]
SupportStyle = Literal["hatched", "panel", "both", "none"]
Coordinates = Literal["degrees", "map", "none"]

MM_PER_INCH = 25.4


@dataclass(frozen=True, kw_only=True)
class Design:
    """The fields mean what the settings of the same names mean to users. Lengths are in millimetres."""

    title: str | None = None
    label: str | None = None
    units: str | None = None
    colours: Colours | None = None
    range: Sequence[float | None] | None = None
    centre: float | None = None
    stretch: Stretch = "auto"
    scales: Scales = "auto"
    rgb: bool = False
    support: SupportStyle = "hatched"
    points: Table | None = None
    column: str | None = None
    points_label: str | None = None
    outlines: Table | None = None
    outlines_label: str | None = None
    coordinates: Coordinates = "degrees"
    scale_bar: bool = True
    north_arrow: bool = True
    width: float = 170
    height: float | None = None
    panels_across: int | None = None
    dpi: float = 300
    font_size: float = 8
    subject: str = ""
    """What all layers show, if their names do not say it."""
    is_lettered: bool = True
    """Whether several panels are called (a), (b) and so on."""
    notes: Sequence[str] = ()
    """Sentences for the foot of the figure."""
