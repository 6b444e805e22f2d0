"""The times of layers, which are kept as ISO text, as moments in their own calendars."""

import re
from collections.abc import Sequence
from typing import Any

from toolbox.errors import ToolboxError
from toolbox.values.raster.description import Description

Moment = Any
"""A `cftime.datetime`, which also serves calendars in which every month has 30 days."""

USUAL_CALENDAR = "proleptic_gregorian"
ISO = re.compile(r"(-?\d{4,})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)?Z?)?)?)?")
_START_OF_YEAR = (0, 1, 1, 0, 0, 0)
_FIRST_GREGORIAN_YEAR = 1583


def split_time(text: str) -> tuple[int, ...]:
    """Give the year, month, day, hour, minute and second, as far as the text has them.

    Example:
        >>> split_time("2012-06")
        (2012, 6)
    """
    if not (found := ISO.fullmatch(text.strip())):
        raise ToolboxError(
            f'"{text}" is no ISO date. Write it as 2012, 2012-06, 2012-06-30 or 2012-06-30T12:00.'
        )
    return tuple(int(part) for part in found.groups() if part is not None)


def make_moment(parts: Sequence[int], calendar: str | None) -> Moment:
    """Make the first moment of a year, a month or any shorter period."""
    import cftime

    calendar = calendar or USUAL_CALENDAR
    try:
        return cftime.datetime(*parts, *_START_OF_YEAR[len(parts) :], calendar=calendar)
    except ValueError:
        shown = "-".join(f"{part:02}" for part in parts[:3]) + "".join(f" {part:02}" for part in parts[3:])
        within = "" if calendar == USUAL_CALENDAR else f" in the calendar {calendar}"
        raise ToolboxError(f"there is no date {shown}{within}. Correct it.") from None


def format_moment(moment: Moment) -> str:
    """Write ISO text, without a time of day or seconds that are zero."""
    return str(moment.isoformat(timespec="seconds")).removesuffix(":00").removesuffix("T00:00")


def moment_of(layer: Description) -> Moment:
    """Give the exact time of a layer that has one."""
    text = f"{layer.time}T{layer.time_of_day}" if layer.time_of_day else str(layer.time)
    return make_moment(split_time(text), layer.calendar)


def bounds_of(layer: Description) -> tuple[Moment, Moment] | None:
    if not layer.time_bounds:
        return None
    start, end = (make_moment(split_time(text), layer.calendar) for text in layer.time_bounds)
    return start, end


def describe_times(
    moments: Sequence[Moment], bounds: Sequence[Sequence[Moment]] | None = None
) -> list[dict[str, Any]]:
    """Give the facts of the steps of one variable. `time` is the day, unless two steps fall on one."""
    exact = [moment.isoformat(timespec="seconds") for moment in moments]
    cut = next(cut for cut in (-9, -3, None) if len({text[:cut] for text in exact}) == len(set(exact)))
    if cut == -3 and not all(text.endswith(":00") for text in exact):
        cut = None
    calendar = moments[0].calendar
    if calendar == USUAL_CALENDAR or (calendar == "standard" and min(moments).year >= _FIRST_GREGORIAN_YEAR):
        calendar = None
    return [
        {
            "time": text[:cut],
            "time_of_day": format_moment(moment).partition("T")[2] or None if cut == -9 else None,
            "time_bounds": tuple(map(format_moment, sorted(bounds[at]))) if bounds else None,
            "calendar": calendar,
        }
        for at, (text, moment) in enumerate(zip(exact, moments, strict=True))
    ]


def make_time_coordinate(layers: Sequence[Description]) -> Any:
    """List the layers' times for xarray: as datetime64 in the usual calendar, and else as cftime's dates."""
    import numpy as np

    moments = [moment_of(layer) for layer in layers]
    if any(layer.calendar for layer in layers):
        import cftime

        # xarray wants the subclass of each calendar, which num2date gives.
        units = "seconds since 1970-01-01"
        return cftime.num2date(cftime.date2num(moments, units), units, moments[0].calendar)
    return np.array([moment.isoformat() for moment in moments], "datetime64[s]")
