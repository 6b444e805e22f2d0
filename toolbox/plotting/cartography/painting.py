"""Paints one panel on matplotlib's axes, in the coordinates of the map."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D

from toolbox.plotting.cartography.class_scales import ClassScale
from toolbox.plotting.cartography.content import Content, MapPanel
from toolbox.plotting.cartography.samples import Sample
from toolbox.plotting.cartography.value_scales import RgbScale
from toolbox.spatial.orientation import find_aspect
from toolbox.values import Grid, Support

OUTLINE: dict[str, Any] = {
    "color": "black",
    "linewidth": 0.6,
    "path_effects": [withStroke(linewidth=1.4, foreground="white")],
}
POINT: dict[str, Any] = {"facecolor": "white", "edgecolor": "black"}
UNKNOWN_POINT: dict[str, Any] = {"marker": "x", "color": "black"}

_MARKERS = "o^sDvP<>ph"
_MOST_AS_SHAPES = 20_000  # More points or lines become pixels, so that a PDF still opens.
_HATCH_DPI, _HATCHES_PER_INCH, _MOST_HATCH_PIXELS = 300, 17, 5e6
_CLEAR, _DARK, _LIGHT, _EDGE = range(4)
_INKS = np.array([[0, 0, 0, 0], [20, 20, 20, 255], [255, 255, 255, 210], [20, 20, 20, 150]], np.uint8)


def paint_panel(axes: Axes, content: Content, panel: MapPanel) -> None:
    grid, first = content.grid, panel.samples[0]
    if isinstance(panel.scale, RgbScale):
        _show_cells(axes, grid, first.step, panel.scale.mix([sample.cells for sample in panel.samples]), {})
    else:
        _show_cells(axes, grid, first.step, *panel.scale.prepare(first.cells))
    west, south, east, north = grid.bounds
    axes.set(xlim=(west, east), ylim=(south, north) if grid.is_placed else (north, south))
    axes.set_aspect(find_aspect(grid))
    if panel.gap_colour:
        axes.set_facecolor(panel.gap_colour)
    if panel.states:
        _hatch(axes, grid, panel.states, min(content.design.dpi, _HATCH_DPI))
    if content.outlines:
        lines = LineCollection(content.outlines, gid="outlines", zorder=2, **OUTLINE)
        lines.set_rasterized(len(content.outlines) > _MOST_AS_SHAPES)
        axes.add_collection(lines, autolim=False)
    if content.points:
        _draw_points(axes, content)


def _show_cells(axes: Axes, grid: Grid, step: int, image: Any, style: dict[str, Any]) -> None:
    rows, columns = np.multiply(image.shape[:2], step)
    # With "none", a PDF would hold one pixel for each cell, which many viewers blur.
    style = style | {"interpolation": "nearest", "origin": "upper", "gid": "cells"}
    if grid.is_rotated:
        to_map = Affine2D(np.reshape(tuple(grid.transform), (3, 3)))
        axes.imshow(image, extent=(0, columns, rows, 0), transform=to_map + axes.transData, **style)
    else:
        (left, right), (top, bottom) = grid.coordinates([0, rows], [0, columns])
        axes.imshow(image, extent=(left, right, bottom, top), **style)


def _measure_inches(axes: Axes) -> Any:
    axes.apply_aspect()
    return np.array(axes.bbox.size) / axes.figure.dpi


def _hatch(axes: Axes, grid: Grid, states: Sample, dpi: float) -> None:
    """Hatch what is outside, and dot what needs review. The colours between the marks stay as they are.

    The marks are pixels, as the outlines of scattered cells would make a file of any size. Each dark mark
    has a light side, so that it shows on any colour. An edge shows the patches that fall between two lines.
    """
    if not (states.cells.filled(0) >= Support.REVIEW).any():
        return
    inches = _measure_inches(axes)
    dpi = min(max(dpi, 200), (_MOST_HATCH_PIXELS / inches.prod()) ** 0.5)
    width, height = np.maximum(inches * dpi, 1).astype(int)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    i, j = np.ogrid[:height, :width]
    at = grid.positions(left + (j + 0.5) * (right - left) / width, top + (i + 0.5) * (bottom - top) / height)
    rows, columns = (
        (np.floor(each / states.step).clip(-1, size) + 1).astype(np.int32)
        for each, size in zip(at, states.cells.shape, strict=True)
    )
    found = np.pad(states.cells.filled(0), 1)[rows, columns]
    lines, dots = _make_patterns(max(8, round(dpi / _HATCHES_PER_INCH)), found.shape)
    is_outside = found == Support.OUTSIDE
    marks = lines * is_outside + dots * (found == Support.REVIEW)
    around = np.pad(is_outside, 1, constant_values=True)
    is_inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    marks[is_outside & ~is_inner & (marks != _DARK)] = _EDGE
    style: dict[str, Any] = {"interpolation": "auto", "origin": "upper", "aspect": axes.get_aspect()}
    axes.imshow(_INKS[marks], extent=(left, right, bottom, top), gid="support", **style)


def _make_patterns(period: int, shape: tuple[int, ...]) -> list[Any]:
    i, j = np.ogrid[:period, :period]
    along, thickness = (i + j) % period, max(1, round(period / 7))
    lines = np.select([along < thickness, along < 2 * thickness], [_DARK, _LIGHT], _CLEAR)
    radius = np.hypot(*(np.minimum(k % (period / 2), -k % (period / 2)) for k in (i, j))) / period
    dots = np.select([radius < 0.09, radius < 0.14], [_DARK, _LIGHT], _CLEAR)
    repeats = -(-shape[0] // period), -(-shape[1] // period)
    return [np.tile(tile.astype(np.uint8), repeats)[: shape[0], : shape[1]] for tile in (lines, dots)]


def assign_markers(scale: ClassScale) -> dict[float, str]:
    """Give classes of points different shapes too, so that they can be told apart in grey."""
    return dict(zip(scale.palette, cycle(_MARKERS)))


def _draw_points(axes: Axes, content: Content) -> None:
    points, scale = content.points, content.point_scale
    assert points
    count = points.xy.shape[1]
    # Together the points cover at most about a twentieth of the map.
    size = float(np.clip(0.05 * _measure_inches(axes).prod() * 72**2 / max(count, 1), 0.5, 18))
    style: dict[str, Any] = {"s": size, "linewidth": size**0.5 / 8, "zorder": 3, "gid": "points"}
    style["rasterized"] = count > _MOST_AS_SHAPES
    x, y = points.xy
    if scale is None or points.values is None:
        axes.scatter(x, y, **POINT, **style)
        return
    is_known = ~np.ma.getmaskarray(points.values)
    if not is_known.all():
        axes.scatter(x[~is_known], y[~is_known], **UNKNOWN_POINT, **style)
    x, y, values = x[is_known], y[is_known], points.values[is_known]
    colours, keywords = scale.prepare(values)
    style["edgecolor"] = "black"
    if count <= _MOST_AS_SHAPES // 10:
        style["path_effects"] = [withStroke(linewidth=2.6 * style["linewidth"], foreground="white")]
    if not isinstance(scale, ClassScale):
        axes.scatter(x, y, c=colours, **keywords, **style)
        return
    markers = np.array(list(assign_markers(scale).values()))[
        np.searchsorted(list(scale.palette), values.data)
    ]
    for marker in dict.fromkeys(markers.tolist()):
        own = markers == marker
        axes.scatter(x[own], y[own], c=colours[own] / 255, marker=marker, **style)
