"""Maps and stacks. They are lazy: no cell is computed until one is read or saved."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.provenance import sources
from toolbox.values.base import Cells, Value
from toolbox.values.blocks import Block, Operation, Tally, lineage, plan_windows, stream
from toolbox.values.grid import Grid, shared_grid

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class Category(NamedTuple):
    name: str
    colour: str | None = None


@dataclass(frozen=True)
class Support:
    """What is saved and shown beside a prediction."""

    OUTSIDE: ClassVar[int] = 3
    """The state that is hatched."""

    states: "Map | Stack"
    report: Tally[dict[str, Any]]


class Raster(Value):
    """What maps and stacks can both do."""

    grid: Grid
    layers: Sequence["Map"]
    support: Support | None

    def to_xarray(self) -> "xr.DataArray":
        """All cells in memory, with coordinates and CRS. Cells without a value are NaN."""
        from toolbox.values.arrays import to_xarray

        return to_xarray(self)

    def plot(self) -> "Figure":
        """A picture, with the support beside it if this is a prediction."""
        from matplotlib import pyplot

        from toolbox.values.picture import picture

        return picture(self, pyplot.figure).get()

    def states_of(self, layer: "Map") -> "Map | None":
        """The support of one of its layers, if that is a prediction."""
        support = layer.support or self.support
        if support is None:
            return None
        return support.states if isinstance(support.states, Map) else support.states[layer.name]

    def _read(self, side: int | None) -> Cells:
        if side is not None and (not isinstance(side, int | np.integer) or side < 1):
            raise ToolboxError(f"block must be a whole number of 1 or more, not {side!r}.")
        shape = len(self.layers), *self.grid.shape
        values = np.empty(shape, np.result_type(*(layer.dtype for layer in self.layers)))
        missing = np.empty(shape, bool)

        def fill(block: Block) -> None:
            for i, layer in enumerate(self.layers):
                cells = block.read(layer)
                own, gaps = values[i][block.window.slices], np.ma.getmaskarray(cells)
                own[:], missing[i][block.window.slices] = cells.data, gaps
                if values.dtype.kind == "f" and gaps.any():
                    np.copyto(own, np.nan, where=gaps)

        for _ in stream(fill, plan_windows(self.layers, side), "Computing"):
            pass
        nodata = np.nan if values.dtype.kind == "f" else self.layers[0].nodata
        return np.ma.MaskedArray(values, missing, fill_value=nodata)


@dataclass(frozen=True, eq=False, repr=False)
class Map(Raster):
    """One layer of cells: an output of an operation."""

    operation: Operation
    output: Hashable
    name: str
    dtype: np.dtype[Any]
    nodata: int | None = None
    """For whole numbers: one that no cell holds, if such is known."""
    categories: Mapping[int, Category] = field(default_factory=dict)
    units: str | None = None
    support: Support | None = None
    holds_codes: bool = False
    """The user has said that its numbers are categories, which need not have names."""

    @property
    def is_categorical(self) -> bool:
        return self.holds_codes or bool(self.categories)

    @property
    def grid(self) -> Grid:  # type: ignore[override]
        return self.operation.grid

    @property
    def layers(self) -> Sequence["Map"]:  # type: ignore[override]
        return (self,)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def code_of(self, given: str) -> float:
        """A class from its category name or its number."""
        codes = {category.name: code for code, category in self.categories.items()}
        try:
            return codes[given] if given in codes else float(given)
        except ValueError:
            return codes[names.find(given, codes, "category")]

    def read(self, block: int | None = None) -> Cells:
        """A masked (row, column) array. `block` is the side of the pieces that are computed."""
        cells: Cells = self._read(block)[0]
        return cells

    def __repr__(self) -> str:
        labels = (f"{code} {category.name}" for code, category in self.categories.items())
        legend = f"\n  categories: {names.listed(labels)}" if self.categories else ""
        return f'Map "{self.name}" ({self.dtype})\n  {self.grid}{legend}'


class Stack(Raster):
    """Named maps on one grid."""

    def __init__(
        self, layers: Sequence[Map], support: Support | None = None, dimension: str = "band"
    ) -> None:
        if not layers:
            raise ToolboxError("a stack needs at least one layer.")
        if twice := names.repeated(layer.name for layer in layers):
            raise ToolboxError(
                f"more than one layer is named {names.quoted(twice)}. Predictors are matched by "
                "name, so give each layer its own."
            )
        self.grid = shared_grid({f'layer "{layer.name}"': layer.grid for layer in layers})
        self.layers = tuple(layers)
        self.support = support
        self.dimension = dimension
        """What the layers are, as `to_xarray` calls it."""

    @classmethod
    def joined(cls, parts: "Sequence[Stack] | Mapping[str, Stack]") -> "Stack":
        return cls(named_layers(parts))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.layers)

    def read(self, block: int | None = None) -> Cells:
        """A masked (layer, row, column) array."""
        return self._read(block)

    def __getitem__(self, name: str | int) -> Map:
        return self.layers[self.names.index(names.find(str(name), self.names, "layer"))]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.layers)

    def __repr__(self) -> str:
        return f"Stack of {names.counted(len(self), 'layer')}: {names.listed(self)}\n  {self.grid}"


Layers = list[Stack] | dict[str, Stack]
"""Several maps and stacks. A key renames a single layer, and goes before each name of several."""


def joined_names(parts: Any) -> tuple[str, ...] | None:
    """Of `Layers`, or of their outlines. None unless all are known."""
    keyed = list(parts.items() if isinstance(parts, Mapping) else ((None, part) for part in parts))
    if not all(part.names for _, part in keyed):
        return None
    return tuple(
        name if key is None else str(key) if len(part.names) == 1 else f"{key}_{name}"
        for key, part in keyed
        for name in part.names
    )


def named_layers(parts: "Sequence[Stack] | Mapping[str, Stack]") -> list[Map]:
    layers = [
        layer for part in (parts.values() if isinstance(parts, Mapping) else parts) for layer in part.layers
    ]
    named = zip(layers, joined_names(parts) or (), strict=True)
    return [layer if layer.name == name else replace(layer, name=name) for layer, name in named]


def files_behind(value: Any) -> set[Path]:
    """The files that a value, or a list or mapping of values, was made from."""
    if isinstance(value, list | dict):
        return {
            file
            for item in (value.values() if isinstance(value, dict) else value)
            for file in files_behind(item)
        }
    maps = lineage(value.layers) if isinstance(value, Raster) else []
    return {*sources(value), *(file for map in maps for file in (*sources(map), *map.operation.files))}
