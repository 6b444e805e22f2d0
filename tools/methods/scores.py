"""Scores as scikit-learn defines them. Classes are positions; probabilities are (class, record)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints

FOR_CLASSES, FOR_VALUES = ("accuracy", "balanced_accuracy", "roc_auc", "brier"), ("r2", "rmse", "mae")
LOSSES = "brier", "rmse", "mae"
"""The scores for which a lower value is better."""


def compute_score(name: str, observed: Floats, response: Floats, winner: Ints | None = None) -> float:
    if name in FOR_VALUES:
        return {"r2": compute_r2, "rmse": compute_rmse, "mae": compute_mae}[name](observed, response[0])
    truth = observed.astype(np.int64)
    if name in ("roc_auc", "brier"):
        return (compute_auc if name == "roc_auc" else compute_brier)(truth, response)
    winner = response.argmax(axis=0) if winner is None else winner
    if name == "accuracy":
        return float(np.mean(truth == winner))
    return float(np.nanmean(compute_recalls(count_confusion(truth, winner, int(winner.max()) + 1))))


def compute_mae(observed: Floats, predicted: Floats) -> float:
    return float(np.abs(predicted - observed).mean())


def compute_rmse(observed: Floats, predicted: Floats) -> float:
    return float(np.sqrt(np.mean((predicted - observed) ** 2)))


def summarise_errors(observed: Floats, predicted: Floats) -> dict[str, float]:
    """Compute the rmse, the mae and the bias, which is the mean of predicted minus observed."""
    return {
        "rmse": compute_rmse(observed, predicted),
        "mae": compute_mae(observed, predicted),
        "bias": float((predicted - observed).mean()),
    }


def compute_r2(observed: Floats, predicted: Floats) -> float:
    if len(observed) < 2:
        return np.nan
    residual, total = np.sum((observed - predicted) ** 2), np.sum((observed - observed.mean()) ** 2)
    return float(1 - residual / total) if total else float(residual == 0)


def count_confusion(observed: Ints, predicted: Ints, classes: int, weights: Floats | None = None) -> Any:
    """Count the records by (observed, predicted) class. Observed classes may go beyond `classes`."""
    size = max(classes, int(observed.max(initial=0)) + 1)
    return np.bincount(observed * size + predicted, weights, minlength=size * size).reshape(size, size)


def compute_recalls(counts: Ints) -> Floats:
    """Compute the accuracy of each class. A class that was not observed gets NaN."""
    with np.errstate(invalid="ignore"):
        return np.diag(counts) / counts.sum(axis=1)


def compute_kappa(counts: Ints) -> float:
    shares = counts / counts.sum()
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return float((np.trace(shares) - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def _group_ties(is_class: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Count the hits and the records at each distinct score, from the highest score down."""
    group = np.unique(-scores, return_inverse=True)[1]
    hits = np.bincount(group, is_class if weights is None else is_class * weights)
    return hits.astype(np.float64), np.bincount(group, weights).astype(np.float64)


def _list_scored_classes(observed: Ints, probability: Floats) -> list[int]:
    """List the classes to score: the second of two, or with more classes each that was observed."""
    return [1] if len(probability) == 2 else [c for c in np.unique(observed).tolist() if c < len(probability)]


def compute_auc(observed: Ints, probability: Floats, weights: Floats | None = None) -> float:
    """Compute the area under the ROC curve.

    With more than two classes, it is the mean over each class against the rest.
    """
    areas = []
    for c in _list_scored_classes(observed, probability):
        hits, sizes = _group_ties(observed == c, probability[c], weights)
        misses = sizes - hits
        pairs = hits.sum() * misses.sum()
        areas.append(misses @ (np.cumsum(hits) - hits / 2) / pairs if pairs else np.nan)
    return float(np.mean(areas)) if areas else np.nan


def compute_brier(observed: Ints, probability: Floats, weights: Floats | None = None) -> float:
    """Compute the Brier score. It is summed over the classes, and halved if there are two."""
    errors = ((probability - (observed == np.arange(len(probability))[:, None])) ** 2).sum(axis=0)
    errors += observed >= len(probability)
    return float(np.average(errors, weights=weights) / (2 if len(probability) == 2 else 1))


def compute_top_precision(
    observed: Ints, probability: Floats, percents: list[int], weights: Floats | None = None
) -> Floats:
    """Compute the share of hits among the top records, for each percentage in `percents`.

    The number of top records is rounded up. Records with equal scores share their ranks.
    """
    tops = (
        -(-len(observed) * np.array(percents) // 100)
        if weights is None
        else weights.sum() * np.array(percents) / 100
    )
    shares = []
    for c in _list_scored_classes(observed, probability):
        hits, sizes = _group_ties(observed == c, probability[c], weights)
        shares.append(np.interp(tops, np.cumsum([0, *sizes]), np.cumsum([0, *hits])) / tops)
    return np.mean(shares, axis=0) if shares else np.full(len(percents), np.nan)
