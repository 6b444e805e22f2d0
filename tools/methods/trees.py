"""A tree ensemble as plain arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.additive.links import Link as Link
from toolbox.tools.methods.additive.links import Linked

NODE = np.dtype([("number", "<f8"), ("next", "<i4"), ("predictor", "<u2"), ("output", "<u2")], align=True)
"""With next > 0, a split: rows go to node `next` of the tree if the predictor is at most `number`
(or, for a categorical split, in the level set at `number`), else to the node after it. Otherwise a
leaf, which adds `number` to an output; with next < 0, node `-next` adds to a further output. In an
imported booster, several splits may lead to the same nodes."""

MOST_PREDICTORS = np.iinfo(np.uint16).max
LEVELS = 256
"""The length of a level set. Its last entry is for a level that was not seen."""

_BATCH_BYTES = 2**18
_DEEP_TREE = 256  # nodes; in smaller trees, grouping the rows costs more than it saves


@dataclass(frozen=True, eq=False)
class Trees(Linked):
    nodes: NDArray[Any]
    roots: Ints
    link: Link
    """How the leaves' sums become values or probabilities: "mean" is a forest."""
    baseline: Floats
    level_sets: NDArray[np.bool_]
    by_level: NDArray[np.bool_]
    """For each predictor, whether it holds positions of levels and is split by sets."""
    is_float32: bool = field(default=False, kw_only=True)
    """Whether boosted trees round values and thresholds to float32 before comparing, as a forest does."""

    @property
    def is_constant(self) -> bool:
        return not (self.nodes["next"][self.roots] > 0).any()

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        """Sum the leaves that each row reaches, as an (output, row) array.

        With `relevance`, which is a scale for each predictor, similar rows are first grouped together.
        """
        from toolbox.tools.methods.grouping import regroup_if_better
        from toolbox.tools.methods.kernels.lanes import allocate_aligned
        from toolbox.tools.methods.kernels.tree_kernel import LANES, add_trees

        values = np.ascontiguousarray(values)
        count, outputs = values.shape[1], len(self.baseline)
        order = None
        if relevance is not None and len(self.nodes) > _DEEP_TREE * len(self.roots):
            order = regroup_if_better(values, relevance, LANES)
        if order is not None:
            values = values.take(order, axis=1)
        # scikit-learn's forests compare in float32, its boosting in float64.
        precision = np.dtype(np.float32 if self.link == "mean" or self.is_float32 else np.float64)
        groups = max(16, _BATCH_BYTES // (LANES * (len(values) * precision.itemsize + outputs * 8)))
        totals = np.empty((outputs, count))
        add_trees(
            self.nodes, self.roots, self.level_sets, self.by_level, self.baseline, values,
            allocate_aligned((groups, len(values), LANES), precision),
            allocate_aligned((groups, outputs, LANES), np.float64), totals,
        )  # fmt: skip
        if order is not None:
            totals[:, order] = totals.copy()
        return totals

    def response(self, sums: Floats) -> Floats:
        return sums / len(self.roots) if self.link == "mean" else super().response(sums)

    def is_sound(self) -> bool:
        """Check that the kernel will stay in bounds and will terminate."""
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
    sizes: Ints, left: Ints, right: Ints, predictor: Ints, threshold: Floats, value: Floats, output: Ints
) -> tuple[NDArray[Any], Ints]:
    """Lay out trees as arrays of nodes and roots. They are given in a row, with `sizes` nodes each.

    `left` and `right` count within a tree, and `left` is -1 at a leaf. `value` is (node, column), and a
    tree's first column is for its `output`.
    """
    tree, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    splits, leaves = np.flatnonzero(left >= 0), np.flatnonzero(left < 0)
    owner = tree[splits]
    child = 1 + 2 * (np.arange(len(splits)) - np.searchsorted(splits, starts)[owner])
    place = np.zeros(len(left), np.int64)
    place[starts[owner] + left[splits]], place[starts[owner] + right[splits]] = child, child + 1

    counts = value[leaves] != 0  # adding zero changes no bit, so a pure leaf is one node
    counts[:, 0] |= ~counts.any(axis=1)
    found, column = np.nonzero(counts)
    leaf = leaves[found]
    is_further = np.append(False, leaf[1:] == leaf[:-1])
    further = np.bincount(tree[leaf[is_further]], minlength=len(sizes))
    roots = starts + np.cumsum(further) - further
    beyond = (starts + sizes - roots)[tree[leaf]] + np.cumsum(is_further) - 1
    within = np.where(is_further, beyond, place[leaf])

    nodes = np.zeros(len(left) + further.sum(), NODE)
    at = roots[owner] + place[splits]
    nodes["number"][at], nodes["next"][at], nodes["predictor"][at] = (
        threshold[splits],
        child,
        predictor[splits],
    )
    at = roots[tree[leaf]] + within
    nodes["number"][at], nodes["output"][at] = value[leaf, column], output[tree[leaf]] + column
    nodes["next"][at[:-1]] = -within[1:] * is_further[1:]
    return nodes, roots
