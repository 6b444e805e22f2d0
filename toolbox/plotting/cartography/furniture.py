"""The scale bar and the north arrow. Both stand below the map, so that they hide nothing."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrow
from matplotlib.transforms import Affine2D, Bbox
from matplotlib_scalebar.scalebar import ScaleBar

from toolbox.plotting.cartography.coordinates import format_degrees
from toolbox.plotting.cartography.design import Design
from toolbox.plotting.text import POINTS_PER_INCH, measure_text
from toolbox.spatial.orientation import GroundScale, find_north, measure_scale
from toolbox.values import Grid

_BAR, _ARROW, _NARROWEST = 11, 1.3, 22  # The longest bar, half the arrow, and their strip, in font sizes.


class Furniture:
    def __init__(self, grid: Grid, design: Design) -> None:
        self.grid, self.size, self.em = grid, design.font_size, design.font_size / POINTS_PER_INCH
        self.scale = measure_scale(grid) if design.scale_bar else None
        self.north = find_north(grid) if design.north_arrow else None
        self.height = (2 * _ARROW + 0.8) * self.em if self.scale or self.north is not None else 0.0
        self.least_width = _NARROWEST * self.em

    def draw(self, axes: Axes, strip: Bbox) -> None:
        """Draw both for the map in these axes. The `strip` is their room below it, in inches."""
        if self.scale:
            self._draw_scale_bar(axes, strip, self.scale)
        if self.north is not None:
            self._draw_arrow(axes, strip.x1 - _ARROW * self.em, (strip.y0 + strip.y1) / 2, self.north)

    def _draw_scale_bar(self, axes: Axes, strip: Bbox, scale: GroundScale) -> None:
        inches, (west, _, east, _) = axes.figure.dpi_scale_trans, self.grid.bounds
        width, height = np.divide(axes.bbox.size, axes.figure.dpi)
        longest = min(_BAR * self.em, 0.35 * strip.width)
        metres = _round_down(longest / width * (east - west) * scale.metres)
        parts = [f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m", *_tell_where(scale)]
        is_short = longest + measure_text(" ".join(parts), self.size) + 3 * _ARROW * self.em < strip.width
        text = (" " if is_short else "\n").join(parts)
        bar = ScaleBar(
            scale.metres, fixed_value=metres, fixed_units="m", scale_formatter=lambda *_: text,
            location="center left", scale_loc="right", width_fraction=min(1, 0.3 * self.em / height),
            frameon=False, pad=0, border_pad=0, sep=4, font_properties={"size": self.size}, color="black",
            rotation="horizontal-only", bbox_to_anchor=strip, bbox_transform=inches,
        )  # fmt: skip
        axes.add_artist(bar).set(clip_on=False, in_layout=False)

    def _draw_arrow(self, axes: Axes, x: float, y: float, angle: float) -> None:
        place = Affine2D().scale(_ARROW * self.em).rotate(-angle).translate(x, y)
        style: dict[str, Any] = {
            "transform": place + axes.figure.dpi_scale_trans,
            "clip_on": False,
            "color": "black",
        }
        arrow = FancyArrow(
            0, -1, 0, 1.2, width=0.07, head_width=0.55, head_length=0.7, overhang=0.25,
            length_includes_head=True, linewidth=0, gid="north", **style,
        )  # fmt: skip
        axes.add_artist(arrow)
        axes.text(0, 0.62, "N", ha="center", va="center_baseline", **style)


def _round_down(length: float) -> float:
    power = 10 ** np.floor(np.log10(length))
    return float(max(factor * power for factor in (1, 2, 5) if factor * power <= length * (1 + 1e-9)))


def _tell_where(scale: GroundScale) -> list[str]:
    """Say where a scale holds, unless that is everywhere."""
    if scale.latitude is None:
        return ["across the centre"] if scale.is_central else []
    return [f"at {format_degrees(scale.latitude, 'SN')}" if scale.latitude else "at the equator"]
