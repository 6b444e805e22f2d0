"""Values that stand for a missing one."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError

NoData = float | Literal["none"] | None
"""The user's word: a value that means missing, or "none" to say that suspicious values are real."""

SETTLED = "toolbox.nodata"
"""In a table's attrs: the user has said what means missing in it."""

_USUAL, _LESS_USUAL = -9999, (-999, -99999, -32768)
_EXTREME = 3e38  # near the ends of float32
_SLACK = 4 * float(np.finfo(np.float32).eps)  # the share by which GDAL lets a cell differ from its nodata


def gaps(
    values: NDArray[Any], masked: Any, declared: float | None, nodata: NoData, place: str
) -> NDArray[np.bool_]:
    """Where values are missing: masked, NaN, the `declared` nodata, or the user's.

    Without the user's word it stops at -9999 and 3.4e38, which a model would take for measurements.
    """
    missing: NDArray[np.bool_] = np.isnan(values)
    if np.ndim(masked) or masked:
        missing |= masked
    for value, slack in ((declared, _SLACK), (nodata, 0)):
        if value is not None and not isinstance(value, str) and not np.isnan(value):
            missing |= _marked(values, float(value), slack)
    # Integers that declare a nodata value may be scaled, and use every other value.
    if nodata is None and values.dtype.kind in ("if" if declared is None else "f"):
        _refuse_stand_ins(values, missing, place)
    return missing


def refuse_in_training(table: Any, name: str, values: NDArray[Any]) -> None:
    """For a table that was made in memory. In new data, such a value would be outside."""
    if not table.attrs.get(SETTLED):
        remedy = f'Set those nodata cells to NaN. If the value is real, set table.attrs["{SETTLED}"] = True.'
        _refuse_stand_ins(values, np.isnan(values), f'the column "{name}"', remedy)
        lowest = float(np.fmin.reduce(values, initial=0))
        if lowest in _LESS_USUAL and not ((values > lowest) & (values < lowest / 10)).any():
            raise ToolboxError(
                f'the column "{name}" holds {lowest:g}, far below its other values, which usually means '
                f'missing. Read it with the option nodata: {lowest:g}, or nodata: "none" if it is real.'
            )


def _marked(values: NDArray[Any], nodata: float, slack: float) -> Any:
    # The ends of float32 are written with any number of digits.
    if values.dtype.kind == "f" and _EXTREME < abs(nodata) < np.inf:
        return values < -_EXTREME if nodata < 0 else values > _EXTREME
    if values.dtype.kind == "f" and 0 < (margin := slack * abs(nodata)) < np.inf:
        return (values >= nodata - margin) & (values <= nodata + margin)
    # As a Python int it compares in the array's own type, which is several times faster.
    return values == (int(nodata) if values.dtype.kind in "iu" and nodata.is_integer() else nodata)


def _refuse_stand_ins(values: NDArray[Any], missing: NDArray[np.bool_], place: str, remedy: str = "") -> None:
    if not values.size:
        return
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if not (low <= _USUAL or high > _EXTREME):
        return
    is_extreme = (np.abs(values) > np.float64(_EXTREME)) & np.isfinite(values)
    suspects = values[((values == _USUAL) | is_extreme) & ~missing]
    if suspects.size:
        value = _USUAL if suspects[0] == _USUAL else f"{suspects[0]:.2g}"
        option = f'Read it with the option nodata: {value}, or with nodata: "none" if the value is real.'
        raise ToolboxError(
            f"{place} holds {value}, which usually means missing but is not declared so. {remedy or option}"
        )
