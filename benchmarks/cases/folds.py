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


@scheme("cv.spacetime", "settings: {site: site, time: value}")
def _(rows):
    by_site, by_time = _grouped(rows, rows.site), _grouped(rows, rows.value)
    return np.where(by_site == by_time, by_site, -1)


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


def _to_nearest(rows):
    """The distance to the nearest record from cells of the map."""
    from scipy.spatial import cKDTree

    (_, known, grid), tree = complete_cells(), cKDTree(rows[["x", "y"]])
    row, column = np.divmod(np.random.default_rng(1).choice(np.flatnonzero(known), 5000), known.shape[1])
    return tree.query(np.transpose(grid["transform"] @ (column, row)))[0]


@case(
    "cv.split",
    "inputs: {table: clumped, cv: folds}",
    "a.csv: it.table",
    BOTH_SIZES,
    "clumped: {tool: table.filter, inputs: {table: plots}, settings: {where: p00 > 540}}, "
    "folds: {tool: cv.knndm, inputs: {domain: drivers}}, ",
)
def _():
    """On records that are clustered, so that both sides search."""
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.spatial import cKDTree
    from scipy.stats import wasserstein_distance

    rows = table("plots").query("p00 > 540")
    xy, wanted = rows[["x", "y"]].to_numpy(), _to_nearest(rows)
    tree, along = ward(xy), xy @ np.linalg.eigh(np.cov(xy.T))[1][:, -1]

    def merged(count):
        clusters = fcluster(tree, count, "maxclust") - 1
        return (np.bincount(clusters, along) / np.bincount(clusters)).argsort().argsort()[clusters] % 5

    def w(folds):
        across = [cKDTree(xy[folds != each]).query(xy[folds == each])[0] for each in range(5)]
        return wasserstein_distance(np.concatenate(across), wanted)

    save(rows.assign(fold=min(map(merged, np.unique(np.geomspace(5, len(xy) - 2, 100).round())), key=w)))


CASES["cv.knndm"] = CASES.pop("cv.split")


@case("cv.distances", "inputs: {table: plots, domain: drivers}", "a.csv: it.summary", BOTH_SIZES)
def _():
    from scipy.spatial import cKDTree
    from scipy.stats import wasserstein_distance

    tree = cKDTree((rows := table("plots"))[["x", "y"]])
    save({"w": [wasserstein_distance(tree.query(tree.data, 2)[0][:, 1], _to_nearest(rows))]})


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
