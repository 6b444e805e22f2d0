"""Writes coordinates along the frame of a map, and draws meridians and parallels where they bend."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from toolbox.array_types import Floats
from toolbox.plotting.cartography.design import Coordinates
from toolbox.plotting.ticks import propose_subsets, space_ticks
from toolbox.spatial.orientation import find_degree_spans, find_earth, find_north, trace_degree_line
from toolbox.values import Grid

_STEPS = [factor * 10.0**power for power in range(-7, 1) for factor in (1, 2, 5)] + [10, 15, 20, 30, 60]
_OVERHANG = 0.04  # inches


class DegreeLine(NamedTuple):
    label: str
    vertices: Floats


def format_degrees(degrees: float, sides: str, digits: int | None = None) -> str:
    """Format a longitude with the `sides` "WE", or a latitude with "SN"."""
    degrees = round((degrees + 180) % 360 - 180, 8)
    number = f"{abs(degrees):g}" if digits is None else f"{abs(degrees):.{digits}f}"
    return f"{number}°{'' if abs(degrees) in (0, 180) else sides[degrees > 0]}"


class Frame:
    """The coordinates that all panels of a figure share."""

    def __init__(self, grid: Grid, style: Coordinates, inches: tuple[float, float]) -> None:
        self.grid, self.is_labelled = grid, style != "none" and grid.is_placed
        self.lines: list[list[DegreeLine]] = []
        if style == "degrees" and find_earth(grid):
            spans, counts = find_degree_spans(grid), np.clip(np.multiply(inches, 1.6), 3, 7)
            self.lines = [self._trace_lines(spans, axis, counts[axis]) for axis in (0, 1)]

    def _trace_lines(self, spans: tuple[Floats, Floats], axis: int, count: float) -> list[DegreeLine]:
        (low, high), other = spans[axis], spans[1 - axis]
        at = next((i for i, step in enumerate(_STEPS) if (high - low) / step <= count), len(_STEPS) - 1)
        # One label alone would not tell how far a degree reaches. Those near the ends may find no room.
        margin = 0.1 * (high - low)
        while at and (high - margin) // _STEPS[at] - (low + margin) // _STEPS[at] < 2:
            at -= 1
        step = _STEPS[at]
        digits = max(0, -int(np.floor(np.log10(step) + 1e-9)))
        across = other + np.ptp(other) * np.array([-0.05, 0.05] if np.ptp(other) < 300 else [1e-9, -1e-9])
        return [
            DegreeLine(
                format_degrees(degrees, ("WE", "SN")[axis], digits),
                trace_degree_line(self.grid, *((degrees, across), (across, degrees))[axis]),
            )
            for degrees in (step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)).tolist()
        ]

    def draw(self, axes: Axes, has_x: bool, has_y: bool) -> None:
        axes.tick_params(labelbottom=has_x, labelleft=has_y)
        axes.tick_params("y", labelrotation=90)
        if not self.is_labelled:
            axes.set(xticks=[], yticks=[])
            return
        for label in axes.get_yticklabels():
            label.set_verticalalignment("center")
        if not self.lines:
            for axis in (axes.xaxis, axes.yaxis):
                space_ticks(axis, overhang=_OVERHANG)
            return
        # On a grid that is turned by a quarter, it is the parallels that cross the lower edge.
        crossings = [[self._cross_edge(lines, edge) for edge in (0, 1)] for lines in self.lines]
        is_turned = not (crossings[0][0] or crossings[1][1])
        ticks = [crossings[edge ^ is_turned][edge] for edge in (0, 1)]
        for side, own in zip((axes.xaxis, axes.yaxis), ticks, strict=True):
            space_ticks(side, propose_subsets(own), overhang=_OVERHANG)
        if find_north(self.grid) is None:
            self._draw_graticule(axes, {label for own in ticks for label in own.values()})

    def _cross_edge(self, lines: list[DegreeLine], edge: int) -> dict[float, str]:
        """Find where lines cross the lower edge (0) or the left edge (1) of the frame."""
        bounds = self.grid.bounds
        found: dict[float, str] = {}
        for label, vertices in lines:
            along, off = vertices[:, edge], vertices[:, 1 - edge] - bounds[1 - edge]
            off = off - 1e-7 * (bounds[3 - edge] - bounds[1 - edge])  # A line may end on the edge.
            for i in np.flatnonzero(off[:-1] * off[1:] < 0):
                at = along[i] + (along[i + 1] - along[i]) * off[i] / (off[i] - off[i + 1])
                found |= {float(at): label} if bounds[edge] <= at <= bounds[edge + 2] else {}
        return found

    def _draw_graticule(self, axes: Axes, ticked: set[str]) -> None:
        """Draw the lines. Those that reach no labelled edge get their label on the map, if there is room."""
        lines = [line for each in self.lines for line in each]
        graticule = LineCollection(
            [line.vertices for line in lines], colors="0.35", linewidths=0.3, zorder=1.5, gid="graticule"
        )
        axes.add_collection(graticule, autolim=False)
        taken: list[Floats] = []
        axes.apply_aspect()
        frame = axes.bbox.padded(-axes.figure.dpi / 6)
        for label, vertices in reversed(lines):
            places = axes.transData.transform(vertices)
            inside = np.flatnonzero(((places > frame.min) & (places < frame.max)).all(axis=1))
            if label in ticked or not inside.size:
                continue
            at = inside[len(inside) * 11 // 20]
            if all(np.hypot(*(places[at] - other)) > axes.figure.dpi / 3.5 for other in taken):
                taken.append(places[at])
                box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.75, "linewidth": 0}
                x, y = vertices[at]
                axes.text(x, y, label, size="small", ha="center", va="center", bbox=box)
