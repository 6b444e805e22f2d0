"""Draws ranks from counts alone, so that the records need not be in memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ranks = NDArray[np.int64]


def simple(count: int, sample: float | None, rng: np.random.Generator) -> Ranks:
    """Sorted ranks among `count` records. A `sample` under 1 is a fraction."""
    wanted = count if sample is None else int(sample) if sample >= 1 else round(sample * count)
    return np.arange(count) if wanted >= count else np.sort(rng.choice(count, wanted, replace=False))


def stratified(sizes: Sequence[int], sample: float, rng: np.random.Generator) -> list[Ranks]:
    """Sorted ranks within each group, in proportion, and at least one from each."""
    share = int(sample) / sum(sizes) if sample >= 1 else sample
    wanted = [min(size, max(1, round(share * size))) for size in sizes]
    return [np.sort(rng.choice(n, k, replace=False)) for n, k in zip(sizes, wanted, strict=True)]
