"""A sample speaks only for the area that it was drawn from."""

from typing import Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.spatial.cell_picking import find_cells_at
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.design import compute_record_weights
from toolbox.values import Block, Grid

_COVERED = 0.9
_STANDARD_ERRORS = 3


class SampledArea:
    """The share of the records that lie in some cells tells how much of the sampled area those cells are."""

    def __init__(self, model: SingleModel, area: float, grid: Grid) -> None:
        self.area, self.grid = area, grid
        places, design = model.records.origin.places, model.design
        self.weights = np.full(len(model.records), 1 / len(model.records))
        if design.prevalence and model.observed is not None:
            self.weights *= compute_record_weights(design.prevalence, model.observed)
        self.positions = np.divmod(find_cells_at(grid, places), grid.width) if places else None

    def measure(self, block: Block, is_counted: Any) -> Any:
        """Measure the area of a block's counted cells, and the share of the sample that lies in them."""
        from toolbox.spatial.ground import compute_cell_weights

        area = np.broadcast_to(compute_cell_weights(self.grid, block.window), is_counted.shape).sum(
            where=is_counted
        )
        if self.positions is None:
            return np.array([area, np.nan])
        rows, columns = self.positions[0] - block.window.top, self.positions[1] - block.window.left
        here = (rows >= 0) & (rows < block.window.height) & (columns >= 0) & (columns < block.window.width)
        return np.array([area, self.weights[here][is_counted[rows[here], columns[here]]].sum()])

    def check(self, measures: Any) -> None:
        """Check the sum of what all blocks measured. Without locations, only the sizes can be compared."""
        counted, share = measures
        most = 1.0
        if np.isfinite(share):
            noise = np.sum(self.weights**2)
            most = min(1, share + _STANDARD_ERRORS * (np.sqrt(abs(share * (1 - share)) * noise) + noise))
        if most * self.area < _COVERED * counted:
            covered = np.nan_to_num(share, nan=1) * self.area / counted
            raise ToolboxError(
                f"the records were drawn from about {covered:.0%} of this area, as with training areas or a "
                "mask, so they do not tell how common the classes are in the rest. Give the setting "
                "prevalence (to ml.calibrate, if you use it), or calibrate on a random reference sample, "
                'or count only the sampled area with "cells". Set representative only if the rest is known '
                "to be alike."
            )
