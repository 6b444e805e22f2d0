"""The keys of a figure: colour bars and legends. Each can say how much room it needs. Lengths are inches."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from toolbox.base import names
from toolbox.plotting.cartography.class_scales import ClassScale
from toolbox.plotting.cartography.content import Content, Scale, name_panel
from toolbox.plotting.cartography.painting import OUTLINE, UNKNOWN_POINT, assign_markers
from toolbox.plotting.cartography.value_scales import RgbScale, ValueScale
from toolbox.plotting.text import POINTS_PER_INCH, measure_height, measure_text, wrap_text
from toolbox.plotting.ticks import propose_even, propose_logarithmic, propose_rooted, space_ticks
from toolbox.values import Support

Entry = tuple[Artist, str]

_HANDLE, _HANDLE_GAP, _COLUMN_GAP = 1.6, 0.5, 1.4  # in font sizes
_LONGEST_LABEL, _LONGEST_BAR, _UPRIGHT_BAR = 26, 30, 18
_MOST_SHARES = 4
_HATCHES = {
    Support.OUTSIDE: ("//////", "outside the area of applicability"),
    Support.REVIEW: (".....", "to review"),
}


class ColourBar(NamedTuple):
    scale: ValueScale
    size: float

    def measure(self, width: float, is_beside: bool) -> float:
        em = self.size / POINTS_PER_INCH
        label = measure_height(wrap_text(self.scale.label, width, self.size), self.size)
        return label + em * (_UPRIGHT_BAR + 1.5 if is_beside else 3.1)

    def draw(self, host: Axes, box: Bbox, is_beside: bool) -> None:
        em, label = self.size / POINTS_PER_INCH, wrap_text(self.scale.label, box.width, self.size)
        inches, top = host.figure.dpi_scale_trans, box.y1 - measure_height(label, self.size)
        if is_beside:
            x, bounds = box.x0, (box.x0, top - (_UPRIGHT_BAR + 0.5) * em, 1.1 * em, _UPRIGHT_BAR * em)
        else:
            x, length = (box.x0 + box.x1) / 2, min(0.8 * box.width, _LONGEST_BAR * em)
            bounds = (x - length / 2, top - em, length, em)
        host.figure.text(x, box.y1, label, transform=inches, ha="left" if is_beside else "center", va="top")
        # In shares of the figure, the bar keeps its place when the figure is saved with other margins.
        shares = Bbox.from_bounds(*bounds).transformed(inches - host.figure.transFigure)
        axes = host.inset_axes(shares.bounds, transform=host.figure.transFigure)
        self.attach(host, not is_beside, 0.1 * box.width, cax=axes)

    def attach(self, host: Axes, is_level: bool, overhang: float = np.inf, **place: Any) -> None:
        scale = self.scale
        bar = host.figure.colorbar(
            ScalarMappable(scale.make_norm(), scale.ramp),
            orientation="horizontal" if is_level else "vertical",
            extend=scale.extend,
            **place,
        )
        propose = {"log": propose_logarithmic, "sqrt": propose_rooted}.get(scale.stretch, propose_even)
        space_ticks(bar.long_axis, propose, is_level, overhang)


class Listing:
    """A legend, in as many columns as fit."""

    def __init__(self, title: str, entries: Sequence[Entry], size: float) -> None:
        self.title, self.entries, self.size = title, entries, size
        self.measure = cache(self._measure)

    def make_legend(self, parent: Any, width: float, columns: int | None = None, **place: Any) -> Legend:
        em = self.size / POINTS_PER_INCH
        room = width - (_HANDLE + _HANDLE_GAP) * em
        labels = [wrap_text(label, min(room, _LONGEST_LABEL * em), self.size) for _, label in self.entries]
        widths = np.array([measure_text(label, self.size) for label in labels]) + width - room

        def fits(count: int) -> bool:
            return bool(
                sum(map(max, np.array_split(widths, count))) + (count - 1) * _COLUMN_GAP * em <= width
            )

        most = max(filter(fits, range(1, len(labels) + 1)), default=1)
        even = -(-len(labels) // -(-len(labels) // most))
        columns = columns or (even if fits(even) else most)
        return Legend(
            parent, [handle for handle, _ in self.entries], labels, ncols=columns,
            title=wrap_text(self.title, width, self.size), frameon=False, fontsize=self.size,
            title_fontsize=self.size, handlelength=_HANDLE, handleheight=1.1, handletextpad=_HANDLE_GAP,
            columnspacing=_COLUMN_GAP, labelspacing=0.35, borderpad=0, borderaxespad=0, **place,
        )  # fmt: skip

    def _measure(self, width: float, is_beside: bool) -> float:
        renderer = FigureCanvasAgg(figure := Figure((1, 1), 200)).get_renderer()
        height = self.make_legend(figure, width, loc="center").get_window_extent(renderer).height / figure.dpi
        return float(height + 0.9 * self.size / POINTS_PER_INCH)

    def draw(self, host: Axes, box: Bbox, is_beside: bool) -> None:
        figure = host.figure
        legend = self.make_legend(
            figure,
            box.width,
            loc="upper left" if is_beside else "upper center",
            alignment="left" if is_beside else "center",
            bbox_to_anchor=box,
            bbox_transform=figure.dpi_scale_trans,
        )
        figure.legends.append(legend)


Key = ColourBar | Listing


def _make_swatch(colour: Any, **style: Any) -> Patch:
    return Patch(facecolor=colour, edgecolor="0.15", linewidth=0.4, **style)


def _make_dot(colour: str, marker: str = "o") -> Line2D:
    return Line2D([], [], linestyle="none", marker=marker, mfc=colour, mec="black", mew=0.5, markersize=4.5)


def make_key(scale: Scale, size: float, is_of_points: bool = False) -> Key:
    entries: list[Entry]
    if isinstance(scale, RgbScale):
        channels = zip(("red", "green", "blue"), scale.describe(), strict=True)
        return Listing("", [(_make_swatch(colour), f"{colour}: {text}") for colour, text in channels], size)
    if isinstance(scale, ClassScale):
        markers, palette = assign_markers(scale), scale.palette
        entries = [
            (
                _make_dot(palette[c], markers[c]) if is_of_points else _make_swatch(palette[c]),
                scale.legend.class_name(c),
            )
            for c in scale.listed
        ]
        entries += [(Patch(visible=False), scale.omitted)] if scale.omitted else []
    elif scale.only is not None:
        entries = [(_make_swatch(scale.ramp(0.0)), f"{value:,.6g}") for value in scale.only]
    else:
        return ColourBar(scale, size)
    return Listing(scale.label, entries or [(_make_swatch("white"), "no data")], size)


def _tell_shares(content: Content, state: int) -> str:
    """Give the share of the area in a state. If a few panels differ in it, each has its letter."""
    shares = {
        name_panel(i): names.format_percent(panel.states.shares[state])
        for i, panel in enumerate(content.panels)
        if panel.states and panel.states.shares
    }
    if len(distinct := set(shares.values())) == 1:
        return f" ({distinct.pop()})"
    is_told = content.design.is_lettered and 0 < len(shares) <= _MOST_SHARES
    return f" ({', '.join(f'{letter}: {share}' for letter, share in shares.items())})" if is_told else ""


def list_marks(content: Content) -> list[Entry]:
    """List the entries for what lies on top of the cells: hatching, points and outlines."""
    design, points, entries = content.design, content.points, list[Entry]()
    hatched = list(dict.fromkeys(panel.states for panel in content.panels if panel.states))
    for state, (hatch, label) in _HATCHES.items():
        if hatched and (state == Support.OUTSIDE or any(state in each.codes for each in hatched)):
            entries.append((_make_swatch("white", hatch=hatch), label + _tell_shares(content, state)))
    for grey in dict.fromkeys(panel.gap_colour for panel in content.panels if panel.gap_colour):
        entries.append((_make_swatch(grey), "no data"))
    if points and (not content.point_scale or content.point_scale is content.panels[0].scale):
        label = design.points_label or (f"{points.column} at points" if points.column else "points")
        entries.append((_make_dot("white"), label))
    if points and points.values is not None and np.ma.is_masked(points.values):
        cross = Line2D([], [], linestyle="none", markersize=4, markeredgewidth=0.6, **UNKNOWN_POINT)
        entries.append((cross, f"no value of {points.column}"))
    if content.outlines and design.outlines_label:
        entries.append((Line2D([], [], **OUTLINE), design.outlines_label))
    return entries
