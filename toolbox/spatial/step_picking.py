"""Reads for each record one cell of one time step, and nothing of the steps and places without a record."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Ints
from toolbox.values.base import Cells
from toolbox.values.blocks.in_turn import read_in_turn
from toolbox.values.blocks.operations import Block, Operation
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.blocks.streaming import stream
from toolbox.values.grid import Window
from toolbox.values.raster.maps import Map, WithOwnSupport
from toolbox.values.raster.sources import RasterSource, group_positions


def read_steps_at(layers: Sequence[Map], steps: Ints, cells: Ints) -> Cells:
    """Read each cell in the layer at its position in `steps`. The value is masked where either is -1."""
    dtype = np.result_type(*{layer.dtype for layer in layers})
    values = np.ma.MaskedArray(np.zeros(len(cells), dtype), np.ones(len(cells), bool))
    wanted = np.flatnonzero((steps >= 0) & (cells >= 0))
    rows, columns = np.divmod(cells, layers[0].grid.width)
    plain = [_find_plain_layer(layer) for layer in layers]
    numbers: dict[Operation, int] = {}
    owners = np.array([numbers.setdefault(layer.operation, len(numbers)) for layer in plain])
    left = []
    for some in (wanted[group] for group in group_positions(owners[steps[wanted]])):
        if (found := _pick_from_source(plain, steps[some], rows[some], columns[some])) is None:
            left.append(some)
        else:
            values[some] = found
    if left:
        some = np.concatenate(left)
        values[some] = _pick_from_blocks(layers, steps[some], rows[some], columns[some], dtype)
    return values


def _find_plain_layer(layer: Map) -> Map:
    """A CRS or a support that was added changes no cell."""
    while isinstance(layer.operation, WithOwnSupport):
        layer = layer.operation.parents[0]
    return layer


def _pick_from_source(layers: Sequence[Map], steps: Ints, rows: Ints, columns: Ints) -> Cells | None:
    source = layers[steps[0]].operation
    if not (isinstance(source, RasterSource) and source.can_pick):
        return None
    used, which = np.unique(steps, return_inverse=True)
    outputs = [layers[step].output for step in used]

    def pick(block: Block) -> Cells | None:
        return source.pick(block, outputs, which, rows, columns)

    ((_, found),) = stream(pick, [Window(0, 0, 1, 1)], "Reading cells")
    return found


def _pick_from_blocks(
    layers: Sequence[Map], steps: Ints, rows: Ints, columns: Ints, dtype: np.dtype
) -> Cells:
    windows = plan_windows([layers[step] for step in np.unique(steps)])
    height, width = windows[0].shape
    owners = rows // height * -(-layers[0].grid.width // width) + columns // width
    wanted = {windows[owners[some[0]]]: some for some in group_positions(owners)}
    values, missing = np.zeros(len(steps), dtype), np.ones(len(steps), bool)

    def pick(block: Block) -> None:
        inside = wanted[block.window]
        groups = [inside[group] for group in group_positions(steps[inside])]
        for some, found in zip(
            groups, read_in_turn(block, [layers[steps[some[0]]] for some in groups]), strict=True
        ):
            at = block.window.positions_of(rows[some], columns[some])
            values[some], missing[some] = found.data.take(at), np.ma.getmaskarray(found).take(at)

    for _ in stream(pick, list(wanted), "Reading cells"):
        pass
    return np.ma.MaskedArray(values, missing)
