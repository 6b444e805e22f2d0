from typing import Annotated

import numpy as np

from toolbox.registry import Name, NamesOf, tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import Buffered, Counted, FoldRecipe, Observed, foresee, require_at_least
from toolbox.tools.cv.scheme import Scheme


class Groups(Buffered, Counted):
    column: Annotated[Name, NamesOf("training", "table")]
    """The column of groups, such as the site or the year. A record without one is never held out."""


@tool("cv.groups", Groups, foresee=foresee, keywords=["cross-validation"])
def groups(args: Groups) -> Scheme:
    """Make folds that keep each group whole, as scikit-learn's GroupKFold does."""
    return FoldRecipe("cv.groups", args, _divide)


def _divide(args: Groups, origin: Origin, _: Observed) -> Folds:
    from sklearn.model_selection import GroupKFold

    name, positions, labels = origin.labels(args.column)
    require_at_least(args.k, len(labels), "group")
    known, folds = np.flatnonzero(positions >= 0), np.full(len(origin), -1)
    for fold, (_, test) in enumerate(GroupKFold(args.k).split(known, groups=positions[known])):
        folds[known[test]] = fold
    return Folds.partition(f'{len(labels):,} groups of "{name}"', range(args.k), folds)
