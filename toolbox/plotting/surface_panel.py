"""Draws a panel of heights over two axes, with its series as dots on top."""

import numpy as np
from matplotlib.axes import Axes

from toolbox.plotting.ticks import space_ticks
from toolbox.values.table.charts import Panel

_LEAST_FOR_CONTOURS, _MOST_LETTERS = 10, 40


def draw_surface(axes: Axes, panel: Panel) -> None:
    assert panel.surface
    surface, heights = panel.surface, np.ma.masked_invalid(panel.surface.heights)
    x, y = (np.arange(len(v)) if isinstance(v[0], str) else np.array(v) for v in (surface.x, surface.y))
    mesh = axes.pcolormesh(_find_edges(x), _find_edges(y), heights, cmap="viridis", rasterized=True)
    space_ticks(axes.figure.colorbar(mesh, ax=axes, label=surface.label).long_axis, is_along=False)
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    has_levels = isinstance(surface.x[0], str) or isinstance(surface.y[0], str)
    if not has_levels and min(heights.shape) >= _LEAST_FOR_CONTOURS and heights.max() > heights.min():
        axes.contour(x, y, heights, 6, colors="white", linewidths=0.5, alpha=0.5, linestyles="solid")
    for series in panel.series:
        size = 14 if len(series.x) < 300 else 6
        axes.scatter(series.x, series.y, size, "white", edgecolors="0.1", linewidths=0.4, zorder=3)
    if isinstance(surface.x[0], str):
        labels = [*map(str, surface.x)]
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(x, labels, minor=False, **slant if len("  ".join(labels)) > _MOST_LETTERS else {})
    if isinstance(surface.y[0], str):
        axes.set_yticks(y, [*map(str, surface.y)])
    axes.set(**limits)


def _find_edges(centres: np.ndarray) -> np.ndarray:
    steps = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.concatenate([centres[:1] - steps[0], centres[:-1] + steps, centres[-1:] + steps[-1]])
