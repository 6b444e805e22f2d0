"""Finds the arrangement of panels and keys in which the maps are largest. Lengths are in inches.

matplotlib's own layouts cannot derive a figure's height from maps of a fixed shape, nor wrap a legend.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolbox.errors import ToolboxError
from toolbox.plotting.cartography.design import MM_PER_INCH, Design
from toolbox.plotting.cartography.keys import Key
from toolbox.plotting.text import POINTS_PER_INCH, measure_height, wrap_text

MARGIN = 0.06
_SMALLEST_MAP, _MOST_ACROSS = 0.5, 8
_SIDE, _NARROWEST_CELL = 15, 11  # in font sizes
_TALLEST = 1.05  # The panels of a figure without a stated height take at most this, times its width.


class Needs(NamedTuple):
    """What a figure must find room for."""

    shape: float
    """The height of a map divided by its width."""
    titles: Sequence[str]
    own_keys: Sequence[Key | None]
    """The key below each panel."""
    shared_keys: Sequence[Key]
    ticks: float
    """The room for coordinates, at the left and below."""
    head: float
    furniture: float
    foot: float


@dataclass(frozen=True)
class Layout:
    across: int
    is_beside: bool
    """Whether the shared keys stand beside the panels, and not below them."""
    height: float
    left: float
    top: float
    cell_width: float
    """The room of a panel with its title and its key. The map may be narrower."""
    map_width: float
    gap: float
    title_height: float
    row_height: float
    keys_width: float
    keys_height: float


def lay_out(needs: Needs, design: Design) -> Layout:
    count = len(needs.titles)
    choices = (
        [min(design.panels_across, count)] if design.panels_across else range(1, min(count, _MOST_ACROSS) + 1)
    )
    sides = (False, True) if needs.shared_keys else (False,)
    layouts = [_arrange(needs, design, across, is_beside) for across in choices for is_beside in sides]

    def rate(layout: Layout) -> float:
        """Prefer large maps that fill the page, and full rows of them."""
        rows = -(-count // layout.across)
        return float(layout.map_width**2.5 / layout.height * (count / (rows * layout.across)))

    usable = [each for each in layouts if each.map_width * max(1, needs.shape) >= _SMALLEST_MAP]
    if not usable:
        raise ToolboxError(
            "the maps and their legend do not fit a figure of this size. Raise width or height, which are in "
            "millimetres, lower font_size, or choose fewer layers."
        )
    return max(usable, key=rate)


def _arrange(needs: Needs, design: Design, across: int, is_beside: bool) -> Layout:
    size, width = design.font_size, design.width / MM_PER_INCH
    em, rows = size / POINTS_PER_INCH, -(-len(needs.titles) // across)
    keys_width = _SIDE * em if is_beside else width - 2 * MARGIN
    keys = sum(key.measure(keys_width, is_beside) for key in needs.shared_keys)
    gap, side = em, keys_width + 1.5 * em if is_beside else 0
    widest = (width - 2 * MARGIN - needs.ticks - side - (across - 1) * gap) / across
    narrowest = min(max(widest, em), _NARROWEST_CELL * em)
    around = 2 * MARGIN + needs.head + needs.furniture + needs.foot + (0 if is_beside else keys)
    room = design.height / MM_PER_INCH - around if design.height else _TALLEST * width

    def measure_row(cell_width: float) -> tuple[float, float]:
        title = max(measure_height(wrap_text(text, cell_width, size), size) for text in needs.titles)
        below = max((key.measure(cell_width, False) for key in needs.own_keys if key), default=0)
        return title, title + (below + needs.ticks + gap / 3 if below else gap / 2)

    last_ticks = 0 if any(needs.own_keys) else needs.ticks
    cell_width = max(widest, em)
    for _ in range(3):  # A narrower panel needs more lines for its title and its key.
        title, extra = measure_row(cell_width)
        for_maps = room - last_ticks - rows * extra if design.height else room
        map_width = min(widest, cell_width, for_maps / rows / needs.shape)
        measured, cell_width = cell_width, max(map_width, narrowest)
        if cell_width == measured:
            break
    row_height = map_width * needs.shape + extra
    keys += title if is_beside else 0
    used = max(rows * row_height + last_ticks, keys if is_beside else 0)
    if design.height and used > room + 1e-9:
        map_width = 0
    spare = room - used if design.height else 0
    left = MARGIN + needs.ticks + across * (widest - measured) / 2
    top = MARGIN + needs.head + spare / 2
    height = around + used + spare
    return Layout(
        across, is_beside, height, left, top, measured, map_width, gap, title, row_height, keys_width, keys
    )
