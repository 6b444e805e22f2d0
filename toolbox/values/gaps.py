"""Finds the values that stand for missing data."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.values.exact import EXACT_BELOW

NoData = float | Literal["none"] | None
"""What the user states: a value that means missing, or "none" to say that suspicious values are real."""

Stated = list[float | Literal["none"]]
"""Several values that the user states. Other suspicious values still stop a run, unless "none" is listed."""

StatedNoData = float | Literal["none"] | Stated | None

SETTLED = "toolbox.nodata"
"""The key in a table's attrs which records that the user has said what means missing in it."""

_USUAL = -9999
_LESS_USUAL = -999, -999.9, -9999, -9999.9, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31)
_FILLS = 1e20, 9.96921e36  # These are the fill values of climate models and of netCDF.
_EXTREME = 3e38  # near the ends of float32
_SLACK = 4 * float(np.finfo(np.float32).eps)  # the share by which GDAL lets a cell differ from its nodata


def find_gaps(
    values: NDArray[Any], masked: Any, declared: Sequence[float], nodata: NoData | Stated, place: str
) -> NDArray[np.bool_]:
    """Find the values that are missing: masked, NaN, one of the `declared` values, or the user's nodata.

    Unless the user has said what they mean, -9999 and 3.4e38 are errors, because a model would take them for
    measurements.
    """
    missing: NDArray[np.bool_] = np.isnan(values)
    if np.ndim(masked) or masked:
        missing |= masked
    own = nodata if isinstance(nodata, list) else [nodata]
    for value, slack in (*((value, _SLACK) for value in declared), *((value, _SLACK / 4) for value in own)):
        if value is not None and not isinstance(value, str) and not np.isnan(value):
            missing |= _match_nodata(values, value, slack)
    # Integers that declare a nodata value may be scaled, and use every other value.
    stated = [] if nodata is None else nodata
    if (
        isinstance(stated, list)
        and "none" not in stated
        and values.dtype.kind in ("f" if declared or stated else "if")
    ):
        _refuse_stand_ins(values, missing, place, stated=stated)
    return missing


def find_likely_nodata(values: NDArray[Any], missing: Any) -> float | None:
    """Return the lowest value if it often means missing and no other value comes near it, or else None."""
    if values.dtype.kind == "u" or not np.fmin.reduce(values, axis=None, initial=0) <= _LESS_USUAL[0]:
        return None
    if not ((values <= _LESS_USUAL[0]) & ~missing).any():
        return None
    known = values[~missing].astype(np.float64)
    lowest = float(known.min())
    usual = min(_LESS_USUAL, key=lambda value: abs(lowest - value))
    if abs(lowest - usual) > (_SLACK * -usual if values.dtype.kind == "f" else 0):
        return None
    near = lowest / (10 if lowest > _USUAL else 2)  # the deep sea is within a tenth of -32768
    return None if ((known > lowest) & (known < near)).any() else usual


def make_unexplained_gap_error(place: str, value: float, stated: Sequence[Any] = ()) -> ToolboxError:
    return ToolboxError(
        f"{place} holds {value}, far below its other values, which usually means missing. "
        + _advise(value, stated),
        about="nodata",
    )


def _advise(value: float | str, stated: Sequence[Any]) -> str:
    """Say how to set the option nodata for a value. The advice keeps the values that the user has given."""
    before = "".join(f"{number:.15g}, " for number in stated)
    missing, real = (f"[{before}{word}]" if stated else word for word in (value, '"none"'))
    return f"Read it with the option nodata: {missing}, or with nodata: {real} if the value is real."


def refuse_in_training(table: Any, name: str, values: NDArray[Any]) -> None:
    """Refuse values that probably mean missing, in a training table that was made in memory.

    New data need no such check, because there such a value would be outside.
    """
    if not table.attrs.get(SETTLED):
        place, missing = f'the column "{name}"', np.isnan(values)
        remedy = f'Set those nodata cells to NaN. If the value is real, set table.attrs["{SETTLED}"] = True.'
        _refuse_stand_ins(values, missing, place, remedy)
        if value := find_likely_nodata(values, missing):
            raise make_unexplained_gap_error(place, value)


def _match_nodata(values: NDArray[Any], nodata: float, slack: float) -> Any:
    # The ends of float32 are written with any number of digits.
    if values.dtype.kind == "f" and _EXTREME < abs(nodata) < np.inf:
        return values < -_EXTREME if nodata < 0 else values > _EXTREME
    if (
        values.dtype == np.float64
        and nodata % 1 == 0
        and slack * abs(nodata) >= 1
        and abs(nodata) < EXACT_BELOW
    ):
        return (values == nodata) | (values == np.float32(nodata))  # Whole numbers near it may be ids.
    if values.dtype.kind == "f" and 0 < (margin := slack * abs(nodata)) < np.inf:
        return (values >= nodata - margin) & (values <= nodata + margin)
    # As a Python int it compares in the array's own type, which is several times faster.
    return values == (int(nodata) if values.dtype.kind in "iu" and nodata % 1 == 0 else nodata)


def _refuse_stand_ins(
    values: NDArray[Any], missing: NDArray[np.bool_], place: str, remedy: str = "", stated: Sequence[Any] = ()
) -> None:
    if not values.size:
        return
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if not (low <= _USUAL or high > _FILLS[0] / 2):
        return
    is_suspect = (values == _USUAL) | (np.abs(values) > np.float64(_EXTREME)) & np.isfinite(values)
    for fill in _FILLS if high > _FILLS[0] / 2 else ():
        is_suspect |= _match_nodata(values, fill, _SLACK)
    suspects = values[is_suspect & ~missing]
    if suspects.size:
        value = (
            _USUAL if suspects[0] == _USUAL else f"{suspects[0]:.{2 if abs(suspects[0]) > _EXTREME else 7}g}"
        )
        option = _advise(value, stated)
        raise ToolboxError(
            f"{place} holds {value}, which usually means missing but is not declared so. {remedy or option}",
            about="" if remedy else "nodata",
        )
