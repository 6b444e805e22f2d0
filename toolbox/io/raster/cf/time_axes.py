"""The times along a coordinate, whether or not xarray has decoded them."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from toolbox.values.raster.times import USUAL_CALENDAR, Moment, describe_times, make_moment

if TYPE_CHECKING:
    import xarray as xr

_SINCE = re.compile(r"\s*(\w+) since (-?\d+)(?:-(\d+))?(?:-(\d+))?", re.IGNORECASE)
_MONTHS_IN = {"month": 1, "year": 12}


def read_times(axis: "xr.DataArray", beside: Mapping[Any, Any]) -> list[dict[str, Any]]:
    """Give the facts of each step, if the coordinate holds times. `beside` may hold its bounds."""
    if not (moments := _decode(np.ravel(axis.to_numpy()), axis.attrs)):
        return []
    stored = beside.get((axis.encoding | axis.attrs).get("bounds"))
    if stored is None or stored.size != 2 * axis.size or not set(axis.dims) < set(stored.dims):
        return describe_times(moments)
    ends = _decode(np.ravel(stored.transpose(*axis.dims, ...).to_numpy()), axis.attrs | stored.attrs)
    bounds = list(zip(ends[::2], ends[1::2], strict=True))
    return describe_times(moments, bounds if all(start != end for start, end in bounds) else None)


def _decode(values: NDArray[Any], attributes: Mapping[Any, Any]) -> list[Moment]:
    units, calendar = str(attributes.get("units", "")), str(attributes.get("calendar", "standard")).lower()
    if values.dtype.kind == "M" and not np.isnat(values).any():
        values = values.astype("datetime64[ms]").astype(np.int64)
        units, calendar = "milliseconds since 1970-01-01", USUAL_CALENDAR
    if values.dtype.kind == "O" and all(hasattr(value, "timetuple") for value in values):
        return [_round_to_second(value) for value in values]
    if not (values.dtype.kind in "iuf" and np.isfinite(values).all() and (since := _SINCE.match(units))):
        return []
    import cftime

    try:
        if months := _MONTHS_IN.get(since[1].lower().removesuffix("s")):
            # These have no fixed length, so CF's libraries refuse them. Files mean them by the calendar.
            first = int(since[2]) * 12 + int(since[3] or 1) - 1
            counts = first + np.floor(values * months + 1e-6).astype(int)
            return [_find_day(count, int(since[4] or 1), calendar) for count in counts.tolist()]
        return [_round_to_second(moment) for moment in cftime.num2date(values, units, calendar)]
    except (ValueError, OverflowError):
        return []


def _find_day(months: int, day: int, calendar: str) -> Moment:
    """Find a day of a month that is counted from the year 0. A shorter month gives its last day."""
    calendar = {"360": "360_day", "standard": USUAL_CALENDAR, "gregorian": USUAL_CALENDAR}.get(
        calendar, calendar
    )
    first = make_moment((months // 12, months % 12 + 1), calendar)
    return first.replace(day=min(day, first.daysinmonth))


def _round_to_second(moment: Any) -> Moment:
    """A time that is stored as a fraction of days may fall just short of the hour."""
    if getattr(moment, "microsecond", 0):
        moment += timedelta(milliseconds=500)
    elif hasattr(moment, "calendar"):
        return moment
    return make_moment(moment.timetuple()[:6], getattr(moment, "calendar", None))
