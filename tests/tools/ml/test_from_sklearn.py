import numpy as np
import pytest
from helpers import filled, plots_of, rows_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import toolbox as tb
from toolbox.tools import ml

ORDER = ["soil", "rain", "height"]
WORDS = {3: "peat", 7: "clay", 10: "sand", 500: "silt"}


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (
            ensemble.RandomForestClassifier(9, class_weight="balanced", min_samples_leaf=3, random_state=0),
            "many",
        ),
        (ensemble.RandomForestRegressor(9, max_leaf_nodes=20, random_state=0), "values"),
        (ensemble.ExtraTreesClassifier(9, random_state=0), "two"),
        (ensemble.ExtraTreesRegressor(9, random_state=0), "values"),
        (ensemble.HistGradientBoostingClassifier(max_iter=9, categorical_features=["soil"]), "many"),
        (ensemble.HistGradientBoostingRegressor(max_iter=9, loss="poisson"), "two"),
    ],
)
def test_tree_ensembles_run_on_the_kernel_and_can_be_saved(tmp_path, layers, estimator, task):
    plots, new = plots_of(layers, task), rows_of(layers)[ORDER]
    estimator.fit(plots[ORDER], plots.target)

    tb.save({tmp_path / "a.model": ml.from_sklearn(estimator, plots, categorical=["soil"], cv=KFold(3))})

    model = tb.read_model(tmp_path / "a.model")
    result = ml.predict(model=model, predictors=layers)
    assert_allclose(filled(result.map).ravel(), estimator.predict(new), rtol=1e-14)
    how = "predict_proba" if model.classes else "predict"
    expected = cross_val_predict(estimator, plots[ORDER], plots.target, cv=KFold(3), method=how)
    assert_allclose(model.heldout.get().T.squeeze(), expected, rtol=0, atol=1e-12)
    weights = dict(zip(ORDER, model.importance, strict=True))
    own = ml.aoa(training=plots[ORDER], categorical="soil", weights=weights, cv=KFold(3), predictors=layers)
    assert_array_equal(filled(result.support), filled(own.support))


def test_a_booster_keeps_its_text_categories(layers):
    plots, new = plots_of(layers, "two"), rows_of(layers)
    plots["soil"], new["soil"] = plots.soil.map(WORDS).astype("category"), new.soil.map(WORDS | {3: "rock"})
    booster = ensemble.HistGradientBoostingClassifier(max_iter=9).fit(plots[list(layers)], plots.target)

    found = ml.predict(model=ml.from_sklearn(booster, plots), table=new).table

    assert_allclose(found.p_3, booster.predict_proba(new.astype({"soil": "category"}))[:, 1], atol=1e-14)
    with pytest.raises(tb.ToolboxError, match="categories are not those"):
        ml.from_sklearn(booster, plots[plots.soil != "clay"])


def test_a_pipeline_is_streamed_through_its_own_predict(tmp_path, layers):
    plots, new = plots_of(layers, "many"), rows_of(layers)
    plots["soil"], new["soil"] = plots.soil.map(WORDS), new.soil.map(WORDS | {3: "rock"})
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["soil"]), remainder=StandardScaler()
    )
    pipeline = make_pipeline(encode, LogisticRegression()).fit(plots[ORDER], plots.target)

    model = ml.from_sklearn(pipeline, plots)

    found = ml.predict(model=model, table=new).table
    assert_array_equal(found.prediction, pipeline.predict(new[ORDER]))
    assert_allclose(found.filter(regex="^p_"), pipeline.predict_proba(new[ORDER]), atol=1e-14)
    assert set(found.reason[new.soil == "rock"]) == {"unseen_category"}
    assert len(ml.partial(model=model, predictor="soil")) == 4
    with pytest.raises(tb.ToolboxError, match="Pipeline cannot be saved"):
        tb.save({tmp_path / "a.model": model})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("estimator", [LinearRegression(), RidgeClassifier()])
def test_an_estimator_fitted_on_arrays_needs_no_target_or_probabilities(layers, estimator):
    plots = plots_of(layers, "two")
    estimator.fit(plots[ORDER].to_numpy(), plots.target)
    layers["rain"][:20] = np.nan

    result = ml.predict(model=ml.from_sklearn(estimator, plots[ORDER]), predictors=layers)

    assert_allclose(
        result.map.read(16).compressed(), estimator.predict(rows_of(layers).dropna()[ORDER].to_numpy())
    )
    assert result.probability is None
    assert result.support.read().count() == 25 * 70


def test_mistakes_are_named(plots):
    on_arrays = LinearRegression().fit(plots[ORDER[:2]].to_numpy(), plots.target)
    for estimator, settings, message in [
        (LinearRegression(), {}, "not fitted"),
        ("forest", {}, "must be a fitted estimator"),
        (on_arrays, {}, "takes 2 predictors.*setting columns"),
        (on_arrays, {"colums": ORDER[:2]}, 'Did you mean "columns"'),
        (
            LinearRegression().fit(plots[ORDER], plots.target),
            {"columns": ORDER[::-1]},
            "was fitted on soil, rain",
        ),
        (LinearRegression().fit(plots[ORDER], plots[ORDER]), {}, "could not predict|several targets"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            ml.from_sklearn(estimator, plots, **settings)
