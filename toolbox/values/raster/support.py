"""The support of a prediction, and the one rule by which it follows into the maps that are made from it.

A cell gets the worst state of the cells that it came from.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block, Operation, Tally, stream
from toolbox.values.grid import Grid, Window
from toolbox.values.raster.description import Category

if TYPE_CHECKING:
    from toolbox.values.raster.maps import Map, Stack

# These also differ in lightness, so they survive a grey print.
STATES = {
    1: Category("supported", "#A6D8F0"),
    2: Category("review", "#E69F00"),
    3: Category("outside", "#7A1F3D"),
}
NO_STATE = 255
_MOSTLY = 0.5
_PATCHES, _PATCH = 32, 16


@dataclass(frozen=True, eq=False)
class Support:
    """What is saved and shown beside a prediction."""

    REVIEW: ClassVar[int] = 2
    OUTSIDE: ClassVar[int] = 3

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


def warn_if_mostly_outside(share: float, subject: str) -> None:
    if share > _MOSTLY:
        feedback.warn(
            f"{subject}: most of the prediction ({share:.0%}) is outside, where the model has seen nothing "
            "alike. Do not rely on it there. The output reason says why."
        )


def glance_at(support: Support) -> None:
    """For cells that are read without their support: warns from a few patches, which costs little."""
    states = support.states.layers[0]
    height, width = states.grid.shape
    patches = (
        states.grid.windows(_PATCH, _PATCH)
        if height * width <= _PATCHES * _PATCH**2
        else [
            Window(int(top), int(left), min(_PATCH, height), min(_PATCH, width))
            for top, left in np.random.default_rng(0).random((_PATCHES, 2))
            * np.maximum([height - _PATCH, width - _PATCH], 0)
        ]
    )
    found = np.concatenate(
        [
            cells
            for _, cells in stream(lambda block: block.read(states).compressed(), patches, "Checking support")
        ]
    )
    if found.size:
        warn_if_mostly_outside(float(np.mean(found == Support.OUTSIDE)), "Support of a sample of cells")


class WithOwnSupport(Operation):
    """The cells of a layer with a support of their own, or on a grid that says more about where they lie."""

    is_per_cell = True

    def __init__(self, layer: "Map", grid: Grid, support: Support | None) -> None:
        self.grid, self.parents, self.support = grid, [layer], support

    def compute(self, block: Block, output: None) -> Cells:
        return block.read(self.parents[0])


def find_support(layer: "Map") -> Support | None:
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
        carrying = operation.carry_states(layer.output) or _WorstState(layer, sources)
        states = replace(states_of(sources)[0], operation=carrying, output=0, name="support")
        operation.supports.setdefault(key, Support.combine(states, supports))
    return operation.supports[key]


def states_of(layers: Iterable["Map"]) -> list["Map"]:
    """The distinct maps of states of those layers that come from a prediction."""
    return list(dict.fromkeys(layer.states for layer in layers if layer.states))


def take_worst_state(states: Iterable[Cells]) -> Cells:
    """Cell by cell. There is no state only where none of them has one."""
    return as_states(reduce(np.maximum, (np.ma.filled(cells, 0) for cells in states)))


def as_states(codes: Any) -> Cells:
    """From numbers that are 0 or less where there is no state."""
    missing = ~(codes > 0)
    return np.ma.MaskedArray(np.where(missing, NO_STATE, codes).astype(np.uint8), missing)


class _WorstState(Operation):
    """For a result that takes each cell from the same cell of its sources, and from a halo around that."""

    def __init__(self, result: "Map", sources: Sequence["Map"]) -> None:
        if any(source.grid.list_differences(result.grid) for source in sources):
            raise ToolboxError(
                f'"{result.name}" comes from a prediction on another grid, and its tool does not say how the '
                "support follows. Predict with support: none, or give its operation a method carry_states."
            )
        self.grid, self.halo, self.states = result.grid, result.operation.halo, states_of(sources)
        self.is_per_cell = not self.halo
        self.is_masking = any(source.support.is_masking for source in sources if source.support)
        self.result = result if result.operation.is_per_cell else None
        self.parents = [*self.states, *filter(None, [self.result])]

    def sources_of(self, output: Any) -> Sequence["Map"]:
        return ()

    def compute(self, block: Block, output: int) -> Cells:
        found = take_worst_state(map(block.read, self.states))
        if self.halo:
            from scipy.ndimage import maximum_filter

            around = take_worst_state(block.read_around(states, self.halo) for states in self.states).filled(
                0
            )
            inner = slice(self.halo, -self.halo)
            found = as_states(maximum_filter(around, 2 * self.halo + 1)[inner, inner] * ~found.mask)
        if self.result:
            # A cell without a value has no state, unless it lost its value for being outside.
            is_explained = self.is_masking and found.data == Support.OUTSIDE
            found = as_states(found.filled(0) * (~np.ma.getmaskarray(block.read(self.result)) | is_explained))
        return found
