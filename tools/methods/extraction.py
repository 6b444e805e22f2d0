"""Reads the trees and the importances out of fitted scikit-learn estimators."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.trees import LEVELS, NODE, Link, Trees, lay_out

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Grove(NamedTuple):
    """Some of a forest's trees."""

    nodes: NDArray[Any]
    roots: Ints
    importances: Floats
    """(tree, predictor)"""


def extract_grove(trees: Sequence[Any]) -> Grove:
    left, right, predictor, threshold, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    # For a float32 x, x <= threshold is the same as x <= the float32 at or just below it.
    single = np.minimum(threshold, _FLOAT32_MAX).astype(np.float32)
    single = np.where(single > threshold, np.nextafter(single, np.float32(-np.inf)), single)
    sizes = np.array([tree.node_count for tree in trees])
    nodes, roots = lay_out(sizes, left, right, predictor, single, value[:, 0], 0 * sizes)
    return Grove(nodes, roots, np.array([tree.compute_feature_importances() for tree in trees]))


def join_groves(groves: Iterable[Grove]) -> Grove:
    """Append each grove as it arrives, so that the nodes are never held twice."""
    nodes = bytearray()
    roots: list[int] = []
    importances: list[Floats] = []
    for grove in groves:
        roots.extend((grove.roots + len(nodes) // NODE.itemsize).tolist())
        nodes += grove.nodes.view(np.uint8).data
        importances.extend(grove.importances)
    return Grove(np.frombuffer(nodes, NODE), np.array(roots, np.int64), np.array(importances))


def extract_forest(groves: Iterable[Grove], outputs: int) -> tuple[Trees, Floats]:
    """Return the trees of a forest, and each predictor's share of the decrease in impurity."""
    nodes, roots, importances = join_groves(groves)
    no_sets, no_levels = np.zeros((0, LEVELS), bool), np.zeros(importances.shape[1], bool)
    return Trees(nodes, roots, "mean", np.zeros(outputs), no_sets, no_levels), to_shares(
        importances.sum(axis=0)
    )


def extract_boosting(estimator: Any, levels: Sequence[Any]) -> tuple[Trees, Floats]:
    """Return the trees of a boosting model, and each predictor's share of the gain.

    For each categorical predictor, `levels` has what the estimator calls its levels, in our order.
    """
    by_level = np.zeros(estimator.n_features_in_, bool) | (
        False if estimator.is_categorical_ is None else estimator.is_categorical_
    )
    ours = np.argsort(~by_level, kind="stable")  # it moves its categorical predictors to the front
    trees = [tree for iteration in estimator._predictors for tree in iteration]
    sizes = np.array([len(tree.nodes) for tree in trees])
    nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), trees[0].nodes.dtype)
    is_split, predictor = nodes["is_leaf"] == 0, ours[nodes["feature_idx"]]
    gain = np.bincount(predictor[is_split], nodes["gain"][is_split], len(by_level)).astype(np.float64)

    threshold = np.nan_to_num(nodes["num_threshold"])
    by_set = np.flatnonzero(is_split & (nodes["is_categorical"] == 1))
    threshold[by_set] = np.arange(len(by_set))
    sets = np.zeros((len(by_set), LEVELS), bool)
    codes, owners = _find_level_codes(estimator, levels), np.repeat(np.arange(len(trees)), sizes)
    for row, node, owner in zip(sets, nodes[by_set], owners[by_set], strict=True):
        words = trees[owner].raw_left_cat_bitsets[node["bitset_idx"]].astype("<u4")
        goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")
        row[:] = np.append(goes_left, node["missing_go_to_left"])[codes[node["feature_idx"]]]

    left = np.where(is_split, nodes["left"].astype(np.int64), -1)
    outputs = np.arange(len(trees)) % estimator.n_trees_per_iteration_
    laid = lay_out(sizes, left, nodes["right"], predictor, threshold, nodes["value"][:, None], outputs)
    baseline = np.array(estimator._baseline_prediction, np.float64).ravel()
    link: Link = "exp" if estimator.loss in ("poisson", "gamma") else "sum"
    if hasattr(estimator, "classes_"):
        link = "logistic" if len(baseline) == 1 else "softmax"
    return Trees(*laid, link, baseline, sets, by_level), to_shares(gain)


def knows_only(estimator: Any, levels: Sequence[Any]) -> bool:
    """Tell whether every level that the estimator knows is among `levels`, so that level sets suffice."""
    return all(
        len(ours) < LEVELS and all(level in ours or level != level for level in theirs)  # NaN is no level
        for ours, theirs in zip(levels, _list_known_levels(estimator), strict=True)
    )


def _list_known_levels(estimator: Any) -> list[list[Any]]:
    if estimator.is_categorical_ is None:
        return []
    return [levels.tolist() for levels in estimator._preprocessor.named_transformers_["encoder"].categories_]


def _find_level_codes(estimator: Any, levels: Sequence[Any]) -> list[Ints]:
    """Find the estimator's code for each level, or -1 if it has none."""
    codes = []
    for ours, theirs in zip(levels, _list_known_levels(estimator), strict=True):
        code_of = {level: code for code, level in enumerate(theirs)}
        found = [code_of.get(level, -1) for level in ours]
        codes.append(np.array(found + [-1] * (LEVELS - len(found))))
    return codes


def to_shares(amounts: Floats) -> Floats:
    return amounts / (amounts.sum() or 1)
