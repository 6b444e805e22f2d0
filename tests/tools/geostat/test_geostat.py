"""Variograms and interpolation, against GSTools, PyKrige and scikit-learn."""

import gstools
import numpy as np
import pandas as pd
import pytest
from affine import Affine
from helpers import filled, fold_of, located, placed
from numpy.testing import assert_allclose
from pykrige.ok import OrdinaryKriging
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsRegressor

import toolbox as tb
from toolbox.tools import cv, geostat, ml

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
ORIGIN = np.array([[500_000], [4_597_000]])


def survey(count=200, seed=0, model=None, side=3000):
    xy = np.random.default_rng(seed).uniform(0, side, (2, count))
    field = gstools.SRF(model or gstools.Exponential(dim=2, len_scale=400, nugget=0.1), seed=seed)
    return located(*(xy + ORIGIN), 32618).assign(target=10 + field(xy))


def coordinates(table):
    return table.get_coordinates().to_numpy().T


@pytest.fixture(scope="module")
def records():
    return survey()


@pytest.fixture(scope="module")
def grid():
    cells = np.ones((100, 130))
    cells[:5] = np.nan
    return placed({"a": cells})


def test_the_empirical_variogram_equals_gstools(records):
    found = geostat.variogram(table=records, bins=10, max_distance=1500).empirical
    edges = np.linspace(0, 1500, 11)
    _, semivariance, pairs = gstools.vario_estimate(
        coordinates(records), records.target, edges, return_counts=True
    )
    assert_allclose(found.semivariance, semivariance, rtol=1e-12)
    assert list(found.pairs) == list(pairs) and found.distance.between(edges[:-1], edges[1:]).all()


@pytest.mark.parametrize(
    ("shape", "truth"),
    [
        ("spherical", gstools.Spherical(dim=2, len_scale=600, var=2, nugget=0.5)),
        ("exponential", gstools.Exponential(dim=2, len_scale=200, var=2, nugget=0.5)),
        ("gaussian", gstools.Gaussian(dim=2, len_scale=600 * 4 / 7, rescale=1, var=2, nugget=0.5)),
    ],
)
def test_a_planted_variogram_is_found_and_sets_the_blocks(shape, truth):
    records = survey(5000, model=truth, side=12_000)
    fits = geostat.variogram(table=records, max_distance=1200, shape=shape).fits

    assert (fits.sill[0], fits.range[0]) == (pytest.approx(2.5, rel=0.15), pytest.approx(600, rel=0.35))
    assert fits.nugget[0] == pytest.approx(0.5, abs=0.25)
    by_size = cv.blocks(size=float(f"{fits.range[0]:.2g}"))
    assert (fold_of(cv.blocks(variogram=fits), records) == fold_of(by_size, records)).all()


def test_the_variogram_of_a_model_is_that_of_its_heldout_residuals(records):
    fitted = ml.fit(table=records, cv=cv.random(), n_estimators=5)
    residuals = fitted.heldout.assign(target=fitted.heldout.observed - fitted.heldout.prediction)
    assert geostat.variogram(model=fitted.model).fits.equals(geostat.variogram(table=residuals).fits)


@pytest.mark.parametrize("shape", ["spherical", "exponential", "gaussian"])
@pytest.mark.parametrize("neighbours", [None, 10])
def test_kriging_equals_pykrige_at_any_block_size(records, grid, shape, neighbours):
    fits = geostat.variogram(table=records, shape=shape).fits
    parameters = fits.loc[0, ["sill", "range", "nugget"]].to_dict()
    peer = OrdinaryKriging(*coordinates(records), records.target, shape, parameters)
    x, y = grid.grid.centres(tb.values.Window(5, 0, 20, 130))
    expected = peer.execute("points", x, y, backend="loop", n_closest_points=neighbours)

    found = geostat.interpolate(table=records, reference=grid, variogram=fits, neighbours=neighbours)

    for layer, theirs in zip((found.map, found.variance), expected, strict=True):
        cells = filled(layer)
        assert_allclose(cells[5:25].ravel(), theirs, rtol=1e-9)
        assert layer.read().mask[:5].all()
        assert_allclose(filled(layer, 37), cells, rtol=1e-10)  # BLAS rounds by the shape of a batch


def test_kriging_on_lon_lat_measures_arcs_across_the_antimeridian():
    rng = np.random.default_rng(0)
    lon, lat, values = rng.uniform(170, 190, 80), rng.uniform(55, 70, 80), rng.normal(size=80)
    records = located((lon + 180) % 360 - 180, lat, 4326).assign(target=values)
    typed = pd.DataFrame(
        {"shape": ["Spherical"], "nugget": 0.1, "sill": 1.0, "range": np.radians(6) * 6_371_010}
    )
    grid = placed({"a": np.ones((10, 10))}, crs="EPSG:4326", transform=Affine(1, 0, 175, 0, -1, 68))
    peer = OrdinaryKriging(
        lon, lat, values, "spherical", {"nugget": 0.1, "sill": 1, "range": 6}, coordinates_type="geographic"
    )

    found = filled(geostat.interpolate(table=records, reference=grid, variogram=typed).map)
    assert_allclose(
        found.ravel(),
        peer.execute("points", *grid.grid.centres(tb.values.Window(0, 0, 10, 10)))[0],
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ({"method": "mean"}, KNeighborsRegressor(200)),
        ({"method": "nearest"}, KNeighborsRegressor(1)),
        ({"method": "local_mean", "neighbours": 5}, KNeighborsRegressor(5)),
        ({"method": "idw", "power": 1}, KNeighborsRegressor(12, weights="distance")),
    ],
)
def test_plain_methods_equal_scikit_learn(records, settings, peer):
    places = pd.concat([survey(50, 1), records[:3]]).drop(columns="target")
    found = geostat.interpolate(table=records, places=places, **settings).table
    assert_allclose(
        found.prediction, peer.fit(coordinates(records).T, records.target).predict(coordinates(places).T)
    )
    assert found.index.equals(places.index) and found.crs == places.crs


@pytest.mark.parametrize("neighbours", [None, 8])
def test_duplicate_locations_count_as_their_mean(records, neighbours):
    fits = geostat.variogram(table=records, shape="gaussian").fits
    twice = pd.concat([records.assign(target=records.target + d) for d in (-1, 1)])
    places = pd.concat([survey(40, 1), records[:5]])
    found, expected = (
        geostat.interpolate(table=table, places=places, variogram=fits, neighbours=neighbours).table
        for table in (twice, records)
    )
    assert_allclose(found[["prediction", "variance"]], expected[["prediction", "variance"]], atol=1e-9)
    assert_allclose(found.prediction[-5:], records.target[:5])
    assert np.isfinite(geostat.interpolate(table=twice, places=places).table.prediction).all()


@pytest.mark.parametrize("seed", range(6))
def test_kriging_of_a_smooth_field_with_a_little_noise_does_not_swing(seed):
    field = survey(500, seed, gstools.Gaussian(dim=2, len_scale=500))
    noisy = field[:200].assign(target=field.target[:200] + np.random.default_rng(seed).normal(0, 0.1, 200))
    found = geostat.interpolate(table=noisy, places=field[200:]).table
    assert (found.prediction - found.target).std() < 0.25


@pytest.mark.parametrize("count", [2, 30])
def test_kriging_of_a_constant_gives_it_back_without_variance(records, count):
    found = geostat.interpolate(table=records[:count].assign(target=7.0), places=records[50:60]).table
    assert_allclose(found[["prediction", "variance"]], [[7, 0]] * 10, atol=1e-9)


def test_an_interpolated_map_has_support_by_the_distance_to_its_records(records, grid, tmp_path):
    tb.save({tmp_path / "a.tif": geostat.interpolate(table=records, reference=grid, method="idw").map})
    tree = cKDTree(coordinates(records).T)
    apart = tree.query(tree.data, 2)[0][:, 1]
    low, high = np.quantile(apart, [0.25, 0.75])
    metres = tree.query(grid.grid.centres(tb.values.Window(5, 0, 95, 130)).T)[0]

    states = tb.read_map(tmp_path / "a.support.tif").read()[5:].ravel()
    assert ((states == 3) == (metres > min(high + 1.5 * (high - low), apart.max()))).all()


def test_mistakes_are_named(records, grid, model):
    far = records.set_geometry(records.translate(0, 2e6))
    cases = {
        "needs the locations": lambda: geostat.variogram(table=pd.DataFrame({"target": [1, 2]})),
        "holds text": lambda: geostat.variogram(table=records.assign(target="a")),
        "raise max_distance": lambda: geostat.variogram(table=records, max_distance=1),
        "Fit one with a cv": lambda: geostat.variogram(model=model),
        "lie far from.*Check their crs": lambda: geostat.interpolate(table=far, reference=grid),
        "no effect with method mean": lambda: geostat.interpolate(
            table=records, reference=grid, method="mean", neighbours=3
        ),
        'no column "shape"': lambda: geostat.interpolate(table=records, reference=grid, variogram=records),
    }
    for message, call in cases.items():
        with pytest.raises(tb.ToolboxError, match=message):
            call()
