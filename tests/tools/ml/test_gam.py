"""The additive model, beside the scikit-learn pipeline that the manual gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, code_blocks, filled, landscape, plots_of, rows_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_limits

import toolbox as tb
from toolbox.tools import ml

NAMES = ["height", "rain", "soil"]
GAM = {"method": "gam", "columns": NAMES, "categorical": ["soil"]}
KINDS = {"values": "values", "counts": "counts", "two": "classes", "many": "classes"}

_declared = {}
exec(code_blocks(ROOT / "docs/learners.md")[-1][2].split("\nx = plots")[0], _declared)
fit_pipeline = _declared["fit_pipeline"]


def make_plots(task):
    rng = np.random.default_rng(0)
    plots = plots_of(landscape(), "values" if task == "counts" else task, 200)
    if task == "counts":
        plots["target"] = rng.poisson(np.exp(plots.target / 2 - 1))
    return plots.assign(w=rng.uniform(1, 30, len(plots))), {"loss": "poisson"} if task == "counts" else {}


def predict(model, table):
    found = ml.predict(model=model, table=table, support="none").table
    return (found.filter(regex="^p_") if model.classes else found.prediction).to_numpy(float)


def respond(pipeline, table):
    return getattr(pipeline, "predict_proba", pipeline.predict)(table)


@pytest.mark.parametrize("task", KINDS)
@pytest.mark.parametrize(
    ("weight", "settings"),
    [(None, {}), ("w", {"degree": 1, "n_knots": 9, "alpha": 0.1}), ("w", {"degree": 2, "n_knots": 2})],
)
def test_a_saved_gam_equals_the_pipeline_also_beyond_its_records(tmp_path, layers, task, weight, settings):
    plots, loss = make_plots(task)
    model = ml.fit(table=plots, weight=weight, **GAM, **loss, **settings).model
    peer = fit_pipeline(plots[NAMES], plots.target, KINDS[task], ["soil"], plots.get(weight), **settings)
    beyond = pd.DataFrame({"height": [-1e30, 1e30, 4], "rain": [50, -50, 1], "soil": [3, 1, 8]})
    new = pd.concat([rows_of(layers), beyond], ignore_index=True)

    (path,) = tb.save({tmp_path / "a.model": model})

    assert_allclose(predict(model, new), respond(peer, new), rtol=0, atol=1e-9 if task == "values" else 1e-6)
    assert_array_equal(predict(tb.read_model(path), new), predict(model, new))


def test_a_map_is_the_same_at_any_block_size(drivers, layers):
    plots, _ = make_plots("many")
    peer = fit_pipeline(plots[NAMES], plots.target, "classes", ["soil"])

    found = ml.predict(model=ml.fit(table=plots, **GAM).model, predictors=drivers)

    assert_array_equal(filled(found.map).ravel(), peer.predict(rows_of(layers)))
    assert_array_equal(found.probability.read(block=7), found.probability.read(block=64))


def test_balanced_folds_equal_the_pipeline_also_where_a_fold_lacks_a_level():
    plots = make_plots("two")[0].sort_values("soil", ignore_index=True)
    x, expected = plots[NAMES], []
    for train, test in KFold(3).split(x):
        weights = compute_sample_weight("balanced", plots.target[train])
        peer = fit_pipeline(x.iloc[train], plots.target[train], "classes", ["soil"], weights)
        expected.append(peer.predict_proba(x.iloc[test]))

    found = ml.fit(table=plots, cv=KFold(3), class_weight="balanced", **GAM).heldout

    assert_allclose(found.filter(regex="^p_"), np.vstack(expected), atol=1e-6)


def test_many_coefficients_reach_the_same_fit_by_the_other_solver():
    rng = np.random.default_rng(0)
    x, y = pd.DataFrame(rng.random((120, 2)), columns=["a", "b"]), rng.permutation(120) % 12
    model = ml.fit(table=x.assign(target=y), task="classes", method="gam", n_knots=41).model
    with threadpool_limits(1):
        peer = fit_pipeline(x, y, "classes", n_knots=41)
    assert_allclose(predict(model, x), peer.predict_proba(x), atol=1e-6)


def test_awkward_predictors_get_sound_curves():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "skewed": np.exp(3 * rng.normal(size=1500)),
            "mostly_zero": (rng.random(1500) > 0.8) * rng.random(1500),
            "flag": rng.integers(0, 2, 1500) * 1.0,
            "constant": 4.0,
        }
    )
    truth = np.tanh(x.skewed) + np.sin(5 * x.mostly_zero) + x.flag
    y = truth + rng.normal(0, 0.2, 1500)

    fitted = ml.fit(table=x.assign(target=y), method="gam")

    assert_allclose(predict(fitted.model, x), fit_pipeline(x, y, "values").predict(x), atol=1e-9)
    assert np.std(predict(fitted.model, x) - truth) < 0.15 * truth.std()
    assert fitted.importance.constant[0] == 0


@pytest.mark.parametrize("task", ["values", "counts"])
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_units_do_not_matter(task, factor):
    plots, loss = make_plots(task)
    scaled = plots.assign(target=plots.target * factor, rain=plots.rain * factor, w=plots.w * factor)
    a, b = (predict(ml.fit(table=t, weight="w", **GAM, **loss).model, t) for t in (plots, scaled))
    assert_allclose(b / factor, a, atol=1e-6)


def test_importance_is_the_spread_of_each_curve_and_weights_the_support():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((2000, 3)), columns=["strong", "weak", "noise"])
    fitted = ml.fit(table=x.assign(target=3 * x.strong + x.weak + rng.normal(0, 0.05, 2000)), method="gam")

    assert_allclose(fitted.importance.iloc[0], [0.75, 0.25, 0], atol=0.01)
    assert fitted.model.rule.weights == pytest.approx(fitted.importance.iloc[0].to_dict())


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
def test_it_is_explained_as_the_pipeline_is():
    plots, loss = make_plots("counts")
    model = ml.fit(table=plots, **GAM, **loss).model
    peer = fit_pipeline(plots[NAMES], plots.target, "counts", ["soil"])

    shuffled = ml.importance(model=model, table=plots, scoring="r2", n_repeats=2, random_state=1)
    curve = ml.partial(model=model, predictor="rain", grid_resolution=5)

    expected = permutation_importance(
        peer, plots[NAMES], plots.target, scoring="r2", n_repeats=2, random_state=1
    )
    assert_allclose(shuffled.importance.iloc[0], expected.importances_mean, atol=1e-6)
    expected = partial_dependence(peer, plots[NAMES], ["rain"], grid_resolution=5)
    assert_allclose(curve.iloc[:, -1], expected["average"][0], atol=1e-6)


def test_it_is_tuned_and_selected():
    plots, _ = make_plots("two")
    x, y, areas = plots[NAMES], plots.target, []
    for train, test in KFold(3).split(x):
        peer = fit_pipeline(x.iloc[train], y[train], "classes", ["soil"], n_knots=3, alpha=0.01)
        areas.append(roc_auc_score(y[test], peer.decision_function(x.iloc[test])))
    noisy = plots.drop(columns="w").assign(noise=np.random.default_rng(1).random(len(plots)))

    assert ml.tune(table=plots, cv=KFold(3), **GAM).trials.roc_auc[0] == pytest.approx(np.mean(areas))
    assert "noise" not in ml.select(table=noisy, cv=KFold(3), method="gam").model.names


def test_it_maps_potentials(drivers, layers):
    x = rows_of(layers)
    cover = (layers["height"] / 4 + layers["rain"] > 2) + 1
    stack = tb.read_stack(drivers)
    landscape_map = (stack["height"] / 4 + stack["rain"] > 2) + 1
    weights = compute_sample_weight("balanced", cover.ravel())

    found = ml.potential(landscape=landscape_map, drivers=stack, method="gam", class_weight="balanced")

    peer = fit_pipeline(x, cover.ravel(), "classes", weights=weights)
    assert_allclose(filled(found.potential["2"]).ravel(), peer.predict_proba(x)[:, 1], atol=1e-6)
    assert found.potential["2"].units == "score"


@pytest.mark.parametrize(
    ("a", "target", "cause", "expected"),
    [([1, 2, 3.0], [0.1] * 3, "the target", 0.1), ([1.0] * 3, [0.5, 1, 3], "every predictor", 1.5)],
)
def test_a_constant_model_warns(a, target, cause, expected):
    table = pd.DataFrame({"a": a, "target": target})
    with pytest.warns(tb.ToolboxWarning, match=f"constant.*{cause} has one value"):
        model = ml.fit(table=table, method="gam").model
    assert_allclose(predict(model, table), expected)


@pytest.mark.parametrize(
    ("name", "position", "value"),
    [("starts", 1, 10**6), ("starts", 0, -1), ("starts", -1, 99), ("widths", 0, 0), ("edges", 1, -50)],
)
def test_bounds_are_checked_even_with_a_valid_checksum(tmp_path, plots, name, position, value):
    model = ml.fit(table=plots, **GAM).model
    array = getattr(model.trees, name).copy()
    array[position] = value
    tb.save({tmp_path / "a.model": replace(model, trees=replace(model.trees, **{name: array}))})
    with pytest.raises(tb.ToolboxError, match="damaged"):
        tb.read_model(tmp_path / "a.model")
