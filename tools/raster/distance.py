from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.values import Block, Cells, Grid, Map, Operation, Prepared, Support, Window, stream
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.per_cell import PerCell, make_selection
from toolbox.values.raster.maps import states_of
from toolbox.values.raster.masks import is_chosen
from toolbox.values.raster.support import as_states

Measure = Callable[[Window, Any], Any]
"""A function that gives the distances in metres in a window, at least for the cells that are wanted."""


class Distance(Args):
    map: Map
    """The map to measure on. Distances are measured to its cells that are not zero."""
    limit: Annotated[float, Field(gt=0)] | None = None
    """The greatest distance that is measured, in metres. A cell that lies further away gets this value."""


@tool(
    "raster.distance",
    Distance,
    foresee=lambda args: {
        "map": Outline(args.map.names and (f"{args.map.names[0]}_distance",), args.map.grid)
    },
    keywords=["proximity", "buffer"],
)
def distance(args: Distance) -> Map:
    """Compute the distance in metres from each cell to the nearest cell that is not zero.

    A cell without a value gets no distance.
    """
    return Map(
        _DistanceOperation(args.map, args.limit),
        None,
        f"{args.map.name}_distance",
        np.dtype(np.float64),
        units="m",
        holds="values",
    )


class _DistanceOperation(Operation):
    """Computes the distance to the nearest cell that is not zero.

    That cell is always on the edge of a patch, so only the edges are held in memory.
    """

    is_costly = True

    def __init__(self, layer: Map, limit: float | None) -> None:
        from toolbox.spatial.ground import find_plane_unit

        self.grid, self.parents, self.limit, self.unit = (
            layer.grid,
            [layer],
            limit,
            find_plane_unit(layer.grid),
        )
        self.measure = Prepared(self._prepare)

    def carry_states(self, output: None) -> Operation:
        """Take the worst state within each distance, as any cell there could have been the nearest."""
        (states,) = states_of(self.parents)
        own = Map(self, None, "metres", np.dtype(np.float64))
        marks = [
            make_selection("state", partial(np.less_equal, s), states, None)
            for s in (Support.REVIEW, Support.OUTSIDE)
        ]
        to_marks = [own.remake(_DistanceOperation(mark, np.inf)) for mark in marks]
        return _StatesWithin(_find_worst_within, states, own, *to_marks)

    def _prepare(self) -> Measure:
        def edges(block: Block) -> Any:
            is_set = is_chosen(block, self.parents[0])
            is_set[1:-1, 1:-1] &= ~(
                is_set[:-2, 1:-1] & is_set[2:, 1:-1] & is_set[1:-1, :-2] & is_set[1:-1, 2:]
            )
            return _find_positions(block.window, is_set)

        marks = np.hstack(
            [found for _, found in stream(edges, plan_windows(self.parents), "Finding edges", True)]
        )
        if marks.size:
            is_plane = self.unit and not self.grid.is_rotated
            return (_make_plane_measure if is_plane else _make_space_measure)(self.grid, self.unit, marks)
        if self.limit is None:
            raise ToolboxError(
                f'"{self.parents[0].name}" is zero everywhere, so there is nothing to measure to. Check it, '
                "or set a limit."
            )
        return lambda window, wanted: np.full(window.shape, np.inf)

    def compute(self, block: Block, output: None) -> Cells:
        cells = block.read(self.parents[0])
        missing = np.ma.getmaskarray(cells)
        is_zero = (cells.data == 0) & ~missing
        metres = self.measure.get()(block.window, is_zero)
        np.copyto(metres, 0, where=~is_zero)
        return np.ma.MaskedArray(np.minimum(metres, self.limit) if self.limit else metres, missing)


class _StatesWithin(PerCell):
    def sources_of(self, output: Any) -> Sequence[Map]:
        return ()


def _find_worst_within(states: Cells, metres: Cells, to_review: Cells, to_outside: Cells) -> Cells:
    reach = metres.filled(0) * (1 + 1e-9)
    within = 1 + (to_review.data <= reach) + (to_outside.data <= reach)
    return as_states(within * ~np.ma.getmaskarray(states))


def _find_positions(window: Window, chosen: Any) -> Any:
    return np.add(np.divmod(np.flatnonzero(chosen), window.width), [[window.top], [window.left]])


def _make_plane_measure(grid: Grid, unit: float, marks: Any) -> Measure:
    from toolbox.tools.methods.distance_transform import Marks

    own = Marks(marks[0], marks[1], abs(grid.transform.e) * unit, abs(grid.transform.a) * unit)
    return lambda window, wanted: own.distances(*window)


def _make_space_measure(grid: Grid, unit: float, marks: Any) -> Measure:
    from toolbox.spatial.ground import ground_of
    from toolbox.tools.methods.nearest import Index

    ground = ground_of(grid.wkt) if grid.wkt and not unit else None

    def points(positions: Any) -> Any:
        x, y = grid.coordinates(*(positions + 0.5))
        return ground.to_space(x, y).T if ground else np.stack([x, y]) * unit

    records = points(marks)
    records = records[:, np.isfinite(records).all(axis=0)]
    if not records.size:
        raise ToolboxError("all cells that are not zero lie off the earth. Check the map's CRS.")
    index = Index.from_points(records, are_distinct=True)

    def measure(window: Window, wanted: Any) -> Any:
        metres, straight = (
            np.empty(window.shape),
            index.nearest(points(_find_positions(window, wanted)), 1.0)[0],
        )
        metres[wanted] = ground.to_arc(straight) if ground else straight
        return metres

    return measure
