"""Measures distances in metres between places, on projected and lon/lat data alike."""

from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places
from toolbox.spatial.sphere import EARTH_RADIUS, convert_arc_to_chord, convert_chord_to_arc
from toolbox.values.crs import NEEDS_CRS, could_be_degrees


def can_measure(*places: Places) -> bool:
    """Tell whether distances between the places are known in metres.

    Without a CRS they are known, unless the coordinates could be degrees.
    """
    return any(each.crs or each.is_plane or not could_be_degrees(*each.xy) for each in places)


class Metric:
    """Converts places to coordinates in which the nearest by Euclidean distance is nearest on the ground.

    The coordinates lie in a plane if the CRS of the first places keeps lengths at all the places. Otherwise
    they lie on a sphere.
    """

    def __init__(self, first: Places, *others: Places) -> None:
        self.crs, self.unit = next((places.crs for places in (first, *others) if places.crs), None), 1.0
        self.sphere = None
        if self.crs:
            from toolbox.spatial.ground import ground_of

            ground = ground_of(self.crs)
            some = [p[:: 1 + p.xy.shape[1] // 1000].to_crs(self.crs).xy for p in (first, *others)]
            self.unit = ground.unit
            self.sphere = None if ground.keeps_lengths(*np.hstack(some)) else ground
        elif not can_measure(first, *others):
            raise ToolboxError(NEEDS_CRS.format("the locations have"))

    def points(self, places: Places) -> Floats:
        """Return the coordinates of the places, as a (dimension, place) array."""
        xy = places.to_crs(self.crs).xy
        if self.sphere is None:
            return xy * self.unit
        lon, lat = self.sphere.radians(*xy)
        return EARTH_RADIUS * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    def embed(self, places: Places) -> Floats:
        """Like `points`, but as (place, dimension), and on the ellipsoid, where short distances are exact."""
        if self.sphere is None:
            return self.points(places).T
        return self.sphere.to_space(*places.to_crs(self.crs).xy)

    def metres(self, straight: Any) -> Any:
        """Convert the straight distance between two `points` to metres on the ground."""
        return straight if self.sphere is None else convert_chord_to_arc(straight, EARTH_RADIUS)

    def to_straight(self, metres: float) -> float:
        return metres if self.sphere is None else convert_arc_to_chord(metres, EARTH_RADIUS)

    def between(self, a: Places, b: Places) -> Floats:
        """Measure the metres from each place in `a` to the place at the same position in `b`."""
        return self.metres(np.sqrt(sum((self.points(a) - self.points(b)) ** 2)))
