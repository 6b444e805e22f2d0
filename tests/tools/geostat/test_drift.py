"""Kriging with a drift and of a model's residuals, against a plain system, PyKrige and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, filled, located, patchy, placed, shared
from numpy.testing import assert_allclose, assert_array_equal
from pykrige.uk import UniversalKriging
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import toolbox as tb
from toolbox.tools import cv, geostat, ml, sample

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
CURVE = pd.DataFrame({"shape": ["exponential"], "nugget": 0.1, "sill": 1.0, "range": 600.0})
SIDE = 40
DRIFT = {"columns": ["wet", "soil"], "categorical": "soil"}


def make_cells():
    """A record at the centre of each cell. The target is linear in wet and soil, with a smooth rest."""
    rng = np.random.default_rng(0)
    row, column = np.indices((SIDE, SIDE)).reshape(2, -1)
    wet, rest, zone = (patchy(rng, SIDE, size).ravel() for size in (2, 4, 2))
    soil = np.array([3.0, 7, 500])[np.digitize(zone, [-0.5, 0.5])]
    target = 50 + 2 * wet + 3 * (soil == 7) + rest + rng.normal(0, 0.1, SIDE**2)
    places = located(500_015 + 30 * column, 4_599_985 - 30 * row, 32618).drop(columns="a")
    return places.assign(wet=wet, soil=soil, target=target)


CELLS = make_cells()
RECORDS, NEW = (CELLS.sample(frac=1, random_state=0)[rows] for rows in (slice(120), slice(1300, None)))


def stack_of(cells):
    return placed({name: cells[name].to_numpy().reshape(SIDE, SIDE) for name in ("wet", "soil")})


def terms_of(table):
    return np.array([table.wet, table.soil == 7, table.soil == 500], float)


def rmse(found):
    return np.sqrt(((found.prediction - found.target) ** 2).mean())


def test_a_map_with_drift_equals_pykrige_at_any_block_size():
    peer = UniversalKriging(
        RECORDS.geometry.x, RECORDS.geometry.y, RECORDS.target, "exponential",
        CURVE.loc[0, ["sill", "range", "nugget"]].to_dict(),
        drift_terms=["specified"], specified_drift=list(terms_of(RECORDS)),
    )  # fmt: skip
    x, y = CELLS.get_coordinates().to_numpy().T
    expected = peer.execute("points", x, y, specified_drift_arrays=list(terms_of(CELLS)))
    layers = stack_of(CELLS.assign(wet=CELLS.wet.mask(~CELLS.index.isin([*RECORDS.index, *NEW.index]))))

    found = geostat.interpolate(
        table=RECORDS[["target", "geometry"]], predictors=layers, categorical="soil", variogram=CURVE
    )

    has_value = np.isfinite(filled(layers["wet"])).ravel()
    for layer, theirs in zip((found.map, found.variance), expected, strict=True):
        for block in (None, 17):
            assert_allclose(filled(layer, block).ravel(), np.where(has_value, theirs, np.nan), atol=1e-9)


def test_places_equal_a_plain_system_whatever_repeats_among_the_predictors():
    known, new = (table.get_coordinates().to_numpy() for table in (RECORDS, NEW))
    near, across = (0.9 * np.exp(-cdist(known, other) / 200) for other in (known, new))
    ours, theirs = (np.vstack([np.ones(len(table)), terms_of(table)]) for table in (RECORDS, NEW))
    system = np.block([[near + 0.1 * np.eye(len(known)), ours.T], [ours, np.zeros((4, 4))]])
    weights = np.linalg.solve(system, sides := np.vstack([across, theirs]))
    records, places = (
        table.assign(
            soil=table.soil.map({3: "peat", 7: "clay", 500: "silt"}), twice=2e6 * table.wet + 1e9, one=0.1
        )
        for table in (RECORDS, NEW)
    )

    found = geostat.interpolate(
        table=records, places=places, columns=["soil", "twice", "one", "wet"], variogram=CURVE
    ).table

    assert_allclose(found.prediction, RECORDS.target @ weights[:-4], rtol=1e-9)
    assert_allclose(found.variance, 1 - (weights * sides).sum(axis=0), rtol=1e-8)
    assert list(found)[-6:] == ["prediction", "variance", "di", "place_di", "support", "reason"]


def test_the_variogram_is_that_of_the_residuals():
    fit = LinearRegression().fit(terms_of(RECORDS).T, RECORDS.target)
    expected = geostat.variogram(
        table=RECORDS.assign(target=RECORDS.target - fit.predict(terms_of(RECORDS).T))
    )

    found = geostat.variogram(table=RECORDS, **DRIFT)

    assert_allclose(found.empirical, expected.empirical, rtol=1e-9)
    own, given = (
        geostat.interpolate(table=RECORDS, places=NEW, variogram=fits, **DRIFT).table.prediction
        for fits in (None, found.fits)
    )
    assert_allclose(own, given, rtol=1e-9)


def test_with_many_records_the_nearest_give_nearly_the_same():
    records = CELLS.drop(NEW.index)[:1100]
    near, exact = (
        geostat.interpolate(table=records, places=NEW, variogram=CURVE, neighbours=count, **DRIFT).table
        for count in (None, 1100)
    )
    assert rmse(near) < 1.05 * rmse(exact)
    among = near.support == 1
    assert_allclose(near.variance[among], exact.variance[among], rtol=0.03)


def test_a_predictor_may_vary_only_among_the_records_of_one_place():
    def at(table, depth):
        return table.assign(depth=depth, target=table.target - 4 * depth)

    records = pd.concat([at(RECORDS, 0.0), at(RECORDS, 1.0)])
    found = geostat.interpolate(
        table=records, places=at(NEW, 0.2), columns=["wet", "soil", "depth"], categorical="soil"
    )
    assert rmse(found.table) < 0.3


def test_support_is_the_worse_of_place_and_predictors(tmp_path):
    records, cells = RECORDS[RECORDS.geometry.x < 500_700], CELLS.copy()
    odd = CELLS.index[CELLS.geometry.x < 500_400].difference(records.index)[100:102]
    cells.loc[odd, ["wet", "soil"]] = [[30, 3], [0, 99]]
    settings = {"table": records, "predictors": stack_of(cells), "categorical": "soil"}

    tb.save({tmp_path / "a.tif": geostat.interpolate(**settings).map})

    states = filled(tb.read_map(tmp_path / "a.support.tif")).ravel()
    by_place = filled(geostat.interpolate(table=records, reference=stack_of(cells)).support).ravel()
    assert (states >= by_place).all() and (by_place[odd] < 3).all() and (states[odd] == 3).all()
    assert (states == 1).mean() > 0.3
    assert_array_equal(geostat.interpolate(**settings, places=cells).table.support, states)
    masked = geostat.interpolate(**settings, support="mask")
    assert_array_equal(np.isnan(filled(masked.map)).ravel(), states == 3)
    assert_array_equal(filled(masked.support).ravel(), states)
    assert geostat.interpolate(**settings, support="none").map.support is None


def test_a_model_gets_its_kriged_heldout_residuals_added():
    forest, x = estimator("random_forest", "values", n_estimators=10), RECORDS[["wet", "soil"]]
    held = cross_val_predict(forest, x, RECORDS.target, cv=list(cv.random().split(RECORDS)))
    kriged = geostat.interpolate(table=RECORDS.assign(target=RECORDS.target - held), places=CELLS).table
    expected = forest.fit(x, RECORDS.target).predict(CELLS[["wet", "soil"]]) + kriged.prediction
    model = ml.fit(table=RECORDS, cv=cv.random(), n_estimators=10).model

    for table in (None, RECORDS[["target", "geometry"]][::-1], RECORDS.assign(wet=RECORDS.wet + 0.01)):
        found = geostat.interpolate(model=model, table=table, predictors=stack_of(CELLS))
        assert_allclose(filled(found.map).ravel(), expected, rtol=1e-9)
        assert_allclose(filled(found.variance).ravel(), kriged.variance, atol=1e-9)


def test_a_log_model_is_kriged_and_compared_in_the_units_of_the_target():
    records, new = (table.assign(target=np.exp(table.target / 5)) for table in (RECORDS, NEW))
    fitted = ml.fit(table=records, cv=cv.random(k=2), transform="log", n_estimators=3)

    found = geostat.interpolate(model=fitted.model, places=new).table
    scores = ml.compare(models=[fitted.model]).scores.set_index("name")

    assert found.prediction.mean() == pytest.approx(new.target.mean(), rel=0.05)
    assert rmse(found) < rmse(ml.predict(model=fitted.model, table=new).table)
    assert scores.rmse["random_forest"] == pytest.approx(
        rmse(fitted.heldout.rename(columns={"observed": "target"}))
    )


@pytest.mark.parametrize("scheme", [None, cv.blocks(size=400)])
def test_kriged_residuals_improve_a_forest_whatever_its_folds(scheme):
    model = ml.fit(table=RECORDS, cv=scheme, n_estimators=10).model
    alone = ml.predict(model=model, table=NEW).table
    assert rmse(geostat.interpolate(model=model, places=NEW).table) < 0.8 * rmse(alone)


def test_a_comparison_scores_both_from_the_training_records_of_each_fold():
    scheme = cv.blocks(size=300, k=3)
    model = ml.fit(table=RECORDS, categorical="soil", cv=scheme, n_estimators=5).model

    with pytest.warns(tb.ToolboxWarning, match='No model beats the baseline "kriging_with_drift"'):
        by_default = ml.compare(models=[model])
    asked = ml.compare(models={"forest": model}, baselines=["residual_kriging"])
    alone = ml.compare(table=RECORDS, cv=scheme, drift=DRIFT["columns"], categorical="soil")

    by_fold = pd.concat([by_default.by_fold, asked.by_fold]).groupby("name").rmse.first()
    train, test = (RECORDS.iloc[rows] for rows in next(iter(scheme.split(RECORDS))))
    own = ml.fit(table=train, categorical="soil", n_estimators=5).model
    for name, settings in {"kriging_with_drift": DRIFT, "forest + kriging": {"model": own}}.items():
        expected = rmse(geostat.interpolate(table=train, places=test, **settings).table)
        assert by_fold[name] == pytest.approx(expected)
    assert alone.scores.rmse[0] == pytest.approx(by_default.scores.rmse[0])


def test_the_drift_is_no_default_with_many_predictors():
    noise = {f"noise{i}": row for i, row in enumerate(np.random.default_rng(0).random((20, 120)))}
    model = ml.fit(table=RECORDS.assign(**noise), cv=cv.random(k=2), n_estimators=2).model
    assert "kriging_with_drift" not in set(ml.compare(models=[model]).scores.name)
    assert ml.compare(models=[model], drift=["wet", "soil"]).scores.rmse.count() == 7


def test_on_meuse_the_drift_beats_the_forest():
    """On these folds, R's gstat has an RMSE of 0.371."""
    folder = shared("real/meuse")
    layers = {name: tb.read_map(folder / f"{name}.tif") for name in ("dist", "ffreq")}
    layers["dist"] **= 0.5
    table = tb.read_table(folder / "meuse.shp").set_crs(28992, allow_override=True)
    records = sample.points(table=table[["geometry"]].assign(target=np.log(table.zinc)), stack=layers)
    model = ml.fit(table=records, categorical="ffreq", cv=cv.knndm(domain=layers), n_estimators=20).model

    best = ml.compare(models=[model]).scores.iloc[0]

    assert (best["name"], best.rmse) == ("kriging_with_drift", pytest.approx(0.371, abs=0.01))


def test_mistakes_are_named():
    layers, x = stack_of(CELLS), RECORDS[["wet", "soil"]]
    classes = ml.fit(table=RECORDS.assign(target=RECORDS.target > 50), n_estimators=1).model
    imported = ml.from_sklearn(LinearRegression().fit(x, RECORDS.target), RECORDS)
    for settings, message in [
        ({"predictors": layers, "method": "idw"}, "no effect with method idw"),
        ({"reference": layers, "columns": "wet"}, "needs the layers"),
        ({"predictors": layers, "columns": "wett"}, 'lacks the predictor "wett"'),
        ({"places": NEW.drop(columns="wet"), "columns": "wet"}, 'places lacks the predictor "wet"'),
        ({"places": NEW, "columns": "target"}, "both the target and a predictor"),
        ({"places": NEW, "columns": "wet", "categorical": "wet"}, "119 coefficients"),
        ({"predictors": stack_of(CELLS.assign(wet=CELLS.wet + 5))}, '"wet" is unlike the layer'),
        ({"predictors": layers, "model": classes}, "need a model of values"),
        ({"predictors": layers, "model": imported}, "cv of cv.random"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            geostat.interpolate(table=RECORDS, **settings)
    with pytest.raises(tb.ToolboxError, match='no model has the predictor "dry"'):
        ml.compare(models=[imported], cv=cv.random(), drift="dry")
