"""Computes lazy maps block by block.

A block pulls what it needs and remembers it, so outputs share their work and nothing else is done.
"""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from rasterio.errors import NotGeoreferencedWarning

from toolbox.base.provenance import HasOrigins, Origin, Traced, get_origins
from toolbox.base.stopwatch import Stopwatch
from toolbox.errors import blame_part
from toolbox.values.base import Cells
from toolbox.values.blocks.chains import sort_upstream_first
from toolbox.values.blocks.labels import Label
from toolbox.values.blocks.memory import BlockMemory
from toolbox.values.blocks.passes import Pass, paste_pieces
from toolbox.values.grid import Grid, Window

# rasterio silences this one itself, but not safely when two threads warp or rasterize at once.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"rasterio\.(warp|features|env)")

T = TypeVar("T")

_UNLABELLED = Label()


class Layer(Protocol):
    """What this package needs to know of a `Map`: one output of an operation."""

    @property
    def operation(self) -> "Operation": ...
    @property
    def output(self) -> Hashable: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def grid(self) -> Grid: ...


AnyLayer = TypeVar("AnyLayer", bound=Layer)


class Operation(HasOrigins, ABC):
    """Makes one or more maps on a grid, a block at a time and from any thread."""

    grid: Grid
    parents: Sequence[Any] = ()
    """The maps that it reads."""
    files: Sequence[Path] = ()
    """The files that it reads itself."""
    tallies: Sequence[Any] = ()
    """Each `Tally` here is gathered whenever one of its maps is saved, for the notes that it makes."""
    is_per_cell = False
    """Whether each cell follows from the same cell of the parents alone, wherever it lies."""
    is_costly = False
    """Whether reading its cells from a disk is much faster than computing them."""
    is_read_again = False
    """Whether a source should keep its cells for the next pass."""
    identity: bytes
    """What a run knows it by, also on another computer."""
    stored_width = 0
    """The width of the pieces that a source decodes at once: its tiles, or whole rows."""
    halo = 0
    """How many cells around each cell it looks at. The support of a prediction follows as far."""
    chain_steps = 1
    """What it adds to the length of a chain."""
    _chain_length = 0
    _traced: Traced | None = None

    def __new__(cls, *_: Any, **__: Any) -> Self:
        operation = super().__new__(cls)  # A subclass need not call an `__init__` of ours.
        operation.identity = os.urandom(16)
        return operation

    @property
    def chain_length(self) -> int:
        """The number of steps in the longest chain that ends with it."""
        if not self._chain_length:
            for step in sort_upstream_first(
                self, lambda step: (p for p in parents_of(step) if not p._chain_length)
            ):
                step._chain_length = step.chain_steps + max(
                    (parent._chain_length for parent in parents_of(step)), default=0
                )
        return self._chain_length

    def trace_origins(self) -> Sequence[Origin]:
        """Give the origins of its own files and of all before it. Each step of a chain is traced once."""
        if self._traced is None:
            for step in sort_upstream_first(
                self, lambda step: (p for p in parents_of(step) if p._traced is None)
            ):
                earlier = get_origins(step)
                for parent in step.parents:
                    earlier += [*get_origins(parent), *parent.operation.trace_origins()]
                step._traced = Traced([Origin(step.files, earlier)] if step.files or earlier else [])
        return self._traced or []

    @abstractmethod
    def compute(self, block: "Block", output: Any) -> Cells:
        """Compute the cells of one output in the block's window. Callers do not change them."""

    def sources_of(self, output: Any) -> Sequence[Any]:
        """List the parents that an output takes its numbers from. It inherits their support."""
        return self.parents

    def select_windows(self, windows: Sequence[Window]) -> Sequence[Window]:
        """Select the windows in which a cell may have a value."""
        return windows

    def carry_states(self, output: Any) -> "Operation | None":
        """Make an operation whose output 0 is the worst support state of the cells that each cell comes from.

        Only an operation whose cells come from beyond their own place and halo needs this.
        """
        return None

    @cached_property
    def supports(self) -> dict[Hashable, Any]:
        """The supports of its outputs, as far as they were asked for."""
        return {}

    def explain(self, block: "Block") -> dict[str, Any] | None:
        """Say how far the value of a block of one cell can be trusted, if this operation knows."""
        return None


def parents_of(operation: Operation) -> list[Operation]:
    return [map.operation for map in operation.parents]


class Block:
    """One window of one pass."""

    def __init__(self, window: Window, shared: Pass, beside: "Block | None" = None) -> None:
        self.window, self.shared = window, shared
        self.stopwatch: Stopwatch = beside.stopwatch if beside else Stopwatch()
        self.memory: BlockMemory = beside.memory if beside else BlockMemory()

    def read(self, map: Layer) -> Cells:
        operation, output = map.operation, map.output
        return self.result(operation, output, lambda: operation.compute(self, output), are_cells=True)

    def result(
        self, operation: Operation, name: Hashable, make: Callable[[], T], are_cells: bool = False
    ) -> T:
        """Compute a result once per block, and cache it on disk if the operation is costly."""

        def run_timed() -> T:
            node, key = self.shared.labels.get(operation.identity, _UNLABELLED)
            with self.stopwatch.time_step(node), blame_part(node):
                return self.shared.find_kept(
                    key if operation.is_costly else "", name, self.window, make, are_cells
                )

        return self.memory.follow(
            (self.window, operation, name), run_timed, operation.chain_length if are_cells else 0
        )

    def has_read(self, map: Layer) -> bool:
        return (self.window, map.operation, map.output) in self.memory.kept

    def put(self, map: Layer, cells: Cells) -> None:
        self.memory.kept[self.window, map.operation, map.output] = cells

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Do work that several outputs share only once in this block."""
        return self.memory.once((self.window, key), make)

    def at(self, window: Window) -> "Block":
        """Give the block of another window of this pass, on any grid."""
        return self if window == self.window else Block(window, self.shared, self)

    def read_window(self, map: Layer, window: Window, wrap: bool = False) -> Cells:
        """Read any window, masked beyond the grid. With `wrap`, columns go on round the earth."""
        grid, pieces = map.grid, []
        first, last = window.left // grid.width, (window.left + window.width - 1) // grid.width
        turns = [-grid.width * count for count in range(first, last + 1)]
        for turn in turns if wrap and grid.wraps else (0,):
            top, left = max(window.top, 0), max(window.left + turn, 0)
            bottom, right = (
                min(window.top + window.height, grid.height),
                min(window.left + turn + window.width, grid.width),
            )
            if bottom > top and right > left:
                cells = self.at(Window(top, left, bottom - top, right - left)).read(map)
                pieces.append((Window(top, left - turn, *cells.shape), cells))
        return paste_pieces(pieces, window, map.dtype)

    def read_around(self, map: Layer, halo: int) -> Cells:
        top, left, height, width = self.window
        around = Window(top - halo, left - halo, height + 2 * halo, width + 2 * halo)
        return self.read_window(map, around, wrap=True)


def trace_lineage(
    maps: Iterable[AnyLayer], until: Callable[[Operation], bool] = lambda _: False
) -> list[AnyLayer]:
    """List the maps and all that they are made from. Stop at operations for which `until` is true."""
    found: dict[Hashable, AnyLayer] = {}
    followed: set[Operation] = set()
    waiting = list(maps)
    while waiting:
        map = waiting.pop()
        found.setdefault((map.operation, map.output), map)
        if map.operation not in followed and not until(map.operation):
            followed.add(map.operation)
            waiting.extend(map.operation.parents)
    return list(found.values())


def find_cell_sources(maps: Iterable[AnyLayer]) -> list[AnyLayer]:
    """List the nearest maps from which these follow cell by cell."""
    lineage = trace_lineage(maps, until=lambda operation: not operation.is_per_cell)
    return [map for map in lineage if not map.operation.is_per_cell]
