from typing import Literal

import numpy as np

from toolbox.registry import tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import (
    Buffered,
    Counted,
    FoldRecipe,
    Grouped,
    Observed,
    foresee,
    require_at_least,
)
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.cv.tiling import Tiling


class Bands(Grouped, Buffered, Counted):
    along: Literal["x", "y"] | None = None
    """The axis along which the bands follow each other. The default is the longer side of the area that the
    records cover."""


@tool("cv.bands", Bands, foresee=foresee, keywords=["cross-validation", "spatial"])
def bands(args: Bands) -> Scheme:
    """Make folds from parallel bands that each hold about the same number of records."""
    return FoldRecipe("cv.bands", args, _divide)


def _divide(args: Bands, origin: Origin, _: Observed) -> Folds:
    tiling = Tiling(origin.require_places())
    along = args.along or "xy"[int(np.argmax(tiling.extent()))]
    position = tiling.measure_eastward() if along == "x" else tiling.y
    edges = np.quantile(position, np.arange(1, args.k) / args.k)
    folds = np.searchsorted(edges, position)
    require_at_least(args.k, len(np.unique(folds)), "occupied band")
    return Folds.partition(f"bands along {along}", range(args.k), folds)
