"""Decides how many points to draw from each stratum."""

import numpy as np

from toolbox.array_types import Floats, Ints


def divide_sample(total: int, shares: Floats, least: Ints, most: Ints) -> Ints:
    """Divide a sample in proportion to the shares, as far as each stratum's limits allow."""
    from scipy.optimize import brentq

    if not least.sum() < total < most.sum():
        return least if total <= least.sum() else most
    scale = brentq(lambda by: np.clip(by * shares, least, most).sum() - total, 0, 2 * (most / shares).max())
    exact = np.clip(scale * shares, least, most)
    counts = np.floor(exact).astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def find_sample_size(area_shares: Floats, accuracies: Floats, shares: Floats, standard_error: float) -> int:
    """Find the size at which a sample that is divided by `shares` gives the overall accuracy this error."""
    variance = predict_standard_error(area_shares, accuracies, shares / shares.sum()) ** 2
    return int(np.ceil(round(variance / standard_error**2, 6)))


def predict_standard_error(area_shares: Floats, accuracies: Floats, counts: Floats | Ints) -> float:
    return float(np.sqrt(np.sum(area_shares**2 * accuracies * (1 - accuracies) / counts)))
