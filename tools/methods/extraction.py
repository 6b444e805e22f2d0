"""Reads the trees and importances out of fitted scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.tools.methods.trees import LEVELS, Floats, Ints, Link, Trees, joined, lay_out

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class ForestTree(NamedTuple):
    nodes: NDArray[Any]
    importance: Floats


def forest_tree(tree: Any) -> ForestTree:
    # For a float32 x, x <= threshold is the same as x <= the float32 at or just below it.
    single = np.minimum(tree.threshold, _FLOAT32_MAX).astype(np.float32)
    single = np.where(single > tree.threshold, np.nextafter(single, np.float32(-np.inf)), single)
    values = tree.value[:, 0]
    nodes = lay_out(
        tree.children_left, tree.children_right, tree.feature, single, values,
        np.arange(values.shape[1]),
    )  # fmt: skip
    return ForestTree(nodes, tree.compute_feature_importances())


def forest(trees: Sequence[ForestTree], outputs: int) -> tuple[Trees, Floats]:
    """The ensemble, and each predictor's share of the decrease in impurity."""
    importance = np.sum([tree.importance for tree in trees], axis=0)
    no_sets, no_levels = np.zeros((0, LEVELS), bool), np.zeros(len(importance), bool)
    nodes, roots = joined([tree.nodes for tree in trees])
    return Trees(nodes, roots, "mean", np.zeros(outputs), no_sets, no_levels), _shares(importance)


def boosting(estimator: Any, levels: Sequence[Any]) -> tuple[Trees, Floats]:
    """The ensemble, and each predictor's share of the gain.

    For each categorical predictor, `levels` has what the estimator calls its levels, in our order.
    """
    by_level = np.zeros(estimator.n_features_in_, bool) | (
        False if estimator.is_categorical_ is None else estimator.is_categorical_
    )
    ours = np.argsort(~by_level, kind="stable")  # it moves its categorical predictors to the front
    codes = _level_codes(estimator, levels)
    gain = np.zeros(len(by_level))
    trees: list[NDArray[Any]] = []
    level_sets: list[NDArray[np.bool_]] = []
    for iteration in estimator._predictors:
        for output, tree in enumerate(iteration):
            nodes = tree.nodes
            is_split, predictor = nodes["is_leaf"] == 0, ours[nodes["feature_idx"]]
            np.add.at(gain, predictor[is_split], nodes["gain"][is_split])
            threshold = np.nan_to_num(nodes["num_threshold"])
            for i in np.flatnonzero(is_split & (nodes["is_categorical"] == 1)):
                words = tree.raw_left_cat_bitsets[nodes["bitset_idx"][i]].astype("<u4")
                goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")
                threshold[i] = len(level_sets)
                with_unseen = np.append(goes_left, nodes["missing_go_to_left"][i])
                level_sets.append(with_unseen[codes[nodes["feature_idx"][i]]] == 1)
            left = np.where(is_split, nodes["left"].astype(np.int64), -1)
            values, outputs = nodes["value"][:, None], np.array([output])
            trees.append(lay_out(left, nodes["right"], predictor, threshold, values, outputs))
    baseline = np.array(estimator._baseline_prediction, np.float64).ravel()
    link: Link = "exp" if estimator.loss in ("poisson", "gamma") else "sum"
    if hasattr(estimator, "classes_"):
        link = "logistic" if len(baseline) == 1 else "softmax"
    sets = np.array(level_sets, bool).reshape(-1, LEVELS)
    return Trees(*joined(trees), link, baseline, sets, by_level), _shares(gain)


def knows_only(estimator: Any, levels: Sequence[Any]) -> bool:
    """Whether a level set can say all that the booster knows: each of its levels is among ours."""
    return all(
        len(ours) < LEVELS and all(level in ours or level != level for level in theirs)  # NaN is no level
        for ours, theirs in zip(levels, _known_levels(estimator), strict=True)
    )


def _known_levels(estimator: Any) -> list[list[Any]]:
    if estimator.is_categorical_ is None:
        return []
    return [levels.tolist() for levels in estimator._preprocessor.named_transformers_["encoder"].categories_]


def _level_codes(estimator: Any, levels: Sequence[Any]) -> list[Ints]:
    """For each position of a level, the estimator's code for it, or -1."""
    codes = []
    for ours, theirs in zip(levels, _known_levels(estimator), strict=True):
        code_of = {level: code for code, level in enumerate(theirs)}
        found = [code_of.get(level, -1) for level in ours]
        codes.append(np.array(found + [-1] * (LEVELS - len(found))))
    return codes


def _shares(amounts: Floats) -> Floats:
    return amounts / (amounts.sum() or 1)
