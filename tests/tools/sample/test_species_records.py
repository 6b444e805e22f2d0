"""Thinning, a background with a bias, blocks that balance the classes, and points off the coast."""

import numpy as np
import pyproj
import pytest
import shapely
import xarray as xr
from helpers import fold_of, located, lonlat, shapes_of, write_raster
from numpy.testing import assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.stats import chisquare
from sklearn.model_selection import StratifiedGroupKFold

import toolbox as tb
from toolbox.tools import cv, ml, sample


def geodesics(table):
    lon, lat = (np.broadcast_to(c, (len(table),) * 2) for c in table.to_crs(4326).get_coordinates().T.values)
    return pyproj.Geod(ellps="WGS84").inv(lon, lat, lon.T, lat.T)[2]


def assert_thinned(metres, kept, distance):
    assert 1 < len(kept) < len(metres) and kept.is_monotonic_increasing
    assert metres[np.ix_(kept, kept)][~np.eye(len(kept), dtype=bool)].min() >= distance * (1 - 1e-6)
    assert metres[:, kept].min(axis=1).max() < distance * (1 + 1e-6)


@pytest.mark.parametrize(
    ("lon", "lat", "crs"), [(10, 0, 4326), (180, 70, 4326), (0, 89.6, 4326), (25, 65, 3857)]
)
def test_thinned_points_are_true_metres_apart_and_none_is_dropped_needlessly(lon, lat, crs):
    x, y = np.random.default_rng(0).uniform(-0.4, 0.4, (2, 400))
    table = located((lon + x * (400 if lat > 89 else 1) + 180) % 360 - 180, lat + y, 4326).to_crs(crs)
    assert_thinned(geodesics(table), sample.thin(table=table, distance=5000).index, 5000)


@pytest.mark.parametrize("seed", range(5))
def test_clusters_and_duplicates_are_thinned_in_feet_too(seed):
    rng = np.random.default_rng(seed)
    xy = (rng.normal(0, 900, (2, 30))[:, rng.integers(30, size=900)] + rng.normal(0, 60, (2, 900))).round(-1)
    table, distance = located(xy[0] + 1e6, xy[1] + 2e5, 2263), 10 ** rng.uniform(0, 2.5)
    kept = sample.thin(table=table, distance=distance, seed=seed).index
    assert_thinned(cdist(xy.T, xy.T) * 1200 / 3937, kept, distance)
    assert kept.equals(sample.thin(table=table, distance=distance, seed=seed).index)
    assert not kept.equals(sample.thin(table=table, distance=distance, seed=9).index)


def test_species_are_thinned_on_their_own_and_a_record_without_a_place_is_counted():
    table = located([5, 5, 5, 5, np.nan], [50] * 5, 4326).assign(species=list("aabbc"))
    with pytest.warns(tb.ToolboxWarning, match="Dropped 1 record without a location"):
        assert sample.thin(table=table, distance=1e-9, by="species").species.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (located([5, 6], [50, 51], None), "CRS"),
        (located([5, 50], [50, 120], 4326), "no usable location for 1 record"),
        (located([], [], 4326), "no record has a location"),
        (shapes_of([shapely.box(0, 0, 1, 1)]), "needs points"),
    ],
)
def test_thinning_refuses_what_it_cannot_measure(table, message):
    with pytest.raises(tb.ToolboxError, match=message):
        sample.thin(table=table, distance=100)


@pytest.mark.parametrize("n", [3000, 200_000])  # fewer and more than there are cells
def test_a_background_follows_bias_times_area_at_any_size_and_whatever_the_blocks(tmp_path, n):
    rows, columns = np.indices((300, 300))
    layers = {
        "part": rows // 100 * 5.0 + columns // 60,
        "bias": np.array([0, np.nan, 1, 4, 40])[columns // 60],
    }
    stacks = [
        tb.read_stack(write_raster(tmp_path / f"{t}.tif", layers, tiled=t, **lonlat(0, 75, 0.25)))
        for t in (True, False)
    ]

    first, second = (sample.background(stack=s["part"], bias=s["bias"], n=n) for s in stacks)

    weights = np.nan_to_num(layers["bias"]) * np.cos(np.radians(75 - (rows + 0.5) / 4))
    expected = np.bincount(layers["part"].astype(int).ravel(), weights.ravel()) / weights.sum() * n
    found = np.bincount(first.part.astype(int), minlength=15)
    assert len(first) == n and not found[expected == 0].any() and first.equals(second)
    assert chisquare(found[expected > 0], expected[expected > 0]).pvalue > 0.001


def test_a_bias_that_cannot_be_an_effort_is_named(tmp_path):
    ones = np.ones((4, 4))
    layers = {"v": ones, "negative": -ones, "zero": 0 * ones, "half": np.triu(ones, 1)}
    stack = tb.read_stack(write_raster(tmp_path / "x.tif", layers, **lonlat(0, 4, 1)))
    for name, message in {"negative": "negative values", "zero": '"bias" above zero'}.items():
        with pytest.raises(tb.ToolboxError, match=message):
            sample.background(stack=stack["v"], bias=stack[name])
    with pytest.warns(tb.ToolboxWarning, match="zero or missing at 1 presence"):
        table = sample.background(
            stack=stack["v"], bias=stack["half"], presences=located([0.5, 3.5], [0.5, 3.5], 4326), n=50
        )
    assert table.presence.sum() == 2 and table.geometry[2:].nunique() == 5


def clustered_presences(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 10_000, (2, 2000))
    blocks = (x // 1000 * 10 + y // 1000).astype(int)
    seen = np.isin(blocks, rng.choice(100, 7, replace=False)) & (rng.random(2000) < 0.6)
    return located(x + 5e5, y + 4e6, 32618).assign(v=x, seen=seen * 1), blocks


@pytest.mark.parametrize("seed", range(4))
def test_stratified_blocks_stay_whole_and_balance_as_well_as_scikit_learn(seed):
    table, blocks = clustered_presences(seed)
    folds = cv.split(table=table, cv=cv.blocks(size=1000, stratify=True, seed=seed), column="seen").table.fold

    def spread(tests):
        counts = np.array([np.bincount(table.seen[test], minlength=2) for test in tests])
        return (counts / counts.sum(axis=0)).std(axis=0).sum()

    peer = [test for _, test in StratifiedGroupKFold(5).split(table, table.seen, blocks)]
    assert (folds.groupby(blocks).nunique() == 1).all() and table.seen.groupby(folds).sum().min() > 0
    assert spread(folds.groupby(folds).indices.values()) <= 1.2 * spread(peer)


def test_a_fold_without_a_class_is_reported():
    (table, blocks), scheme = clustered_presences(0), cv.blocks(size=1000)
    table["seen"] *= np.isin(blocks, np.unique(blocks[table.seen == 1])[:4])
    empty = table.seen.groupby(fold_of(scheme, table)).sum().idxmin()
    with pytest.warns(tb.ToolboxWarning, match=f"holds out: class 1 in fold {empty}.*stratify"):
        ml.fit(table=table, column="seen", columns=["v"], cv=scheme, n_estimators=2)
    with pytest.warns(tb.ToolboxWarning, match=f"holds out: class 1 in fold {empty}"):
        cv.split(table=table, cv=scheme, column="seen")
    with pytest.raises(tb.ToolboxError, match="stratify needs a target of classes"):
        cv.split(table=table, cv=cv.blocks(size=1000, stratify=True), column="v")


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize(("west", "north"), [(10, 62), (178.5, 5)])
def test_points_off_the_coast_get_the_nearest_cell_by_geodesic_distance(tmp_path, west, north):
    rng = np.random.default_rng(0)
    number = np.arange(300 * 300.0).reshape(300, 300)
    is_land = ndimage.gaussian_filter(rng.normal(size=number.shape), 9) > 0.02
    layers = {"number": number, "land": np.where(is_land, 1.0, np.nan)}
    path = write_raster(tmp_path / "x.tif", layers, tiled=True, **lonlat(west, north, 0.01))
    column, row = rng.uniform(-5, 305, (2, 60))
    table = located((west + column / 100 + 180) % 360 - 180, north - row / 100, 4326)

    found = sample.points(table=table, stack=path, snap=9000)

    rows, columns = np.nonzero(is_land)
    centres = west + (columns + 0.5) / 100, north - (rows + 0.5) / 100
    for point, at, got in zip(
        table.geometry, np.floor([row, column]).T @ [300, 1], found.itertuples(), strict=True
    ):
        metres = pyproj.Geod(ellps="WGS84").inv(*np.broadcast_arrays(point.x, point.y, *centres))[2]
        if got.snap_distance == 0:
            assert (got.number, got.land) == (at, 1)
        elif metres.min() <= 9000:
            assert got.number == number[is_land][metres.argmin()]
            assert got.snap_distance == pytest.approx(metres.min(), abs=0.01)
        else:
            assert np.isnan([got.land, got.snap_distance]).all()
    assert (found.snap_distance > 0).sum() > 5 and found.snap_distance.isna().any()
    assert found.geometry.equals(table.geometry)
    records = sample.background(stack=path, presences=table, snap=9000, n=50)
    assert_array_equal(records.number[:60], found.number)
    assert ml.fit(table=records, column="presence", n_estimators=2).model.names == ("number", "land")


def test_a_dated_point_gets_the_nearest_cell_that_has_data_on_its_day():
    cells = np.arange(18.0).reshape(2, 3, 3)
    cells[0, :, :2] = cells[1, :, 1:] = np.nan
    days = np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]")
    cube = xr.DataArray(cells, {"time": days, "lat": [2.5, 1.5, 0.5], "lon": [0.5, 1.5, 2.5]}, name="heat")
    table = located([1.5, 1.5, 2.5], [1.5] * 3, 4326).assign(day=days[[0, 1, 0]])

    found = sample.points(table=table, stack=cube, time="day", snap=120_000)
    assert found.heat.tolist() == [5, 12, 5] and (found.snap_distance > 0).tolist() == [True, True, False]
    assert sample.points(table=table[2:], stack=cube, time="day", snap=1).heat.tolist() == [5]
    assert sample.points(table=table[2:], stack=cube[0], snap=1).snap_distance.tolist() == [0]
