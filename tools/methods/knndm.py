"""Makes the candidate folds of k-fold nearest neighbour distance matching (Linnenbrink et al. 2024)."""

from collections.abc import Iterator

import numpy as np

from toolbox.array_types import Floats, Ints

_CANDIDATES = 100
_MOST_FOR_WARD = 6000  # The memory of Ward clustering grows with the square of the number of points.


def make_clusterings(points: Floats, k: int, seed: int) -> Iterator[Ints]:
    """Yield Ward clusterings of (record, dimension) points, from k clusters to nearly one per record.

    If there are many points, a sample is clustered, and each point joins its nearest point in the sample.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial import cKDTree

    order = np.random.default_rng(seed).permutation(len(points))
    # A search among many copies of one point is slow, so a place with repeated records is looked up once.
    places, place_of = np.unique(points, axis=0, return_inverse=True)

    def nearest_among(count: int) -> Ints:
        return cKDTree(points[order[:count]]).query(places)[1][place_of.ravel()]

    tree, joins = linkage(points[order[:_MOST_FOR_WARD]], "ward"), nearest_among(_MOST_FOR_WARD)
    for count in np.unique(np.geomspace(k, max(k, len(points) - 2), _CANDIDATES).round().astype(int)):
        labels = fcluster(tree, count, "maxclust")[joins] if count <= _MOST_FOR_WARD else nearest_among(count)
        yield np.unique(labels, return_inverse=True)[1]


def merge_into_folds(points: Floats, clusters: Ints, k: int) -> Ints:
    """Merge clusters into k folds.

    A large cluster is a fold by itself. The others are assigned in turn along the main axis of the points, so
    that neighbouring clusters go to different folds.
    """
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    sizes = np.bincount(clusters)
    order = np.argsort(np.bincount(clusters, along) / sizes, kind="stable")
    is_large = sizes[order] >= len(points) / k
    large, small = order[is_large], order[~is_large]
    folds = np.empty(len(sizes), np.int64)
    folds[large] = np.arange(len(large))
    folds[small] = len(large) + np.arange(len(small)) % max(1, k - len(large))
    return folds[clusters]


def compute_w_statistic(a: Floats, b: Floats) -> float:
    """Compute the area between two empirical distribution functions."""
    from scipy.stats import wasserstein_distance

    return float(wasserstein_distance(a, b))
