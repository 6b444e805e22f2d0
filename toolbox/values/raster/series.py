"""The time steps of each variable in a stack, and the step that belongs to a date."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from toolbox.array_types import Ints, Truths
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.values.raster.maps import Map
from toolbox.values.raster.times import (
    DAY,
    Moment,
    bounds_of,
    count_seconds,
    find_period,
    format_moment,
    make_moment,
    moment_of,
)

NAMELESS = "value"
"""What the steps of an array without a name are called."""
_DAYS_IN = {"day": (1, 1), "month": (28, 31), "year": (360, 366)}


class Dates(NamedTuple):
    """Dates of any calendar. Each different day is listed once."""

    days: Sequence[tuple[int, ...]]
    """The year, month and day."""
    day: Ints
    """For each date, the position of its day."""
    second: Ints
    """For each date, the seconds since midnight."""

    @classmethod
    def of(cls, moments: Sequence[Moment]) -> "Dates":
        seconds = [moment.hour * 3600 + moment.minute * 60 + moment.second for moment in moments]
        days = [(moment.year, moment.month, moment.day) for moment in moments]
        return cls(days, np.arange(len(days)), np.array(seconds, np.int64))

    def count_seconds(self, calendar: str | None) -> Ints:
        """Place the dates in a calendar. A day that it lacks becomes the last day of its month."""
        months = {day[:2]: make_moment(day[:2], calendar) for day in self.days}
        starts = dict(zip(months, count_seconds(list(months.values())).tolist(), strict=True))
        days = [starts[day[:2]] + (min(day[2], months[day[:2]].daysinmonth) - 1) * DAY for day in self.days]
        return np.array(days, np.int64)[self.day] + self.second


class Matches(NamedTuple):
    steps: Ints
    """For each date, the position of its step, or -1 if none is near enough."""
    is_outside: Truths
    """Whether that is because the date lies before the first step or after the last."""


class Series:
    """The steps of one variable, in the order of time."""

    def __init__(self, name: str, layers: Sequence[Map]) -> None:
        if len(calendars := {layer.calendar or "standard" for layer in layers}) > 1:
            raise ToolboxError(
                f'the steps of "{name}" are in the calendars {" and ".join(sorted(calendars))}. Read them '
                "apart, or convert one with xarray's convert_calendar."
            )
        moments = [moment_of(layer) for layer in layers]
        seconds = count_seconds(moments)
        order = np.argsort(seconds, kind="stable")
        self.name, self.calendar, self.seconds = name, layers[0].calendar, seconds[order]
        self.layers, self.moments = [layers[at] for at in order], [moments[at] for at in order]

    def __len__(self) -> int:
        return len(self.layers)

    def refuse_repeats(self) -> None:
        for at in np.flatnonzero(np.diff(self.seconds) == 0)[:1]:
            raise ToolboxError(
                f'"{self.name}" has more than one step at {format_moment(self.moments[at])}. If they are '
                "different variables, give each its own name. Else leave one out, for example with xarray's "
                'drop_duplicates("time").'
            )

    @cached_property
    def spacing(self) -> int:
        """The usual seconds from one step to the next. Gaps do not count. A single step has 0."""
        gaps = np.sort(np.diff(np.unique(self.seconds)))
        return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0

    def is_finer_than(self, unit: str) -> bool:
        """Tell whether a day, a month or a year has several steps."""
        return 0 < self.spacing < _DAYS_IN[unit][0] * DAY

    def is_coarser_than(self, unit: str) -> bool:
        return self.spacing > _DAYS_IN[unit][1] * DAY

    def _is_spaced_by(self, unit: str) -> bool:
        return self.spacing > 0 and not (self.is_finer_than(unit) or self.is_coarser_than(unit))

    @cached_property
    def stands_for(self) -> Literal["bounds", "year", "month", "day", "moment"]:
        """What a step holds for. Files stamp a month or a year at its start, in its middle or at its end."""
        if all(layer.time_bounds for layer in self.layers):
            return "bounds"
        stamps = {(moment.month, moment.day) for moment in self.moments}
        days = {day for _, day in stamps}
        if self._is_spaced_by("year") and (
            stamps <= {(1, 1)} or stamps <= {(6, 30), (7, 1), (7, 2)} or stamps <= {(12, 30), (12, 31)}
        ):
            return "year"
        if self._is_spaced_by("month") and (
            days == {1} or days <= {14, 15, 16, 17} or all(m.day == m.daysinmonth for m in self.moments)
        ):
            return "month"
        return "day" if len(np.unique(self.seconds // DAY)) == len(np.unique(self.seconds)) else "moment"

    @cached_property
    def periods(self) -> list[tuple[Moment, Moment]]:
        """For each step, the start of what it stands for, and the first moment after that."""
        if self.stands_for == "bounds":
            return [bounds for layer in self.layers if (bounds := bounds_of(layer))]
        length = {"year": 1, "month": 2, "day": 3, "moment": 6}[self.stands_for]
        return [find_period(moment.timetuple()[:length], self.calendar) for moment in self.moments]

    @cached_property
    def extents(self) -> tuple[Ints, Ints]:
        """The starts and the ends of the periods, in seconds."""
        starts, ends = (count_seconds(each) for each in zip(*self.periods, strict=True))
        return starts, ends

    @cached_property
    def times(self) -> list[Moment]:
        """When each step counts. A mean that is stamped at the end of its period counts in the middle."""
        return [
            moment if start <= moment < end else start + (end - start) // 2
            for moment, (start, end) in zip(self.moments, self.periods, strict=True)
        ]

    @cached_property
    def _unit(self) -> int:
        """Steps that stand for whole days are matched by the day, whatever the time of day."""
        return 1 if np.any(np.concatenate(self.extents) % DAY) else DAY

    @property
    def is_within_days(self) -> bool:
        """Whether a day has several steps."""
        return self._unit == 1 and self.is_finer_than("day")

    @property
    def usual_tolerance(self) -> float:
        """In days. A step with a period of its own holds only there, and any other halfway to the next."""
        if self.stands_for in ("day", "moment"):
            return self.spacing // 2 // self._unit * self._unit / DAY
        return 0

    def describe_range(self) -> str:
        first, last = self.layers[0].time, self.layers[-1].time
        return f'"{self.name}" ' + (f"has only {first}" if first == last else f"runs from {first} to {last}")

    def describe_matching(self, tolerance: float | None = None) -> str:
        tolerance = self.usual_tolerance if tolerance is None else tolerance
        own = {"bounds": "whose time bounds hold it", "moment": "at that very time"}.get(
            self.stands_for, f"of the same {self.stands_for}"
        )
        amount, unit = (tolerance, "day") if tolerance >= 1 else (24 * tolerance, "hour")
        within = f"the nearest step within {amount:g} {unit}{'' if amount == 1 else 's'}"
        calendar = f" in the calendar {self.calendar}" if self.calendar else ""
        if self.stands_for in ("day", "moment") and tolerance:
            return within + calendar
        return f"the step {own}{calendar}" + (f", or else {within}" if tolerance else "")

    def match(self, dates: Dates, tolerance: float | None = None) -> Matches:
        """Find the nearest step of each date, and of two that are equally near the later one."""
        seconds = dates.count_seconds(self.calendar)
        if not (self.is_within_days or dates.second.any()):
            seconds += DAY // 2  # A day is best represented by its noon.
        at = seconds // self._unit
        first, last = self.extents[0] // self._unit, (self.extents[1] - 1) // self._unit
        middles = (first + last) / 2
        after = np.searchsorted(middles, at)
        pair = np.clip([after, after - 1], 0, len(self) - 1)
        away, off = np.maximum(np.maximum(first[pair] - at, at - last[pair]), 0), np.abs(middles[pair] - at)
        is_earlier = (away[1] < away[0]) | ((away[1] == away[0]) & (off[1] < off[0]))
        allowed = round(DAY * (self.usual_tolerance if tolerance is None else tolerance))
        is_far = away.min(axis=0) * self._unit > allowed
        steps = np.where(is_far, -1, np.where(is_earlier, pair[1], pair[0]))
        return Matches(steps, is_far & ((at < first[0]) | (at > last[-1])))


def name_variable(layer: Map) -> str:
    """Name what a time step is a step of: its variable, with its level if it has one."""
    variable = layer.variable or layer.name.replace(str(layer.time), "").strip("_ ") or NAMELESS
    return f"{variable}_{layer.level}" if layer.level and not variable.endswith(layer.level) else variable


def rename_variable(layer: Map, name: str) -> Map:
    """Give a time step to a variable of another name."""
    return replace(layer, name=f"{name}_{layer.time}", variable=name, level=None)


def split_by_time(layers: Sequence[Map]) -> dict[str, Map | Series]:
    """Gather the steps of each variable under its name. Static layers keep their own.

    A variable with one step is static too if another has several, as files often date a mask or a height.
    """
    steps: dict[str, list[Map]] = {}
    for layer in layers:
        if layer.time:
            steps.setdefault(name_variable(layer), []).append(layer)
    has_several = any(len(own) > 1 for own in steps.values())
    found: dict[str, Map | Series] = {}
    for layer in layers:
        own = steps[variable := name_variable(layer)] if layer.time else []
        if own and layer is not own[0]:
            continue
        is_named_by_time = len(own) > 1 or (own and str(layer.time)[:4] in layer.name)
        name = variable if is_named_by_time else layer.name
        if name in found:
            raise ToolboxError(
                f'"{name}" names both a layer and a variable with time steps. Rename one with stack.rename.'
            )
        found[name] = Series(name, own) if len(own) > has_several else layer
    return found


def note_single_steps(parts: Mapping[str, Map | Series]) -> None:
    single = [f"{name} ({part.time})" for name, part in parts.items() if isinstance(part, Map) and part.time]
    if single:
        feedback.note(f"With only one step, and so used for all times: {names.format_list(single)}.")


def list_series(layers: Sequence[Map]) -> list[Series]:
    return [part for part in split_by_time(layers).values() if isinstance(part, Series)]


def require_series(layers: Sequence[Map], asker: str) -> dict[str, Map | Series]:
    """Split layers by time, and refuse them if none has one. `asker` names the setting or the option."""
    if not any(layer.time for layer in layers):
        raise ToolboxError(
            f"{asker} needs layers with a time, and {names.format_list(layer.name for layer in layers)} "
            f"{'has' if len(layers) == 1 else 'have'} none. Remove it, or give them times with the reader "
            "option dates."
        )
    return split_by_time(layers)
