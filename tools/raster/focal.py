from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from toolbox import feedback
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.values import Block, Cells, Map, Window
from toolbox.values.masks import as_floats
from toolbox.values.tiles import FixedTiles

_MOST_CELLS = 2000  # of radius


class Focal(Args):
    map: Map
    """The values."""
    radius: Annotated[float, Field(gt=0)]
    """In metres on the ground. The disk holds the cells whose centre is within it."""
    statistic: Literal["mean", "sum", "min", "max", "sd", "count"] = "mean"
    """Of the cells in the disk that have a value. Each cell counts once, and sd divides by n."""


@tool(
    "raster.focal",
    Focal,
    foresee=lambda args: {
        "map": Outline(args.map.names and (f"{args.map.names[0]}_{args.statistic}",), args.map.grid)
    },
)
def focal(args: Focal) -> Map:
    """A statistic of the disk around each cell. A cell without a value stays so."""
    units = None if args.statistic == "count" else args.map.units
    return Map(
        _Disks(args.map, args.radius),
        args.statistic,
        f"{args.map.name}_{args.statistic}",
        np.dtype(np.float64),
        units=units,
    )


class _Disks(FixedTiles):
    def __init__(self, layer: Map, radius: float) -> None:
        from toolbox.spatial.ground import Ground, regular_unit

        self.grid, self.parents, self.unit = layer.grid, [layer], regular_unit(layer.grid)
        self.radius, self.ground = radius * (1 + 1e-9), None if self.unit else Ground(layer.grid.crs)
        shortest_row = abs(self.grid.transform.e) * (self.unit or 110_500)
        self.rows = min(int(self.radius / shortest_row), self.grid.height - 1)
        if self.rows > _MOST_CELLS:
            raise ToolboxError(
                f"the radius is over {_MOST_CELLS:,} cells. Align the map to coarser cells first."
            )
        if self.radius < min(shortest_row, abs(self.grid.transform.a) * (self.unit or 55_000)):
            feedback.warn(
                f"A radius of {radius:g} m is less than a cell, so each disk is one cell. It is in metres."
            )

    def _reach(self, window: Window) -> Any:
        """(row, row offset): the cells to each side, or -1."""
        grid, t = self.grid, self.grid.transform
        rows, offsets = (
            np.arange(window.top, window.top + window.height)[:, None],
            np.arange(-self.rows, self.rows + 1),
        )
        if self.ground is None:
            spare = np.broadcast_to(
                self.radius**2 - (offsets * t.e * self.unit) ** 2, (len(rows), len(offsets))
            )
            sides = np.sqrt(np.abs(spare)) / abs(t.a * self.unit)
        else:
            ours, theirs = (
                self.ground.in_space(
                    np.zeros(at.shape), grid.coordinates(np.clip(at, 0, grid.height - 1) + 0.5, 0)[1]
                )
                for at in (rows, rows + offsets)
            )
            spare = self.ground.chord(self.radius) ** 2 - ((ours - theirs) ** 2).sum(axis=-1)
            half_sine = np.sqrt(np.abs(spare) / (4 * ours[..., 0] * theirs[..., 0]))
            sides = np.degrees(2 * np.arcsin(np.minimum(half_sine, 1))) / abs(t.a)
        widest = (grid.width - 1) // 2 if grid.wraps else grid.width - 1
        return np.where(spare < 0, -1, np.minimum(sides, widest)).astype(np.int64)

    def compute_tile(self, block: Block, statistic: str) -> Cells:
        from toolbox.tools.methods.disks import disk_maxima, disk_sums

        reach, (top, left, height, width) = self._reach(block.window), block.window
        margin = int(reach.max())
        around = Window(top - self.rows, left - margin, height + 2 * self.rows, width + 2 * margin)
        values = as_floats(block.read_window(self.parents[0], around, wrap=True))
        present = np.isfinite(values)
        if statistic in ("min", "max"):
            sign = 1 if statistic == "max" else -1
            found = sign * disk_maxima(np.where(present, sign * values, -np.inf), reach, margin)
        else:
            # Deviations keep the running sums small, and whole numbers exact.
            level = np.round(values[present].mean()) if statistic == "sd" and present.any() else 0
            values = np.where(present, values - level, 0)
            found = disk_sums(present * 1.0 if statistic == "count" else values, reach, margin)
            if statistic in ("mean", "sd"):
                count = np.maximum(disk_sums(present * 1.0, reach, margin), 1)
                found /= count
            if statistic == "sd":
                found = np.sqrt(np.maximum(disk_sums(values**2, reach, margin) / count - found**2, 0))
        return np.ma.MaskedArray(found, ~present[self.rows : self.rows + height, margin : margin + width])
