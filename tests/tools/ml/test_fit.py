import threading

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from affine import Affine
from helpers import (
    METHODS,
    TASKS,
    estimator,
    few_trees,
    landscape,
    plots_of,
    rows_of,
    target_of,
    write_raster,
)
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.base import feedback
from toolbox.tools import cv, ml


def predictions(model, table):
    return ml.predict(model=model, table=table, support="none").table["prediction"].to_numpy()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("threads", [1, 3])
def test_forest_has_scikit_learns_trees_and_importances(layers, task, threads):
    plots = plots_of(layers, task, count=1500)
    forest = estimator("random_forest", task).fit(plots[list(layers)].to_numpy(), plots["target"])

    with tb.use_threads(threads):
        fitted = ml.fit(table=plots)

    assert list(fitted.importance) == list(layers)
    assert_allclose(fitted.importance.iloc[0], forest.feature_importances_, rtol=0, atol=1e-14)
    trees = fitted.model.trees
    for tree, nodes in zip(forest.estimators_, np.split(trees.nodes, trees.roots[1:]), strict=True):
        splits, is_split = nodes[nodes["next"] > 0], tree.tree_.feature >= 0
        assert sorted(splits["predictor"]) == sorted(tree.tree_.feature[is_split])
        assert_allclose(np.sort(splits["number"]), np.sort(tree.tree_.threshold[is_split]), rtol=2e-7)


@pytest.mark.parametrize("task", TASKS)
def test_boosting_importance_is_the_share_of_gain(layers, task):
    plots = plots_of(layers, task)
    booster = estimator("gradient_boosting", task, [2], max_iter=8)
    booster.fit(plots[list(layers)].to_numpy(), plots["target"])
    nodes = np.concatenate([tree.nodes for trees in booster._predictors for tree in trees])
    splits = nodes[nodes["is_leaf"] == 0]
    soil, height, rain = np.bincount(splits["feature_idx"], splits["gain"]) / splits["gain"].sum()

    fitted = ml.fit(table=plots, method="gradient_boosting", categorical="soil", max_iter=8)

    assert_allclose(fitted.importance.iloc[0], [height, rain, soil], rtol=1e-12)


@pytest.mark.parametrize(
    ("method", "ours", "theirs"),
    [
        ("random_forest", {"max_features": 1}, {}),
        ("random_forest", {"max_features": np.int64(1), "random_state": np.int32(7)}, {}),
        ("random_forest", {"max_features": 1.0, "max_depth": 4}, {}),
        ("random_forest", {"max_features": "all", "bootstrap": False}, {"max_features": None}),
        ("random_forest", {"max_features": "log2", "min_samples_split": 9, "min_samples_leaf": 3}, {}),
        ("gradient_boosting", {"max_features": 1, "max_leaf_nodes": None}, {"max_features": 1.0}),
        ("gradient_boosting", {"max_features": 0.5, "random_state": 3, "max_bins": 16}, {}),
        ("gradient_boosting", {"learning_rate": 1, "l2_regularization": 2, "max_depth": 2}, {}),
    ],
)
def test_settings_reach_the_learner(layers, method, ours, theirs):
    plots, new = plots_of(layers, "many"), rows_of(layers)
    reference = estimator(method, "many", **few_trees(method), **ours | theirs).fit(
        plots[list(new)], plots.target
    )

    model = ml.fit(table=plots, method=method, **few_trees(method), **ours).model

    assert_allclose(ml.predict(model=model, table=new).table.filter(like="p_"), reference.predict_proba(new))


def test_columns_enter_in_the_order_given(plots, layers):
    order = ["soil", "height"]
    forest = estimator("random_forest", "values", n_estimators=5, max_features=1).fit(
        plots[order], plots.target
    )

    model = ml.fit(table=plots, columns=order, n_estimators=5, max_features=1).model

    assert_array_equal(predictions(model, rows_of(layers)), forest.predict(rows_of(layers)[order]))


@pytest.mark.parametrize("method", METHODS)
def test_text_is_categorical_in_sorted_order(layers, method):
    words, codes = {3: "peat", 7: "clay", 10: "sand", 500: "NA"}, {3: 2, 7: 1, 10: 3, 500: 0}
    plots = plots_of(layers, "two").replace({"target": {1: "wet", 3: "dry"}})
    x = plots[list(layers)].assign(soil=plots.soil.map(codes)).to_numpy()
    reference = estimator(method, "two", [2], **few_trees(method)).fit(x, plots.target.astype(str))
    plots["soil"] = plots.soil.map(words)

    model = ml.fit(table=plots, method=method, **few_trees(method)).model

    assert_array_equal(predictions(model, plots), reference.predict(x))


def drawn(labels, sample, stratify, seed):
    rng, n = np.random.default_rng(seed), len(labels)
    if not stratify:
        k = int(sample) if sample >= 1 else round(sample * n)
        return np.sort(rng.choice(n, k, replace=False)) if k < n else np.arange(n)
    share = int(sample) / n if sample >= 1 else sample
    groups = [np.flatnonzero(labels == value) for value in np.unique(labels)]
    return np.sort(
        np.concatenate(
            [rng.choice(g, min(len(g), max(1, round(share * len(g)))), replace=False) for g in groups]
        )
    )


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("source", ["table", "tiled", "striped"])
@pytest.mark.parametrize(("sample", "stratify"), [(300, False), (0.002, False), (300, True), (0.003, True)])
def test_the_sample_is_the_stated_draw(tmp_path, source, sample, stratify):
    layers = landscape(shape=(300, 530))  # several blocks, with ragged edges
    target = target_of(rows_of(layers), "many").reshape(300, 530).astype(float)
    layers["rain"][20:90, 100:400], target[::7, ::3] = np.nan, np.nan
    cells = np.add.outer(np.arange(300), np.arange(530)) % 11
    table = rows_of({**layers, "target": target})[cells.ravel() != 0]
    inputs = {"table": table}
    if source != "table":
        file = write_raster(tmp_path / "x.tif", dict(reversed(layers.items())), tiled=source == "tiled")
        inputs = {"predictors": file, "target": target, "cells": cells}

    model = ml.fit(**inputs, sample=sample, stratify=stratify, seed=5, n_estimators=4).model

    records = table.dropna().iloc[drawn(table.dropna().target.to_numpy(), sample, stratify, 5)]
    forest = estimator("random_forest", "many", n_estimators=4).fit(records[list(layers)], records.target)
    assert_array_equal(model.records.values.T, records[list(layers)])
    assert_array_equal(
        predictions(model, table.dropna()[:999]), forest.predict(table.dropna()[list(layers)][:999])
    )
    if source != "table":
        assert_array_equal(model.records.origin.places.xy[0], 500_015 + 30 * (records.index % 530))


def test_a_predictor_that_is_the_target_is_reported(drivers):
    with pytest.warns(tb.ToolboxWarning, match='"soil" equals the target'):
        ml.fit(predictors=drivers, target=tb.read_map(drivers, band="soil"), n_estimators=1)


def test_a_value_that_the_user_calls_real_is_learnt_from(tmp_path, plots):
    plots.assign(rain=[-9999, *plots.rain[1:]]).to_csv(tmp_path / "t.csv", index=False)
    model = ml.fit(table=tb.read_table(tmp_path / "t.csv", nodata="none"), n_estimators=1).model
    assert model.records.values.min() == -9999


def test_a_sample_of_all_or_more_is_no_draw(plots):
    assert len(ml.fit(table=plots, sample=10**6, n_estimators=1).model.records) == len(plots)


def test_incomplete_records_are_left_out_and_counted(plots, layers):
    holed = plots.astype({"height": "Float64"})
    holed.loc[[1, 2], "height"], holed.loc[3, "rain"], holed.loc[4, "target"] = pd.NA, np.inf, np.nan

    with pytest.warns(tb.ToolboxWarning, match=r"Left out 4 of 400 .*height: 2, rain: 1, target: 1"):
        model = ml.fit(table=holed, n_estimators=3).model

    clean = ml.fit(table=plots.drop([1, 2, 3, 4]), n_estimators=3).model
    assert_array_equal(predictions(model, plots), predictions(clean, plots))


@pytest.mark.parametrize(
    ("target", "classes"),
    [
        (np.arange(400) % 50 * (np.arange(400) % 50 + 1.0), 50),
        (np.arange(400) % 51, 0),
        (np.arange(400) % 2 + 0.5, 0),
        (np.arange(400) % 2 == 0, 2),
        (pd.Categorical(np.arange(400) % 2 + 0.5), 2),
    ],
)
def test_the_task_is_chosen_and_reported(plots, target, classes):
    fitted = ml.fit(table=plots.assign(target=target), n_estimators=1)

    assert len(fitted.model.classes) == classes
    assert f"Task: {'classes' if classes else 'values'}" in repr(fitted)


def test_counts_are_not_guessed_at(plots):
    counts = plots[:30].assign(target=np.arange(30) % 24)
    with pytest.raises(tb.ToolboxError, match="Set task"):
        ml.fit(table=counts)
    assert ml.fit(table=counts, task="values", n_estimators=1).model.classes == ()


def test_coordinates_and_fold_labels_are_no_predictors(plots):
    plots = plots.assign(x=np.arange(400.0), y=np.arange(400) * 2, site=np.arange(400) % 4)
    located = gpd.GeoDataFrame(plots, geometry=gpd.points_from_xy(plots.x, plots.y), crs=32618)

    model = ml.fit(table=located, cv=cv.column(column="Site"), n_estimators=1).model

    assert model.names == ("height", "rain", "soil")


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda t: t[:30], {"method": "gradient_boosting"}, "30 records are too few for min_samples_leaf"),
        (lambda t: t.assign(target=0.5), {}, "target has one value"),
        (lambda t: t.assign(height=1, rain=1, soil=1), {}, "predictors are constant"),
    ],
)
def test_a_constant_model_is_reported_with_its_cause(plots, change, settings, cause):
    with pytest.warns(tb.ToolboxWarning, match=f"constant.*{cause}"):
        ml.fit(table=change(plots), **settings)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.assign(target=1), {}, '"target" has only one class'),
        (lambda t: t.assign(rain=np.nan), {}, r"no record is complete.*rain: 400"),
        (lambda t: t[:0], {}, "no records"),
        (lambda t: t.assign(plot=[f"P{i}" for i in t.index]), {}, '"plot", so it looks like an id'),
        (lambda t: t.assign(rain=["dry", *t.rain[1:]]), {}, '"rain" looks like numbers.*"dry"'),
        (lambda t: t.assign(rain=t.rain.astype(str) + " mm"), {}, '"rain" looks like numbers'),
        (
            lambda t: t.assign(day=pd.Timestamp("2020-01-01")),
            {"columns": ["rain", "day"]},
            '"day" holds dates',
        ),
        (lambda t: t.assign(rain=t.rain * 1e39), {}, '"rain" holds .*e\\+3'),
        (lambda t: t.assign(target=[-9999, *t.target[1:]]), {}, '"target" holds -9999.*nodata'),
        (lambda t: t.assign(target="wet"), {"task": "values"}, "holds text"),
        (lambda t: t.rename(columns={"rain": "soil"}), {}, 'more than one column is named "soil"'),
        (None, {"column": "targte"}, 'Did you mean "target"'),
        (None, {"columns": ["rain", "target"]}, "is the target"),
        (None, {"columns": ["rain", "hieght"]}, 'lacks the predictor "hieght"'),
        (None, {"categorical": ["sol"]}, 'Did you mean "soil"'),
        (None, {"sample": 1}, "ambiguous"),
        (None, {"sample": 1.0}, "ambiguous"),
        (None, {"sample": 0.0001}, "fewer than two"),
        (None, {"sample": 50, "stratify": True}, "stratify needs classes"),
        (None, {"n_estimator": 5}, 'Did you mean "n_estimators"'),
        (None, {"n_estimators": True}, "valid integer"),
        (None, {"max_iter": 100}, '"max_iter" is a setting for method gradient_boosting'),
        (None, {"method": "gradient_boosting", "n_estimators": 100}, "setting for method random_forest"),
        (None, {"method": "gradient_boosting", "max_features": "sqrt"}, "Give a share"),
        (
            None,
            {"method": "gradient_boosting", "categorical": ["soil"], "max_bins": 3},
            '"soil" has 4 levels',
        ),
        (None, {"target": np.ones((3, 3))}, "not both"),
    ],
)
def test_mistakes_are_named(plots, change, settings, message):
    with pytest.raises(tb.ToolboxError, match=f"^ml.fit: .*{message}"):
        ml.fit(table=change(plots) if change else plots, **settings)


@pytest.mark.parametrize(
    ("profile", "difference"),
    [
        ({"crs": "EPSG:32633"}, "CRS .*32633"),
        ({"transform": Affine(30, 0, 500_015, 0, -30, 4_600_000)}, "origin"),
        ({"transform": Affine(20, 0, 500_000, 0, -20, 4_600_000)}, "cell size"),
    ],
)
def test_grids_that_differ_are_refused(tmp_path, drivers, layers, profile, difference):
    target = write_raster(tmp_path / "target.tif", {"t": layers["rain"]}, **profile)
    with pytest.raises(tb.ToolboxError, match=f'"target" is not on the grid.*{difference}.*raster.align'):
        ml.fit(predictors=drivers, target=target)


def test_maps_without_a_complete_cell_are_refused(drivers, layers):
    with pytest.raises(tb.ToolboxError, match="no record is complete"):
        ml.fit(predictors=drivers, target=layers["rain"], cells=np.zeros((45, 70)))


def test_a_fit_too_large_for_memory_is_refused_before_its_cells_are_read(monkeypatch):
    from toolbox.tools.ml.records import memory

    monkeypatch.setattr(memory, "find_memory_limit", lambda: 2**28)
    layer = np.random.default_rng(0).random((1700, 1700), "float32")
    data = {"predictors": {"a": layer}, "target": layer + 1}
    with pytest.raises(tb.ToolboxError, match="a fit on 2,890,000 records needs .* the setting sample"):
        ml.fit(**data)
    with pytest.raises(tb.ToolboxError, match="sample, such as .* fewer or smaller trees"):
        ml.fit(**data, sample=50_000, n_estimators=1000)
    with pytest.raises(tb.ToolboxError, match="the setting sample"):
        ml.potential(landscape=(layer > 0.5) * 1, drivers={"a": layer})
    assert len(ml.fit(**data, sample=500, n_estimators=2).model.records) == 500


@pytest.mark.parametrize("method", METHODS)
def test_cancelling_stops_the_fit_itself(plots, method):
    watcher = feedback.Watcher()
    threading.Timer(0.3, setattr, (watcher, "is_cancelled", True)).start()
    endless = {"n_estimators" if method == "random_forest" else "max_iter": 10**6}
    with pytest.raises(feedback.Cancelled), feedback.report_to(watcher):
        ml.fit(table=plots, method=method, **endless)


@pytest.mark.parametrize("column", ["target", "height"])
def test_a_lone_minus_999_is_refused_but_not_one_among_its_like(plots, column):
    with pytest.raises(tb.ToolboxError, match=f'"{column}" holds -999, far below.*nodata: -999'):
        ml.fit(table=plots.assign(**{column: plots[column].mask(plots.index == 3, -999)}))
    deep = plots.assign(**{column: np.linspace(-999, 0, len(plots))})
    assert len(ml.fit(table=deep, n_estimators=1).model.records) == len(plots)
