import numpy as np

from toolbox.registry import tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import Buffered, FoldRecipe, Grouped, Observed, foresee
from toolbox.tools.cv.scheme import Scheme


class LeaveOneOut(Grouped, Buffered):
    pass


@tool("cv.leave_one_out", LeaveOneOut, foresee=foresee, keywords=["cross-validation", "LOO"])
def leave_one_out(args: LeaveOneOut) -> Scheme:
    """Hold out each record, or each group, in turn.

    To compute the scores, the model is fitted once for every record or group.
    """
    return FoldRecipe("cv.leave_one_out", args, _divide)


def _divide(args: LeaveOneOut, origin: Origin, _: Observed) -> Folds:
    description = "single records (each is compared with all others)"
    return Folds.partition(description, origin.rows.tolist(), np.arange(len(origin)))
