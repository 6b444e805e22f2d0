"""For `stack.reduce`: the groups of time steps, by day, month or year."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.values import Map
from toolbox.values.raster.series import Series
from toolbox.values.raster.times import DAY, describe_period, find_period

By = Literal["day", "month", "year", "month_of_year"]

_PARTS = {"year": 1, "month": 2, "day": 3}
_MONTH = 30.4 * DAY


class Group(NamedTuple):
    label: str
    layers: Sequence[Map]
    facts: dict[str, Any]
    """Those of its time."""


def group_steps(series: Series, by: By) -> list[Group]:
    unit = "month" if by == "month_of_year" else by
    series.refuse_repeats()
    if series.is_coarser_than(unit) and series.stands_for not in ("day", "moment"):
        raise ToolboxError(
            f'the steps of "{series.name}" each stand for more than a {unit}, so they cannot be grouped by '
            "it. Choose a longer period, or leave that variable out with the reader option variable.",
            about="by",
        )
    periods: dict[tuple[int, ...], list[Map]] = {}
    for layer, moment in zip(series.layers, series.times, strict=True):
        periods.setdefault(tuple(moment.timetuple()[: _PARTS[unit]]), []).append(layer)
    _warn_of_incomplete(series, periods, unit)
    if by != "month_of_year":
        return [
            Group(_label(parts), layers, describe_period(parts, series.calendar, has_bounds=True))
            for parts, layers in periods.items()
        ]
    months: dict[int, list[Map]] = {}
    for (_, month), layers in periods.items():
        months.setdefault(month, []).extend(layers)
    return [Group(f"{month:02}", months[month], {}) for month in sorted(months)]


def _label(parts: Sequence[int]) -> str:
    return "-".join([f"{parts[0]:04}", *(f"{part:02}" for part in parts[1:])])


def _warn_of_incomplete(series: Series, periods: dict[tuple[int, ...], list[Map]], unit: str) -> None:
    short = [
        f"{_label(parts)} has {len(layers):,} of {expected:,}"
        for parts, layers in periods.items()
        if len(layers) < (expected := _count_expected(series, parts))
    ]
    if short:
        feedback.warn(
            f'"{series.name}" lacks steps in {names.format_count(len(short), unit)}: '
            f"{names.format_list(short, 4)}. The statistic is over the steps that are there."
        )


def _count_expected(series: Series, parts: Sequence[int]) -> int:
    """Count the fewest steps of a whole period. Months differ in length, so they are counted as such."""
    start, end = find_period(parts, series.calendar)
    own = series.periods[0][1] - series.periods[0][0]
    seconds = series.spacing or own.total_seconds()
    if (months := round(seconds / _MONTH)) and abs(seconds / _MONTH - months) < 0.09:
        return (12 if len(parts) == 1 else 1) // months
    return int((end - start).total_seconds() // seconds)
