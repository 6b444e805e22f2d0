"""Record weights, balanced classes and the Poisson loss, in every tool that fits."""

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, landscape, patchy, placed, plots_of
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut, PredefinedSplit, cross_val_predict

import toolbox as tb
from toolbox.tools import cv, ml, report, sample
from toolbox.tools.ml.learners import registry

NAMES = ["height", "rain", "soil"]
BOOSTING = {"method": "gradient_boosting", "max_iter": 6}
WEIGHTS = np.random.default_rng(0).uniform(0.2, 5, 200)
VALUES, CLASSES = (plots_of(landscape(), task, 200).assign(w=WEIGHTS) for task in ("values", "many"))
COUNTS = VALUES.assign(target=np.random.default_rng(0).poisson(np.exp(VALUES.target / 2 - 1.5)).clip(0, 2))


def booster(table, **settings):
    return estimator("gradient_boosting", "many" if table is CLASSES else "values", max_iter=6, **settings)


def predict(model, table):
    found = ml.predict(model=model, table=table[NAMES], support="none").table
    return (found.filter(regex="^p_") if model.classes else found.prediction).to_numpy(float)


@pytest.mark.parametrize(
    ("table", "settings"),
    [(VALUES, {}), (COUNTS, {"loss": "poisson"}), (CLASSES, {}), (CLASSES, {"class_weight": "balanced"})],
)
def test_weighted_boosting_and_its_folds_equal_scikit_learn(tmp_path, table, settings):
    how = "predict_proba" if table is CLASSES else "predict"
    peer, x, y = booster(table, **settings), table[NAMES], table.target
    fitted = ml.fit(table=table, weight="w", cv=KFold(3), **BOOSTING, **settings)

    model = tb.read_model(*tb.save({tmp_path / "a.model": fitted.model}))

    assert model.names == tuple(NAMES)
    assert_allclose(predict(model, table), getattr(peer.fit(x, y, WEIGHTS), how)(x), atol=1e-12)
    expected = cross_val_predict(peer, x, y, cv=KFold(3), params={"sample_weight": WEIGHTS}, method=how)
    assert_allclose(model.heldout.get().T.squeeze(), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("given", [{}, {"table": VALUES}])
def test_compared_models_keep_their_own_weights_and_scores_are_plain(tmp_path, given):
    weighted = ml.fit(table=VALUES, weight="w", **BOOSTING).model
    (saved,) = tb.save({tmp_path / "a.model": weighted})
    models = {
        "weighted": tb.read_model(saved),
        "plain": ml.fit(table=VALUES, columns=NAMES, **BOOSTING).model,
    }

    scores = ml.compare(models=models, cv=KFold(3), baselines=[], **given).scores.set_index("name")

    for name, params in {"weighted": {"sample_weight": WEIGHTS}, "plain": {}}.items():
        held = cross_val_predict(booster(VALUES), VALUES[NAMES], VALUES.target, cv=KFold(3), params=params)
        assert scores.rmse[name] == pytest.approx(np.sqrt(np.mean((held - VALUES.target) ** 2)))


def test_a_nested_search_over_losses_equals_a_weighted_grid_search():
    grid, x, y = {"loss": ["squared_error", "poisson"]}, COUNTS[NAMES], COUNTS.target
    peer = GridSearchCV(booster(COUNTS), grid, cv=LeaveOneGroupOut(), scoring="neg_root_mean_squared_error")
    table = COUNTS.assign(part=COUNTS.index % 3)

    tuned = ml.tune(table=table, weight="w", grid=grid, cv=cv.column(column="part"), nested=True, **BOOSTING)

    weighted = {"sample_weight": WEIGHTS, "groups": table.part}
    assert_allclose(tuned.trials.rmse, -peer.fit(x, y, **weighted).cv_results_["mean_test_score"])
    expected = cross_val_predict(peer, x, y, cv=PredefinedSplit(table.part), params=weighted)
    assert_allclose(tuned.heldout.prediction, expected)


def test_a_selected_model_keeps_its_weights():
    model = ml.select(table=VALUES, weight="w", cv=KFold(2), method="gam", order="importance").model
    alone = ml.fit(table=VALUES, weight="w", columns=list(model.names), method="gam").model
    assert_allclose(predict(model, VALUES), predict(alone, VALUES))


def test_records_without_weight_are_left_out_and_lend_no_support():
    table = VALUES.assign(w=np.where(VALUES.height > 4, 0, WEIGHTS))
    table.loc[table.height.idxmin(), "w"] = np.nan
    with pytest.warns(tb.ToolboxWarning, match=r"Left out 1 of 200 records .*\(w: 1\)"):
        fitted = ml.fit(table=table, weight="w", method="gam")
    without = ml.fit(table=table[table.w > 0], weight="w", method="gam")

    a, b = (ml.predict(model=each.model, table=VALUES).table for each in (fitted, without))

    pd.testing.assert_frame_equal(a, b)
    assert (a.support[VALUES.height > 7] == 3).all()
    assert f'Left out {(table.w == 0).sum()} records with a weight of 0 in "w".' in fitted.notes


@pytest.mark.parametrize("factor", [2.0**-30, 2.0**40])
def test_boosting_is_the_same_in_any_units_of_weights_and_counts(factor):
    def fit(table):
        return predict(ml.fit(table=table, weight="w", loss="poisson", **BOOSTING).model, table)

    assert_allclose(fit(COUNTS.assign(w=WEIGHTS * factor)), fit(COUNTS), rtol=1e-5)
    assert_allclose(fit(COUNTS.assign(target=COUNTS.target * factor)) / factor, fit(COUNTS), rtol=1e-5)


@pytest.mark.parametrize("learner", [BOOSTING, {"method": "gam"}])
def test_a_fold_of_zeros_predicts_zero(learner):
    table = COUNTS.assign(target=COUNTS.target * (COUNTS.index < 100))
    heldout = ml.fit(table=table, columns=NAMES, loss="poisson", cv=KFold(2), **learner).heldout
    assert (heldout.prediction[:100] == 0).all() and (heldout.prediction[100:] > 0).all()


def test_a_map_of_small_counts_is_values(layers):
    counts = (layers["height"] > 4).astype("uint8") + (layers["rain"] > 1)
    assert ml.fit(predictors=layers, target=counts, method="gam", loss="poisson").model.classes == ()


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"w": [-2.0, *WEIGHTS[1:]]}, {}, '"w" cannot be negative or infinite, but 1 of 200 are, such as -2'),
        ({"w": [np.inf, *WEIGHTS[1:]]}, {}, "cannot be negative or infinite"),
        ({"w": 0}, {}, 'every complete record has a weight of 0 in "w"'),
        ({"w": np.nan}, {}, r"no record is complete.*\(w: 200\)"),
        ({"w": ["high", "low"] * 100}, {}, 'must be numbers, but it holds text such as "low"'),
        ({}, {"weight": "area"}, 'setting "weight".*"area"'),
        ({}, {"weight": "target"}, "is the target, so it cannot be the weight"),
        ({}, {"columns": ["rain", "W"]}, '"w" is the weight, so it cannot be a predictor'),
        ({}, {"class_weight": "balanced"}, 'class_weight needs classes, but "target" holds values'),
        ({"target": [-1, 2] * 100}, {"loss": "poisson"}, "counts of 0 or more.*negative in 100 of 200"),
        ({"target": 0}, {"loss": "poisson"}, "needs a count above 0"),
        (
            {"target": ["a", "b"] * 100},
            {"loss": "poisson"},
            'poisson is for values, but "target" holds classes',
        ),
        ({"target": [0, 1] * 100}, {"loss": "squared_error", "task": "classes"}, "is for values"),
    ],
)
def test_errors_say_what_is_wrong(changes, settings, message):
    with pytest.raises(tb.ToolboxError, match=message):
        ml.fit(**{"table": VALUES.assign(**changes), "weight": "w", **BOOSTING, **settings})


def test_a_graph_knows_that_the_weight_is_no_predictor_and_notices_new_weights(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "format: 1\ninputs: {plots: {table: plots.csv}, new: {table: new.csv}}\nnodes:\n"
        "  folds: {tool: cv.random}\n"
        "  fit: {tool: ml.fit, inputs: {table: plots, cv: folds}, settings: {method: gam, weight: w}}\n"
        "  it: {tool: ml.predict, inputs: {model: fit.model, table: new}}\n"
        "outputs: {a.csv: it.table, b.csv: fit.heldout}\n"
    )
    VALUES[NAMES].to_csv(tmp_path / "new.csv", index=False)
    heldout = []
    for table in (VALUES, VALUES.assign(w=1 / WEIGHTS**3)):
        table.to_csv(tmp_path / "plots.csv", index=False)
        tb.run(tmp_path / "a.yaml", tmp_path / "out")
        expected = predict(ml.fit(table=table, method="gam", weight="w").model, table)
        assert_allclose(pd.read_csv(tmp_path / "out/a.csv").prediction, expected)
        heldout.append(pd.read_csv(tmp_path / "out/b.csv").prediction)
    assert not np.allclose(*heldout)


class _Mean:
    def fit(self, data):
        return np.average(data.observed, weights=data.weights)

    def predict(self, state, values):
        return np.full(values.shape[1], state)

    def pack(self, state):
        return ml.Packed(header={"mean": state})

    def unpack(self, packed, data):
        return packed.header["mean"]


def test_a_plug_in_gets_weights_only_if_it_declares_that_it_takes_them(monkeypatch):
    monkeypatch.setattr(registry, "_LEARNERS", registry.load_learners())

    @ml.register_learner("plain")
    class Plain(_Mean, ml.Learner):
        pass

    @ml.register_learner("weighted")
    class Weighted(_Mean, ml.WeightedLearner):
        pass

    with pytest.raises(tb.ToolboxError, match="plain takes no weights"):
        ml.fit(table=VALUES, method="plain", weight="w")
    with pytest.raises(tb.ToolboxError, match='"class_weight" is a setting for method'):
        ml.fit(table=CLASSES, method="plain", class_weight="balanced")
    model = ml.fit(table=VALUES, method="weighted", weight="w").model
    assert_allclose(predict(model, VALUES), np.average(VALUES.target, weights=WEIGHTS))


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("weighting", [{"class_weight": "balanced"}, {"weight": "w"}])
def test_weighted_classes_give_scores_and_still_a_fair_area(tmp_path, weighting):
    rng = np.random.default_rng(0)
    field = patchy(rng, 90, 4)
    is_rare = field / field.std() + rng.normal(0, 0.7, field.shape) > 1.6
    stack, rare = placed({"a": field}), placed({"rare": is_rare * 1})["rare"]
    records = sample.cells(stack=stack, target=rare, n=3000)
    records["w"] = 1 + 9 * records.rare.astype(int)
    fitted = ml.fit(table=records, column="rare", columns=["a"], method="gam", **weighting).model
    model = tb.read_model(*tb.save({tmp_path / "a.model": fitted}))

    area = ml.area(model=model, predictors=stack)
    area = area[area["class"] == 1]
    tb.save({tmp_path / "report": report.applicability(model=model, predictors=stack)})

    assert area.expected_area.sum() == pytest.approx(900 * is_rare.sum(), rel=0.15)
    assert area.raw_score_sum.sum() > 2 * 900 * is_rare.sum()
    assert ml.predict(model=model, predictors=stack).probability["1"].units == "score"
    assert "scores, not probabilities" in next((tmp_path / "report").glob("*.html")).read_text("utf-8")
    with pytest.raises(tb.ToolboxError, match="class weights or record weights"):
        ml.calibrate(model=model, method="prior")
