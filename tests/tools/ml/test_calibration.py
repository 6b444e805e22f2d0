"""Calibration and area, on simulated maps whose truth is known."""

from dataclasses import replace
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from helpers import METHODS, patchy, placed, plots_of, rows_of
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss

import toolbox as tb
from toolbox import gallery
from toolbox.tools import cv, ml, sample, table

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def world(seed, side=300, prevalence=0.02):
    rng = np.random.default_rng(seed)
    layers = {name: patchy(rng, side, 4) for name in "abc"}
    signal = 1.2 * layers["a"] + 0.8 * layers["b"] * (layers["c"] > 0)
    chance = expit(signal + brentq(lambda shift: expit(signal + shift).mean() - prevalence, -20, 20))
    truth = (rng.random(chance.shape) < chance).astype("uint8")
    return SimpleNamespace(layers=layers, stack=placed(layers), truth=truth, target=placed({"y": truth})["y"])


def balanced_model(found, n=1200, **design):
    records = sample.cells(stack=found.stack, target=found.target, design="balanced", n=n, **design)
    return ml.fit(table=records, column="y", cv=cv.random(), min_samples_leaf=5, n_estimators=40)


@pytest.fixture(scope="module")
def small():
    found = world(0)
    found.fitted = balanced_model(found)
    found.model = found.fitted.model
    found.raw = chance_of(found.model, found.stack)
    return found


def chance_of(model, stack):
    return ml.predict(model=model, predictors=stack, support="none").probability["1"].read().data


def total(areas, column="expected_area", label=1):
    return areas.loc[areas["class"] == label, column].sum()


@pytest.mark.parametrize("seed", range(4))
def test_calibrated_area_is_near_the_truth_where_the_raw_sum_is_far_off(seed):
    found = world(seed, side=700)
    model = ml.calibrate(model=balanced_model(found, 4000, seed=seed).model, method="isotonic")
    half = placed({"half": (found.layers["a"] > 0.5).astype("uint8")})["half"]
    areas, truth = ml.area(model=model, predictors=found.stack, zones=half), found.truth.sum() * 900

    assert total(areas) == pytest.approx(truth, rel=0.1)
    assert total(areas[areas.zone == 1]) == pytest.approx(
        found.truth[found.layers["a"] > 0.5].sum() * 900, rel=0.15
    )
    assert total(areas, "raw_score_sum") > 8 * truth
    assert model.calibration.after.brier < model.calibration.before.brier / 5


@pytest.mark.parametrize("prevalence", [None, 0.016, {1: 0.016}, {"0": 0.984, "1": 0.016}])
def test_the_prior_shift_equals_its_formula(small, prevalence):
    p = 0.016 if prevalence else small.truth.mean()
    expected = small.raw * p / 0.5 / (small.raw * p / 0.5 + (1 - small.raw) * (1 - p) / 0.5)
    model = ml.calibrate(model=small.model, method="prior", prevalence=prevalence)

    assert_allclose(chance_of(model, small.stack), expected, atol=1e-12)
    assert (ml.predict(model=model, predictors=small.stack).map.read() == (expected > 0.5)).all()
    assert_allclose(total(ml.area(model=model, predictors=small.stack)), expected.sum() * 900)


@pytest.mark.parametrize("method", METHODS)
def test_the_shift_of_many_classes_matches_shares_by_name(layers, method):
    plots = plots_of(layers, "many").replace({"target": {1: "a", 3: "b", 5: "c", 7: "d"}})
    model, shares = ml.fit(table=plots, method=method).model, {"d": 0.7, "a": 0.1, "b": 0.15, "c": 0.05}
    columns = [f"p_{name}" for name in "abcd"]
    raw = ml.predict(model=model, table=plots).table[columns].to_numpy()
    expected = raw * (pd.Series(shares) / plots.target.value_counts(normalize=True)).sort_index().to_numpy()

    found = ml.predict(model=ml.calibrate(model=model, prevalence=shares, method="prior"), table=plots).table
    assert_allclose(found[columns], expected / expected.sum(axis=1, keepdims=True), atol=1e-12)


def test_isotonic_is_scikit_learns_with_one_more_record_in_each_step_and_is_judged_on_other_records(small):
    held, p = small.fitted.heldout, small.truth.mean()
    weights = np.where(held.observed == 1, p / 0.5, (1 - p) / 0.5)

    def fitted(rows):
        x, y, w = held.p_1[rows].to_numpy(), held.observed[rows].to_numpy(), weights[rows]
        steps = pd.Series(x).groupby(IsotonicRegression().fit_transform(x, y, sample_weight=w).round(12))
        hits, total = (
            steps.ngroup().pipe(np.bincount, w * part) + (w**2 * part).sum() / w.sum() for part in (y, 1)
        )
        levels = IsotonicRegression().fit_transform(np.arange(len(hits)), hits / total, sample_weight=total)
        return IsotonicRegression(out_of_bounds="clip").fit(x, levels[steps.ngroup()])

    crossed = np.empty(len(held))
    for fold in range(5):
        crossed[held.fold == fold] = fitted(held.fold != fold).predict(held.p_1[held.fold == fold])
    model = ml.calibrate(model=small.model)

    assert_allclose(
        chance_of(model, small.stack).ravel(), fitted(held.fold >= 0).predict(small.raw.ravel()), atol=1e-9
    )
    for found, scores in ((model.calibration.before, held.p_1), (model.calibration.after, crossed)):
        assert found.brier == pytest.approx(brier_score_loss(held.observed, scores, sample_weight=weights))


def test_a_random_sample_is_calibrated_on_random_folds_unless_others_are_given(small):
    records, blocks = (
        sample.cells(stack=small.stack, target=small.target, design="balanced", n=1200),
        cv.blocks(size=2000),
    )
    spatial = ml.fit(table=records, column="y", cv=blocks, min_samples_leaf=5, n_estimators=40).model
    found = ml.calibrate(model=spatial)

    assert found.calibration == ml.calibrate(model=small.model).calibration
    assert found.folds is spatial.folds and found.rule is spatial.rule
    assert (
        ml.calibrate(model=small.model, cv=blocks).calibration
        == ml.calibrate(model=spatial, cv=blocks).calibration
        != found.calibration
    )


def test_area_calibrates_a_rebalanced_model_as_ml_calibrate_would(small):
    found, expected = (
        ml.area(model=m, predictors=small.stack) for m in (small.model, ml.calibrate(model=small.model))
    )
    assert found.equals(expected) and total(found, "raw_score_sum") == pytest.approx(small.raw.sum() * 900)


def test_a_drawn_sample_needs_no_cv_for_its_area(small):
    without_cv = replace(small.model, folds=None, heldout=None)
    found, expected = (ml.area(model=model, predictors=small.stack) for model in (without_cv, small.model))
    assert total(found) == pytest.approx(total(expected), rel=1e-12)


def test_folds_from_a_column_are_not_random_for_its_name(small):
    records = sample.cells(stack=small.stack, target=small.target, design="balanced", n=1200)
    records["random"] = records.geometry.x > records.geometry.x.median()
    model = ml.fit(
        table=records, column="y", cv=cv.column(column="random"), min_samples_leaf=5, n_estimators=40
    ).model
    assert ml.calibrate(model=model).calibration == ml.calibrate(model=small.model).calibration


def test_a_calibrated_model_is_saved_whole_with_its_plot(small, tmp_path):
    model = ml.calibrate(model=small.model)
    tb.save({tmp_path / "a.model": model, tmp_path / "raw.model": small.model, tmp_path / "a.png": model})

    assert tb.read_model(tmp_path / "a.model").calibration == model.calibration
    assert ml.calibrate(model=tmp_path / "raw.model").calibration == model.calibration
    assert ml.calibrate(model=ml.calibrate(model=model, method="prior")).calibration == model.calibration
    assert [line.get_label()[:5] for line in tb.plot(model).axes[0].lines[:2]] == ["befor", "after"]


@pytest.mark.parametrize("design", ["paired", "background"])
def test_paired_absences_and_background_need_an_independent_table(small, design, tmp_path):
    records = sample.cells(stack=small.stack, target=small.target, design="balanced", n=1200, within=100)
    if design == "background":
        records = sample.background(stack=small.stack, presences=records[records.y == 1], n=600, column="y")
    tb.save({tmp_path / "a.parquet": table.filter(table=records, where="a > -3")})
    model = ml.fit(table=tmp_path / "a.parquet", column="y", cv=cv.random(), min_samples_leaf=5).model
    for method in ("prior", "isotonic"):
        with pytest.raises(tb.ToolboxError, match=r"cannot correct this model: .* independent"):
            ml.calibrate(model=model, method=method, prevalence=0.02)
    with pytest.raises(tb.ToolboxError, match="cannot correct this model"):
        ml.area(model=model, predictors=small.stack, prevalence=0.02)

    other = world(1)
    independent = sample.cells(stack=other.stack, target=other.target, design="balanced", n=2000)
    areas = ml.area(model=ml.calibrate(model=model, table=independent), predictors=other.stack)
    assert total(areas) == pytest.approx(other.truth.sum() * 900, rel=0.15)


def test_a_table_of_unknown_design_needs_a_statement(small):
    records = sample.cells(stack=small.stack, target=small.target, design="balanced", n=600)
    for unknown in (records[records.a > -1], pd.DataFrame(records[["y", "a", "b", "c"]].to_dict())):
        model = ml.fit(table=unknown, column="y", n_estimators=5).model
        for call in (ml.calibrate, lambda model: ml.area(model=model, predictors=small.stack)):
            with pytest.raises(tb.ToolboxError, match="Give the setting prevalence, or set representative"):
                call(model=model)
    areas = ml.area(model=model, predictors=small.stack, representative=True)
    assert_allclose(total(areas), chance_of(model, small.stack).sum() * 900)
    assert "raw_score_sum" not in areas


def test_a_sample_that_the_fit_drew_from_maps_is_representative(small):
    model = ml.fit(predictors=small.stack, target=small.target, sample=20_000, min_samples_leaf=20).model
    assert total(ml.area(model=model, predictors=small.stack)) == pytest.approx(
        small.truth.sum() * 900, rel=0.1
    )


def test_area_by_state_and_overlapping_polygons_equals_plain_sums(small):
    model, shifted = ml.calibrate(model=small.model), placed({k: 1.5 * v for k, v in small.layers.items()})
    boxes = [shapely.box(500_000, 4_597_000, 500_000 + east, 4_600_000) for east in (3000, 8400)]
    polygons = gpd.GeoDataFrame({"name": ["west", "wide"]}, geometry=boxes, crs=32618)
    found = ml.predict(model=model, predictors=shifted)
    chance, states, di = found.probability["1"].read(), found.support.read(), found.di.read()

    areas = ml.area(model=model, predictors=shifted, polygons=polygons, cutoff=0.1).query("`class` == 1")

    assert len(areas) == 6
    for row in areas.itertuples():
        part = np.s_[:100, : {"west": 100, "wide": 280}[row.name]]
        at = states[part] == 1 + ["supported", "review", "outside"].index(row.support)
        own = chance[part][at]
        expected = at.sum(), at.sum() * 900, di[part][at].mean(), own.sum() * 900, (own > 0.1).sum() * 900
        assert_allclose(
            [row.cells, row.area, row.mean_di, row.expected_area, row.area_above_cutoff], expected
        )


def test_cells_of_a_global_grid_sum_to_the_earth(small):
    layers = {name: np.resize(layer, (180, 360)) for name, layer in small.layers.items()}
    globe = placed(layers, crs="EPSG:4326", transform=Affine(1, 0, -180, 0, -1, 90))
    areas = ml.area(model=small.model, predictors=globe, depth=0, prevalence=0.1)

    assert total(areas, "area") / 1e6 == pytest.approx(510_065_621.7, abs=0.05)
    assert areas.expected_area.sum() / 1e6 == pytest.approx(510_065_621.7, abs=0.05)
    assert set(areas.healpix) == set(range(12))


@pytest.mark.parametrize("balance", [False, True])
def test_an_expansion_counts_only_cells_that_lacked_the_class(tmp_path, balance):
    gallery.write("plum-island", tmp_path)
    before, after = (tb.read_map(tmp_path / "landuse.tif", band=year) for year in ("1985", "1991"))
    drivers = tb.read_stack(tmp_path / "drivers.tif")
    model = ml.potential(
        landscape=before,
        later=after,
        drivers=drivers,
        classes=[2],
        min_samples_leaf=10,
        n_estimators=20,
        balance=balance,
    ).model
    areas = ml.area(model=model, predictors=drivers, landscape=before)
    cell, lacked = abs(drivers.grid.transform.determinant), before.read() != 2

    assert areas.cells.sum() == lacked.sum() and set(areas["class"]) == {"built"}
    assert areas.expected_area.sum() / cell == pytest.approx(
        (lacked & (after.read() == 2)).sum(), rel=0.15 if balance else 0.02
    )
    with pytest.raises(tb.ToolboxError, match='Give the map of classes as "landscape"'):
        ml.area(model=model, predictors=drivers)


def test_mistakes_are_named(small, model, layers):
    bare = ml.fit(table=plots_of(layers, "many"), n_estimators=3).model
    own = rows_of(dict(zip("abc", small.model.records.values, strict=True))).assign(y=small.model.observed)
    cases = {
        '"prevalence" cannot be 1.6: it should be less than 1': lambda: ml.calibrate(
            model=small.model, prevalence=1.6
        ),
        '"prevalence" cannot be 0': lambda: ml.area(model=small.model, predictors=small.stack, prevalence=0),
        "predicts values.*setting interval": lambda: ml.calibrate(model=model, prevalence=0.1),
        "has no CRS": lambda: ml.area(model=small.model, predictors=small.layers),
        "a share for each class": lambda: ml.calibrate(model=bare, prevalence=0.1),
        "sum to 1": lambda: ml.calibrate(model=bare, prevalence=dict.fromkeys([1, 3, 5, 7], 0.5)),
        'no class "9"': lambda: ml.calibrate(model=bare, prevalence={9: 0.5}),
        "ones that the model learnt from": lambda: ml.calibrate(model=small.model, table=own),
        "it is not representative": lambda: ml.area(
            model=small.model, predictors=small.stack, representative=True
        ),
    }
    for message, call in cases.items():
        with pytest.raises(tb.ToolboxError, match=message):
            call()
