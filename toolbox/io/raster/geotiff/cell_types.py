"""The type and the nodata value in which the cells of layers are saved.

Cells stream by, so a first choice follows from the layers' types. If the cells then show that it loses
something, they are written again in a wider one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.values import Cells, Map
from toolbox.values.exact import EXACT_BELOW, is_rounded, refuse_rounding

DType = Literal[
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"
]

_LARGE = 2**24  # From here on, float32 skips whole numbers.
_TINY = float(np.finfo(np.float32).tiny)
_WHOLE_SHARE = 0.25  # Measurements are seldom whole by chance.


class TypeFit(NamedTuple):
    """How some cells of one layer fit the type. Only float32 needs more than the first field."""

    lost: float | None = None
    """A value that the type cannot hold."""
    peak: float = 0
    """The largest magnitude."""
    large: int = 0
    """How many values lie where float32 skips whole numbers."""
    whole: int = 0
    """How many of those are whole."""
    rounded: float | None = None
    """A whole one that float32 changes."""

    def join(self, other: "TypeFit") -> "TypeFit":
        return TypeFit(
            other.lost if self.lost is None else self.lost,
            max(self.peak, other.peak),
            self.large + other.large,
            self.whole + other.whole,
            self.rounded or other.rounded,
        )

    def find_loss(self, layer: Map) -> float | None:
        """Given all cells of the layer: a value that loses more than the last digits of a measurement."""
        if self.lost is not None:
            return self.lost
        if 0 < self.peak < _TINY:
            return self.peak
        # The mean of a few trees is often whole, and still an estimate.
        share = 1 if layer.support and layer.holds == "values" else _WHOLE_SHARE
        return self.rounded if self.whole >= share * self.large else None


@dataclass(frozen=True)
class CellType:
    dtype: np.dtype[Any]
    nodata: float
    is_stated: bool = False

    @classmethod
    def choose(cls, layers: Sequence[Map], stated: DType | None, has_palette: bool) -> "CellType":
        natural = np.result_type(*(layer.dtype for layer in layers))
        dtype = np.dtype(stated or (np.float32 if natural.kind == "f" else natural))
        if dtype.kind == "f":
            return cls(dtype, np.nan, bool(stated))
        own = {layer.nodata for layer in layers}
        shared = own.pop() if len(own) == 1 else None
        if not stated and shared is None and dtype.itemsize < 4:  # It needs a value to spare.
            dtype = np.dtype("uint16" if dtype == np.uint8 and has_palette else f"i{2 * dtype.itemsize}")
        return cls(dtype, _choose_nodata(dtype, shared), bool(stated))

    def widen(self) -> "CellType":
        if self.dtype.kind == "f":
            return replace(self, dtype=np.dtype(np.float64))
        if self.dtype.itemsize == 8:  # No type is wider, but another value will be free.
            return replace(self, nodata=(self.nodata + 10**15) % EXACT_BELOW)
        wider = np.dtype(f"i{2 * self.dtype.itemsize}")
        return CellType(wider, _choose_nodata(wider, None))

    def widen_for(self, layers: Sequence[Map], fits: Sequence[TypeFit]) -> "CellType | None":
        """Given how all cells of the layers fit: a wider type if this one loses something."""
        for layer, fit in zip(layers, fits, strict=True):
            if (value := fit.find_loss(layer)) is not None:
                if self.is_stated:
                    raise self.refuse(layer, value)
                return self.widen()
        return None

    def store_or_refuse(self, layer: Map, cells: Cells, band: NDArray[Any]) -> TypeFit:
        """A stated type is never widened, so the first value that it cannot hold ends the pass."""
        fit = self.store(layer, cells, band)
        if self.is_stated and fit.lost is not None:
            raise self.refuse(layer, fit.lost)
        return fit

    def store(self, layer: Map, cells: Cells, band: NDArray[Any]) -> TypeFit:
        """Fills `band`, which has this type."""
        values, missing = cells.data, np.ma.getmaskarray(cells)
        if self.dtype.kind != "f" and values.dtype.kind == "f":
            values = np.rint(values)
        with np.errstate(invalid="ignore", over="ignore", under="ignore"):
            band[:] = values
        if missing.any():
            np.copyto(band, self.dtype.type(self.nodata), where=missing)
        if self.dtype.kind != "f":
            is_lost = (band != values) | (band == self.nodata)
            if values.dtype.kind == "f":  # A cast may stop at the highest integer, which rounds to the value.
                is_lost |= values >= float(np.iinfo(self.dtype).max + 1)
            return TypeFit(_take_first(values[is_lost & ~missing]))
        if self.dtype == np.float64:
            refuse_rounding(
                cells, f'"{layer.name}"', "Save that layer in a file of its own, without a dtype."
            )
        return (
            TypeFit()
            if self.dtype == np.float64 or np.can_cast(values.dtype, self.dtype)
            else _fit_float32(cells, band)
        )

    def refuse(self, layer: Map, value: float) -> ToolboxError:
        shown = value if isinstance(value, int) else f"{value:.16g}"
        return ToolboxError(
            f'the value {shown} of "{layer.name}" does not fit {self.dtype} with nodata {self.nodata}. '
            "Choose a wider dtype, or leave it out."
        )


def _choose_nodata(dtype: np.dtype[Any], wanted: int | None) -> int:
    limits = np.iinfo(dtype)
    low, high = max(limits.min, -EXACT_BELOW), min(limits.max, EXACT_BELOW)  # GDAL holds it as a float64.
    return wanted if wanted is not None and low <= wanted <= high else int(low or high)


def _fit_float32(cells: Cells, band: NDArray[np.float32]) -> TypeFit:
    peak = float(max(np.fmax.reduce(band, axis=None, initial=0), -np.fmin.reduce(band, axis=None, initial=0)))
    if _TINY <= peak < _LARGE:
        return TypeFit(peak=peak)
    is_known = ~np.isnan(band) & np.isfinite(cells.data)
    values, stored = cells.data[is_known], band[is_known]
    sizes = np.abs(values, dtype=np.float64)
    large = values[sizes > _LARGE]
    if values.dtype.kind != "f":
        return TypeFit(_take_first(large[is_rounded(large, np.float32)]))
    is_whole = large == np.rint(large)
    return TypeFit(
        _take_first(values[np.isinf(stored)]),
        float(sizes.max(initial=0)),
        len(large),
        int(is_whole.sum()),
        _take_first(large[is_whole & (large != stored[sizes > _LARGE])]),
    )


def _take_first(values: NDArray[Any]) -> Any:
    return values[0].item() if values.size else None
