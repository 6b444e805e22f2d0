"""Draws a table's chart with matplotlib."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toolbox.errors import ToolboxError
from toolbox.plotting.class_panels import MOST_ROWS, draw_intervals, draw_matrix, list_rows, measure_panel
from toolbox.plotting.maps import arrange_panels
from toolbox.plotting.surface_panel import draw_surface
from toolbox.plotting.text import keep_text_plain
from toolbox.values.table.charts import Chart, Panel, tell_subset

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
_MARKERS = "os^Dv"
_MOST_PANELS, _MOST_BARS, _MOST_IN_LEGEND = 12, 30, 12
_MOST_INSIDE = 4  # A longer legend would hide some of the data.
_NOTE: dict[str, Any] = {"fontsize": "small", "color": "0.35"}


def draw(chart: Chart, new_figure: Callable[..., Figure] = Figure) -> Figure:
    filled = [panel for panel in chart.panels if panel.series]
    panels = filled[:_MOST_PANELS]
    rows, columns = arrange_panels(len(panels))
    bars = (
        min(_MOST_BARS, max(len(panel.series[0].x) for panel in panels)) if panels[0].style == "ranked" else 0
    )
    tall = 1.3 + 0.3 * bars if bars else 5.0 if panels[0].style == "places" else 3.8
    wide = 4.6
    if panels[0].style in ("intervals", "matrix"):
        wide, tall = np.max([measure_panel(panel) for panel in panels], axis=0)
    with keep_text_plain():
        figure = new_figure(figsize=(1.2 + wide * columns, tall * rows), layout="constrained")
        for i, panel in enumerate(panels):
            _draw_panel(figure.add_subplot(rows, columns, i + 1), panel)
        if note := tell_subset(len(panels), len(filled), "panels", "first"):
            figure.supxlabel(note, **_NOTE)
    return figure


def draw_on(chart: Chart, each: Sequence[Axes]) -> None:
    panels = [panel for panel in chart.panels if panel.series]
    if len(panels) != len(each):
        raise ToolboxError(
            f"ax has {len(each)} axes, but this chart needs {len(panels)}, one for each panel."
        )
    with keep_text_plain():
        for axes, panel in zip(each, panels, strict=True):
            _draw_panel(axes, panel)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    _DRAWERS.get(panel.style, _draw_series)(axes, panel)
    if notes := "\n".join(filter(None, [panel.note, _tell_what_is_left_out(panel)])):
        style = {"ha": "center", "va": "top", "annotation_clip": False, **_NOTE}
        axes.annotate(notes, (0.5, 0), (0, -4), axes.xaxis.label, "offset points", **style)


def _tell_what_is_left_out(panel: Panel) -> str:
    if panel.style == "ranked":
        return tell_subset(_MOST_BARS, len(panel.series[0].x), "bars", "highest")
    if panel.style in ("matrix", "intervals"):
        columns = len(panel.series[0].x) if panel.style == "matrix" else 0
        return tell_subset(MOST_ROWS, max(len(list_rows(panel)), columns), "classes", "first")
    named = sum(bool(series.name) for series in panel.series)
    return f"{named:,} series are too many for a legend." if named > _MOST_IN_LEGEND else ""


def _draw_ranked(axes: Axes, panel: Panel) -> None:
    (series,) = panel.series
    order = np.argsort(np.nan_to_num(series.y, nan=-np.inf), kind="stable")[-_MOST_BARS:]
    spread = None if series.spread is None else np.take(series.spread, order)
    axes.barh(range(len(order)), np.take(series.y, order), 0.7, xerr=spread, color=_COLOURS[5], capsize=3)
    axes.set_yticks(range(len(order)), [str(series.x[i]) for i in order])
    axes.axvline(0, color="0.2", linewidth=0.8)
    axes.grid(axis="x", color="0.9")


_DRAWERS: dict[str, Callable[[Axes, Panel], None]] = {
    "ranked": _draw_ranked,
    "matrix": draw_matrix,
    "surface": draw_surface,
    "intervals": partial(draw_intervals, colours=_COLOURS, markers=_MARKERS),
}


def _draw_series(axes: Axes, panel: Panel) -> None:
    for series, colour, marker in zip(panel.series, cycle(_COLOURS), cycle(_MARKERS)):
        dots = {"marker": marker, "linestyle": "none"}
        look: dict[str, object] = {
            "lines": {"marker": marker if len(series.x) <= 25 else "", "markersize": 4},
            "steps": {"drawstyle": "steps-post"},
            "dots": dots | {"markersize": 6 if len(series.x) < 50 else 2.5},
            "places": dots | {"markersize": 4 if len(series.x) < 300 else 1.5},
        }[series.style or panel.style]  # type: ignore[assignment]
        axes.plot(series.x, series.y, color=colour, label=series.name, **look)  # type: ignore[arg-type]
        if series.spread:
            axes.errorbar(series.x, series.y, series.spread, fmt="none", ecolor=colour, alpha=0.5)
    if panel.rug:
        along = axes.get_xaxis_transform()
        limits = axes.get_xlim()
        axes.vlines(panel.rug, 0, 0.04, transform=along, color="0.1", alpha=0.35, linewidth=0.8)
        axes.set_xlim(limits)
        axes.margins(y=0.12)
    for name, x in panel.marks.items():
        axes.axvline(x, color="0.4", linestyle="--", linewidth=1, label=name)
    if panel.diagonal:
        axes.plot(panel.diagonal, panel.diagonal, color="0.3", linewidth=1)
    if panel.is_logarithmic:
        ticks, ends = [0, 0.001, 0.01, 0.1, 1], (-2e-4, 1.2)
        for scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
            scale("symlog", linthresh=0.001, linscale=0.4)
            axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set(xlim=ends, ylim=ends)
    if panel.from_zero:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    if panel.style == "places":
        axes.set_aspect("equal", "datalim")
    labels = [x for x in panel.series[0].x if isinstance(x, str)]
    if sum(max(map(len, label.split("\n"))) + 1 for label in labels) > 50:
        slanted = [label.replace("\n", " ") for label in labels]
        axes.set_xticks(labels, slanted, rotation=45, ha="right", rotation_mode="anchor")
    axes.grid(color="0.9")
    named = sum(bool(series.name) for series in panel.series)
    if named + len(panel.marks) > 1 and named <= _MOST_IN_LEGEND:
        place: dict[str, Any] = (
            {"loc": "upper left", "bbox_to_anchor": (1, 1)} if named > _MOST_INSIDE else {}
        )
        axes.legend(frameon=panel.style == "places" and not place, fontsize="small", **place)
