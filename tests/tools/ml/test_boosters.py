"""Imported XGBoost and LightGBM models, against their own predictions."""

import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from helpers import filled, landscape, plots_of, rows_of, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict

import toolbox as tb
from toolbox.tools import ml

pytestmark = pytest.mark.filterwarnings("error::toolbox.ToolboxWarning", "ignore:.*is outside")
NAMES = ["soil", "rain", "height"]
WORDS = {3: "peat", 7: "clay", 10: "sand", 500: "silt"}
XGB = {"n_estimators": 8, "n_jobs": 1}
LGB = XGB | {"verbose": -1, "min_data_per_group": 5, "min_child_samples": 5}
NEW = rows_of(landscape(1, (20, 30)))[NAMES]  # With one decimal, many values lie exactly on a threshold.


def records(task):
    plots = plots_of(landscape(), task if task in ("two", "many") else "values")
    y = plots.target
    if task in ("two", "many"):
        y = y // 2
    elif task != "values":
        y = y - y.min() + 0.1 if task == "positive" else y.rank(pct=True)
    return plots[NAMES].assign(target=y)


def predict(model, table):
    found = ml.predict(model=model, table=table, support="none").table
    return found.filter(regex="^p_").to_numpy() if model.classes else found.prediction.to_numpy()


def save_and_read(model, folder):
    tb.save({folder / "a.model": model})
    return tb.read_model(folder / "a.model")


def assert_same(model, booster, new):
    own = booster.predict_proba(new) if model.classes else booster.predict(new)
    assert_allclose(predict(model, new), own, rtol=3e-6, atol=1e-6)


WRAPPERS = [
    (xgb.XGBRegressor(**XGB), "values"),
    (xgb.XGBRegressor(**XGB, tree_method="exact", gamma=2, base_score=7), "values"),
    (xgb.XGBRegressor(**XGB, booster="dart", rate_drop=0.4), "values"),
    (xgb.XGBRegressor(**XGB, missing=0.3), "values"),
    (xgb.XGBRegressor(**XGB, objective="reg:quantileerror", quantile_alpha=0.8), "values"),
    (xgb.XGBRegressor(**XGB, objective="reg:tweedie"), "positive"),
    (xgb.XGBRegressor(**XGB, objective="count:poisson"), "positive"),
    (xgb.XGBRegressor(**XGB, objective="reg:logistic"), "shares"),
    (xgb.XGBRFRegressor(**XGB), "values"),
    (xgb.XGBClassifier(**XGB), "two"),
    (xgb.XGBClassifier(**XGB, missing=0), "many"),
    (xgb.XGBClassifier(**XGB, objective="multi:softmax"), "many"),
    (xgb.XGBClassifier(**XGB, multi_strategy="multi_output_tree"), "many"),
    (xgb.XGBRFClassifier(**XGB), "many"),
    (xgb.XGBRegressor(**XGB, objective=lambda y, f: (f - y, np.ones(len(y)))), "values"),
    (lgb.LGBMRegressor(**LGB), "values"),
    (lgb.LGBMRegressor(**LGB, reg_sqrt=True), "values"),
    (lgb.LGBMRegressor(**LGB, zero_as_missing=True), "values"),
    (lgb.LGBMRegressor(**LGB, boosting_type="dart", drop_rate=0.5), "values"),
    (lgb.LGBMRegressor(**LGB, min_split_gain=1e9), "values"),
    (lgb.LGBMRegressor(**LGB, objective="gamma"), "positive"),
    (lgb.LGBMRegressor(**LGB, objective="cross_entropy"), "shares"),
    (lgb.LGBMRegressor(**LGB, objective="cross_entropy_lambda"), "shares"),
    (lgb.LGBMRegressor(**LGB, objective=lambda y, f: (f - y, np.ones(len(y)))), "values"),
    (lgb.LGBMClassifier(**LGB, sigmoid=0.6), "two"),
    (lgb.LGBMClassifier(**LGB, objective="multiclass", num_class=2), "two"),
    (lgb.LGBMClassifier(**LGB, objective="multiclassova", sigmoid=2), "many"),
    (lgb.LGBMClassifier(**LGB, boosting_type="rf", subsample=0.6, subsample_freq=1), "many"),
]


@pytest.mark.parametrize(("booster", "task"), WRAPPERS)
def test_a_saved_booster_equals_its_own_predictions_and_folds(tmp_path, booster, task):
    plots = records(task)
    booster.fit(plots[NAMES], plots.target)

    model = save_and_read(ml.from_sklearn(booster, plots[plots.columns[::-1]], cv=KFold(2)), tmp_path)

    assert_same(model, booster, pd.concat([NEW, NEW + 1e-9, NEW - 2e-8, NEW * (1 - 6e-8)]))
    how = "predict_proba" if model.classes else "predict"
    expected = cross_val_predict(booster, plots[NAMES], plots.target, cv=KFold(2), method=how)
    assert_allclose(model.heldout.get().T.squeeze(), expected, rtol=1e-5, atol=1e-6)


def train_natively(library, objective, x, y):
    settings = {"objective": objective, "max_depth": 3, "learning_rate": 0.2, "nthread": 1}
    settings |= {"num_class": 4} if "multi" in objective else {}
    if library is xgb:
        booster = xgb.train(settings, xgb.DMatrix(x, y), 6)
        return booster, lambda new: booster.predict(xgb.DMatrix(new))
    booster = lgb.train(settings | {"verbose": -1}, lgb.Dataset(x, y), 6)
    return booster, booster.predict


@pytest.mark.parametrize(
    ("library", "objective", "task"),
    [
        (xgb, "reg:gamma", "positive"),
        (xgb, "binary:logistic", "two"),
        (xgb, "binary:logistic", "shares"),
        (xgb, "multi:softprob", "many"),
        (lgb, "huber", "values"),
        (lgb, "binary", "two"),
        (lgb, "multiclass", "many"),
    ],
)
def test_a_native_booster_is_imported_and_scored(tmp_path, library, objective, task):
    plots = records(task)
    x, y = plots[NAMES].to_numpy(), plots.target.to_numpy()
    booster, own = train_natively(library, objective, x, y)

    model = save_and_read(ml.from_sklearn(booster, plots, cv=KFold(2)), tmp_path)

    found = predict(model, NEW)
    assert_allclose(found[:, 1] if task == "two" else found, own(NEW.to_numpy()), rtol=3e-6)
    folds = [train_natively(library, objective, x[a], y[a])[1](x[b]) for a, b in KFold(2).split(x)]
    held, scored = np.concatenate(folds), ml.score(model=model).scores.set_index("fold").loc["pooled"]
    if model.classes:
        assert scored.accuracy == np.mean((held > 0.5 if task == "two" else held.argmax(axis=1)) == y)
    else:
        assert scored.rmse == pytest.approx(np.sqrt(np.mean((held - y) ** 2)), rel=1e-5)


@pytest.mark.parametrize("library", [xgb, lgb])
def test_early_stopping_ends_at_the_best_round(library):
    plots = records("values")
    train, stop = plots[:300], [(plots[NAMES][300:], plots.target[300:])]
    if library is xgb:
        booster = xgb.XGBRegressor(n_estimators=99, early_stopping_rounds=4, n_jobs=1)
        best = booster.fit(train[NAMES], train.target, eval_set=stop, verbose=False).best_iteration + 1
        plain, native = xgb.XGBRegressor(n_estimators=best, n_jobs=1), booster.get_booster()
        assert_allclose(
            predict(ml.from_sklearn(native, train), NEW), native.predict(xgb.DMatrix(NEW)), atol=1e-5
        )
    else:
        plain = lgb.LGBMRegressor(**LGB, learning_rate=0.4)
        booster = clone(plain).set_params(n_estimators=99, early_stopping_round=4)
        plain.n_estimators = booster.fit(train[NAMES], train.target, eval_set=stop).best_iteration_

    model = ml.from_sklearn(booster, train, cv=KFold(2))

    assert plain.n_estimators < 50
    assert_same(model, booster, NEW)
    expected = cross_val_predict(plain, train[NAMES], train.target, cv=KFold(2))
    assert_allclose(model.heldout.get()[0], expected, atol=1e-5)


def make_categorical_booster(library):
    if library is xgb:
        return xgb.XGBRegressor(**XGB, enable_categorical=True, max_cat_to_onehot=1)
    return lgb.LGBMRegressor(**LGB, min_data_in_bin=1, cat_smooth=0)


@pytest.mark.parametrize("library", [xgb, lgb])
@pytest.mark.parametrize(
    "dtype",
    [
        pd.CategoricalDtype(["silt", "clay", "never", "sand", "peat"]),
        pd.CategoricalDtype(["silt", "clay", "sand", "peat"], ordered=True),
        pd.CategoricalDtype(["Löss", "Ton", "Sand", "Torf"]),
        pd.CategoricalDtype([500, 3, 10, 7]),
    ],
)
def test_categories_are_matched_by_name(tmp_path, library, dtype):
    levels = [level for level in dtype.categories if level != "never"]
    plots, new = (
        table.assign(soil=table.soil.map(dict(zip(WORDS, levels, strict=True))).astype(dtype)).rename(
            columns={"soil": "soil type"}
        )
        for table in (records("values"), NEW)
    )
    booster = make_categorical_booster(library).fit(plots[new.columns], plots.target)
    as_read = plots if "Löss" in levels else plots.astype({"soil type": dtype.categories.dtype})

    model = save_and_read(ml.from_sklearn(booster, as_read, cv=KFold(2)), tmp_path)

    assert_same(model, booster, new)
    unseen = new.assign(**{"soil type": 8 if 500 in levels else "rock"})
    other = "never" if "never" in dtype.categories else None
    missing = new.assign(**{"soil type": pd.Categorical([other] * len(new), dtype=dtype)})
    assert_allclose(predict(model, unseen), booster.predict(missing), atol=1e-5)
    expected = cross_val_predict(booster, plots[new.columns], plots.target, cv=KFold(2))
    assert_allclose(model.heldout.get()[0], expected, atol=1e-5)


@pytest.mark.parametrize("library", [xgb, lgb])
@pytest.mark.parametrize(("levels", "kept"), [(6, 6), (6, 4), (300, 300)])
def test_codes_of_categories_may_be_many_or_absent_from_the_table(tmp_path, library, levels, kept):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=3000), 2 * rng.integers(levels, size=3000)])
    y = x[:, 0] + np.sin(x[:, 1] ** 2)
    booster = make_categorical_booster(library)
    if library is xgb:
        booster.set_params(feature_types=["q", "c"]).fit(x, y)
    else:
        booster.fit(x, y, categorical_feature=[1])
    table = pd.DataFrame(x, columns=["a", "code"]).assign(target=y).query(f"code < {2 * kept}")

    model = save_and_read(ml.from_sklearn(booster, table), tmp_path)

    new = pd.DataFrame({"a": 0.2, "code": np.arange(-1, 2 * levels + 3)})
    assert_allclose(predict(model, new), booster.predict(new.to_numpy()), atol=1e-5)


@pytest.mark.parametrize("booster", [xgb.XGBClassifier(**XGB), lgb.LGBMClassifier(**LGB)])
@pytest.mark.parametrize("labels", [["wet", "dry"], [30, 10, 40, 20]])
def test_encoded_classes_get_their_labels_back(tmp_path, booster, labels):
    plots = records("two" if len(labels) == 2 else "many")
    booster.fit(plots[NAMES], plots.target)
    in_order, shuffled = (
        plots.assign(target=np.take(each, plots.target)) for each in (sorted(labels), labels)
    )

    with pytest.raises(tb.ToolboxError, match=f"suggest {labels[0]}, {labels[1]}.*setting classes"):
        ml.from_sklearn(booster, shuffled)
    guessed = ml.from_sklearn(booster, in_order, cv=KFold(2))
    told = save_and_read(ml.from_sklearn(booster, shuffled, classes=labels, cv=KFold(2)), tmp_path)

    for model, each in ((guessed, sorted(labels)), (told, labels)):
        found = ml.predict(model=model, table=NEW, support="none").table
        assert_array_equal(found.prediction, np.take(each, booster.predict(NEW)))
        assert_allclose(found[[f"p_{label}" for label in each]], booster.predict_proba(NEW), atol=1e-6)
    assert_allclose(told.heldout.get(), guessed.heldout.get()[np.argsort(labels)], atol=1e-12)


@pytest.mark.parametrize("booster", [xgb.XGBClassifier(**XGB), lgb.LGBMClassifier(**LGB)])
@pytest.mark.parametrize("is_native", [False, True])
def test_a_fold_may_lack_classes(booster, is_native):
    plots = records("many")
    booster.fit(plots[NAMES], plots.target)
    if is_native:
        booster = booster.booster_ if hasattr(booster, "booster_") else booster.get_booster()

    folds = PredefinedSplit(np.array([0, 1, 0, -1])[plots.target])
    with pytest.warns(tb.ToolboxWarning, match="A class is missing"):
        held = ml.score(model=ml.from_sklearn(booster, plots, cv=folds)).heldout

    assert set(held.prediction[held.observed != 1]) == {1, 3}
    assert set(held.prediction[held.observed == 1]) <= {0, 2, 3}


@pytest.mark.parametrize(
    ("booster", "reason"),
    [
        (xgb.XGBClassifier(**XGB, booster="gblinear"), "linear booster"),
        (xgb.XGBClassifier(**XGB, objective="binary:hinge"), "objective binary:hinge"),
        (lgb.LGBMClassifier(**LGB, linear_tree=True), "linear_tree"),
        (
            lgb.LGBMClassifier(
                **LGB, pred_early_stop=True, pred_early_stop_freq=1, pred_early_stop_margin=0.1
            ),
            "differ",
        ),
    ],
)
def test_what_the_kernel_cannot_reproduce_predicts_but_is_not_saved(tmp_path, booster, reason):
    plots = records("two")
    booster.fit(plots[NAMES], plots.target)

    with pytest.warns(tb.ToolboxWarning, match=f"cannot reproduce it: .*{reason}"):
        model = ml.from_sklearn(booster, plots, cv=KFold(2))

    assert_same(model, booster, NEW)
    assert ml.score(model=model).scores.accuracy.iloc[0] > 0.6
    with pytest.raises(tb.ToolboxError, match=f"cannot be saved.*{reason}"):
        tb.save({tmp_path / "a.model": model})


def test_folds_are_not_scored_with_settings_that_were_lost(tmp_path):
    plots = records("values")
    booster = xgb.XGBRegressor(**XGB, max_depth=1).fit(plots[NAMES], plots.target)
    booster.save_model(tmp_path / "a.json")
    loaded = xgb.Booster({"nthread": 1}, model_file=tmp_path / "a.json")

    assert_same(ml.from_sklearn(loaded, plots), booster, NEW)
    with pytest.raises(tb.ToolboxError, match="does not keep its settings"):
        ml.from_sklearn(loaded, plots, cv=KFold(2)).fit_folds()
    booster.fit(plots[NAMES], plots.target, sample_weight=plots.target > 3)
    with pytest.warns(tb.ToolboxWarning, match="give another model"):
        ml.from_sklearn(booster, plots, cv=KFold(2)).fit_folds()


def test_class_weights_are_found_and_importance_is_the_gain():
    plots = records("two")
    for weight in (1, 5):
        booster = xgb.XGBClassifier(**XGB, scale_pos_weight=weight).fit(plots[NAMES], plots.target)
        model = ml.from_sklearn(booster.get_booster(), plots)
        gain = pd.Series(booster.get_booster().get_score(importance_type="total_gain"))[NAMES]
        assert model.has_class_weights == (weight > 1)
        assert_allclose(model.importance, gain / gain.sum(), rtol=1e-5)


def test_a_saved_booster_runs_in_a_graph_without_its_package(tmp_path):
    plots, layers = records("values"), landscape(1, (20, 30))
    booster = xgb.XGBRegressor(**XGB).fit(plots[NAMES], plots.target)
    tb.save({tmp_path / "a.model": ml.from_sklearn(booster, plots)})
    write_raster(tmp_path / "layers.tif", layers)
    (tmp_path / "graph.yaml").write_text(
        "format: 1\ninputs: {model: {model: a.model}, layers: {stack: layers.tif}}\n"
        "nodes: {it: {tool: ml.predict, inputs: {model: model, predictors: layers}}}\n"
        "outputs: {map.tif: it.map}"
    )
    script = "import sys; sys.modules.update(xgboost=None, lightgbm=None); import toolbox.cli as c; c.main()"

    subprocess.run([sys.executable, "-c", script, "run", "graph.yaml"], cwd=tmp_path, check=True)

    found = filled(tb.read_map(tmp_path / "results" / "map.tif"))
    assert_allclose(found.ravel(), booster.predict(NEW), atol=1e-5)


def test_mistakes_are_named():
    plots = records("two")
    x, y = plots[NAMES], plots.target
    fitted = xgb.XGBClassifier(**XGB).fit(x, y)
    custom = lgb.LGBMClassifier(**LGB, objective=lambda y, f: (f - y, np.ones(len(y)))).fit(x, y)
    for booster, table, settings, message in [
        (xgb.XGBRegressor(), plots, {}, "not fitted"),
        (xgb.Booster(), plots, {}, "not fitted"),
        (lgb.LGBMRegressor(), plots, {}, "not fitted"),
        (xgb.XGBRegressor(**XGB).fit(x, x), plots, {}, "several targets"),
        (custom, plots, {}, "custom objective"),
        (fitted, plots.assign(soil=plots.soil.map(WORDS)), {}, 'fitted on numbers in "soil"'),
        (fitted, records("many"), {}, "has 2 classes.*holds 4"),
        (fitted, plots, {"classes": ["a"]}, "must list the booster's 2 classes"),
        (xgb.XGBRegressor(**XGB).fit(x, y), plots, {"classes": [0, 1]}, "applies only"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            ml.from_sklearn(booster, table, **settings)
    with pytest.raises(tb.ToolboxError, match='needs the input "table", as the model has no cv'):
        ml.score(model=ml.from_sklearn(fitted, plots))
