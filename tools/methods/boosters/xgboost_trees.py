"""Reads the trees of XGBoost's JSON model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.boosters.ensemble import Ensemble, Split, Tree, Unreproducible
from toolbox.tools.methods.trees import Link

_OBJECTIVES: dict[Link, tuple[str, ...]] = {
    "sum": (
        "reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror", "reg:pseudohubererror",
        "reg:quantileerror", "binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map",
    ),
    "exp": ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"),
    "expit": ("binary:logistic", "reg:logistic"),
    "softmax": ("multi:softprob", "multi:softmax"),
}  # fmt: skip


def read_xgboost(learner: dict[str, Any], rounds: int, missing: float) -> Ensemble:
    """Read the first `rounds` of boosting. `missing` is a number that counts as missing, or NaN."""
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if booster["name"] == "gblinear":
        raise Unreproducible("it is a linear booster, without trees")
    link = next((link for link, known in _OBJECTIVES.items() if objective in known), None)
    if link is None:
        raise Unreproducible(f"the kernel lacks its objective {objective}")
    model = booster.get("gbtree", booster)["model"]
    weights = booster.get("weight_drop") or [1.0] * len(model["trees"])
    around = None
    if np.isfinite(missing):
        low, high = _find_last_below(
            [missing, np.nextafter(np.float32(missing), np.float32(np.inf))]
        ).tolist()
        around = low, high
    trees = [
        tree
        for i in range(model["iteration_indptr"][rounds])
        for tree in _read_trees(model["trees"][i], model["tree_info"][i], weights[i], around)
    ]
    return Ensemble(trees, link, _read_baseline(learner["learner_model_param"], link), allows_float32=True)


def _read_baseline(parameters: dict[str, str], link: Link) -> Floats:
    """The base score is a number or a list. Except for softmax, it is in the units of the prediction."""
    score = np.array(parameters["base_score"].strip("[]").split(","), np.float32).astype(np.float64)
    margin = np.log(score / (1 - score)) if link == "expit" else np.log(score) if link == "exp" else score
    return margin * np.ones(int(parameters["num_class"]) or 1)


def _read_trees(
    tree: dict[str, Any], output: int, weight: float, missing: tuple[float, float] | None
) -> Iterator[Tree]:
    """Read a tree. If its leaves hold a value for each class, it becomes a tree for each class."""
    conditions = np.array(tree["split_conditions"], np.float32)
    left, right, predictor, default_left, gain = (
        tree[name]
        for name in ("left_children", "right_children", "split_indices", "default_left", "loss_changes")
    )
    splits = {
        i: Split(predictor[i], left[i], right[i], test, bool(default_left[i]), missing, gain[i])
        for i, test in enumerate(_find_last_below(conditions).tolist())
        if left[i] >= 0
    }
    for i, start, size in zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    ):
        if i in splits:  # The listed categories go right, so the children change places.
            listed = frozenset(tree["categories"][start : start + size])
            splits[i] = Split(predictor[i], right[i], left[i], listed, not default_left[i], missing, gain[i])
    columns = conditions[None]
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        columns = np.array(tree.get("leaf_weights", tree["base_weights"]), np.float32).reshape(-1, width).T
        if "leaf_weights" in tree:  # A leaf has its row of these in place of a right child.
            columns = columns.take(right, axis=1, mode="clip")
    for offset, values in enumerate(columns.tolist()):
        yield Tree([splits.get(i, value * weight) for i, value in enumerate(values)], output + offset)


def _find_last_below(limits: Any) -> Floats:
    """Find the highest float64 that is below each limit once XGBoost has rounded it to float32."""
    single = np.asarray(limits, np.float32)
    with np.errstate(over="ignore"):
        middle = (np.nextafter(single, np.float32(-np.inf)).astype(np.float64) + single) / 2
        return np.where(middle.astype(np.float32) < single, middle, np.nextafter(middle, -np.inf))
