"""Draws ranks from counts alone, so that the records need not be in memory."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Ints


def size_of(count: int, sample: float | None) -> int:
    """Return the size of a sample from `count` records. A `sample` under 1 is a fraction."""
    return count if sample is None else int(sample) if sample >= 1 else round(sample * count)


def draw_simple(count: int, sample: float | None, rng: np.random.Generator) -> Ints:
    """Draw a simple random sample from `count` records, and return its sorted ranks."""
    wanted = size_of(count, sample)
    return np.arange(count) if wanted >= count else np.sort(rng.choice(count, wanted, replace=False))


def draw_balanced(sides: Sequence[Ints | range], rng: np.random.Generator) -> list[Ints]:
    """Draw equal numbers of absences and presences. The presences are drawn first."""
    size = min(map(len, sides))
    picks = [np.sort(rng.choice(len(side), size, replace=False)) for side in sides[::-1]][::-1]
    return [pick if isinstance(side, range) else side[pick] for side, pick in zip(sides, picks, strict=True)]


def as_array(ranks: Ints | range) -> Ints:
    return np.arange(len(ranks)) if isinstance(ranks, range) else ranks


def draw_stratified(sizes: Sequence[int], sample: float, rng: np.random.Generator) -> list[Ints]:
    """Draw sorted ranks within each group, in proportion to its size and at least one from each."""
    share = int(sample) / sum(sizes) if sample >= 1 else sample
    wanted = [min(size, max(1, round(share * size))) for size in sizes]
    return [np.sort(rng.choice(n, k, replace=False)) for n, k in zip(sizes, wanted, strict=True)]
