"""Maps whose cells are each computed from the same cell of other maps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from toolbox.values.base import Cells, drop_none
from toolbox.values.blocks.operations import Block, Operation
from toolbox.values.grid import require_shared_grid
from toolbox.values.raster.maps import Map


class PerCell(Operation):
    """Applies a function cell by cell. It gets a block of each map as a masked array, and returns one."""

    is_per_cell = True

    def __init__(self, function: Callable[..., Cells], *maps: Map) -> None:
        self.function, self.parents = function, maps
        self.grid = require_shared_grid({f'"{map.name}" ({i + 1})': map.grid for i, map in enumerate(maps)})

    def compute(self, block: Block, output: Any) -> Cells:
        return self.function(*map(block.read, self.parents))


def make_values_map(name: str, function: Callable[..., Cells], *maps: Map) -> Map:
    return Map(PerCell(function, *maps), None, name, np.dtype(np.float64), holds="values")


def make_selection(name: str, holds: Callable[[Cells], Any], layer: Map, mask: Map | None) -> Map:
    """Make a map that is 1 where `holds` is true of the layer and the mask is not zero, and 0 elsewhere."""

    def combine_conditions(cells: Cells, *chosen: Cells) -> Cells:
        conditions = [np.ma.filled(holds(cells), False), *(np.ma.filled(c != 0, False) for c in chosen)]
        return np.ma.MaskedArray(np.logical_and.reduce(conditions).view(np.uint8))

    return Map(PerCell(combine_conditions, *drop_none(layer, mask)), None, name, np.dtype(np.uint8))
