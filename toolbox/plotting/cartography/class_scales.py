"""Chooses the colours of classes, and the classes that a legend lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.plotting.cartography.design import Colours
from toolbox.plotting.cartography.samples import MOST_CODES, Sample, list_finite
from toolbox.values import Category, Cells
from toolbox.values.raster.description import Description
from toolbox.values.raster.palette import assign_colours, set_colours

_FEW, _MOST_IN_LEGEND, _QUALITATIVE = 8, 60, 20
_TRUTH = {0: Category("false"), 1: Category("true")}


@dataclass(frozen=True, eq=False)
class ClassScale:
    label: str
    legend: Description
    palette: Mapping[float, str]
    """The colour of each code, in ascending order."""
    listed: Sequence[float]
    omitted: str = ""
    """What the legend says about the classes for which it has no room."""

    def list_colours(self) -> Any:
        return to_rgba_array(list(self.palette.values()))

    def prepare(self, cells: Cells) -> tuple[Any, dict[str, Any]]:
        """Give the array and the keywords with which matplotlib paints the cells."""
        table = (255 * to_rgba_array([*self.palette.values(), "none"])).round().astype(np.uint8)
        positions = np.searchsorted(list(self.palette), cells.data)
        positions[np.ma.getmaskarray(cells)] = -1
        return table[positions], {}


def choose_class_scale(
    legend: Description, samples: Sequence[Sample], label: str, colours: Colours | None
) -> ClassScale:
    if legend.holds == "truth" and not legend.categories:
        legend = Description(categories=_TRUTH)
    found = {code for sample in samples for code in sample.codes}
    is_partial = any(len(sample.codes) == MOST_CODES for sample in samples)
    for sample in samples if is_partial else ():
        found.update(np.unique(list_finite(sample.cells)).tolist())
    # A short legend is shown whole, so that figures of several places or years have the same one.
    listed = sorted(found | set(legend.categories) if len(legend.categories) <= _FEW else found)
    if isinstance(colours, Mapping):
        legend = set_colours(Description(**legend.facts()), colours)
    known = assign_colours(legend, found)
    palette: dict[float, str] = {code: known[int(code)] for code in listed}
    if any(code % 1 for code in listed):  # Such classes have no colours of their own.
        palette = dict(zip(listed, assign_colours(Description(), range(len(listed))).values(), strict=True))
    if colours and not isinstance(colours, Mapping):
        palette = dict(zip(listed, _spread_colours(colours, len(listed)), strict=True))
    scale = ClassScale(label, legend, palette, listed[:_MOST_IN_LEGEND])
    if (more := len(listed) - _MOST_IN_LEGEND) > 0:
        return replace(scale, omitted=f"and {'at least ' if is_partial else ''}{more:,} more")
    return scale


def _spread_colours(colours: str | Sequence[str], count: int) -> Sequence[str]:
    if isinstance(colours, str):
        ramp = colormaps[colours]
        is_list = count <= ramp.N <= _QUALITATIVE
        return [to_hex(ramp(at)) for at in (range(count) if is_list else np.linspace(0, 1, count))]
    if len(colours) < count:
        raise ToolboxError(
            f"colours lists {len(colours)}, but the map has {names.format_count(count, 'class')}. Give one "
            "for each, or name the classes, as in {forest: darkgreen}.",
            about="colours",
        )
    return colours[:count]
