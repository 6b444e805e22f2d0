"""Each scheme gives the records a column of folds, through cv.split."""

import numpy as np

from cases.common import BOTH_SIZES, CASES, CRS, case, complete_cells, save, table


def scheme(name: str, rest: str = "settings: {}", records: str = "rows"):
    def register(folds):
        def peer():
            rows = table(records)
            save(rows.assign(fold=folds(rows)))

        before = f"folds: {{tool: {name}, {rest}}}, "
        case("cv.split", f"inputs: {{table: {records}, cv: folds}}", "a.csv: it.table", BOTH_SIZES, before)(
            peer
        )
        CASES[name] = CASES.pop("cv.split")

    return register


def _numbered(pairs, count):
    folds = np.full(count, -1)
    for fold, (_, test) in enumerate(pairs):
        folds[test] = fold
    return folds


def _grouped(rows, groups):
    from sklearn.model_selection import GroupKFold

    return _numbered(GroupKFold().split(rows, groups=groups), len(rows))


@scheme("cv.random")
def _(rows):
    from sklearn.model_selection import KFold

    return _numbered(KFold(shuffle=True, random_state=1).split(rows), len(rows))


@scheme("cv.holdout")
def _(rows):
    from sklearn.model_selection import ShuffleSplit

    return _numbered(ShuffleSplit(1, test_size=0.2, random_state=1).split(rows), len(rows))


@scheme("cv.leave_one_out", records="plots")
def _(rows):
    from sklearn.model_selection import LeaveOneOut

    return _numbered(LeaveOneOut().split(rows), len(rows))


@scheme("cv.column", "settings: {column: site}")
def _(rows):
    from sklearn.model_selection import LeaveOneGroupOut

    return _numbered(LeaveOneGroupOut().split(rows, groups=rows.site), len(rows))


scheme("cv.groups", "settings: {column: site}")(lambda rows: _grouped(rows, rows.site))
scheme("cv.blocks", "settings: {size: 2000}")(
    lambda rows: _grouped(rows, rows.x // 2000 * 1e6 + rows.y // 2000)
)
scheme("cv.bands")(lambda rows: np.searchsorted(np.quantile(rows.x, [0.2, 0.4, 0.6, 0.8]), rows.x))


@scheme("cv.clusters")
def _(rows):
    from sklearn.cluster import KMeans

    return KMeans(5, n_init=10, random_state=1).fit_predict(rows[["x", "y"]])


@scheme("cv.healpix", "settings: {depth: 12}")
def _(rows):
    from healpix_geo.nested import lonlat_to_healpix
    from pyproj import Transformer

    lon, lat = Transformer.from_crs(CRS, 4326, always_xy=True).transform(rows.x.to_numpy(), rows.y.to_numpy())
    return _grouped(rows, lonlat_to_healpix(lon, lat, 12, ellipsoid="WGS84"))


def _distances(rows):
    """To the nearest record, from other records and from cells of the map."""
    from scipy.spatial import cKDTree

    (_, known, grid), tree = complete_cells(), cKDTree(rows[["x", "y"]])
    row, column = np.divmod(np.random.default_rng(1).choice(np.flatnonzero(known), 5000), known.shape[1])
    return tree.query(tree.data, 2)[0][:, 1], tree.query(np.transpose(grid["transform"] @ (column, row)))[0]


@scheme("cv.knndm", "inputs: {domain: drivers}", "plots")
def _(rows):
    """The records are not clustered, so both sides stop after the test for that."""
    from scipy.stats import ks_2samp

    ks_2samp(*_distances(rows), "greater", "asymp")
    return np.random.default_rng(1).permutation(len(rows)) % 5


@case("cv.distances", "inputs: {table: plots, domain: drivers}", "a.csv: it.summary", BOTH_SIZES)
def _():
    from scipy.stats import wasserstein_distance

    save({"w": [wasserstein_distance(*_distances(table("plots")))]})


@case(
    "cv.split",
    "inputs: {table: plain, cv: folds}",
    "a.csv: it.training",
    BOTH_SIZES,
    "folds: {tool: cv.holdout}, ",
)
def _():
    from sklearn.model_selection import train_test_split

    save(train_test_split(table("rows"), test_size=0.2, random_state=1)[0])
