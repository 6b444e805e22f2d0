"""Chooses a few points that together are near many others."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats


class Embedded(NamedTuple):
    """Points with numbers and categories.

    The squared distance of two points is that of their numbers, plus the costs of both levels for each
    category in which they differ.
    """

    points: Floats
    """(dimension, point)"""
    levels: Floats
    """(category, point)"""
    costs: Floats


Placed = tuple[Embedded, Floats, NDArray[Any]]
"""The points, their codes as (category, point), and for each code whether it must be matched."""

_AT_ONCE = 32


def cover_greedily(
    candidates: Placed, wanted: Placed, weights: Floats, radius: float, count: int
) -> tuple[NDArray[np.int64], Floats]:
    """Choose up to `count` candidates, and return them with the weight that each adds.

    Each choice is the candidate that adds the most weight within `radius`.

    Together they cover at least 63% of what the best choice would.
    """
    centre = np.median(wanted[0].points, axis=1, keepdims=True) if len(weights) else 0
    ours, theirs = candidates[0].points - centre, wanted[0].points - centre
    covers = np.empty((ours.shape[1], len(weights)), bool)
    room, gains = (radius**2 - (theirs**2).sum(axis=0)) / 2, np.zeros(len(covers))
    strict = [
        (own, codes, must) for own, codes, must in zip(candidates[1], *wanted[1:], strict=True) if must.any()
    ]
    for start in range(0, len(covers), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        nearness = ours[:, some].T @ theirs + room
        for own, own_costs, levels, costs in zip(*candidates[0][1:], *wanted[0][1:], strict=True):
            nearness -= (own[some, None] != levels) * (own_costs[some, None] + costs) / 2
        covers[some] = nearness >= (ours[:, some] ** 2).sum(axis=0)[:, None] / 2
        for own, codes, must in strict:
            covers[some] &= (own[some, None] == codes) | ~must
        gains[some] = covers[some] @ weights
    chosen: list[int] = []
    added, left = [], weights.copy()
    # A gain can only fall, so one that is still the highest when measured again is the best.
    while len(chosen) < count and gains[best := int(gains.argmax())] > 0:
        gains[best] = left @ covers[best]
        if gains[best] >= gains.max() > 0:
            chosen.append(best)
            added.append(gains[best])
            left[covers[best]] = gains[best] = 0
    return np.array(chosen, np.int64), np.array(added, np.float64)
