from typing import Annotated

from toolbox.registry import Args, Name, NamesOf, tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import FoldRecipe, Observed, foresee
from toolbox.tools.cv.scheme import Scheme


class Column(Args):
    column: Annotated[Name, NamesOf("training", "table")]
    """The column of fold labels. A record with an empty label is never held out."""


@tool("cv.column", Column, foresee=foresee, keywords=["cross-validation"])
def column(args: Column) -> Scheme:
    """Make folds from the labels in a column, so that each label is held out in turn."""
    return FoldRecipe("cv.column", args, _divide)


def _divide(args: Column, origin: Origin, _: Observed) -> Folds:
    name, positions, labels = origin.labels(args.column)
    return Folds.partition(f'the column "{name}"', labels, positions)
