from collections import defaultdict

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, TASKS, estimator, few_trees, filled, landscape, plots_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import toolbox as tb
from toolbox.parallel import processes
from toolbox.tools import cv, ml
from toolbox.tools.ml.learners.random_forest import RandomForest as Learner

NAMES = ["height", "rain", "soil"]


def expected_scores(y, predicted, probability):
    if probability is None:
        return {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "bias": np.mean(predicted - y),
            "r2": metrics.r2_score(y, predicted),
        }
    classes, scores = np.unique(y), probability if probability.shape[1] > 2 else probability[:, 1]
    return {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        **{
            f"accuracy_{c}": r
            for c, r in zip(classes, metrics.recall_score(y, predicted, average=None), strict=True)
        },
        "kappa": metrics.cohen_kappa_score(y, predicted),
        "auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
        "brier": metrics.brier_score_loss(y, scores, pos_label=classes[-1]),
    }


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS)
def test_scores_equal_scikit_learn_on_the_same_folds(layers, method, task):
    plots, splitter = plots_of(layers, task), KFold(3, shuffle=True, random_state=1)
    x, y, reference = (
        plots[NAMES].to_numpy(),
        plots.target.to_numpy(),
        estimator(method, task, [2], **few_trees(method)),
    )
    predicted = cross_val_predict(reference, x, y, cv=splitter)
    probability = (
        None if task == "values" else cross_val_predict(reference, x, y, cv=splitter, method="predict_proba")
    )

    fitted = ml.fit(table=plots, method=method, categorical="soil", cv=cv.random(k=3), **few_trees(method))

    assert_array_equal(fitted.heldout.observed, y)
    assert_array_equal(fitted.heldout.prediction, predicted)
    parts = [*(test for _, test in splitter.split(x)), slice(None)]
    rows = pd.DataFrame(
        expected_scores(y[at], predicted[at], None if probability is None else probability[at])
        for at in parts
    )
    expected = np.vstack([rows, rows[:3].mean(), rows[:3].std()])
    assert fitted.scores.fold.tolist() == ["0", "1", "2", "pooled", "mean", "sd"]
    assert_allclose(fitted.scores[list(rows)], expected, rtol=0, atol=1e-12)
    if probability is not None:
        assert_allclose(fitted.heldout.filter(regex="^p_"), probability, rtol=0, atol=1e-12)
        assert_array_equal(fitted.confusion.set_index("observed"), metrics.confusion_matrix(y, predicted))
    assert_array_equal(fitted.heldout.fold, ml.aoa(model=fitted.model).training.fold)


def test_folds_fitted_in_other_processes_give_the_same(monkeypatch, plots):
    def heldout(seconds_to_start):
        monkeypatch.setattr(processes, "_START_SECONDS", seconds_to_start)
        monkeypatch.setattr(processes, "_idle", defaultdict(list))
        with tb.use_threads(2):
            return ml.fit(table=plots, method="gradient_boosting", max_iter=5, cv=cv.random()).heldout

    pd.testing.assert_frame_equal(heldout(-1.0), heldout(1e9), check_exact=True)


def test_fold_models_are_fitted_only_when_needed_and_once(monkeypatch, plots, layers):
    fits, grow = [], Learner.grow
    monkeypatch.setattr(Learner, "grow", lambda *arguments: fits.append(1) or grow(*arguments))

    fitted = ml.fit(table=plots, cv=cv.random(k=4), n_estimators=2)
    ml.predict(model=fitted.model, predictors=layers).support.read()
    assert len(fits) == 1
    assert (len(fitted.scores), len(fitted.heldout), len(fits)) == (7, 400, 5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("common", [["a"], ["a", "c"]])
def test_a_class_missing_from_a_training_fold_is_reported(plots, method, common):
    plots["target"] = np.where(plots.index < 30, "b", np.resize(common, 400))
    with pytest.warns(tb.ToolboxWarning, match="missing from the training records.*b in fold 0"):
        fitted = ml.fit(table=plots, method=method, cv=KFold(4), **few_trees(method))
    assert (fitted.heldout.p_b[:100] == 0).all()
    assert_allclose(fitted.heldout.filter(regex="^p_").sum(axis=1), 1)


@pytest.mark.parametrize("task", TASKS)
def test_an_independent_table_is_scored_and_missing_predictions_are_counted(layers, task):
    model = ml.fit(table=plots_of(layers, task), n_estimators=9).model
    new = plots_of(landscape(1, decimals=3), task)
    new.loc[:49, "rain"], new.loc[50:59, "target"] = np.nan, np.nan

    with pytest.warns(tb.ToolboxWarning, match="Left out 60"):
        scores = ml.score(model=model, table=new).scores.iloc[0]

    table = ml.predict(model=model, table=new.dropna()).table
    probability = None if task == "values" else table.filter(regex="^p_").to_numpy()
    expected = expected_scores(
        table.target.to_numpy(table.prediction.dtype), table.prediction.to_numpy(), probability
    )
    assert_allclose(scores[list(expected)].astype(float), list(expected.values()), rtol=0, atol=1e-12)
    assert (scores["n"], scores["missing"]) == (340, 50)


def test_top_precision_shares_ties_and_an_unknown_class_is_wrong():
    steps = pd.DataFrame({"a": np.repeat([0.0, 1, 2], 10), "target": [0] * 15 + [1] * 15})
    model = ml.fit(table=steps, n_estimators=1, bootstrap=False).model  # probabilities 0, 0.5 and 1
    new = pd.DataFrame({"a": [2.1] * 2 + [1.1] * 20 + [0.1] * 78, "target": [1] * 7 + [0] * 92 + [7]})

    scored = ml.score(model=model, table=new)

    assert scored.scores.filter(like="top").iloc[0].tolist() == pytest.approx(
        [1, (2 + 3 / 4) / 5, (2 + 8 / 4) / 10]
    )
    assert scored.scores[["accuracy", "accuracy_7"]].iloc[0].tolist() == [0.94, 0]
    assert scored.heldout.observed.iloc[-1] == 7


def skewed(count, seed):
    """Records thin out along `a`, where the target keeps changing, so error rises with DI."""
    rng = np.random.default_rng(seed)
    a, b = rng.exponential(1, (2, count))
    points = gpd.points_from_xy(*rng.uniform(500_000, 510_000, (2, count)), crs=32618)
    return gpd.GeoDataFrame({"a": a, "b": b, "target": np.sin(3 * a) + np.sin(3 * b)}, geometry=points)


def test_the_error_profile_groups_the_heldout_errors():
    plots = skewed(600, 0)
    fitted = ml.fit(table=plots, cv=cv.random(), n_estimators=20)
    layers = dict(zip("ab", np.mgrid[0:9:40j, 0:9:40j], strict=True))

    profile = ml.error_profile(model=fitted.model, predictors=layers)

    held, verdict = fitted.heldout, ml.aoa(model=fitted.model, predictors=layers)
    squared, di = (held.prediction - held.observed) ** 2, verdict.training.di
    apart = cdist(*[plots.get_coordinates()] * 2)
    metres = np.where(held.fold.to_numpy()[:, None] == held.fold.to_numpy(), np.inf, apart).min(axis=1)
    assert_allclose(profile.by_di.rmse, squared.groupby(pd.qcut(di, 10)).mean() ** 0.5)
    assert_allclose(profile.by_distance.rmse, squared.groupby(pd.qcut(metres, 10)).mean() ** 0.5)
    assert profile.by_state.rmse[2] == pytest.approx(squared[di > verdict.rule.threshold].mean() ** 0.5)
    assert profile.trend.rises.tolist() == [True, False]
    expected = profile.expected_error.read()
    assert_array_equal(expected.mask, filled(verdict.aoa) == 0)
    in_order = expected.compressed()[np.argsort(verdict.di.read()[~expected.mask])]
    assert (np.diff(in_order) >= 0).all() and in_order[-1] > 1.5 * in_order[0]


def test_an_independent_table_judges_the_frozen_rule():
    model, new = ml.fit(table=skewed(600, 0), n_estimators=9).model, skewed(500, 1)

    profile = ml.error_profile(model=model, table=new)

    table = ml.predict(model=model, table=new).table
    assert_allclose(
        profile.by_state.mae.dropna(), (table.prediction - table.target).abs().groupby(table.support).mean()
    )
    assert profile.by_distance.high.max() == pytest.approx(
        cdist(new.get_coordinates(), skewed(600, 0).get_coordinates()).min(axis=1).max()
    )


def test_a_shift_in_the_class_mix_is_not_taken_for_a_rise():
    plots = skewed(3000, 0)
    is_rare = np.random.default_rng(1).random(3000) < np.minimum(0.3, 0.05 * (plots.a + plots.b))
    model = ml.fit(
        table=plots.assign(target=is_rare * 1), cv=cv.random(), min_samples_leaf=200, n_estimators=5
    ).model

    with pytest.warns(tb.ToolboxWarning, match="Error does not rise with DI"):
        by_di = ml.error_profile(model=model).by_di

    assert by_di.error.iloc[-1] > 2 * by_di.error[0]
    assert_allclose(by_di.error, by_di.share_1)
    assert_allclose(by_di.balanced_error, 0.5)


def test_a_profile_needs_matching_heldout_predictions(model, plots):
    with pytest.raises(tb.ToolboxError, match="Fit the model with a cv"):
        ml.error_profile(model=model)
    validated = ml.fit(table=plots, cv=cv.random(), n_estimators=1).model
    with pytest.raises(tb.ToolboxError, match="other folds than the model"):
        ml.error_profile(model=validated, rule=ml.aoa(model=validated, cv=cv.random(seed=2)).rule)


def test_analogues_are_named_and_placed_also_from_a_saved_model(tmp_path, drivers, layers):
    plots = plots_of(layers, "values").assign(
        plot=[f"P{i}" for i in range(400)], farm=["big"] * 300 + ["small"] * 100
    )
    xy = np.random.default_rng(0).uniform(0, 2000, (2, 400)) + np.array([[500_000], [4_598_000]])
    plots = gpd.GeoDataFrame(plots, geometry=gpd.points_from_xy(*xy, crs=32618))
    tb.save({tmp_path / "a.model": ml.fit(table=plots, id="plot", site="farm", n_estimators=2).model})
    new = plots[::7].assign(rain=1.0)

    with pytest.warns(tb.ToolboxWarning, match='One site, "big", supplies most analogues'):
        table = ml.aoa(model=tmp_path / "a.model", table=new.to_crs(4326)).table
    maps = ml.aoa(model=tmp_path / "a.model", predictors=drivers)

    nearest = plots.iloc[table.analogue]
    assert (table.analogue_id.tolist(), table.analogue_site.tolist()) == (
        nearest["plot"].tolist(),
        nearest.farm.tolist(),
    )
    assert_allclose(table.analogue_distance, nearest.distance(new, align=False), atol=1e-6)
    rows, columns = np.indices((45, 70))
    records = maps.analogue.read().data
    expected = np.hypot(xy[0][records] - 500_015 - 30 * columns, xy[1][records] - 4_599_985 + 30 * rows)
    assert_allclose(filled(maps.analogue_distance, 16), expected)
    assert_array_equal(filled(maps.analogue_site), records >= 300)
    with pytest.warns(tb.ToolboxWarning):
        assert maps.sites.analogues.tolist() == [(records < 300).sum(), (records >= 300).sum()]


def test_other_schemes_are_compared_and_new_data_never_move_a_threshold(model, layers):
    schemes = {"halves": cv.random(k=2), "tenths": cv.random(k=10)}
    shifted = {name: layer * 3 for name, layer in layers.items()}

    found = [
        ml.aoa(model=model, predictors=x, compare=schemes, weights="equal").thresholds
        for x in (None, layers, shifted)
    ]

    expected = [ml.aoa(model=model, cv=s, weights="equal").rule.threshold for s in (None, *schemes.values())]
    assert [table.threshold.tolist() for table in found] == [expected] * 3
