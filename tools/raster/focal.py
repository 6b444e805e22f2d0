from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.values import Block, Cells, Map, Operation, Window
from toolbox.values.blocks.fixed_tiles import FixedTiles
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.class_evidence import ask_what_they_hold, find_possible_classes
from toolbox.values.raster.maps import states_of
from toolbox.values.raster.masks import as_codes, as_floats, positions_of
from toolbox.values.raster.support import as_states

_MOST_CELLS = 2000  # The radius may span at most this many cells.


class Focal(Args):
    map: Map
    """The map of values or classes that the disks are laid on."""
    radius: Annotated[float, Field(gt=0)]
    """The radius of the disk, in metres on the ground. The disk holds the cells whose centre is within it."""
    statistic: Literal["mean", "sum", "min", "max", "sd", "count", "majority"] = "mean"
    """The statistic of the cells in the disk that have a value. Each cell counts once, and sd divides by n.
    majority is for classes. A tie goes to the cell's own class, and else to the lowest code."""


@tool(
    "raster.focal",
    Focal,
    foresee=lambda args: {
        "map": Outline(args.map.names and (f"{args.map.names[0]}_{args.statistic}",), args.map.grid)
    },
    keywords=["moving window", "neighbourhood", "smooth", "filter"],
)
def focal(args: Focal) -> Map:
    """Compute a statistic of the cells within a radius of each cell.

    A cell without a value gets no result.
    """
    layer, statistic = args.map, args.statistic
    _check_meaning(layer, statistic, is_chosen=bool(args.given("statistic")))
    disks, name = _Disks(layer, args.radius), f"{layer.name}_{statistic}"
    if statistic == "majority":
        return layer.remake(disks, statistic, name=name, holds=layer.holds or "classes")
    if statistic in ("min", "max"):
        return layer.remake(disks, statistic, name=name, dtype=np.dtype(np.float64), nodata=None)
    scale: dict[str, Any] = (
        {} if statistic == "count" else {"units": layer.units, "scaled_from": layer.scaled_from}
    )
    return Map(disks, statistic, name, np.dtype(np.float64), holds="values", **scale)


def _check_meaning(layer: Map, statistic: str, is_chosen: bool) -> None:
    if layer.is_categorical and statistic in ("mean", "sum", "sd"):
        raise ToolboxError(
            f'"{layer.name}" is categorical, and codes of classes have no {statistic}. Set statistic to '
            'majority. For the share of one class, take the mean of a condition such as "cover == 3".'
        )
    if not is_chosen and find_possible_classes([layer]):
        remedy = "Set statistic to majority or to mean, or read it with the option categorical."
        raise ask_what_they_hold([layer.name], remedy)


class _Disks(FixedTiles):
    def __init__(self, layer: Map, radius: float) -> None:
        from toolbox.spatial.ground import find_regular_unit, ground_of

        self.grid, self.parents, self.unit = layer.grid, [layer], find_regular_unit(layer.grid)
        self.radius = radius * (1 + 1e-9)
        self.ground = ground_of(self.grid.wkt) if self.grid.wkt and not self.unit else None
        shortest_row = abs(self.grid.transform.e) * (self.unit or 110_500)
        self.rows = min(int(self.radius / shortest_row), self.grid.height - 1)
        if self.rows > _MOST_CELLS:
            raise ToolboxError(
                f"the radius is over {_MOST_CELLS:,} cells. Align the map to coarser cells first."
            )
        if self.radius < min(shortest_row, abs(self.grid.transform.a) * (self.unit or 55_000)):
            raise ToolboxError(
                f"a radius of {radius:g} m is less than a cell, so each disk would be one cell. Give it in "
                "metres."
            )

    def carry_states(self, statistic: str) -> Operation:
        disks = _Disks(states_of(self.parents)[0], self.radius)
        return PerCell(
            lambda cells: as_states(cells.filled(0)), Map(disks, "max", "states", np.dtype(np.float64))
        )

    def _compute_reach(self, window: Window) -> Any:
        """Compute how many cells to each side the disk covers, as (row, row offset), with -1 for none."""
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
                self.ground.to_space(
                    np.zeros(at.shape), grid.coordinates(np.clip(at, 0, grid.height - 1) + 0.5, 0)[1]
                )
                for at in (rows, rows + offsets)
            )
            spare = self.ground.to_chord(self.radius) ** 2 - ((ours - theirs) ** 2).sum(axis=-1)
            half_sine = np.sqrt(np.abs(spare) / (4 * ours[..., 0] * theirs[..., 0]))
            sides = np.degrees(2 * np.arcsin(np.minimum(half_sine, 1))) / abs(t.a)
        widest = (grid.width - 1) // 2 if grid.wraps else grid.width - 1
        return np.where(spare < 0, -1, np.minimum(sides, widest)).astype(np.int64)

    def compute_tile(self, block: Block, statistic: str) -> Cells:
        from toolbox.tools.methods.disks import find_disk_maxima, sum_disks

        reach, (top, left, height, width) = self._compute_reach(block.window), block.window
        margin = int(reach.max())
        around = Window(top - self.rows, left - margin, height + 2 * self.rows, width + 2 * margin)
        values = as_floats(block.read_window(self.parents[0], around, wrap=True))
        present = np.isfinite(values)
        if statistic == "majority":
            found = self._find_majorities(np.where(present, values, 0), present, reach, margin)
        elif statistic in ("min", "max"):
            sign = 1 if statistic == "max" else -1
            found = sign * find_disk_maxima(np.where(present, sign * values, -np.inf), reach, margin)
        else:
            # Deviations keep the running sums small, and whole numbers exact.
            level = np.round(values[present].mean()) if statistic == "sd" and present.any() else 0
            values = np.where(present, values - level, 0)
            found = sum_disks(present * 1.0 if statistic == "count" else values, reach, margin)
            if statistic in ("mean", "sd"):
                count = np.maximum(sum_disks(present * 1.0, reach, margin), 1)
                found /= count
            if statistic == "sd":
                found = np.sqrt(np.maximum(sum_disks(values**2, reach, margin) / count - found**2, 0))
        return np.ma.MaskedArray(found, ~present[self.rows : self.rows + height, margin : margin + width])

    def _find_majorities(self, values: Any, present: Any, reach: Any, margin: int) -> Any:
        from toolbox.tools.methods.disks import find_disk_majorities

        layer = self.parents[0]
        if layer.dtype.kind == "f" and (values % 1).any():
            raise ToolboxError(f'"{layer.name}" has fractions, which have no majority. Reclassify it first.')
        codes, positions = positions_of(as_codes(values.ravel()))
        classes = np.where(present, positions.reshape(values.shape), -1)
        return codes[find_disk_majorities(classes, len(codes), reach, margin)].astype(layer.dtype)
