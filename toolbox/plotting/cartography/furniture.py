"""The scale bar and the north arrow. Both stand below the map where they can, so that they hide nothing."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrow
from matplotlib.transforms import Affine2D, Bbox
from matplotlib_scalebar.scalebar import ScaleBar

from toolbox.plotting.cartography.coordinates import format_degrees
from toolbox.plotting.cartography.design import Design
from toolbox.plotting.text import POINTS_PER_INCH
from toolbox.spatial.orientation import find_earth, find_north, has_one_north, measure_scale
from toolbox.values import Grid

_BAR, _ARROW = 11, 1.3  # The longest bar, and half the arrow with its letter, in font sizes.


class Furniture:
    def __init__(self, grid: Grid, design: Design) -> None:
        self.grid, self.size, self.em = grid, design.font_size, design.font_size / POINTS_PER_INCH
        self.scale = measure_scale(grid) if design.scale_bar else None
        self.has_arrow = design.north_arrow and find_earth(grid) is not None
        self.is_arrow_below = self.has_arrow and has_one_north(grid)
        self.height = (2 * _ARROW + 0.4) * self.em if self.scale or self.is_arrow_below else 0.0

    def draw(self, axes: Axes, strip: Bbox) -> None:
        """Draw both for the map in these axes. The `strip` is their room below it, in inches."""
        if self.scale:
            self._draw_scale_bar(axes, strip)
        west, south, east, north = self.grid.bounds
        if self.is_arrow_below:
            (angle,) = find_north(self.grid, (west + east) / 2, (south + north) / 2)
            self._draw_arrow(axes, strip.x1 - _ARROW * self.em, (strip.y0 + strip.y1) / 2, angle)
        elif self.has_arrow:
            self._draw_arrow_on_map(axes)

    def _draw_scale_bar(self, axes: Axes, strip: Bbox) -> None:
        assert self.scale
        inches, (west, _, east, _) = axes.figure.dpi_scale_trans, self.grid.bounds
        width, height = axes.bbox.size / axes.figure.dpi
        longest = min(_BAR * self.em, 0.35 * strip.width) / width * (east - west) * self.scale.metres
        power = 10 ** np.floor(np.log10(longest))
        metres = max(factor * power for factor in (1, 2, 5) if factor * power <= longest * (1 + 1e-9))
        text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
        if self.scale.latitude is not None:
            text += (
                f" at {format_degrees(self.scale.latitude, 'SN')}"
                if self.scale.latitude
                else " at the equator"
            )
        elif self.scale.is_central:
            text += " across the centre"
        bar = ScaleBar(
            self.scale.metres, fixed_value=metres, fixed_units="m", scale_formatter=lambda *_: text,
            location="center left", scale_loc="right", width_fraction=min(1, 0.3 * self.em / height),
            frameon=False, pad=0, border_pad=0, sep=4, font_properties={"size": self.size}, color="black",
            rotation="horizontal-only", bbox_to_anchor=strip, bbox_transform=inches,
        )  # fmt: skip
        axes.add_artist(bar).set(clip_on=False, in_layout=False)

    def _draw_arrow_on_map(self, axes: Axes) -> None:
        """Where north differs from place to place, the arrow stands in a corner and is true for that spot."""
        inches = axes.figure.dpi_scale_trans
        box = axes.bbox.transformed(inches.inverted())
        if min(box.size) < 8 * _ARROW * self.em:
            return
        for corner in box.padded(-1.5 * _ARROW * self.em).corners()[::-1]:
            (angle,) = find_north(self.grid, *(inches - axes.transData).transform(corner))
            if np.isfinite(angle):
                disc = Circle(corner, 1.2 * _ARROW * self.em, color="white", alpha=0.8, linewidth=0, zorder=4)
                axes.add_artist(disc).set_transform(inches)
                self._draw_arrow(axes, *corner, angle)
                return

    def _draw_arrow(self, axes: Axes, x: float, y: float, angle: float) -> None:
        place = (
            Affine2D().scale(_ARROW * self.em).rotate(-angle).translate(x, y) + axes.figure.dpi_scale_trans
        )
        style = {"transform": place, "clip_on": False, "zorder": 5, "color": "black"}
        arrow = FancyArrow(
            0, -1, 0, 1.2, width=0.07, head_width=0.55, head_length=0.7, overhang=0.25,
            length_includes_head=True, linewidth=0, gid="north", **style,
        )  # fmt: skip
        axes.add_artist(arrow)
        axes.text(0, 0.62, "N", ha="center", va="center_baseline", **style)
