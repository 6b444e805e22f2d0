"""Reads the trees of LightGBM's text model."""

import numpy as np

from toolbox.tools.methods.boosters.ensemble import Ensemble, Split, Tree, Unreproducible
from toolbox.tools.methods.trees import Link

_OBJECTIVES: dict[Link, tuple[str, ...]] = {
    "sum": (
        "regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg",
        "custom",
    ),
    "exp": ("poisson", "gamma", "tweedie"),
    "expit": ("binary", "cross_entropy", "multiclassova"),
    "softplus": ("cross_entropy_lambda",),
    "softmax": ("multiclass",),
}  # fmt: skip
_IS_CATEGORICAL, _DEFAULT_IS_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_TINY = float(np.float32(1e-35))
_ZERO = float(np.nextafter(-_TINY, -1)), _TINY
"""LightGBM takes all numbers this close to 0 as 0."""


def read_header(text: str) -> dict[str, str]:
    """Read the entries before the first tree. A model with an objective of the user's own names none."""
    return {"objective": "custom"} | _read_entries(text.partition("\n\n")[0])


def read_lightgbm(text: str) -> Ensemble:
    header = read_header(text)
    objective, *options = header["objective"].split()
    link = next((link for link, known in _OBJECTIVES.items() if objective in known), None)
    if link is None:
        raise Unreproducible(f"the kernel lacks its objective {objective}")
    parts = text.partition("\nend of trees")[0].split("\nTree=")[1:]
    outputs = int(header["num_tree_per_iteration"])
    scale = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))
    if "average_output" in header:
        scale /= len(parts) // outputs
    trees = [Tree(_read_nodes(_read_entries(part), scale), i % outputs) for i, part in enumerate(parts)]
    return Ensemble(trees, "square" if "sqrt" in options else link, np.zeros(outputs))


def _read_entries(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _read_nodes(tree: dict[str, str], scale: float) -> list[Split | float]:
    """List the splits and then the leaves. LightGBM gives a child that is leaf n as -1 - n."""
    if tree.get("is_linear") == "1":
        raise Unreproducible("its leaves hold linear models (linear_tree)")
    predictors, kinds, lefts, rights, starts, words = (
        [*map(int, tree.get(name, "").split())]
        for name in (
            "split_feature", "decision_type", "left_child", "right_child", "cat_boundaries", "cat_threshold"
        )
    )  # fmt: skip
    thresholds, gains, leaves = (
        [*map(float, tree[name].split())] for name in ("threshold", "split_gain", "leaf_value")
    )
    nodes: list[Split | float] = []
    for predictor, kind, threshold, gain, left, right in zip(
        predictors, kinds, thresholds, gains, lefts, rights, strict=True
    ):
        left, right = (child if child >= 0 else len(kinds) - 1 - child for child in (left, right))
        if kind & _IS_CATEGORICAL:
            bits = np.array(words[starts[int(threshold)] : starts[int(threshold) + 1]], "<u4").view(np.uint8)
            listed = frozenset(np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist())
            nodes.append(Split(predictor, left, right, listed, False, None, gain))
            continue
        has_default = kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING)  # Otherwise NaN counts as 0.
        goes_left = bool(kind & _DEFAULT_IS_LEFT) if has_default else threshold >= 0
        missing = _ZERO if kind & _ZERO_IS_MISSING else None
        nodes.append(Split(predictor, left, right, threshold, goes_left, missing, gain))
    return nodes + [value * scale for value in leaves]
