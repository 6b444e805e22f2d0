import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from healpix_geo.nested import lonlat_to_healpix
from helpers import fold_of, located, shared, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from sklearn import model_selection as sk
from sklearn.metrics.pairwise import haversine_distances

import toolbox as tb
from toolbox.tools import cv, ml


@pytest.fixture
def scattered():
    return located(*np.random.default_rng(0).uniform(0, 1, (2, 300)) * [[30_000], [10_000]] + 500_000, 32618)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (cv.random(k=4, seed=3), sk.KFold(4, shuffle=True, random_state=3)),
        (cv.random(stratify=True, repeats=2), sk.RepeatedStratifiedKFold(n_repeats=2, random_state=1)),
        (cv.holdout(share=0.3, repeats=4), sk.ShuffleSplit(4, test_size=0.3, random_state=1)),
        (cv.holdout(stratify=True), sk.StratifiedShuffleSplit(1, test_size=0.2, random_state=1)),
        (cv.leave_one_out(), sk.LeaveOneOut()),
        (cv.groups(column="site", k=3), sk.GroupKFold(3)),
    ],
)
def test_schemes_equal_scikit_learns(ours, theirs):
    rng = np.random.default_rng(0)
    table, y = pd.DataFrame({"site": rng.integers(0, 12, 60)}), rng.integers(0, 2, 60)
    groups = table.site if isinstance(theirs, sk.GroupKFold) else None

    for found, expected in zip(ours.split(table, y), theirs.split(table, y, groups), strict=True):
        assert [part.tolist() for part in found] == [sorted(part) for part in expected]
    assert ours.get_n_splits(table.to_numpy(), y, table.site) == theirs.get_n_splits(table, y, groups)


@pytest.mark.parametrize("crs", [32618, 4326])
@pytest.mark.parametrize(
    "scheme",
    [
        lambda **b: cv.blocks(size=4000, **b),
        lambda **b: cv.bands(k=3, **b),
        lambda **b: cv.clusters(**b),
        lambda **b: cv.healpix(depth=10, **b),
        lambda **b: cv.leave_one_out(**b),
    ],
)
def test_a_buffer_drops_exactly_the_near_records(scattered, scheme, crs):
    table = scattered.to_crs(crs)
    xy = table.get_coordinates().to_numpy()
    apart = cdist(xy, xy) if crs == 32618 else 6_371_010 * haversine_distances(np.radians(xy[:, ::-1]))

    for (train, test), (_, unbuffered) in zip(
        scheme(buffer=900).split(table), scheme().split(table), strict=True
    ):
        assert_array_equal(test, unbuffered)
        assert_array_equal(train, np.flatnonzero(apart[test].min(axis=0) > 900))


def test_hexagons_are_the_cells_around_a_triangular_lattice(scattered):
    row, column = np.mgrid[140:152, 120:136].reshape(2, -1)
    centres = np.column_stack([(column + row % 2 / 2) * 4000 + 700, row * 2000 * 3**0.5 - 300])
    cell = cdist(scattered.get_coordinates(), centres).argmin(axis=1)

    folds = fold_of(cv.blocks(size=4000, shape="hexagon", offset=(700, -300), k=len(set(cell))), scattered)

    assert len(set(zip(cell, folds, strict=True))) == len(set(cell))


def test_bands_clusters_and_healpix_cells_each_make_one_fold(scattered):
    x, lonlat = scattered.geometry.x, scattered.to_crs(4326).get_coordinates().to_numpy().T
    assert_array_equal(fold_of(cv.bands(k=3), scattered), pd.qcut(x, 3, labels=False))
    assert_array_equal(
        fold_of(cv.bands(k=2, along="y"), scattered), pd.qcut(scattered.geometry.y, 2, labels=False)
    )

    clumps = located(
        np.repeat([179.9, -179.9, 20, 90], 5) + np.tile(np.arange(5) / 100, 4), np.zeros(20), 4326
    )
    assert len(set(zip(fold_of(cv.clusters(k=3), clumps), [0] * 10 + [1] * 5 + [2] * 5, strict=True))) == 3

    cell = lonlat_to_healpix(*np.ascontiguousarray(lonlat), 10, ellipsoid="WGS84")
    folds = fold_of(cv.healpix(depth=10, k=len(set(cell))), scattered)
    assert len(set(zip(cell, folds, strict=True))) == len(set(cell))


@pytest.mark.parametrize("cells", [3, 9])
def test_the_automatic_block_size_follows_the_autocorrelation(cells):
    rng = np.random.default_rng(0)
    field, at = gaussian_filter(rng.normal(size=(300, 300)), cells), rng.integers(0, 300, (2, 2000))
    table = located(*(500_000 + 100.0 * at), 32618).assign(target=field[*at])

    model = ml.fit(table=table, cv=cv.blocks(size="auto"), n_estimators=1).model

    size = float(model.folds.description.split()[-2].replace(",", ""))
    assert size == pytest.approx(100 * cells * 12**0.5, rel=0.45)  # where the correlation falls to 0.05


def cast_case(name):
    folder = shared("reference/cast/cases") / name
    case = json.loads((folder / "case.json").read_text())
    return case, *(
        tb.read_table(folder / f, x="x", y="y", crs=case["crs"])
        for f in ("points.csv", "prediction_points.csv")
    )


@pytest.mark.parametrize("name", ["geodist_projected", "geodist_lonlat"])
def test_distances_equal_cast(name):
    case, points, domain = cast_case(name)
    folds = case["folds"]
    scheme = zip(folds["train"], folds["test"], strict=True) if "test" in folds else cv.column(column="fold")

    found = cv.distances(table=points, domain=domain, cv=scheme)

    expected = pd.concat([points.sample_distance, domain.prediction_distance, points.cv_distance])
    assert_allclose(found.distances.distance, expected, rtol=1e-9, atol=1e-6)
    assert_allclose(found.summary.w, [case["expected"]["w_sample"], 0, case["expected"]["w_cv"]], rtol=1e-9)


@pytest.mark.parametrize("name", ["knndm_projected", "knndm_lonlat"])
def test_knndm_matches_as_well_as_cast(name):
    case, points, domain = cast_case(name)
    scheme = cv.knndm(domain=domain, k=case["k"], maxp=case["maxp"])

    assert cv.distances(table=points, domain=domain, cv=scheme).summary.w[2] <= 1.05 * case["expected"]["w"]
    assert np.bincount(fold_of(scheme, points)).max() <= case["maxp"] * len(points)


@pytest.mark.parametrize("seed", range(4))
def test_knndm_is_nearer_the_true_map_error_than_random_folds(tmp_path, seed):
    rng = np.random.default_rng(seed)
    *fields, hidden = (f / f.std() for f in gaussian_filter(rng.normal(size=(5, 150, 150)), (0, 8, 8)))
    truth = fields[0] + np.sin(2 * fields[1]) + hidden
    drivers = write_raster(tmp_path / "x.tif", dict(zip("abcd", fields, strict=True)))
    at = (rng.uniform(10, 140, (2, 25, 1)) + rng.normal(0, 2, (2, 25, 16))).astype(int).reshape(2, -1)
    cells = np.zeros(truth.shape)
    cells[*at] = 1
    schemes = cv.knndm(domain=drivers), cv.random()

    fits = [ml.fit(predictors=drivers, target=truth, cells=cells, cv=s, n_estimators=30) for s in schemes]

    true = np.sqrt(np.mean((ml.predict(model=fits[0].model, predictors=drivers).map.read() - truth) ** 2))
    matched, random = (abs(fitted.scores.set_index("fold").rmse["pooled"] - true) for fitted in fits)
    assert matched < random


def test_knndm_leaves_a_random_sample_random_within_a_polygon(scattered):
    area = gpd.GeoDataFrame(geometry=[shapely.box(500_000, 500_000, 530_000, 510_000)], crs=32618)
    assert "a random division" in cv.split(table=scattered, cv=cv.knndm(domain=area.to_crs(4326))).notes[0]


def test_split_gives_two_tables_and_a_fold_column(scattered):
    scheme = cv.blocks(size=5000, buffer=500)
    train, test = list(scheme.split(scattered))[2]

    parts = cv.split(table=scattered, cv=scheme, fold=2)

    assert (parts.training.index.tolist(), parts.validation.index.tolist()) == (train.tolist(), test.tolist())
    assert_array_equal(parts.table.fold, fold_of(cv.blocks(size=5000), scattered))
    assert len(tb.plot(parts.table).axes[0].lines) == 5
    assert cv.split(table=scattered, cv=cv.holdout(share=0.1)).table.fold.count() == 30


def test_mistakes_are_named(scattered, plots, drivers):
    for table, scheme, message in [
        (plots, lambda: cv.clusters(), "cv.clusters: this needs the locations"),
        (plots, lambda: cv.leave_one_out(buffer=5), "needs the locations"),
        (scattered, lambda: cv.knndm(), 'the input "domain" is missing'),
        (
            scattered,
            lambda: cv.knndm(domain=drivers),
            "do not overlap. The records span x 500.*domain x 500015 to",
        ),
        (scattered, lambda: cv.knndm(domain=scattered, maxp=0.1), "must be above 0.2"),
        (scattered, lambda: cv.healpix(depth=2), r"1 occupied cell, fewer than the 5 folds. Try depth \d+"),
        (scattered, lambda: cv.bands(buffer=10**5), "leaves a fold no record"),
        (scattered, lambda: cv.blocks(), "size auto needs a target"),
        (scattered, lambda: cv.random(stratify=True), "stratify needs a target of classes"),
        (plots, lambda: cv.groups(column="soil"), "5 folds cannot be made from 4 groups"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            cv.split(table=table, cv=scheme())


def test_blocks_meant_in_kilometres_are_warned_of():
    table = located(*np.random.default_rng(0).uniform(4e5, 4.3e5, (2, 100)), 32618)
    with pytest.warns(tb.ToolboxWarning, match="as good as random. The size is in metres"):
        cv.split(table=table, cv=cv.blocks(size=5))
