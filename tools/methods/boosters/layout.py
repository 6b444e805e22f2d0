"""Lays out another library's boosted trees for the tree kernel.

The kernel knows thresholds and sets of levels. Any other test, such as one that takes 0 as missing, becomes
a few thresholds that lead to the same two children. Those children are shared, not copied.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Truths
from toolbox.tools.methods.boosters.ensemble import Ensemble, Split, Tree
from toolbox.tools.methods.trees import LEVELS, NODE, Trees

_Node = tuple[float, int, int, int]
"""The fields of `NODE`."""


class Coding(NamedTuple):
    """How a booster numbers the levels of a categorical predictor."""

    ours: Floats
    """Our code of each level, in ascending order."""
    theirs: Floats
    """The booster's number for each of those, and then for any other level. It is NaN for missing."""
    by_level: bool
    """Whether the kernel gets the positions of these levels in place of their codes."""


def lay_out_ensemble(ensemble: Ensemble, codings: Mapping[int, Coding], count: int) -> tuple[Trees, Floats]:
    """Return the trees for `count` predictors, and each predictor's share of the gain."""
    layout = _Layout(codings, count)
    trees = [layout.lay_out_tree(tree) for tree in ensemble.trees]
    roots = np.cumsum([0, *map(len, trees[:-1])])
    sets = np.array(layout.level_sets, bool).reshape(-1, LEVELS)
    by_level = np.array([j in codings and codings[j].by_level for j in range(count)])
    gains = np.array(layout.gains)
    # float32 is faster, but would merge the ranges of codes.
    is_float32 = ensemble.allows_float32 and all(coding.by_level for coding in codings.values())
    nodes = np.concatenate(trees)
    laid = Trees(nodes, roots, ensemble.link, ensemble.baseline, sets, by_level, is_float32=is_float32)
    return laid, gains / (gains.sum() or 1)


class _Layout:
    """Builds each tree from the leaves up, and then reverses it, so that children follow their parents."""

    def __init__(self, codings: Mapping[int, Coding], count: int) -> None:
        self.codings, self.gains = codings, [0.0] * count
        self.level_sets: list[Truths] = []
        self._nodes: list[_Node] = []

    def lay_out_tree(self, tree: Tree) -> NDArray[Any]:
        reached = [0]  # Pruning leaves nodes behind that nothing leads to.
        for position in reached:
            if isinstance(node := tree.nodes[position], Split):
                reached += node.left, node.right
        self._nodes, built = [], dict[int, _Node]()
        for position in reversed(reached):
            if isinstance(node := tree.nodes[position], Split):
                built[position] = self._add_split(node, built[node.left], built[node.right])
                self.gains[node.predictor] += max(node.gain, 0)
            else:
                built[position] = node, 0, 0, tree.output
        nodes = np.array([built[0], *reversed(self._nodes)], NODE)
        nodes["next"] = np.where(nodes["next"] > 0, len(nodes) - nodes["next"], 0)
        nodes["number"] = np.nan_to_num(nodes["number"])  # A threshold may be infinite.
        return nodes

    def _add_split(self, split: Split, left: _Node, right: _Node) -> _Node:
        coding = self.codings.get(split.predictor)
        if coding is None:
            assert not isinstance(split.test, frozenset)
            if split.missing is None:
                return self._add_pair(split.test, split.predictor, left, right)
            cuts = np.sort([split.test, *split.missing])
            sides = split.goes_left(np.append(cuts, np.finfo(float).max))
        elif coding.by_level:
            sides = split.goes_left(coding.theirs)
            self.level_sets.append(np.pad(sides, (0, LEVELS - len(sides)), "edge"))
            return self._add_pair(len(self.level_sets) - 1, split.predictor, left, right)
        else:
            # Each level is a range of one number, and any other level lies between two of those.
            cuts = np.column_stack([np.nextafter(coding.ours, -np.inf), coding.ours]).ravel()
            numbers = np.full(len(cuts) + 1, coding.theirs[-1])
            numbers[1::2] = coding.theirs[:-1]
            sides = split.goes_left(numbers)
        changes = np.flatnonzero(sides[1:] != sides[:-1])
        children = [left if side else right for side in (*sides[changes], sides[-1])]
        return self._add_ranges(split.predictor, cuts[changes].tolist(), children)

    def _add_ranges(self, predictor: int, cuts: Sequence[float], children: Sequence[_Node]) -> _Node:
        """Lead the values up to each cut to its child, and those above all cuts to the last child."""
        if not cuts:
            return children[0]
        middle = len(cuts) // 2
        below = self._add_ranges(predictor, cuts[:middle], children[: middle + 1])
        above = self._add_ranges(predictor, cuts[middle + 1 :], children[middle + 1 :])
        return self._add_pair(cuts[middle], predictor, below, above)

    def _add_pair(self, number: float, predictor: int, left: _Node, right: _Node) -> _Node:
        self._nodes += right, left
        return number, len(self._nodes), predictor, 0
