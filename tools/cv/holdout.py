from typing import Annotated

from pydantic import Field

from toolbox.registry import tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import (
    FoldRecipe,
    Grouped,
    Observed,
    Seeded,
    foresee,
    make_random_folds,
    make_strata,
)
from toolbox.tools.cv.scheme import Scheme


class Holdout(Grouped, Seeded):
    share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the records that is held out, between 0 and 1."""
    repeats: Annotated[int, Field(ge=1)] = 1
    """How many times a new set of records is held out. More than 1 gives Monte Carlo validation."""
    stratify: bool = False
    """Whether the same share of each class is held out."""


@tool("cv.holdout", Holdout, foresee=foresee, keywords=["cross-validation", "train test split"])
def holdout(args: Holdout) -> Scheme:
    """Hold out a random share of the records, once or repeatedly."""
    return FoldRecipe("cv.holdout", args, _divide)


def _divide(args: Holdout, origin: Origin, observed: Observed) -> Folds:
    from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

    kind = StratifiedShuffleSplit if args.stratify else ShuffleSplit
    splitter = kind(args.repeats, test_size=args.share, random_state=args.seed)
    pairs = splitter.split(origin.rows, make_strata(observed) if args.stratify else None)
    return make_random_folds(f"holding out a random {100 * args.share:.3g}%", pairs)
