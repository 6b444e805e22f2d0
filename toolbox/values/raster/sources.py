"""Operations that give stored numbers as cells: upright, in real units, and masked where they are missing."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Ints
from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block, Operation
from toolbox.values.gaps import (
    Stated,
    StatedNoData,
    find_gaps,
    find_likely_nodata,
    make_unexplained_gap_error,
)
from toolbox.values.grid import Grid, Window

_NEARBY = 64  # cells


@dataclass(frozen=True)
class Decoding:
    """How the numbers of one layer are stored."""

    place: str
    """What messages call the layer."""
    stored_type: np.dtype[Any]
    nodata: StatedNoData = None
    missing: tuple[float, ...] = ()
    """The stored values that are declared to mean missing."""
    valid: tuple[float, float] = (-np.inf, np.inf)
    """Stored values beyond these are missing too."""
    scale: float = 1
    offset: float = 0

    @property
    def stated(self) -> Stated:
        return self.nodata if isinstance(self.nodata, list) else [] if self.nodata is None else [self.nodata]

    def with_missing(self, values: Sequence[float]) -> "Decoding":
        return replace(self, missing=tuple(dict.fromkeys([*self.missing, *values])))

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64) if self.is_scaled else self.stored_type

    @property
    def spare_code(self) -> int | None:
        """For a layer of whole numbers, a code that no cell holds."""
        if self.dtype.kind not in "iu":
            return None
        limits = np.iinfo(self.dtype)
        codes = [*self.missing, *(value for value in self.stated if not isinstance(value, str))]
        return next((int(code) for code in codes if limits.min <= code <= limits.max and code % 1 == 0), None)

    def masked(self, stored: Any) -> Cells:
        values, mask = np.asarray(stored), np.ma.getmask(stored)
        if self.valid != (-np.inf, np.inf):
            mask = mask | (values < self.valid[0]) | (values > self.valid[1])
        return np.ma.MaskedArray(values, find_gaps(values, mask, self.missing, self.stated, self.place))

    def unpack(self, cells: Cells) -> Cells:
        if not self.is_scaled:
            return cells
        return np.ma.MaskedArray(cells.data * np.float64(self.scale) + self.offset, cells.mask)

    def find_void(self, cells: Cells) -> float | None:
        """Find a stored value that seems to mean missing, although it is not declared so."""
        if "none" in self.stated or (self.offset and self.missing):
            return None
        value = find_likely_nodata(cells.data, cells.mask)
        # Numbers that are packed with an offset may fill their type, and a whole block may lie at its ends.
        if value and self.offset and not value < cells.max() < max(-value, 2**15) - 2:
            return None
        return value


def group_positions(keys: Ints) -> list[Ints]:
    """Group the positions of equal keys, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


class RasterSource(Operation):
    can_pick = False
    """Whether it has `pick_stored`."""

    def __init__(self, stored: Grid, decodings: Mapping[Any, Decoding]) -> None:
        self.stored, self.grid, self.decodings = stored, stored.upright(), decodings

    @abstractmethod
    def read_stored(self, block: Block, window: Window, output: Any) -> NDArray[Any]:
        """Read the numbers in a window of the `stored` grid. The result may be a masked array."""

    def compute(self, block: Block, output: Hashable) -> Cells:
        decoding, cells = self.decodings[output], self._read_upright(block, output)
        if value := decoding.find_void(cells):
            nearby = self._read_upright(block.at(self.grid.widen(block.window, _NEARBY)), output)
            if decoding.find_void(nearby):
                raise make_unexplained_gap_error(decoding.place, value, decoding.stated)
        return decoding.unpack(cells)

    def pick_stored(
        self, block: Block, outputs: Sequence[Any], which: Ints, rows: Ints, columns: Ints
    ) -> NDArray[Any]:
        """Read single cells of the `stored` grid, each in the output at its position in `which`."""
        raise NotImplementedError

    def pick(
        self, block: Block, outputs: Sequence[Any], which: Ints, rows: Ints, columns: Ints
    ) -> Cells | None:
        """Read single cells of many outputs at once. Give None if only whole blocks can tell their values."""
        decoding = self.decodings[outputs[0]]
        # They are compared as text, since a missing value of NaN does not equal itself.
        if len({repr(replace(self.decodings[each], place="")) for each in outputs}) > 1:
            return None
        down, across = self.stored.directions
        rows = rows if down > 0 else self.grid.height - 1 - rows
        columns = columns if across > 0 else self.grid.width - 1 - columns
        cells = decoding.masked(self.pick_stored(block, outputs, which, rows, columns))
        return None if decoding.find_void(cells) else decoding.unpack(cells)

    def _read_upright(self, block: Block, output: Hashable) -> Cells:
        top, left, height, width = block.window
        down, across = self.stored.directions
        window = Window(
            top if down > 0 else self.grid.height - top - height,
            left if across > 0 else self.grid.width - left - width,
            height,
            width,
        )
        return self.decodings[output].masked(self.read_stored(block, window, output)[::down, ::across])


def choose_working_type(dtype: np.dtype[Any], place: str) -> np.dtype[Any]:
    """Choose the type in which an array of this type is read."""
    if dtype.kind not in "biuf":
        raise ToolboxError(f"{place} must hold numbers.")
    return np.dtype({"bool": "uint8", "float16": "float32"}.get(dtype.name, dtype.name))
