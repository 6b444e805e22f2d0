"""Draws the panels that have a row for each class: a matrix, and estimates with their intervals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from toolbox.base import names
from toolbox.values.table.charts import Panel

MOST_ROWS = 40
_LETTER_INCHES = 0.075


def list_rows(panel: Panel) -> list[str]:
    if panel.style == "matrix":
        return [series.name for series in panel.series]
    return list(dict.fromkeys(str(x) for series in panel.series for x in series.x))


def measure_panel(panel: Panel) -> tuple[float, float]:
    """Find the width and the height that a panel needs, in inches."""
    rows = list_rows(panel)[:MOST_ROWS]
    margin = _LETTER_INCHES * max(map(len, rows), default=0)
    if panel.style == "matrix":
        columns = min(len(panel.series[0].x), MOST_ROWS)
        return 1.5 + margin + 0.55 * columns, 1.7 + 0.7 * margin + 0.45 * len(rows)
    return 4.6 + margin, 1.6 + len(rows) * (0.2 + 0.1 * len(panel.series))


def draw_matrix(axes: Axes, panel: Panel) -> None:
    cells = np.array([series.y for series in panel.series])[:MOST_ROWS, :MOST_ROWS]
    # The root keeps the errors visible beside a large diagonal.
    scale = PowerNorm(0.5, 0, np.nan_to_num(cells).max() or 1)
    axes.imshow(cells, cmap="Blues", norm=scale, aspect="auto")
    for (row, column), value in np.ndenumerate(cells):
        colour = "white" if scale(value) > 0.6 else "0.1" if value else "0.55"
        text = f"{value:,.0f}" if (cells % 1 == 0).all() or not value else f"{value:.2f}"
        axes.text(column, row, text, color=colour, ha="center", va="center", fontsize="small")
    columns = [str(x) for x in panel.series[0].x[:MOST_ROWS]]
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, columns)) > 5 else {}
    axes.set_xticks(range(len(columns)), columns, minor=False, **slant)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    _label_rows(axes, panel)


def draw_intervals(axes: Axes, panel: Panel, colours: tuple[str, ...], markers: str) -> None:
    rows = {name: position for position, name in enumerate(list_rows(panel))}
    shifts = 0.24 * (np.arange(len(panel.series)) - (len(panel.series) - 1) / 2)
    for series, shift, colour, marker in zip(panel.series, shifts, colours, markers, strict=False):
        at = np.array([rows[str(x)] for x in series.x]) + shift
        if series.lower and series.upper:
            axes.hlines(at, series.lower, series.upper, color=colour, linewidth=1.5)
        axes.plot(series.y, at, marker, color=colour, markersize=4.5, label=series.name)
    for row in range(1, min(len(rows), MOST_ROWS), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.965", linewidth=0, zorder=0)
    if panel.limits:
        axes.update_datalim([(limit, 0) for limit in panel.limits])
    if panel.from_zero:
        axes.set_xlim(left=-0.015 * axes.get_xlim()[1])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: names.format_number(value))
    axes.grid(axis="x", color="0.9")
    _label_rows(axes, panel)
    if len(panel.series) > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")
        axes.set_title(axes.get_title(), pad=26)


def _label_rows(axes: Axes, panel: Panel) -> None:
    shown = list_rows(panel)[:MOST_ROWS]
    axes.set_yticks(range(len(shown)), shown)
    axes.set_ylim(len(shown) - 0.5, -0.5)
