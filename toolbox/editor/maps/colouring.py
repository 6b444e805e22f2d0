"""The colours of values, and the legend that explains them."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from toolbox.plotting.ramps import make_ramp_colours
from toolbox.values import Cells
from toolbox.values.raster.description import Description
from toolbox.values.raster.palette import assign_colours

Ramp = Literal["viridis", "magma", "cividis", "turbo", "Greys", "Blues", "YlGn", "YlOrRd", "RdBu", "BrBG"]

_MOST_IN_LEGEND = 60
_USUAL = 0.01, 0.99


@dataclass(frozen=True)
class Stretch:
    """How measurements are coloured. The ramp runs from `low` to `high`."""

    low: float = 0
    high: float = 1
    ramp: Ramp = "viridis"
    is_reversed: bool = False

    def paint(self, values: Any) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):
            shares = (values.astype(np.float64) - self.low) / ((self.high - self.low) or 1)
        steps = (np.clip(np.nan_to_num(shares), 0, 1) * 255).astype(np.uint8)
        return make_ramp_colours(self.ramp)[255 - steps if self.is_reversed else steps]


def list_ramps() -> dict[str, list[str]]:
    """Some colours along each, as #RRGGBB."""
    return {
        ramp: ["#" + bytes(colour[:3]).hex() for colour in make_ramp_colours(ramp)[::17]]
        for ramp in get_args(Ramp)
    }


def paint(layer: Description, cells: Cells, stretch: Stretch) -> Any:
    """Red, green, blue and alpha along a last axis. What has no value is clear."""
    is_gap = np.ma.getmaskarray(cells) | np.isnan(cells.data)
    if layer.is_categorical:
        palette = assign_colours(layer, np.unique(cells.data[~is_gap & np.isfinite(cells.data)]))
        table = np.array(
            [[*bytes.fromhex(colour[1:]), 255] for colour in (*palette.values(), "#999999")], np.uint8
        )
        is_named = np.isin(cells.data, list(palette))
        painted = table[np.where(is_named, np.searchsorted(list(palette), cells.data), -1)]
    else:
        painted = stretch.paint(cells.data)
    painted[is_gap] = 0
    return painted


def describe_values(layer: Description, values: Any) -> dict[str, Any]:
    """For a legend, from a sample: the classes; or the range of most values, and that of the sample."""
    found: dict[str, Any] = {
        "units": layer.units,
        "categories": [],
        "more": 0,
        "range": None,
        "sampled": None,
    }
    if layer.is_categorical:
        codes = np.unique(values)
        palette = list(assign_colours(layer, codes[:_MOST_IN_LEGEND]).items())
        unnamed = np.count_nonzero(~np.isin(codes, list(layer.categories)))
        named = [{"name": layer.class_name(c), "colour": colour} for c, colour in palette[:_MOST_IN_LEGEND]]
        return found | {"categories": named, "more": len(layer.categories) + int(unnamed) - len(named)}
    if not values.size:
        return found
    sampled = [float(values.min()), float(values.max())]
    low, high = map(float, np.quantile(values, _USUAL, method="nearest"))
    return found | {"range": [low, high] if low < high else sampled, "sampled": sampled}
