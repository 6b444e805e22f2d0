from dataclasses import fields
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.plotting.cartography.design import (
    MM_PER_INCH,
    Coordinates,
    Design,
    Scales,
    Stretch,
    SupportStyle,
)
from toolbox.plotting.figures import MapFigure
from toolbox.plotting.ramps import check_ramp
from toolbox.registry import Args, Captions, ClassesOf, Name, Names, NamesOf, Needs, Outline, Suggests, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Stack, Table, later
from toolbox.values.raster.maps import Layers, declare_classes
from toolbox.values.raster.naming import join_names, name_layers
from toolbox.values.raster.palette import GivenColour

_MOST_PIXELS = 150e6

Ramp = Annotated[
    str, AfterValidator(check_ramp), Suggests("viridis", "cividis", "magma", "YlGn", "RdBu", "BrBG")
]
Millimetres = Annotated[float, Field(ge=30, le=2000)]


class DrawMap(Args):
    map: Layers
    """The map or stack to draw, or several on one grid. Each layer becomes a panel, and a key renames it."""
    points: Table | None = None
    """Places to mark. The figure shows where they lie, so give none that are confidential."""
    outlines: Table | None = None
    """Polygons or lines to draw on top, such as borders."""
    title: Name | None = None
    """The heading of the figure."""
    layers: Annotated[Names | None, NamesOf("map")] = None
    """The layers to draw, in this order. The default is all."""
    rgb: bool = False
    """Whether three layers are the red, green and blue of one image."""
    colours: (
        Ramp
        | Annotated[list[GivenColour], Field(min_length=2)]
        | Annotated[dict[Name, GivenColour], ClassesOf("map"), Captions("class", "colour")]
        | None
    ) = None
    """The name of a matplotlib colour map, a list of colours from low to high, or a colour for each class. A
    colour is a name such as darkgreen, or a code such as "#117733" in quotes."""
    range: (
        Annotated[list[float | None], Field(min_length=2, max_length=2), Captions("low", "high")] | None
    ) = None
    """The values at the ends of the colours. null leaves an end to the data, without far outliers."""
    units: Name | None = None
    """The units in the legend, in place of the map's own. Nothing is converted."""
    label: Name | None = None
    """What the legend calls the values or classes. The default is the layer's name."""
    centre: float | None = None
    """The value in the middle of diverging colours. The default is 0 if the values lie well on both sides."""
    stretch: Stretch = "auto"
    """How values are spread over the colours. auto is linear, unless most values would get the lowest tenth
    of the colours. The legend names any other stretch."""
    scales: Scales = "auto"
    """Whether the panels and the points have one scale, or each has its own. With auto, panels share one
    unless they differ in units or classes, or have no units and very different values. Points share it if
    their column has the map's name or classes."""
    support: SupportStyle = "hatched"
    """How the support of a prediction is shown: hatched on top of it, as a panel of its own, or both."""
    column: Annotated[Name | None, NamesOf("points"), Needs("points")] = None
    """The column by which the points are coloured."""
    points_label: Annotated[Name | None, Needs("points")] = None
    """What the legend calls the points."""
    outlines_label: Annotated[Name | None, Needs("outlines")] = None
    """What the legend calls the outlines. Without it, they have no entry."""
    coordinates: Coordinates = "degrees"
    """What is written along the frame: longitude and latitude, or the map's own x and y. A map without a CRS
    has only its own."""
    scale_bar: bool = True
    """Whether to draw a scale bar. A map without a CRS gets none."""
    north_arrow: bool = True
    """Whether to draw an arrow to true north. There is none without a CRS, or if north varies."""
    width: Millimetres = 170
    """The width of the figure in millimetres. One column of a journal is about 85."""
    height: Millimetres | None = None
    """The height of the figure in millimetres. By default it follows from the shape of the map."""
    dpi: Annotated[int, Field(ge=30, le=2400)] = 300
    """The resolution in pixels per inch, of a PNG and of the cells in a PDF or SVG."""
    font_size: Annotated[float, Field(ge=4, le=72)] = 8
    """The size of the text in points."""
    panels_across: Annotated[int, Field(ge=1)] | None = None
    """The number of panels in a row. By default the maps are as large as they can be."""

    @model_validator(mode="after")
    def _check_settings_agree(self) -> Self:
        low, high = self.range or (None, None)
        if low is not None and high is not None and low >= high:
            raise ToolboxError(
                "range is [low, high], with low below high. To reverse the colours, add _r to their name.",
                about="range",
            )
        is_stretched = self.stretch in ("sqrt", "log")
        if self.rgb and (self.given("colours", "centre", "units", "label") or is_stretched):
            raise ToolboxError(
                "with rgb, only range changes the colours. Remove the other settings for them."
            )
        if self.centre is not None and is_stretched:
            raise ToolboxError("centre needs a linear stretch. Remove one of the two.", about="centre")
        if self.width * (self.height or self.width) * (self.dpi / MM_PER_INCH) ** 2 > _MOST_PIXELS:
            raise ToolboxError(
                f"the figure would have over {_MOST_PIXELS / 1e6:.0f} million pixels. Lower dpi or its size.",
                about="dpi",
            )
        return self

    def choose_layers(self, known: tuple[str, ...]) -> list[str]:
        chosen = [names.find(name, known, "layer") for name in self.layers or known]
        if self.rgb and len(chosen) != 3:
            raise ToolboxError(
                f"rgb needs three layers, not {len(chosen)}. Set layers to the red, the green and the blue "
                f"one, from {names.format_list(known)}.",
                about="layers",
            )
        return chosen


def _foresee(args: DrawMap) -> Foresight:
    Outline.from_parts(args.map)
    if known := join_names(args.map):
        args.choose_layers(known)
    return {"figure": Outline()}


@tool(
    "report.map",
    DrawMap,
    foresee=_foresee,
    keywords=["figure", "plot", "picture", "publish", "legend", "scale bar", "PNG", "PDF", "SVG", "RGB"],
)
def map(args: DrawMap) -> MapFigure:
    """Draw a finished figure of a map, with a legend, a scale bar, a north arrow and coordinates.

    Save it as .png, .pdf or .svg. Cells without a value stay blank. Where a prediction is outside the area of
    applicability it is hatched, and where it needs review it is dotted.

    Example:
        >>> import numpy as np
        >>> import toolbox as tb
        >>> from toolbox.tools import report
        >>> figure = report.map(map=np.eye(3), title="Carbon", units="t/ha", width=85, height=85)
        >>> [file.name for file in tb.save({"example.pdf": figure})]
        ['example.pdf']
    """
    from toolbox.plotting.maps import make_figure

    is_single = isinstance(args.map, list) and len(args.map) == 1
    stack = next(iter(args.map)) if is_single else Stack(name_layers(args.map))
    assert isinstance(stack, Stack)
    chosen = args.choose_layers(stack.names)
    stack = _settle_classes(Stack([stack[name] for name in chosen]) if args.layers else stack, args)
    given: dict[str, Any] = {f.name: getattr(args, f.name) for f in fields(Design) if hasattr(args, f.name)}
    return later(make_figure(stack, Design(**given, subject=_find_subject(args))))


def _find_subject(args: DrawMap) -> str:
    """Find the name that all maps had before their keys renamed them."""
    parts = args.map.values() if isinstance(args.map, dict) and len(args.map) > 1 else ()
    own = {name for part in parts for name in part.names}
    return own.pop() if len(own) == 1 else ""


def _settle_classes(stack: Stack, args: DrawMap) -> Stack:
    """Colours by class say that a layer holds classes, if it has not said so itself."""
    layers = list(stack.layers)
    if isinstance(args.colours, dict) and not any(each.is_categorical for each in layers):
        if not (open := [each.name for each in layers if each.holds != "values"]):
            raise ToolboxError(
                "colours names classes, but the map holds measurements. Give a list of colours from low to "
                "high, or make classes with raster.reclassify.",
                about="colours",
            )
        layers = [
            each if each.holds == "truth" else declare_classes([each], each.name in open)[0]
            for each in layers
        ]
    is_ranged = args.given("range", "centre") or args.stretch != "auto"
    if is_ranged and not args.rgb and all(each.is_categorical for each in layers):
        raise ToolboxError(
            "range, centre and stretch are for measurements, but the map holds classes. Remove them, or read "
            "it with the option categorical: false."
        )
    return Stack(layers, dimension=stack.dimension)
