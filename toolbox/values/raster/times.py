"""The times of layers, which are kept as ISO text, as moments in their own calendars."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from toolbox.array_types import Ints
from toolbox.errors import ToolboxError
from toolbox.values.raster.description import Description

Moment = Any
"""A `cftime.datetime`, which also serves calendars in which every month has 30 days."""

DAY = 86_400  # seconds
USUAL_CALENDAR = "proleptic_gregorian"
ISO = re.compile(
    r"(-?\d{4,5}(?=-)|\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)?Z?)?)?)?"
)
_START_OF_YEAR = (0, 1, 1, 0, 0, 0)
_SECONDS = "seconds since 1970-01-01"
_FIRST_GREGORIAN_YEAR = 1583


def as_iso(given: Any) -> str:
    """Turn a year, any kind of date, or ISO text with a time zone into ISO text in UTC. Other text stays."""
    if isinstance(given, str) and ":" in given and not ISO.fullmatch(given.strip()):
        with suppress(ValueError):
            given = datetime.fromisoformat(given.strip())
    if getattr(given, "tzinfo", None):
        given = given.astimezone(UTC).replace(tzinfo=None)
    return str(given.isoformat() if hasattr(given, "isoformat") else given).strip()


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


def find_period(parts: Sequence[int], calendar: str | None) -> tuple[Moment, Moment]:
    """Find the start of a year, a month or any shorter period, and the first moment after it."""
    start = make_moment(parts, calendar)
    if len(parts) == 1:
        return start, start.replace(year=start.year + 1)
    return start, start + timedelta(seconds=(start.daysinmonth * DAY, DAY, 3600, 60, 1)[len(parts) - 2])


def count_seconds(moments: Sequence[Moment]) -> Ints:
    """Count the seconds since 1970, in the calendar of the moments."""
    import cftime

    return np.asarray(cftime.date2num(list(moments), _SECONDS) if moments else [], np.int64)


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


def describe_period(parts: Sequence[int], calendar: str | None, has_bounds: bool = False) -> dict[str, Any]:
    """Give the facts of a layer that stands for a whole year or month, or for a day or a time."""
    start, end = find_period(parts, calendar)
    return {
        "time": format_moment(start),
        "time_of_day": None,
        "time_bounds": (format_moment(start), format_moment(end)) if has_bounds or len(parts) < 3 else None,
        "calendar": calendar,
    }


def make_time_coordinate(layers: Sequence[Description]) -> Any:
    """List the layers' times for xarray: as datetime64 in the usual calendar, and else as cftime's dates."""
    moments = [moment_of(layer) for layer in layers]
    if any(layer.calendar for layer in layers):
        import cftime

        # xarray wants the subclass of each calendar, which num2date gives.
        return cftime.num2date(count_seconds(moments), _SECONDS, moments[0].calendar)
    return np.array([moment.isoformat() for moment in moments], "datetime64[s]")
