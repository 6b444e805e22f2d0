"""Ticks whose labels never collide. They are chosen as the axis is drawn, when its length is known."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from toolbox.plotting.text import POINTS_PER_INCH, measure_text

Ticks = dict[float, str]
Propose = Callable[[float, float], Iterable[Ticks]]
"""Gives sets of ticks between two limits, the fullest first."""

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_numbers(values: Sequence[float]) -> list[str]:
    """Format round numbers with as few digits as keep them exact."""
    largest = max(map(abs, values), default=0)
    noise = 1e-6 * (min(np.diff(sorted(values)), default=largest) or 1)
    values = [0.0 if abs(value) <= noise else value for value in values]
    style = "e" if largest >= 1e9 or 0 < largest < 1e-4 else "f"
    for digits in range(16):
        texts = [f"{value:,.{digits}{style}}" if value or style == "f" else "0" for value in values]
        if all(abs(float(t.replace(",", "")) - v) <= noise for t, v in zip(texts, values, strict=True)):
            break
    return [_typeset(text) for text in texts]


def _typeset(number: str) -> str:
    digits, _, power = number.replace("-", "\N{MINUS SIGN}", number.startswith("-")).partition("e")
    return f"{digits}\N{MULTIPLICATION SIGN}10{str(int(power)).translate(_RAISED)}" if power else digits


def propose_even(low: float, high: float) -> Iterator[Ticks]:
    """Propose round numbers at even steps, and as a last resort two that lie far apart."""

    def find(count: int) -> list[float]:
        found, slack = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high), 1e-9 * (high - low)
        return [float(value) for value in found if low - slack <= value <= high + slack]

    fine = find(20)
    pairs = [[fine[i], fine[-1 - j]] for i in range(len(fine) // 3) for j in range(len(fine) // 3)]
    for values in [*map(find, range(7, 0, -1)), *pairs]:
        yield dict(zip(values, format_numbers(values), strict=True))


def propose_logarithmic(low: float, high: float) -> Iterator[Ticks]:
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    choices = [((1, 2, 5), 1), ((1, 3), 1), *(((1,), stride) for stride in (1, 2, 3, 5, 10, 20, 50))]
    for factors, stride in choices:
        values = [float(f"{factor}e{power}") for power in powers if power % stride == 0 for factor in factors]
        if 3 - (len(factors) == 1) <= len(values := [v for v in values if low <= v <= high]) <= 9:
            yield {value: format_numbers([value])[0] for value in values}
    yield from propose_even(low, high)


def propose_rooted(low: float, high: float) -> Iterator[Ticks]:
    """Propose round numbers that lie about evenly on a square-root scale."""
    for count in range(7, 3, -1):
        rounded = {float(f"{low + (high - low) * share**2:.1g}") for share in np.linspace(0, 0.95, count)}
        if len(values := sorted(value for value in rounded if low <= value <= high)) > 2:
            yield {value: format_numbers([value])[0] for value in values}
    yield from propose_even(low, high)


def propose_subsets(ticks: Ticks) -> Propose:
    """Propose all of these ticks, and then every second, every third and so on."""

    def propose(low: float, high: float) -> Iterator[Ticks]:
        shown = sorted(item for item in ticks.items() if low <= item[0] <= high)
        for stride in range(1, len(shown) + 1):
            yield from (dict(shown[start::stride]) for start in range(stride))

    return propose


class _Spaced(Locator):
    def __init__(self, propose: Propose, is_along: bool, overhang: float) -> None:
        self._propose, self._is_along, self._overhang = propose, is_along, overhang
        self.ticks: Ticks = {}

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        box, size = axis.axes.bbox, axis.get_major_ticks(1)[0].label1.get_fontsize()
        length = (box.width if axis.axis_name == "x" else box.height) / axis.axes.figure.dpi
        start, end = axis.get_transform().transform(np.array([low, high]))
        line, self.ticks = size / POINTS_PER_INCH, {}
        for ticks in filter(None, self._propose(low, high)):
            at = length * (axis.get_transform().transform(np.array(list(ticks))) - start) / (end - start)
            half = np.array([measure_text(t, size) if self._is_along else line for t in ticks.values()]) / 2
            fits = (at - half >= -self._overhang) & (at + half <= length + self._overhang)
            kept = [item for item, is_kept in zip(ticks.items(), fits, strict=True) if is_kept]
            if len(kept) > 1 and ((at - half)[fits][1:] - (at + half)[fits][:-1] >= 0.8 * line).all():
                self.ticks = dict(kept)
                break
            self.ticks = self.ticks or dict(kept[len(kept) // 2 :][:1])
        return list(self.ticks)


def space_ticks(
    axis: Axis, propose: Propose = propose_even, is_along: bool = True, overhang: float = np.inf
) -> None:
    """Give an axis the fullest set of ticks that fits.

    `is_along` says that the labels run along the axis. They may reach `overhang` inches beyond its ends.
    """
    locator = _Spaced(propose, is_along, overhang)
    axis.set_major_locator(locator)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: locator.ticks.get(value, f"{value:.8g}")))
