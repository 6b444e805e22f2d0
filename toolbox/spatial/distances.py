"""Distances in metres between places, on projected and lon/lat data alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.spatial.places import Places

Floats = NDArray[np.float64]

EARTH_RADIUS = 6_371_010.0
"""Of the sphere on which R's sf, and so CAST, measures. Lengths on it are within 0.6% of true."""


def arc_over(chord: Any, radius: float) -> Any:
    return 2 * radius * np.arcsin(np.minimum(chord / (2 * radius), 1))


def chord_under(arc: float, radius: float) -> float:
    return float(2 * radius * np.sin(min(arc / (2 * radius), np.pi / 2)))


class Metric:
    """Coordinates in which the nearest place is the Euclidean nearest.

    They lie in the plane where the first places' CRS keeps lengths at all the places, else on a sphere.
    """

    def __init__(self, first: Places, *others: Places) -> None:
        self.crs, self.unit = first.crs, 1.0
        self.sphere = None
        if first.crs:
            from toolbox.spatial.ground import Ground

            ground = Ground(first.crs)
            some = [p[:: 1 + p.xy.shape[1] // 1000].to_crs(first.crs).xy for p in (first, *others)]
            self.unit = ground.unit
            self.sphere = None if ground.keeps_lengths(*np.hstack(some)) else ground

    def points(self, places: Places) -> Floats:
        """(dimension, place)"""
        xy = places.to_crs(self.crs).xy
        if self.sphere is None:
            return xy * self.unit
        lon, lat = self.sphere.radians(*xy)
        return EARTH_RADIUS * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    def metres(self, straight: Any) -> Any:
        """From the straight distance between two `points`."""
        return straight if self.sphere is None else arc_over(straight, EARTH_RADIUS)

    def straight(self, metres: float) -> float:
        return metres if self.sphere is None else chord_under(metres, EARTH_RADIUS)

    def between(self, a: Places, b: Places) -> Floats:
        """Place by place."""
        return self.metres(np.sqrt(sum((self.points(a) - self.points(b)) ** 2)))
