"""Handles coordinates whose x repeats after a `turn` round the earth, as longitudes do after 360.

The seam is the meridian at which x jumps back, such as the antimeridian.
"""

from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats


class Extent(NamedTuple):
    """A bounding box. West is less than east even across a seam, so Fiji reaches from 177 to 182."""

    west: float
    south: float
    east: float
    north: float

    def pad(self, share: float) -> "Extent":
        across, down = share * (self.east - self.west), share * (self.north - self.south)
        return Extent(self.west - across, self.south - down, self.east + across, self.north + down)

    def shift(self, across: float) -> "Extent":
        return self._replace(west=self.west + across, east=self.east + across)

    def repeat_over(self, other: "Extent", turn: float | None) -> list["Extent"]:
        """List the copies of this extent, shifted by whole turns, that reach into the other extent."""
        if self.south > other.north or self.north < other.south:
            return []
        if not turn:
            return [self] if self.west <= other.east and self.east >= other.west else []
        first, last = np.floor((other.west - self.east) / turn) + 1, np.ceil((other.east - self.west) / turn)
        return [self.shift(count * turn) for count in range(int(first), int(last))]


def wrap(x: Any, west: Any, turn: float) -> Any:
    """Wrap x into the turn that starts at `west`. Values that already lie there are not changed at all."""
    return x - turn * np.floor((x - west) / turn)


def find_shortest_span(wests: Floats, easts: Floats, turn: float) -> tuple[float, float]:
    """Find the west and east of the shortest span that covers all the given spans."""
    starts = wrap(wests, -turn / 2, turn)
    order = np.argsort(starts)
    starts, ends = starts[order], np.maximum.accumulate((easts + (starts - wests))[order])
    before = np.maximum(np.roll(ends, 1), ends[-1] - turn)
    before[0] = ends[-1] - turn
    widest = int(np.argmax(starts - before))
    return float(starts[widest]), float(min(before[widest], starts[widest]) + turn)
