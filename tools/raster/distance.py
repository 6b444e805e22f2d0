from typing import Annotated, Any

import numpy as np
from pydantic import Field

from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.values import Block, Deferred, Map, Operation, Window, stream
from toolbox.values.blocks import Cells, plan_windows


class Distance(Args):
    map: Map
    """Its cells that are not zero are the ones to measure to."""
    limit: Annotated[float, Field(gt=0)] | None = None
    """Metres. Any greater distance is given as this."""


@tool(
    "raster.distance",
    Distance,
    foresee=lambda args: {
        "map": Outline(args.map.names and (f"{args.map.names[0]}_distance",), args.map.grid)
    },
)
def distance(args: Distance) -> Map:
    """Metres from each cell to the nearest cell that is not zero. A cell without a value stays so."""
    return Map(
        _Measuring(args.map, args.limit), None, f"{args.map.name}_distance", np.dtype(np.float64), units="m"
    )


class _Measuring(Operation):
    """The nearest such cell is always on the edge of a patch, so only those are held in memory."""

    def __init__(self, layer: Map, limit: float | None) -> None:
        from toolbox.values.ground import Ground, plane_unit

        self.grid, self.parents, self.limit, self.unit = layer.grid, [layer], limit, plane_unit(layer.grid)
        self.ground = None if self.unit else Ground(layer.grid.crs)
        self.index = Deferred(self._edges)

    def _points(self, window: Window, chosen: Any) -> Any:
        rows, columns = np.nonzero(chosen)
        x, y = self.grid.coordinates(rows + (window.top + 0.5), columns + (window.left + 0.5))
        return self.ground.in_space(x, y).T if self.ground else np.stack([x, y]) * self.unit

    def _edges(self) -> Any:
        from toolbox.tools.methods.nearest import Index

        def edges(block: Block) -> Any:
            is_set = np.ma.filled(block.read(self.parents[0]) != 0, False)
            inner = np.zeros_like(is_set)
            inner[1:-1, 1:-1] = is_set[:-2, 1:-1] & is_set[2:, 1:-1] & is_set[1:-1, :-2] & is_set[1:-1, 2:]
            return self._points(block.window, is_set & ~inner)

        points = np.hstack([found for _, found in stream(edges, plan_windows(self.parents), "Finding edges")])
        points = points[:, np.isfinite(points).all(axis=0)]
        if not points.size and self.limit is None:
            raise ToolboxError(
                f'"{self.parents[0].name}" is zero everywhere, so there is nothing to measure to. Check it, '
                "or set a limit."
            )
        return (
            Index(points, np.ones(len(points)), np.zeros((0, 1)), are_distinct=True) if points.size else None
        )

    def compute(self, block: Block, output: None) -> Cells:
        cells, index = block.read(self.parents[0]), self.index.get()
        is_zero, metres = np.ma.filled(cells == 0, False), np.zeros(cells.shape)
        found = index.nearest(self._points(block.window, is_zero), 1.0)[0] if index else np.inf
        metres[is_zero] = np.minimum(
            self.ground.arc(found) if self.ground and index else found, self.limit or np.inf
        )
        return np.ma.MaskedArray(metres, np.ma.getmaskarray(cells))
