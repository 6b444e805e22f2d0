"""Chooses the colours of measurements: the range, the stretch and the ramp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, LogNorm, Normalize, PowerNorm

from toolbox.errors import ToolboxError
from toolbox.plotting.cartography.design import Design
from toolbox.plotting.cartography.samples import Sample, list_finite
from toolbox.plotting.ticks import format_numbers
from toolbox.values import Cells

_DIVERGING = (
    "BrBG", "PiYG", "PRGn", "PuOr", "RdBu", "RdGy", "RdYlBu", "RdYlGn", "Spectral", "berlin", "bwr",
    "coolwarm", "managua", "seismic", "vanimo",
)  # fmt: skip
_MOST_VALUES = 200_000
_LONG_TAIL, _SKEWED, _BALANCED = 0.5, 0.1, 1 / 3
_STRETCH_NAMES = {"log": "logarithmic scale", "sqrt": "square-root scale"}


@dataclass(frozen=True, eq=False)
class ValueScale:
    label: str
    ramp: Colormap
    low: float
    high: float
    stretch: str
    extend: str
    """The ends beyond which there are values, in matplotlib's words."""
    only: Sequence[float] | None = None
    """For a layer that is empty or has one value: its values."""

    def make_norm(self) -> Normalize:
        if self.stretch == "sqrt":
            return PowerNorm(0.5, self.low, self.high)
        return (LogNorm if self.stretch == "log" else Normalize)(self.low, self.high)

    def list_colours(self) -> Any:
        return self.ramp(np.linspace(0, 1, 65))

    def prepare(self, cells: Cells) -> tuple[Any, dict[str, Any]]:
        """Give the array and the keywords with which matplotlib paints the cells."""
        values = cells.data.astype(np.result_type(cells.dtype, np.float32)).clip(self.low, self.high)
        return np.ma.MaskedArray(values, cells.mask), {"cmap": self.ramp, "norm": self.make_norm()}


@dataclass(frozen=True, eq=False)
class RgbScale:
    names: Sequence[str]
    ranges: Sequence[tuple[float, float]]

    def mix(self, bands: Sequence[Cells]) -> Any:
        """Give red, green, blue and alpha along a last axis. A gap in any band is clear."""
        shares = [
            np.nan_to_num((band.data.astype(np.float32) - low) / (high - low)).clip(0, 1)
            for band, (low, high) in zip(bands, self.ranges, strict=True)
        ]
        is_known = ~np.any([np.ma.getmaskarray(band) for band in bands], axis=0)
        return np.dstack([(255 * share + 0.5).astype(np.uint8) for share in (*shares, is_known)])

    def describe(self) -> list[str]:
        ends = [format_numbers([float(f"{end:.4g}") for end in each]) for each in self.ranges]
        return [f"{name}, {low} to {high}" for name, (low, high) in zip(self.names, ends, strict=True)]


def pool_values(samples: Sequence[Sample]) -> Any:
    """Take enough values from each sample for quantiles."""
    rng, found = np.random.default_rng(0), [list_finite(sample.cells) for sample in samples]
    some = [rng.choice(values, _MOST_VALUES) if len(values) > _MOST_VALUES else values for values in found]
    return np.concatenate(some).astype(np.float64)


def choose_rgb_scale(names: Sequence[str], samples: Sequence[Sample], design: Design) -> RgbScale:
    def choose_range(sample: Sample) -> tuple[float, float]:
        values = pool_values([sample])
        low, high = np.quantile(values, [0.02, 0.98]) if values.size else (0, 1)
        return _apply_range(low, high, design)

    return RgbScale(names, [choose_range(sample) for sample in samples])


def choose_value_scale(
    samples: Sequence[Sample], label: str, units: str | None, design: Design, beside: Sequence[float] = ()
) -> ValueScale:
    """Choose one scale for the samples. `beside` has the extremes of other values that it will colour."""
    ends = [end for sample in samples for end in sample.extremes]
    least, most = min(ends, default=0.0), max(ends, default=0.0)
    values = pool_values(samples)
    values = values if values.size else np.array([least, most])
    is_chance = units in ("probability", "score")
    is_share = is_chance and least >= 0 and 0.5 < most <= 1
    low, high = (0.0, 1.0) if is_share else _trim_tails(values, least, most)
    stretch: str = design.stretch
    if stretch == "auto":
        is_free = not (is_share or design.range or design.centre is not None)
        is_skewed = is_free and least >= 0 and low < np.median(values) < low + _SKEWED * (high - low)
        # On a log scale, chances that are as good as none would take most of the colours.
        is_by_ratio = least > 0 and high > 10 * low and not is_chance
        stretch = "linear" if not is_skewed else "log" if is_by_ratio else "sqrt"
    if stretch == "log":
        low, high = _choose_positive_range(values, least, most, design)
    elif stretch == "sqrt" and 0 < low < _SKEWED * high:
        low = 0.0
    low, high = _apply_range(low, high, design)
    is_under, is_over = min([least, *beside]) < low, max([most, *beside]) > high
    extend = "both" if is_under and is_over else "min" if is_under else "max" if is_over else "neither"
    remarks = ", ".join(filter(None, [units if units != label else None, _STRETCH_NAMES.get(stretch)]))
    label = f"{label} ({remarks})" if label and remarks else label or remarks
    only = ends[:1] if least == most and not design.range and not beside else None
    return ValueScale(label, _choose_ramp(low, high, stretch, design), low, high, stretch, extend, only)


def _trim_tails(values: Any, least: float, most: float) -> tuple[float, float]:
    """Cut off the outer 1% at an end where it would take up much of the colours."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    room = _LONG_TAIL * (high - low) or np.inf
    return float(low if low - least > room else least), float(high if most - high > room else most)


def _choose_positive_range(values: Any, least: float, most: float, design: Design) -> tuple[float, float]:
    positive = values[values > 0]
    if not positive.size or any(end is not None and end <= 0 for end in design.range or ()):
        raise ToolboxError(
            "a logarithmic stretch needs values and a range above 0. Set stretch to sqrt.", about="stretch"
        )
    ends = (least if least > 0 else float(positive.min())), most
    logs = np.log(ends).tolist()
    trimmed = _trim_tails(np.log(positive), *logs)
    low, high = (end if a == b else np.exp(b) for end, a, b in zip(ends, logs, trimmed, strict=True))
    return low, high


def _apply_range(low: float, high: float, design: Design) -> tuple[float, float]:
    """Put the user's ends in place of the chosen ones, and keep the two apart."""
    given_low, given_high = design.range or (None, None)
    low, high = (low if given_low is None else given_low), (high if given_high is None else given_high)
    if low < high:
        return float(low), float(high)
    return (high - (abs(high) / 2 or 1), high) if given_high is not None else (low, low + (abs(low) / 2 or 1))


def _choose_ramp(low: float, high: float, stretch: str, design: Design) -> Colormap:
    colours, centre = design.colours, design.centre
    if isinstance(colours, Mapping):
        colours = None
    if centre is None and stretch == "linear" and low < 0 < high:
        is_balanced = min(-low, high) >= _BALANCED * max(-low, high)
        is_diverging = isinstance(colours, str) and colours.removesuffix("_r") in _DIVERGING
        centre = 0 if is_diverging or (is_balanced and not colours) else None
    colours = colours or ("viridis" if centre is None else "RdYlBu_r")
    ramp = colormaps[colours] if isinstance(colours, str) else LinearSegmentedColormap.from_list("", colours)
    if centre is None:
        return ramp
    # The shorter side uses only a part of its colours, so that equal distances from the centre look equal.
    reach = max(abs(low - centre), abs(high - centre))
    return ListedColormap(ramp(0.5 + (np.linspace(low, high, 256) - centre) / (2 * reach)))
