from typing import Annotated

from pydantic import Field

from toolbox.registry import tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import (
    Counted,
    FoldRecipe,
    Grouped,
    Observed,
    Seeded,
    foresee,
    make_random_folds,
    make_strata,
    require_at_least,
)
from toolbox.tools.cv.scheme import Scheme


class Random(Grouped, Seeded, Counted):
    stratify: bool = False
    """Whether each fold gets the same mix of classes."""
    repeats: Annotated[int, Field(ge=1)] = 1
    """How many times the records are divided into new folds."""


@tool("cv.random", Random, foresee=foresee, keywords=["cross-validation", "k-fold"])
def random(args: Random) -> Scheme:
    """Divide the records into random folds.

    Random folds suit a random sample of the map. For a clustered sample, their scores are too optimistic.
    """
    return FoldRecipe("cv.random", args, _divide)


def _divide(args: Random, origin: Origin, observed: Observed) -> Folds:
    from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

    require_at_least(args.k, len(origin), "record")
    kind = RepeatedStratifiedKFold if args.stratify else RepeatedKFold
    splitter = kind(n_splits=args.k, n_repeats=args.repeats, random_state=args.seed)
    description = "a stratified random division" if args.stratify else "a random division"
    if args.repeats > 1:
        description += f", made {args.repeats} times"
    return make_random_folds(
        description, splitter.split(origin.rows, make_strata(observed) if args.stratify else None)
    )
