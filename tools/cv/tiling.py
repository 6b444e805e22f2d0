"""Lays blocks over places."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.spatial.distances import Metric
from toolbox.spatial.places import Places


class Tiling:
    """Rows of blocks that start at the origin of the CRS.

    If the units of the CRS are not true lengths, the rows are rings of latitude. Each ring is divided
    according to its own length, so that a block has the same size everywhere.
    """

    def __init__(self, places: Places, has_hexagons: bool = False, offset: Sequence[float] = (0, 0)) -> None:
        metric = Metric(places)
        self.ground, self.has_hexagons, self.offset = metric.sphere, has_hexagons, offset
        self.x: Floats
        self.y: Floats
        self.x, self.y = (
            self.ground.to_longitude_and_north(*places.xy) if self.ground else metric.points(places)
        )

    def blocks(self, size: float) -> Ints:
        """Return the block of each record, numbered from 0."""
        north = self.y - self.offset[1]
        if not self.has_hexagons:
            row = np.floor(north / size)
            return _number_blocks(row + 1j * np.floor(self._measure_east((row + 0.5) * size) / size))
        pitch = size * np.sqrt(3) / 2
        rows = np.floor(north / pitch) + np.array([[0], [1]])  # the nearest centre is in one of two rows
        steps = np.stack([self._measure_east(row * pitch) / size - row % 2 / 2 for row in rows])
        gaps = np.hypot((steps - np.round(steps)) * size, north - rows * pitch)
        keys = rows + 1j * np.round(steps)
        return _number_blocks(np.where(gaps[0] <= gaps[1], *keys))

    def choose_size(self, count: int, largest: float) -> float | None:
        """Choose the largest round size under `largest` that gives at least `count` occupied blocks."""
        largest = min(largest, max(self.extent()))
        sizes = (float(f"{largest * 0.8**i:.2g}") for i in range(60 if largest else 0))
        return next((size for size in sizes if self.blocks(size).max() + 1 >= count), None)

    def measure_eastward(self) -> Floats:
        """Measure each place's position in metres from west to east, also across the antimeridian."""
        if not self.ground:
            return self.x
        around = np.sort(self.x)
        west = around[np.argmax(np.diff(around, prepend=around[-1] - 2 * np.pi))]
        return (self.x - west) % (2 * np.pi) * self.ground.compute_parallel_radius(self.y).mean()

    def extent(self) -> tuple[float, float]:
        return float(np.ptp(self.measure_eastward())), float(np.ptp(self.y))

    def _measure_east(self, north: Floats) -> Floats:
        radius = self.ground.compute_parallel_radius(north + self.offset[1]) if self.ground else 1
        return self.x * radius - self.offset[0]


def _number_blocks(keys: Any) -> Ints:
    """Number the distinct keys. This uses hashing, because sorting complex numbers is slow."""
    from pandas import factorize

    return factorize(keys, sort=True)[0]
