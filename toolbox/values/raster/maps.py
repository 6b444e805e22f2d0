"""Maps and stacks. They are lazy: no cell is computed until one is read or saved."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray
from rasterio.crs import CRS

from toolbox.base import names
from toolbox.base.provenance import get_origins, record_sources
from toolbox.errors import ToolboxError
from toolbox.values.base import Cells, Value
from toolbox.values.blocks.chains import sort_upstream_first
from toolbox.values.blocks.operations import Block, Operation, trace_lineage
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.blocks.streaming import Tally, stream
from toolbox.values.exact import refuse_rounding
from toolbox.values.grid import Grid, require_shared_grid
from toolbox.values.pictures import draw_thumbnail, draw_value
from toolbox.values.raster.data_arrays import fill_gaps, make_data_array
from toolbox.values.raster.description import Description, find_shared_time
from toolbox.values.raster.formulas import Formula, describe_result, parse_formula
from toolbox.values.raster.glance import Glance
from toolbox.values.raster.operators import Operators, refuse_truth
from toolbox.values.raster.summaries import Summary, summarise
from toolbox.values.raster.support import OUTSIDE, REVIEW, WorstState

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Support:
    """What is saved and shown beside a prediction."""

    REVIEW: ClassVar[int] = REVIEW
    OUTSIDE: ClassVar[int] = OUTSIDE

    states: "Map | Stack"
    rules: Sequence[Callable[[], dict[str, Any]]] = ()
    """Each describes a rule that gave the states. It is called only when the map is saved."""
    is_masking: bool = False
    """Whether cells that are outside were given no value."""
    report: Tally[dict[str, Any]] | None = None
    """The content of NAME.support.json, where a tool knows more than the rules and the states tell."""

    @classmethod
    def combine(cls, states: "Map | Stack", sources: Iterable["Support"]) -> "Support":
        sources = list(sources)
        rules = dict.fromkeys(rule for source in sources for rule in source.rules)
        return cls(states, tuple(rules), any(source.is_masking for source in sources))


class Raster(Value, Operators["Map"]):
    """What maps and stacks can both do."""

    grid: Grid
    layers: Sequence["Map"]
    support: Support | None

    def to_xarray(self) -> "xr.DataArray":
        """Read all cells into a `DataArray` with coordinates and CRS. Cells without a value are NaN."""
        layers = {layer.name: layer for layer in self.layers}
        dimension = self.dimension if isinstance(self, Stack) else None
        return make_data_array(Stack(self.layers).read(), self.grid, layers, dimension)

    def plot(self, ax: Any = None) -> "Figure":
        """Draw a picture in the map's coordinates, with the support beside it if this is a prediction.

        With `ax` it draws on those axes of matplotlib, and hatches the support. A stack needs axes for each
        layer.
        """
        return draw_value(self, ax)

    def _repr_png_(self) -> bytes:
        return draw_thumbnail(self)

    @property
    def crs(self) -> CRS | None:
        """The coordinate reference system of its grid."""
        return self.grid.crs

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(
                "the cells of a lazy map must be computed, so numpy cannot have them without a copy"
            )
        cells = self._read(None)
        if dtype is None and all(layer.holds == "truth" for layer in self.layers) and not cells.mask.any():
            dtype = bool
        return fill_gaps(cells if isinstance(self, Stack) else cells[0], dtype)

    def _as_map(self) -> "Map":
        if isinstance(self, Map):
            return self
        assert isinstance(self, Stack)
        if len(self) > 1:
            raise ToolboxError(
                f"this needs one map, but the stack has the layers {names.format_list(self)}. Take one, as "
                f'in stack["{self.names[0]}"], or combine them with stack.reduce or raster.calc.'
            )
        return self[self.names[0]]

    def _calculate(self, formula: str, operands: Mapping[str, "Map"]) -> "Map":
        grids = {f'layer "{map.name}" ({i})': map.grid for i, map in enumerate(operands.values(), 1)}
        return calculate(formula, operands, require_shared_grid(grids))

    @property
    def files(self) -> list[Path]:
        """The files that its cells and its support are read from."""
        states = self.support.states.layers if self.support else ()
        maps = trace_lineage([*states, *reversed(self.layers)])
        return list(dict.fromkeys(file for map in maps for file in map.operation.files))

    def _read(self, side: int | None) -> Cells:
        if side is not None and (not isinstance(side, int | np.integer) or side < 1):
            raise ToolboxError(f"block must be a whole number of 1 or more, not {side!r}.")
        shape = len(self.layers), *self.grid.shape
        values = np.empty(shape, np.result_type(*(layer.dtype for layer in self.layers)))
        missing = np.empty(shape, bool)
        glance = Glance(self.support.states.layers[0]) if self.support else None

        def fill(block: Block) -> None:
            for i, layer in enumerate(self.layers):
                cells = block.read(layer)
                if values.dtype.kind == "f":
                    refuse_rounding(cells, f'"{layer.name}"', "Read that layer on its own.")
                own, gaps = values[i][block.window.slices], np.ma.getmaskarray(cells)
                own[:], missing[i][block.window.slices] = cells.data, gaps
                if values.dtype.kind == "f" and gaps.any():
                    np.copyto(own, np.nan, where=gaps)
            if glance:
                glance.look_into(block)

        for _ in stream(fill, plan_windows(self.layers, side), "Computing"):
            pass
        if glance:
            glance.warn()
        nodata = np.nan if values.dtype.kind == "f" else self.layers[0].nodata
        return np.ma.MaskedArray(values, missing, fill_value=nodata)


@dataclass(frozen=True, eq=False, repr=False)
class Map(Description, Raster):
    """One layer of cells, which is an output of an operation, together with what is known about it.

    A map of new numbers starts without facts. A map that only moves or masks cells keeps them: see `remake`.
    Both kinds inherit the support of their sources automatically.
    """

    operation: Operation
    output: Hashable
    name: str
    dtype: np.dtype[Any]
    nodata: int | None = None
    """For a layer of whole numbers, a code that no cell holds, if one is known."""
    label: str | None = None
    """For a layer that is named by the code of a class: what the class is called. It is only for display."""

    @cached_property
    def support(self) -> Support | None:  # type: ignore[override]
        def list_unknown_sources(map: Map) -> Iterator[Map]:
            return (each for each in map.operation.sources_of(map.output) if "support" not in vars(each))

        for source in sort_upstream_first(self, list_unknown_sources)[
            :-1
        ]:  # so that a long chain needs no recursion
            source.support  # noqa: B018
        return find_support(self)

    @property
    def states(self) -> "Map | None":
        """Its support layer, if it comes from a prediction."""
        return self.support.states.layers[0] if self.support else None

    def remake(self, operation: Operation, output: Hashable = None, **changes: Any) -> "Map":
        """Make a layer with the same description, whose cells come from another operation."""
        return replace(self, operation=operation, output=output, **changes)

    def with_support(self, support: Support | None) -> "Map":
        return self.remake(WithOwnSupport(self, self.grid, support))

    @property
    def grid(self) -> Grid:  # type: ignore[override]
        return self.operation.grid

    @property
    def layers(self) -> Sequence["Map"]:  # type: ignore[override]
        return (self,)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def min(self) -> float:
        """Find the lowest value. Like `max` and `mean`, it leaves out cells without a value."""
        return self._summarise().min

    def max(self) -> float:
        """Find the highest value."""
        return self._summarise().max

    def mean(self) -> float:
        """Compute the mean of the cells, whatever their areas. For a condition it is the share that holds."""
        return self._summarise().mean

    def _summarise(self) -> Summary:
        summary = summarise(self)
        if self.states is not None:
            glance = Glance(self.states)
            glance.look_alone()
            glance.warn()
        return summary

    def __bool__(self) -> bool:
        """`if result.lower` asks whether there is a map. Of a formula, it would be meant for the cells."""
        if isinstance(self.operation, Formula):
            refuse_truth()
        return True

    def read(self, block: int | None = None) -> Cells:
        """Read all cells as a masked (row, column) array.

        `block` is the side of the blocks that are computed.
        """
        cells: Cells = self._read(block)[0]
        return cells

    def __repr__(self) -> str:
        labels = (f"{code} {category.name}" for code, category in self.categories.items())
        legend = f"\n  categories: {names.format_list(labels)}" if self.categories else ""
        facts = ", ".join(
            filter(None, [str(self.dtype), self.units, self.time, "with support" if self.support else None])
        )
        return f'Map "{self.name}" ({facts})\n  {self.grid}{legend}'


def calculate(formula: str, layers: Mapping[str, Map], grid: Grid, name: str = "value") -> Map:
    """Make the lazy map of a formula over layers that lie on this grid."""
    expression = parse_formula(formula, layers)
    operation = Formula(expression, [layers[used] for used in expression.names or list(layers)[:1]], grid)
    facts = describe_result(expression, layers) | find_shared_time([layers[n] for n in expression.names])
    return Map(operation, None, name, operation.dtype, **facts)


def group_by_grid(layers: Sequence[Map]) -> dict[Grid, list[Map]]:
    groups: dict[Grid, list[Map]] = {}
    for layer in layers:
        groups.setdefault(layer.grid, []).append(layer)
    return groups


def relocate(layers: Sequence[Map], grid: Grid) -> list[Map]:
    """Put the same cells and support on another grid, such as one that has a CRS.

    The new grid may have fewer rows or columns.
    """
    supports = {
        support: replace(support, states=relocate(support.states.layers, grid)[0], report=None)
        for support in {layer.support for layer in layers if layer.grid is not grid}
        if support
    }
    return [
        layer
        if layer.grid is grid
        else layer.remake(WithOwnSupport(layer, grid, layer.support and supports[layer.support]))
        for layer in layers
    ]


def declare_classes(layers: Sequence[Map], listed: Sequence[str] | bool) -> list[Map]:
    """Mark the listed layers as classes.

    True means all layers, and False means none. Any other layer that does not say what it holds is marked as
    measurements.
    """
    known = [layer.name for layer in layers]
    if isinstance(listed, bool):
        listed = known if listed else []
    chosen = {names.find(name, known, "layer") for name in listed}
    return [
        replace(
            layer,
            holds="classes" if layer.name in chosen or layer.is_categorical else layer.holds or "values",
        )
        for layer in layers
    ]


class Stack(Raster):
    """Named maps on one grid. Layers without a CRS or a location take those of the others."""

    def __init__(
        self, layers: Sequence[Map], support: Support | None = None, dimension: str = "band"
    ) -> None:
        if not layers:
            raise ToolboxError("a stack needs at least one layer.")
        if twice := names.find_repeated(layer.name for layer in layers):
            raise ToolboxError(
                f"more than one layer is named {names.quote_names(twice)}. Predictors are matched by "
                "name, so give each layer its own."
            )
        self.grid = require_shared_grid({f'layer "{layer.name}"': layer.grid for layer in layers})
        lacking = [layer for layer in layers if layer.grid.detail < self.grid.detail]
        completed = dict(zip(lacking, relocate(lacking, self.grid), strict=True))
        self.layers = tuple(completed.get(layer, layer) for layer in layers)
        self._own_support = support
        self.dimension = dimension
        """What the layers are, as `to_xarray` calls it."""

    @cached_property
    def support(self) -> Support | None:  # type: ignore[override]
        """The support that the layers share. If they differ, it has a layer of states for each prediction."""
        supports = dict.fromkeys(layer.support for layer in self.layers)
        if self._own_support or len(supports) == 1:
            return self._own_support or self.layers[0].support
        states = [replace(layer.states, name=layer.name) for layer in self.layers if layer.states is not None]
        return Support.combine(Stack(states, dimension=self.dimension), filter(None, supports))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.layers)

    def read(self, block: int | None = None) -> Cells:
        """Read all cells as a masked (layer, row, column) array."""
        return self._read(block)

    @overload
    def __getitem__(self, name: str | int) -> Map: ...
    @overload
    def __getitem__(self, name: list[Any] | tuple[str | int, ...]) -> "Stack": ...
    def __getitem__(self, name: Any) -> "Map | Stack":
        """Give the layer of this name, or for a list of names a stack of those layers."""
        if isinstance(name, Collection) and not isinstance(name, str):
            return Stack([self[str(each)] for each in name], dimension=self.dimension)
        layer = self.layers[self.names.index(names.find(str(name), self.names, "layer"))]
        return record_sources(layer, origins=get_origins(self))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.layers)

    def __repr__(self) -> str:
        return f"Stack of {names.format_count(len(self), 'layer')}: {names.format_list(self)}\n  {self.grid}"


Layers = list[Stack] | dict[str, Stack]
"""Several maps and stacks. A key renames a single layer, and goes before each name of several."""


class WithOwnSupport(Operation):
    """Gives a layer's cells their own support, or puts them on a grid that says more about where they lie."""

    is_per_cell = True

    def __init__(self, layer: Map, grid: Grid, support: Support | None) -> None:
        self.grid, self.parents, self.support = grid, [layer], support

    def compute(self, block: Block, output: None) -> Cells:
        return block.read(self.parents[0])


def find_support(layer: Map) -> Support | None:
    operation = layer.operation
    if isinstance(operation, WithOwnSupport):
        return operation.support
    sources = [source for source in operation.sources_of(layer.output) if source.support]
    supports = tuple(dict.fromkeys(source.support for source in sources if source.support))
    if not supports:
        return None
    # Layers that share their support go on sharing it, unless each may have gaps of its own.
    key = supports, layer.output if operation.is_per_cell else None
    if key not in operation.supports:
        carrying = operation.carry_states(layer.output) or _keep_states_in_place(layer, sources)
        states = replace(states_of(sources)[0], operation=carrying, output=0, name="support")
        operation.supports.setdefault(key, Support.combine(states, supports))
    support: Support = operation.supports[key]
    return support


def _keep_states_in_place(result: Map, sources: Sequence[Map]) -> Operation:
    if any(source.grid.list_differences(result.grid) for source in sources):
        raise ToolboxError(
            f'"{result.name}" comes from a prediction on another grid, and its tool does not say how the '
            "support follows. Predict with support: none, or give its operation a method carry_states."
        )
    is_masking = any(source.support.is_masking for source in sources if source.support)
    return WorstState(result, states_of(sources), is_masking)


def states_of(layers: Iterable[Map]) -> list[Map]:
    """List the distinct support layers of those layers that come from a prediction."""
    return list(dict.fromkeys(layer.states for layer in layers if layer.states is not None))
