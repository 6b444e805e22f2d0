import numpy as np

from toolbox.parallel.threads import limit_openmp_threads
from toolbox.registry import tool
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import (
    Buffered,
    Counted,
    FoldRecipe,
    Grouped,
    Observed,
    Seeded,
    foresee,
    require_at_least,
)
from toolbox.tools.cv.scheme import Scheme

_FIRST_LOOK = 100  # records for each fold


class Clusters(Grouped, Buffered, Seeded, Counted):
    pass


@tool("cv.clusters", Clusters, foresee=foresee, keywords=["cross-validation", "spatial"])
def clusters(args: Clusters) -> Scheme:
    """Make one fold from each k-means cluster of the records' locations."""
    return FoldRecipe("cv.clusters", args, _divide)


def _divide(args: Clusters, origin: Origin, _: Observed) -> Folds:
    from sklearn.cluster import KMeans

    points = Metric(origin.require_places()).points(origin.require_places()).T
    if len(np.unique(points[: _FIRST_LOOK * args.k], axis=0)) < args.k:
        require_at_least(args.k, len(np.unique(points, axis=0)), "location")
    with limit_openmp_threads(1):  # The sums of k-means depend on the number of threads.
        folds = KMeans(args.k, n_init=10, random_state=args.seed).fit_predict(points)
    return Folds.partition("k-means clusters of the locations", range(args.k), folds.astype(np.int64))
