"""Collects the parts of a tally as its blocks finish."""

from collections.abc import Callable
from typing import Any

Merge = Callable[[list[Any]], Any]
"""A function that makes one part of several."""

_AT_ONCE = 16


class Gathering:
    """Merges parts in tiers, so that few are held in memory and none is merged more than a few times."""

    def __init__(self, merge: Merge | None) -> None:
        self._merge = merge
        self._tiers: list[list[Any]] = []

    def add(self, part: Any) -> None:
        for tier in self._tiers:
            tier.append(part)
            if self._merge is None or len(tier) < _AT_ONCE:
                return
            part = self._merge(tier)
            tier.clear()
        self._tiers.append([part])

    @property
    def parts(self) -> list[Any]:
        """The parts, in the order of their blocks."""
        return [part for tier in reversed(self._tiers) for part in tier]
