"""Computes the time steps of a block in turn, and forgets the work on each before the next begins."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial

from toolbox.values.base import Cells
from toolbox.values.blocks.memory import BlockMemory
from toolbox.values.blocks.operations import Block, Layer, Operation, trace_lineage


class _StepBlock(Block):
    """The window of another block, with a memory that lasts for one step."""

    def __init__(self, outer: Block, earlier: "_StepBlock | None", lasting: Collection[Hashable]) -> None:
        super().__init__(outer.window, outer.shared, outer)
        self.memory = BlockMemory(earlier.memory if earlier else None)
        # This one shares the outer block's results, but follows a long chain by itself.
        self._outer, self._lasting = Block(outer.window, outer.shared, outer), lasting
        self._outer.memory = BlockMemory()
        self._outer.memory.kept = outer.memory.kept

    def read(self, map: Layer) -> Cells:
        if (map.operation, map.output) in self._lasting or self._outer.has_read(map):
            return self._outer.read(map)
        return super().read(map)


def read_in_turn(block: Block, layers: Sequence[Layer]) -> Iterator[Cells]:
    """Read one layer after another, and keep none."""
    step = None
    for layer in layers:
        yield (step := _StepBlock(block, step, ())).read(layer)


class OneStep(Operation):
    """Gives the maps of one time step, by their position. A block keeps only these, and not what they took.

    It also keeps the `lasting` maps, which all steps need.
    """

    is_per_cell = True

    def __init__(self, maps: Sequence[Layer], lasting: Sequence[Layer] = ()) -> None:
        self.parents, self.grid = maps, maps[0].grid
        self._lasting = lasting

    def sources_of(self, output: int) -> Sequence[Layer]:
        return [self.parents[output]]

    def compute(self, block: Block, output: int) -> Cells:
        owner, step = block.memory.latest_step or (None, None)
        if step is None or (owner, step.window) != (self, block.window):
            step = _StepBlock(block, step, {(map.operation, map.output) for map in self._lasting})
            block.memory.latest_step = self, step
        # All outputs that the pass uses are made now, while the work that they share is at hand.
        used = block.shared.outputs_used.setdefault(self, set())
        used.add(output)
        for other in sorted(used):
            block.once((self, "step", other), partial(step.read, self.parents[other]))
        return block.once((self, "step", output), partial(step.read, self.parents[output]))


def list_step_outputs(maps: Sequence[Layer]) -> dict[Hashable, set[Hashable]]:
    """List the outputs of each step that these maps are made from, for a pass's `outputs_used`."""
    found: dict[Hashable, set[Hashable]] = {}
    for map in trace_lineage(maps, until=lambda operation: isinstance(operation, OneStep)):
        if isinstance(map.operation, OneStep):
            found.setdefault(map.operation, set()).add(map.output)
    return found
