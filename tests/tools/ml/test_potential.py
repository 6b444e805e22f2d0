import itertools
import json
import tracemalloc

import landschaft as ls
import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, estimator, landscape, rows_of, target_of, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance

import toolbox as tb
from toolbox.tools import cv, ml
from toolbox.tools.sample import suggest

FEW = {"random_forest": {"n_estimators": 2, "max_depth": 6}, "gradient_boosting": {"max_iter": 2}}


def generated(shape=(45, 70)):
    drivers = landscape(shape=shape)
    before, after = (
        target_of(rows_of(drivers), "many", seed).reshape(shape).astype(float) for seed in (0, 1)
    )
    drivers["rain"][3:9, 10:40], before[20, :], after[:, 50] = np.nan, np.nan, np.nan
    return before, after, drivers


@pytest.fixture(scope="module", params=["generated", "plum island"])
def maps(request):
    if request.param == "generated":
        return generated((40, 300))
    landuse = ls.load_raster(ls.simulate.example_data("pie_landuse"))[:, 100:200]
    return landuse[0], landuse[2], ls.load_raster(ls.simulate.example_data("pie_drivers"))[:, 100:200]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("target", ["presence", "expansion"])
@pytest.mark.parametrize("sample", [None, 4000, 0.3, 10**7])
def test_potential_equals_landschaft(maps, method, target, sample):
    before, after, drivers = maps
    some = np.add.outer(*map(np.arange, before.shape)) % 3 > 0
    for stratify, balance, cells in itertools.product([False, True], [False, True], [None, some]):
        draw = {"target": target, "sample": sample, "stratify": stratify, "balance": balance, "seed": 3}

        found = ml.potential(
            landscape=before, later=after, drivers=drivers, cells=cells, method=method, **FEW[method], **draw
        )

        reference = ls.simulate.Estimator(estimator(method, "two", **FEW[method]), **draw)
        expected = reference.fit(before, drivers, t1=after, cells=cells).predict(drivers)
        assert found.potential.names == tuple(map(str, expected["class"].values))
        assert_allclose(found.potential.read().filled(), expected, rtol=0, atol=1e-12)
        if method == "random_forest":
            assert_allclose(found.importance.set_index("class").T, reference.importance(), rtol=0, atol=1e-12)


def test_all_of_plum_island_from_files_in_a_listed_order():
    landuse, drivers = (ls.simulate.example_data(f"pie_{name}") for name in ("landuse", "drivers"))
    draw = {"classes": [3, 2], "sample": 5000, "seed": 1}
    years, layers = ls.load_raster(landuse), ls.load_raster(drivers)
    reference = ls.simulate.Estimator(
        estimator("random_forest", "two", n_estimators=5), target="expansion", **draw
    )
    expected = reference.fit(years[0], layers, t1=years[1]).predict(layers)
    before, after = (tb.read_map(landuse, band=year) for year in ("1985", "1991"))

    found = ml.potential(landscape=before, later=after, drivers=drivers, n_estimators=5, **draw)

    assert_allclose(found.potential.to_xarray(), expected, rtol=0, atol=1e-12)


def test_an_allocation_in_landschaft_runs_on_the_potential():
    landuse, drivers = (ls.simulate.example_data(f"pie_{name}") for name in ("landuse", "drivers"))
    start = ls.load_raster(landuse)[0]
    potential = ml.potential(
        landscape=start, drivers=drivers, sample=3000, n_estimators=10
    ).potential.to_xarray()
    demand = {
        value: int((start == value).sum()) + change for value, change in {1: -2000, 2: 2000, 3: 0}.items()
    }

    steps = pd.DataFrame([{value: int((start == value).sum()) for value in demand}, demand])
    simulation = ls.simulate.Model(
        potential=ls.simulate.RasterPotential(potential),
        demand=ls.simulate.AreaDemand(steps),
        allocation=ls.simulate.Ordered([2, 1, 3], stochastic=False),
    )
    allocated = simulation.run(start, seed=1).maps[-1]

    assert {value: int((allocated == value).sum()) for value in demand} == demand
    gained, built = (allocated.values == 2) & (start.values != 2), potential.sel({"class": 2}).values
    assert built[gained].mean() > 2 * built[start.values == 1].mean()


@pytest.fixture
def expansion():
    before, after, drivers = generated()
    return ml.potential(landscape=before, later=after, drivers=drivers, classes=[3, 5], n_estimators=6)


def test_each_class_is_judged_against_its_own_records(tmp_path, expansion):
    before, _, drivers = generated()

    files = tb.save({tmp_path / "p.tif": expansion.potential})

    assert_array_equal(expansion.potential["3"].read().mask, np.isnan(drivers["rain"]))
    report = json.loads(files[2].read_text())["classes"]
    for value in (3, 5):
        own = ml.aoa(model=expansion.model, model_class=value, predictors=drivers, cells=before != value)
        assert_array_equal(tb.read_stack(files[1])[value].read().filled(), own.support.read().filled())
        assert expansion.support[value].read().mask[before == value].all()
        assert report[str(value)]["threshold"] == own.rule.threshold


@pytest.mark.parametrize("policy", ["flag", "mask"])
def test_a_saved_model_runs_a_scenario(tmp_path, expansion, policy):
    tb.save({tmp_path / "a.model": expansion.model})
    scenario = generated()[2]
    scenario["height"] += 1
    alone = [ml.predict(model=m, predictors=scenario) for m in expansion.model.members.values()]
    scores, states = (
        np.ma.stack([pick(one).read() for one in alone])
        for pick in (lambda r: r.probability["1"], lambda r: r.support)
    )
    winner = scores.filled(0).argmax(axis=0)
    winners_state = np.choose(winner, states.filled(255))

    found = ml.predict(model=tmp_path / "a.model", predictors=scenario, support=policy)

    hidden = [3, 255] if policy == "mask" else [255]
    assert_array_equal(found.support.read().filled(), winners_state)
    assert_array_equal(
        found.map.read().filled(0), np.where(np.isin(winners_state, hidden), 0, 3 + 2 * winner)
    )
    assert_array_equal(
        found.probability.read().filled(), np.where(np.isin(states.filled(255), hidden), np.nan, scores)
    )
    assert found.probability.support.states.names == ("3", "5")
    table = ml.predict(model=expansion.model, table=rows_of(scenario), support=policy).table
    assert_array_equal(table.prediction.fillna(0), found.map.read().filled(0).ravel())
    assert_array_equal(table.p_5, found.probability["5"].read().filled().ravel())
    assert_array_equal(table.di, found.di.read().filled().ravel())
    assert_array_equal(table.support_3, states[0].filled(255).ravel())


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
def test_importance_and_partial_dependence_come_per_class(expansion):
    before, after, drivers = generated()
    reference = ls.simulate.Estimator(
        estimator("random_forest", "two", n_estimators=6), target="expansion", classes=[3, 5]
    )
    reference.fit(before, drivers, t1=after)
    table = rows_of(drivers | {"then": before, "now": after}).dropna()[::5]

    importance = ml.importance(model=expansion.model, table=table, column="now", before="then")
    curves = ml.partial(model=expansion.model, table=table, predictor="height")

    for judge in (ml.importance, ml.score):
        with pytest.raises(tb.ToolboxError, match="each record's earlier class.*setting before"):
            judge(model=expansion.model, table=table, column="now")
    assert list(importance.repeats) == ["class", "repeat", *drivers]
    for value, forest in reference.models.items():
        lacking = table[table.then != value]
        expected = permutation_importance(
            forest, lacking[list(drivers)].to_numpy(), (lacking.now == value) * 1, random_state=0
        )
        assert_allclose(
            importance.importance.set_index("class").loc[value], expected.importances_mean, atol=1e-12
        )
        curve = partial_dependence(forest, table[list(drivers)].to_numpy(), [0], method="brute")["average"][0]
        assert_allclose(curves[f"p_{value}"], curve, rtol=0, atol=1e-12)


def test_with_a_cv_each_class_has_scores(tmp_path):
    before, _, drivers = generated()

    found = ml.potential(
        landscape=before,
        drivers=write_raster(tmp_path / "x.tif", drivers),
        cv=cv.blocks(size=300),
        n_estimators=3,
    )

    pooled = found.scores.query("fold == 'pooled'").set_index("class").accuracy
    hits = found.heldout.observed == found.heldout.prediction
    pd.testing.assert_series_equal(pooled, hits.groupby(found.heldout["class"]).mean(), check_names=False)


def test_a_class_only_in_the_later_map_is_modelled_and_one_that_never_expands_is_not():
    before, _, drivers = generated()
    after = np.where(drivers["height"] > 7, 9, before)
    arguments = {"landscape": before, "later": after, "drivers": drivers, "n_estimators": 2}

    with pytest.warns(tb.ToolboxWarning, match="is left out.*never expands"):
        assert ml.potential(**arguments).potential.names == ("9",)
    with pytest.raises(tb.ToolboxError, match="class 3 has nothing to learn from: it never expands"):
        ml.potential(**arguments, classes=[9, 3])


def test_only_the_sample_is_held_in_memory(tmp_path):
    before, after, drivers = generated((2000, 2000))
    files = {"landscape": {"a": before}, "later": {"a": after}, "drivers": drivers}
    files = {
        name: write_raster(tmp_path / f"{name}.tif", layers, tiled=True) for name, layers in files.items()
    }
    ml.fit(predictors=drivers, target=before, sample=50, n_estimators=1)  # so that imports are not counted

    tracemalloc.start()
    with tb.use_threads(1):
        ml.potential(**files, sample=2000, balance=True, n_estimators=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < before.nbytes


def test_mistakes_are_named(expansion):
    before, _, drivers = generated()
    for arguments, message in [
        ({"target": "expansion"}, 'expansion needs the input "later"'),
        ({"classes": [1, 4]}, 'no class "4".*1, 3, 5, 7'),
        ({"later": before}, "no class has anything to learn from"),
        ({"later": before + 0.5}, "whole numbers"),
        ({"later": before[1:]}, "differ in size"),
        ({"cells": before * 0}, "no record is complete"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            ml.potential(landscape=before, drivers=drivers, **arguments)
    with pytest.raises(tb.ToolboxError, match="model_class: 3, 5"):
        ml.aoa(model=expansion.model)


def test_no_sample_is_suggested_where_the_class_is_already(expansion):
    before, _, drivers = generated()
    given = {
        "model": expansion.model,
        "model_class": 3,
        "predictors": drivers | {"rain": drivers["rain"] + 2},
    }
    places = suggest(**given, landscape=before, n=30)

    assert len(places) and (before[places.geometry.y.astype(int), places.geometry.x.astype(int)] != 3).all()
    with pytest.raises(tb.ToolboxError, match='as "landscape"'):
        suggest(**given)
