"""A tree ensemble as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

NODE = np.dtype([("number", "<f8"), ("next", "<i4"), ("predictor", "<u2"), ("output", "<u2")], align=True)
"""With next > 0, a split: rows go to node `next` of the tree if the predictor is at most `number`
(or, for a categorical split, in the level set at `number`), else to the node after it. Otherwise a
leaf, which adds `number` to an output; with next < 0, node `-next` adds to a further output."""

MOST_PREDICTORS = np.iinfo(np.uint16).max
LEVELS = 256
"""The length of a level set. Its last entry is for a level that was not seen."""

Link = Literal["mean", "sum", "exp", "logistic", "softmax"]

_BATCH_BYTES = 2**18
_DEEP_TREE = 256  # nodes; in smaller trees, grouping the rows costs more than it saves
_UNLIKE = 0.2  # measured: from here on, regrouping beats the order that neighbouring cells have


@dataclass(frozen=True, eq=False)
class Trees:
    nodes: NDArray[Any]
    roots: Ints
    link: Link
    """How the leaves' sums become values or probabilities: "mean" is a forest."""
    baseline: Floats
    level_sets: NDArray[np.bool_]
    by_level: NDArray[np.bool_]
    """For each predictor, whether it holds positions of levels and is split by sets."""

    @property
    def is_constant(self) -> bool:
        return not (self.nodes["next"][self.roots] > 0).any()

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        """(output, row). With `relevance`, a scale per predictor, unlike rows are regrouped first."""
        from toolbox.tools.methods.grouping import like_with_like, unlikeness
        from toolbox.tools.methods.lanes import aligned
        from toolbox.tools.methods.tree_kernel import LANES, add_trees

        values = np.ascontiguousarray(values)
        count, outputs = values.shape[1], len(self.baseline)
        order = np.arange(count)
        is_deep = len(self.nodes) > _DEEP_TREE * len(self.roots)
        if relevance is not None and is_deep and unlikeness(values, relevance, LANES) > _UNLIKE:
            order = like_with_like(values, relevance, np.full(len(values), np.inf), LANES, pairs=16)
        # scikit-learn's forests compare in float32, its boosting in float64.
        precision = np.dtype(np.float32 if self.link == "mean" else np.float64)
        groups = max(16, _BATCH_BYTES // (LANES * (len(values) * precision.itemsize + outputs * 8)))
        totals = np.empty((outputs, count))
        add_trees(
            self.nodes, self.roots, self.level_sets, self.by_level, self.baseline, values, order,
            aligned((groups, len(values), LANES), precision),
            aligned((groups, outputs, LANES), np.float64), totals,
        )  # fmt: skip
        return totals

    def response(self, sums: Floats) -> Floats:
        """One row of values, or a row of probabilities for each class."""
        if self.link == "mean":
            return sums / len(self.roots)
        if self.link == "logistic":
            with np.errstate(over="ignore"):
                second = 1 / (1 + np.exp(-sums[0]))
            return np.stack([1 - second, second])
        if self.link == "softmax":
            powers = np.exp(sums - sums.max(axis=0))
            return powers / sum(powers)  # np.sum adds in another order when there is one row
        return np.exp(sums) if self.link == "exp" else sums

    def winner(self, sums: Floats) -> Ints:
        """The position of the most probable class, the first on ties."""
        if self.link == "logistic":
            return (sums[0] > 0).astype(np.int64)
        scores = self.response(sums) if self.link == "mean" else sums
        best, winner = scores[0], np.zeros(scores.shape[1], np.int64)
        for position in range(1, len(scores)):  # several times as fast as argmax down columns
            np.putmask(winner, scores[position] > best, position)
            best = np.maximum(best, scores[position])
        return winner

    def is_sound(self) -> bool:
        """Whether the kernel will stay in bounds, and end."""
        nodes, ends = self.nodes, np.append(self.roots[1:], len(self.nodes))
        return bool(
            len(self.roots) > 0
            and self.roots[0] == 0
            and (ends > self.roots).all()
            and self.level_sets.shape[1] == LEVELS
            and np.isfinite(self.baseline).all()
            and all(self._is_sound(nodes[a:b]) for a, b in zip(self.roots, ends, strict=True))
        )

    def _is_sound(self, tree: NDArray[Any]) -> bool:
        following = tree["next"].astype(np.int64)
        is_split, target = following > 0, np.abs(following)
        if not (
            (tree["predictor"] < len(self.by_level)).all()
            and (tree["output"] < len(self.baseline)).all()
            and np.isfinite(tree["number"]).all()
            and ((target > np.arange(len(tree))) | (following == 0)).all()
            and (target + is_split < len(tree)).all()
        ):
            return False
        sets = tree["number"][is_split & self.by_level[tree["predictor"]]]
        are_sets = ((sets >= 0) & (sets < len(self.level_sets))).all()
        return bool(are_sets and not is_split[target[following < 0]].any())


def lay_out(
    left: Ints, right: Ints, predictor: Ints, threshold: Floats, value: Floats, outputs: Ints
) -> NDArray[Any]:
    """One tree's nodes. `left` is -1 at a leaf; `value` is (node, column), each for an output."""
    splits = np.flatnonzero(left >= 0)
    place = np.zeros(len(left), np.int64)
    place[left[splits]] = 1 + 2 * np.arange(len(splits))
    place[right[splits]] = place[left[splits]] + 1

    leaves = np.flatnonzero(left < 0)
    counts = value[leaves] != 0  # adding zero changes no bit, so a pure leaf is one node
    counts[:, 0] |= ~counts.any(axis=1)
    leaf, column = np.nonzero(counts)
    is_further = np.append(False, leaf[1:] == leaf[:-1])
    at = np.where(is_further, len(left) - 1 + np.cumsum(is_further), place[leaves[leaf]])

    nodes = np.zeros(len(left) + np.count_nonzero(is_further), NODE)
    nodes["number"][place[splits]] = threshold[splits]
    nodes["next"][place[splits]] = place[left[splits]]
    nodes["predictor"][place[splits]] = predictor[splits]
    nodes["number"][at] = value[leaves[leaf], column]
    nodes["output"][at] = outputs[column]
    nodes["next"][at[:-1]] = -at[1:] * is_further[1:]
    return nodes


def joined(trees: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], Ints]:
    """All nodes, and where each tree starts."""
    words = np.concatenate([tree.view(np.int64) for tree in trees])  # records copy slowly
    return words.view(NODE), np.cumsum([0, *map(len, trees[:-1])])
