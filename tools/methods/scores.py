"""Scores as scikit-learn defines them. Classes are positions; probabilities are (class, record)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints

FOR_CLASSES, FOR_VALUES = ("accuracy", "balanced_accuracy", "roc_auc", "brier"), ("r2", "rmse", "mae")
LOSSES = "brier", "rmse", "mae"
"""The scores for which a lower value is better."""

_TOP_PERCENTS = [1, 5, 10]
_BOYCE_WINDOWS, _BOYCE_WIDTH = 101, 0.1


def compute_score(
    name: str, observed: Floats, response: Floats, winner: Ints | None = None, weights: Floats | None = None
) -> float:
    if name in FOR_VALUES:
        compute = {"r2": compute_r2, "rmse": compute_rmse, "mae": compute_mae}[name]
        return compute(observed, response[0], weights)
    truth = observed.astype(np.int64)
    if name in ("roc_auc", "brier"):
        return (compute_auc if name == "roc_auc" else compute_brier)(truth, response, weights)
    winner = response.argmax(axis=0) if winner is None else winner
    if name == "accuracy":
        return float(np.average(truth == winner, weights=weights))
    return float(np.nanmean(compute_recalls(count_confusion(truth, winner, int(winner.max()) + 1, weights))))


def compute_mae(observed: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    return float(np.average(np.abs(predicted - observed), weights=weights))


def compute_rmse(observed: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    return float(np.sqrt(np.average((predicted - observed) ** 2, weights=weights)))


def summarise_errors(observed: Floats, predicted: Floats, weights: Floats | None = None) -> dict[str, float]:
    """Compute the rmse, the mae and the bias, which is the mean of predicted minus observed."""
    return {
        "rmse": compute_rmse(observed, predicted, weights),
        "mae": compute_mae(observed, predicted, weights),
        "bias": float(np.average(predicted - observed, weights=weights)),
    }


def compute_r2(observed: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    if len(observed) < 2:
        return np.nan
    residual = np.average((observed - predicted) ** 2, weights=weights)
    total = np.average((observed - np.average(observed, weights=weights)) ** 2, weights=weights)
    return float(1 - residual / total) if total else float(residual == 0)


def count_confusion(observed: Ints, predicted: Ints, classes: int, weights: Floats | None = None) -> Any:
    """Count the records by (observed, predicted) class. Observed classes may go beyond `classes`."""
    size = max(classes, int(observed.max(initial=0)) + 1)
    return np.bincount(observed * size + predicted, weights, minlength=size * size).reshape(size, size)


def compute_recalls(counts: Ints) -> Floats:
    """Compute the producer's accuracy of each class. A class that was not observed gets NaN."""
    with np.errstate(invalid="ignore"):
        return np.diag(counts) / counts.sum(axis=1)


def compute_f1(counts: Ints) -> Floats:
    """Compute the F1 score of each class. A class that was neither observed nor predicted gets NaN."""
    with np.errstate(invalid="ignore"):
        return 2 * np.diag(counts) / (counts.sum(axis=0) + counts.sum(axis=1))


def compute_kappa(counts: Ints) -> float:
    shares = counts / counts.sum()
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return float((np.trace(shares) - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def _group_ties(is_class: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Count the hits and the records at each distinct score, from the highest score down."""
    group = np.unique(-scores, return_inverse=True)[1]
    hits = np.bincount(group, is_class if weights is None else is_class * weights)
    return hits.astype(np.float64), np.bincount(group, weights).astype(np.float64)


def list_scored_classes(observed: Ints, probability: Floats) -> list[int]:
    """List the classes to score: the second of two, or with more classes each that was observed."""
    return [1] if len(probability) == 2 else [c for c in np.unique(observed).tolist() if c < len(probability)]


def compute_auc(observed: Ints, probability: Floats, weights: Floats | None = None) -> float:
    """Compute the area under the ROC curve.

    With more than two classes, it is the mean over each class against the rest.
    """
    areas = []
    for c in list_scored_classes(observed, probability):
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
    for c in list_scored_classes(observed, probability):
        hits, sizes = _group_ties(observed == c, probability[c], weights)
        shares.append(np.interp(tops, np.cumsum([0, *sizes]), np.cumsum([0, *hits])) / tops)
    return np.mean(shares, axis=0) if shares else np.full(len(percents), np.nan)


def trace_roc(is_class: NDArray[np.bool_], scores: Floats, weights: Floats | None = None) -> Floats:
    """Trace the ROC curve, as rows of cutoffs, false positive rates and true positive rates.

    The cutoffs are the distinct scores, from the highest down. A record that reaches one counts as positive.
    """
    hits, sizes = _group_ties(is_class, scores, weights)
    counts = np.cumsum([sizes - hits, hits], axis=1)
    with np.errstate(invalid="ignore"):
        return np.vstack([np.unique(scores)[::-1], counts / counts[:, -1:]])


def compute_tss(is_class: NDArray[np.bool_], scores: Floats, weights: Floats | None = None) -> float:
    """Compute the true skill statistic, sensitivity + specificity - 1, at the cutoff where it is highest."""
    _, false_rate, true_rate = trace_roc(is_class, scores, weights)
    return float(np.max(true_rate - false_rate))


def compute_boyce(is_class: NDArray[np.bool_], scores: Floats, weights: Floats | None = None) -> float:
    """Compute the continuous Boyce index (Hirzel et al. 2006).

    A window moves along the scores. The index is the rank correlation of its position with the share of
    presences in it, which ranks as their ratio to the background does. A run of equal shares counts once.
    """
    from scipy.stats import rankdata

    if is_class.all() or not is_class.any():
        return np.nan
    hits, sizes = (each[::-1] for each in _group_ties(is_class, scores, weights))
    levels = np.unique(scores)
    width = _BOYCE_WIDTH * (levels[-1] - levels[0])
    starts = np.searchsorted(levels, np.linspace(levels[0], levels[-1] - width, _BOYCE_WINDOWS))
    ends = np.searchsorted(levels, np.linspace(levels[0] + width, levels[-1], _BOYCE_WINDOWS), "right")
    found = np.array([(hits[a:b].sum(), sizes[a:b].sum()) for a, b in zip(starts, ends, strict=True)])
    shares = np.divide(*found[found[:, 1] > 0].T).round(12)
    shares = shares[np.diff(shares, prepend=-1) != 0]
    return float(np.corrcoef(np.arange(len(shares)), rankdata(shares))[0, 1]) if len(shares) > 1 else np.nan


def summarise_classes(
    classes: Sequence[Any],
    observed: Ints,
    probability: Floats,
    winner: Ints,
    weights: Floats | None = None,
    presence: int = 1,
) -> dict[str, float]:
    """Compute all scores of a model of classes. Only two classes have a TSS and a Boyce index."""
    table = count_confusion(observed, winner, len(classes), weights)
    recalls, f1 = compute_recalls(table), compute_f1(table)
    by_class = {"accuracy": recalls, "users_accuracy": compute_recalls(table.T), "f1": f1}
    tops = compute_top_precision(observed, probability, _TOP_PERCENTS, weights)
    of_pairs = {"tss": compute_tss, "boyce": compute_boyce} if len(probability) == 2 else {}
    return {
        "accuracy": np.trace(table) / table.sum(),
        "balanced_accuracy": np.nanmean(recalls),
        **{
            f"{score}_{name}": value
            for score, values in by_class.items()
            for name, value in zip(classes, values, strict=True)
        },
        "f1": np.nanmean(f1),
        "kappa": compute_kappa(table),
        "auc": compute_auc(observed, probability, weights),
        **{
            name: compute(observed == presence, probability[presence], weights)
            for name, compute in of_pairs.items()
        },
        "brier": compute_brier(observed, probability, weights),
        **{f"precision_top_{percent}": top for percent, top in zip(_TOP_PERCENTS, tops, strict=True)},
    }
