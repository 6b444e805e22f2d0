"""Writes a map or stack as CF variables, block by block. A `Container` puts them into a format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import locate_errors
from toolbox.io.raster.cf.layout import REPORT, CellVariable, Layout
from toolbox.io.raster.companions import report_of
from toolbox.io.raster.geotiff.cell_types import CellType, DType, TypeFit
from toolbox.io.raster.geotiff.waiting_rows import WholeTiles
from toolbox.values import Block, Map, Stack, Window
from toolbox.values.blocks.planning import TILE

Encoded = list[tuple[NDArray[Any], list[tuple[Any, ...]]]]
"""For each variable: a block's cells, and how each layer fits the type."""


@dataclass(frozen=True)
class StoredVariable:
    variable: CellVariable
    type: CellType

    @classmethod
    def choose(cls, variable: CellVariable, stated: DType | None) -> "StoredVariable":
        """Unless a type is stated it keeps its own, which is widened if a cell holds the code for nodata."""
        stated = None if variable.is_support else stated
        own: Any = np.result_type(*(layer.dtype for layer in variable.layers)).name
        chosen = CellType.choose(variable.layers, stated or own, has_palette=False)
        return cls(variable, replace(chosen, is_stated=bool(stated)))

    @property
    def nodata(self) -> Any:
        return self.type.dtype.type(self.type.nodata)

    @property
    def chunks(self) -> tuple[int, ...]:
        steps = (1,) * (len(self.variable.dimensions) - 2)
        return *steps, *(min(TILE, size) for size in self.variable.layers[0].grid.shape)

    @property
    def attributes(self) -> dict[str, Any]:
        return self.variable.attributes | self.variable.make_flags(self.type.dtype)


class Piece(NamedTuple):
    """Whole chunks of one variable."""

    name: str
    place: tuple[Any, ...]
    cells: NDArray[Any]


class Container(ABC):
    """It keeps no file open between calls, as a pass may write more files than can be open at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def create(self, layout: Layout, variables: Sequence[StoredVariable]) -> None:
        """Make it anew, with all but the cells."""

    @abstractmethod
    def put(self, pieces: Iterable[Piece]) -> None: ...

    @abstractmethod
    def finish(self, attributes: Mapping[str, str]) -> None:
        """Add those attributes of the whole file that follow from the cells."""


class CfWriter:
    def __init__(self, raster: Map | Stack, container: Container, dtype: DType | None) -> None:
        self.path, self.grid = container.path, raster.grid
        self._container, self._layout = container, Layout(raster)
        self.stored = [StoredVariable.choose(variable, dtype) for variable in self._layout.variables]
        self.layers = [layer for variable in self._layout.variables for layer in variable.layers]
        self._reports = [report_of(raster.support, self.path.name)] if raster.support else []
        self._start()

    def _start(self) -> None:
        self._tiles: list[WholeTiles] = []
        self._fits = [[TypeFit()] * len(each.variable.layers) for each in self.stored]

    def __getstate__(self) -> dict[str, Any]:
        """A worker only encodes."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def tallies(self) -> Sequence[Any]:
        return self._reports

    @property
    def encoding(self) -> str:
        return repr([each.type for each in self.stored])

    @property
    def cell_bytes(self) -> int:
        return sum(len(each.variable.layers) * each.type.dtype.itemsize for each in self.stored)

    def encode(self, block: Block) -> Encoded:
        encoded = []
        for each in self.stored:
            layers = each.variable.layers
            stored, fits = np.empty((len(layers), *block.window.shape), each.type.dtype), []
            for step, layer in zip(stored, layers, strict=True):
                cells = block.read(layer)
                with locate_errors(self.path.name):
                    fits.append(tuple(each.type.store_or_refuse(layer, cells, step)))
            encoded.append((stored, fits))
        return encoded

    def write(self, window: Window, block: Encoded, has_room: bool) -> None:
        if not self._tiles:
            self._container.create(self._layout, self.stored)
            hidden = (self.path.with_name(f".rows-{i}-{self.path.name}") for i in range(len(self.stored)))
            self._tiles = [WholeTiles(self.grid, file) for file in hidden]
        for known, (_, fits) in zip(self._fits, block, strict=True):
            known[:] = [so_far.join(TypeFit(*fit)) for so_far, fit in zip(known, fits, strict=True)]
        self._container.put(
            Piece(variable.name, (..., *place.slices), whole if len(variable.dimensions) > 2 else whole[0])
            for variable, tiles, (cells, _) in zip(self._layout.variables, self._tiles, block, strict=True)
            for place, whole in tiles.add(window, cells, has_room)
        )

    def widen_if_needed(self) -> bool:
        with locate_errors(self.path.name):
            wider = [
                each.type.widen_for(each.variable.layers, fits)
                for each, fits in zip(self.stored, self._fits, strict=True)
            ]
        if not any(wider):
            return False
        self.stored = [
            replace(old, type=new or old.type) for old, new in zip(self.stored, wider, strict=True)
        ]
        self._start()
        return True

    def finish(self) -> None:
        self._container.finish({REPORT: json.dumps(self._reports[0].get())} if self._reports else {})
