"""The shuffles and grids of scikit-learn's permutation importance and partial dependence."""

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats


def draw_shuffles(count: int, repeats: int, random_state: int) -> NDArray[np.int64]:
    """Draw a (repeat, record) array that says whose value each record gets.

    Every predictor is shuffled in the same way.
    """
    random = np.random.RandomState(np.random.RandomState(random_state).randint(2**31, dtype=np.int64))
    order, sources = np.arange(count), [np.arange(count)]
    for _ in range(repeats):
        random.shuffle(order)
        sources.append(sources[-1][order])
    return np.stack(sources[1:])


def make_value_grid(values: Floats, resolution: int, percentiles: list[float]) -> tuple[Floats, bool]:
    """Return the values at which to compute a partial dependence, and whether one value dominates.

    If one value dominates, the percentiles are those of the other values.
    """
    from scipy.stats.mstats import mquantiles

    distinct = np.unique(values)
    if len(distinct) < resolution:
        return distinct, False
    low, high = mquantiles(values, percentiles)
    is_dominated = bool(np.allclose(low, high) and high - low < 0.01 * np.ptp(values))
    if is_dominated:
        ends = mquantiles(values[(values < low) | (values > high)], percentiles)
        low, high = min(low, ends[0]), max(high, ends[1])
    return np.linspace(low, high, resolution), is_dominated
