import numpy as np

from toolbox.registry import tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import Buffered, Observed, Recipe, foresee
from toolbox.tools.cv.scheme import Scheme


@tool("cv.leave_one_out", Buffered, foresee=foresee)
def leave_one_out(args: Buffered) -> Scheme:
    """Hold out each record in turn. Scores then take a fit for every record."""
    return Recipe("cv.leave_one_out", args, _divide)


def _divide(args: Buffered, origin: Origin, _: Observed) -> Folds:
    description = "single records (each is compared with all others)"
    return Folds.partition(description, origin.rows.tolist(), np.arange(len(origin)))
