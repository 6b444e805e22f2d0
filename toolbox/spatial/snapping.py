"""Finds the nearest cell with data, for points that just miss it, as on a coast."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.spatial.cell_picking import locate_centres
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places
from toolbox.values.blocks.operations import Block
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.blocks.streaming import stream
from toolbox.values.grid import Grid, Window
from toolbox.values.raster.maps import Map
from toolbox.values.raster.masks import is_chosen, is_complete

_TIES, _DECIMALS = 8, 5


class Snapping:
    """Searches around places that lie on no cell with data. Only the blocks within reach are read."""

    def __init__(self, grid: Grid, metres: float) -> None:
        self.grid = grid
        self.metric = Metric(Places(np.array(grid.sample_lattice()), grid.wkt, not grid.is_placed))
        self.reach = self.metric.to_straight(metres)
        self._balls: dict[Window, tuple[Floats, float]] = {}

    def find_nearest(self, layers: Sequence[Map], places: Places) -> tuple[Ints, Floats]:
        """Give the nearest cell where all layers have a value and the metres to its centre, or -1 and NaN.

        Of equally near cells the first is taken, so the result does not depend on the blocks.
        """
        from scipy.spatial import cKDTree

        points = self.metric.embed(places)
        known = np.flatnonzero(np.isfinite(points).all(axis=1))
        tree, cells, gaps = cKDTree(points[known]), np.full(len(points), -1), np.full(len(points), np.inf)

        def search(block: Block) -> tuple[Ints, Ints, Floats]:
            near = known[tree.query_ball_point(*self._enclose(block.window))]
            return near, *self._search(block, layers, points[near])

        windows = [
            w for w in plan_windows(layers) if tree.query_ball_point(*self._enclose(w), return_length=True)
        ]
        for _, (near, found, apart) in stream(search, windows, "Finding the nearest cells"):
            is_better = (apart < gaps[near]) | ((apart == gaps[near]) & (found < cells[near]))
            cells[near[is_better]], gaps[near[is_better]] = found[is_better], apart[is_better]
        return cells, self.metric.metres(np.where(cells >= 0, gaps, np.nan))

    def _enclose(self, window: Window) -> tuple[Floats, float]:
        """Give the centre and the radius of a ball that holds all places within reach of a window."""
        if window not in self._balls:
            steps = np.linspace(0, 1, 9)
            rows, columns = np.meshgrid(
                window.top + steps * window.height, window.left + steps * window.width
            )
            xy = np.array(self.grid.coordinates(rows.ravel(), columns.ravel()))
            lattice = self.metric.embed(Places(xy, self.grid.wkt))
            centre = lattice.mean(axis=0)
            # A curved window bulges between the points. One that leaves the earth is always searched.
            radius = 1.25 * np.linalg.norm(lattice - centre, axis=1).max() + self.reach
            self._balls[window] = np.nan_to_num(centre), float(np.nan_to_num(radius, nan=1e30))
        return self._balls[window]

    def _search(self, block: Block, layers: Sequence[Map], points: Floats) -> tuple[Ints, Floats]:
        from scipy.ndimage import binary_erosion
        from scipy.spatial import cKDTree

        has_data = is_complete(block, layers, is_chosen(block, None))
        # A cell with data all around it is not the nearest to any place without.
        rows, columns = np.nonzero(has_data & ~binary_erosion(has_data, np.ones((3, 3))))
        shore = (rows + block.window.top) * self.grid.width + columns + block.window.left
        centres = self.metric.embed(locate_centres(self.grid, shore))
        on_earth = np.isfinite(centres).all(axis=1)
        apart, at = cKDTree(centres[on_earth]).query(
            points, _TIES, distance_upper_bound=self.reach * (1 + 1e-9)
        )
        apart = apart.round(_DECIMALS)
        first = np.where(apart == apart[:, :1], at, on_earth.sum()).min(axis=1)
        return np.append(shore[on_earth], -1)[first], apart[:, 0]
