import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, TASKS, estimator, few_trees, landscape, plots_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance

import toolbox as tb
from toolbox.tools import ml

NAMES = ["height", "rain", "soil"]
SCORERS = {"rmse": "neg_root_mean_squared_error"}


def fitted_pair(method, task):
    plots, new = plots_of(landscape(decimals=2), task), plots_of(landscape(1, decimals=2), task, 300, seed=1)
    reference = estimator(method, task, [2], **few_trees(method)).fit(plots[NAMES].to_numpy(), plots.target)
    return ml.fit(table=plots, method=method, categorical="soil", **few_trees(method)).model, reference, new


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("task", "scoring"),
    [
        ("two", None),
        ("two", "roc_auc"),
        ("many", "balanced_accuracy"),
        ("many", "roc_auc"),
        ("values", None),
        ("values", "rmse"),
    ],
)
def test_importance_equals_scikit_learn(method, task, scoring):
    model, reference, new = fitted_pair(method, task)
    scorer = "roc_auc_ovr" if (task, scoring) == ("many", "roc_auc") else SCORERS.get(scoring, scoring)
    expected = permutation_importance(
        reference, new[NAMES].to_numpy(), new.target, scoring=scorer, n_repeats=3, random_state=4
    )

    found = ml.importance(
        model=model, table=new[new.columns[::-1]], scoring=scoring, n_repeats=3, random_state=4
    )

    assert list(found.repeats) == ["repeat", *NAMES]
    assert_allclose(found.repeats[NAMES].T, expected.importances, rtol=0, atol=1e-12)
    assert_allclose(found.importance.iloc[0], expected.importances_mean, rtol=0, atol=1e-12)
    assert_allclose(found.sd.iloc[0], expected.importances_std, rtol=0, atol=1e-12)


def test_a_group_is_shuffled_together():
    a = np.random.default_rng(0).normal(size=600)
    table = pd.DataFrame({"a": a, "noise": a[::-1], "copy": a, "target": a})
    model = ml.fit(table=table[:400], columns=["a", "noise", "copy"], n_estimators=20).model

    alone = ml.importance(model=model, table=table[400:]).importance
    together = ml.importance(model=model, table=table[400:], groups={"both": ["a", "copy"]}).importance

    assert list(together) == ["both", "noise"]
    assert together.both[0] == pytest.approx(2, abs=0.2)  # shuffling a perfect fit takes R² from 1 to -1
    assert alone.a[0] + alone["copy"][0] < 1.3
    assert together.noise[0] == alone.noise[0]


def test_importance_says_when_the_records_were_learnt_from(model, plots, recwarn):
    ml.importance(model=model, table=plots_of(landscape(1, decimals=3), "values"))
    assert not recwarn
    for table in (plots, None):
        with pytest.warns(tb.ToolboxWarning, match="400 of the 400 records are training records"):
            ml.importance(model=model, table=table)


def test_importance_can_weigh_applicability(model):
    importance = ml.importance(model=model, table=plots_of(landscape(1, decimals=3), "values")).importance
    assert ml.aoa(model=model, importance=importance).rule.weights == importance.iloc[0].to_dict()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("predictor", "resolution"), [("height", 100), ("rain", 7), ("rain", 1000), ("soil", 2)]
)
def test_partial_dependence_equals_scikit_learn(method, task, predictor, resolution):
    model, reference, new = fitted_pair(method, task)
    settings = {"grid_resolution": resolution, "percentiles": (0.1, 0.8)}
    expected = partial_dependence(
        reference,
        new[NAMES].to_numpy(),
        [NAMES.index(predictor)],
        categorical_features=[2],
        method="brute",
        **settings,
    )

    found = ml.partial(model=model, table=new, predictor=predictor, **settings)

    columns = {"two": ["p_3"], "many": ["p_1", "p_3", "p_5", "p_7"], "values": ["value"]}[task]
    assert list(found) == [predictor, *columns]
    assert_array_equal(found[predictor], expected["grid_values"][0])
    assert_allclose(found[columns].T, expected["average"], rtol=0, atol=1e-12)


def test_text_levels_are_named(plots):
    plots["soil"] = plots.soil.map({3: "peat", 7: "clay", 10: "sand", 500: "silt"})
    found = ml.partial(model=ml.fit(table=plots, n_estimators=10).model, predictor="soil")
    assert found.sort_values("value").soil.iloc[-1] == "clay"  # the planted effect


def test_a_predictor_that_is_nearly_always_zero_gets_a_usable_grid():
    burnt = np.r_[np.zeros(9700), np.linspace(1, 50, 300)]
    model = ml.fit(table=pd.DataFrame({"burnt": burnt, "target": burnt / 3}), n_estimators=3).model

    found = ml.partial(model=model, predictor="burnt")

    assert (found.burnt.nunique(), found.burnt[0]) == (100, 0)
    assert 45 < found.burnt.max() < 50
    assert_allclose(found.value, found.burnt / 3, atol=0.3)


def test_charts_rank_the_bars_and_show_the_training_values(tmp_path, model, plots):
    new = plots_of(landscape(1, decimals=3), "values")
    importance = ml.importance(model=model, table=new).importance
    curve = ml.partial(model=model, table=new.assign(rain=new.rain * 3), predictor="rain")

    bars, lines = tb.plot(importance).axes[0], tb.plot(curve).axes[0]

    assert [label.get_text() for label in bars.get_yticklabels()] == list(
        importance.iloc[0].sort_values().index
    )
    assert {segment[0, 0] for segment in lines.collections[0].get_segments()} <= set(plots.rain)
    tb.save({tmp_path / "a.png": curve, tmp_path / "a.parquet": curve})
    assert not pd.read_parquet(tmp_path / "a.parquet").attrs
    with pytest.raises(tb.ToolboxError, match="no chart"):
        tb.save({tmp_path / "b.png": plots})


def test_mistakes_are_named(model, plots):
    for tool, arguments, message in [
        (ml.importance, {"table": plots.drop(columns="target")}, 'no target column "target"'),
        (ml.importance, {"table": plots.drop(columns="rain")}, 'lacks the predictor "rain"'),
        (ml.importance, {"scoring": "roc_auc"}, "cannot score a model of values"),
        (ml.importance, {"groups": {"wet": ["rian"]}}, 'Did you mean "rain"'),
        (ml.importance, {"groups": {"soil": ["rain"]}}, "name of a predictor"),
        (ml.partial, {"predictor": "hieght"}, 'no predictor "hieght". Did you mean "height"'),
        (ml.partial, {"predictor": "rain", "percentiles": (0.9, 0.1)}, "a low and then a high"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            tool(model=model, **arguments)
