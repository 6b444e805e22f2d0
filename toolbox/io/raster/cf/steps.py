"""Labels for the layers that lie along the other dimensions of an xarray variable: dates, levels or bands."""

import re
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from toolbox.base import names

if TYPE_CHECKING:
    import xarray as xr

_SINCE = re.compile(r"\s*(\w+) since (-?\d+)(?:-(\d+))?(?:-(\d+))?", re.IGNORECASE)
_MONTHS_IN = {"month": 1, "year": 12}


class Step(NamedTuple):
    """One layer of a variable."""

    position: tuple[int, ...]
    """Along each dimension that is not spatial."""
    labels: tuple[Any, ...]
    """Along those of them that have several steps."""
    time: str | None
    band: Any
    """Its number or name among bands, if it is one."""


def steps_of(array: "xr.DataArray", spatial: tuple[Any, Any]) -> Iterator[Step]:
    others = [name for name in array.dims if name not in spatial]
    dates = {name: found for name in others if (found := _dates_of(array[name]))}
    labels = {name: dates.get(name) or _labels_of(array, name) for name in others}
    lone = {name: axis for name, axis in array.coords.items() if axis.ndim == 0}
    time = next((found[0] for axis in lone.values() if (found := _dates_of(axis))), None)
    band = next((lone[name].item() for name in ("band", "class") if name in lone), None)
    for position in product(*(range(array.sizes[name]) for name in others)):
        own = {name: labels[name][at] for name, at in zip(others, position, strict=True)}
        yield Step(
            position,
            tuple(label for name, label in own.items() if array.sizes[name] > 1),
            next((own[name] for name in dates), time),
            next((label for name, label in own.items() if name not in dates), band),
        )


def name_layer(array: "xr.DataArray", step: Step, long_name: Any, variables: int | None) -> str:
    """`variables` is how many the data set has, or None for an array on its own."""
    label = "_".join(map(str, step.labels))
    if variables:
        # A date or a text says enough, but a bare number does not.
        is_plain = variables == 1 and step.labels and isinstance(step.labels[0], str)
        return label if is_plain else "_".join(filter(None, [str(array.name), label]))
    if step.labels:
        is_listed = isinstance(array.attrs.get("long_name"), tuple | list)
        return str(long_name) if is_listed and long_name else label
    is_band = array.ndim > 2 and step.band is not None
    texts = (text for text in (step.band, array.name, long_name) if isinstance(text, str))
    return next(texts, str(step.band) if is_band else step.time or "map")


def _dates_of(axis: "xr.DataArray") -> list[str] | None:
    """ISO dates, with the time of day if two fall on one day. None unless the coordinate holds times."""
    values = np.ravel(axis.to_numpy())
    if values.dtype.kind == "M":
        moments = np.datetime_as_string(values, "s").tolist()
    elif values.dtype.kind == "O" and all(hasattr(value, "isoformat") for value in values):
        moments = [value.isoformat()[:19] for value in values]
    elif values.dtype.kind in "iuf" and np.isfinite(values).all():
        moments = _decode(
            values, str(axis.attrs.get("units", "")), str(axis.attrs.get("calendar", "standard"))
        )
    else:
        return None
    for length in (10, 16):  # to the day, and to the minute
        if not names.find_repeated(short := [moment[:length] for moment in moments]):
            return short or None
    return list(moments)


def _decode(values: Any, units: str, calendar: str) -> list[str]:
    if not (since := _SINCE.match(units)):
        return []
    import cftime

    if months := _MONTHS_IN.get(since[1].lower().removesuffix("s")):
        # These have no fixed length, so CF's libraries refuse them. Files mean them by the calendar.
        counts = int(since[2]) * 12 + int(since[3] or 1) - 1 + np.floor(values * months + 1e-6).astype(int)
        return [f"{count // 12:04}-{count % 12 + 1:02}-{int(since[4] or 1):02}" for count in counts]
    try:
        return [date.isoformat()[:19] for date in cftime.num2date(values, units, calendar.lower())]
    except (ValueError, OverflowError):
        return []


def _labels_of(array: "xr.DataArray", dimension: Any) -> list[Any]:
    """The values of a dimension's coordinate, or else numbers from 1."""
    if dimension not in array.coords:
        return list(range(1, array.sizes[dimension] + 1))
    values = array[dimension].to_numpy()
    if values.dtype.kind == "f":
        return [int(value) if value % 1 == 0 else float(str(value)) for value in values]
    return [value.decode() if isinstance(value, bytes) else value for value in values.tolist()]
