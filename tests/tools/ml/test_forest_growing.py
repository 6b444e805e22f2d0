"""Our forests equal scikit-learn's node by node, whichever builder grows a tree."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble

from toolbox.tools import ml
from toolbox.tools.methods.forests.sklearn_builder import SklearnBuilder

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning", "ignore:The number of unique")

PEERS = {
    ("random_forest", "classes"): ensemble.RandomForestClassifier,
    ("random_forest", "values"): ensemble.RandomForestRegressor,
    ("extra_trees", "classes"): ensemble.ExtraTreesClassifier,
    ("extra_trees", "values"): ensemble.ExtraTreesRegressor,
}


@pytest.fixture
def slow_trees(monkeypatch):
    """It gains an item for each tree that scikit-learn's builder grows for us."""
    grown, grow = [], SklearnBuilder.grow
    monkeypatch.setattr(SklearnBuilder, "grow", lambda *given: grown.append(1) or grow(*given))
    return grown


def draw_predictors(rng, count, width):
    makers = [
        lambda: rng.normal(size=count),
        lambda: rng.normal(size=count) * 1e6,
        lambda: rng.integers(0, rng.integers(2, 9), count),
        lambda: rng.normal(size=count).round(1),
        lambda: np.full(count, 3.0),
        lambda: 1 + rng.integers(0, 6, count) * 2.0**-23,  # neighbours in float32
        lambda: rng.integers(-20, 20, count) * 4e-8,  # chains of values that are too close to split
        lambda: rng.uniform(0, 2e-5, count),
        lambda: rng.choice([-0.0, 0.0, 1e-30, 1.0], count),
        lambda: columns[rng.integers(len(columns))],
    ]
    columns = [rng.normal(size=count)]
    columns += [makers[rng.integers(len(makers))]() for _ in range(width - 1)]
    return np.column_stack(columns).astype(float)[:, rng.permutation(width)]


def draw_settings(rng, width):
    choices = {
        "max_features": ["sqrt", "log2", 1, width, 0.5, 1.0],
        "max_depth": [None, None, None, 1, 4, 9],
        "min_samples_leaf": [1, 1, 1, 2, 7],
        "min_samples_split": [2, 2, 2, 5, 30],
        "bootstrap": [True, False],
        "random_state": rng.integers(2**32, size=1).tolist(),
    }
    return {name: values[rng.integers(len(values))] for name, values in choices.items()} | {"n_estimators": 3}


def draw_signal(rng, x):
    order = np.argsort(np.argsort(x[:, :3], axis=0), axis=0) / len(x)
    return np.sin(5 * order).sum(axis=1) + rng.normal(size=len(x)) * rng.choice([0.1, 1])


def list_nodes(nodes, outputs):
    """Walk one of our trees depth first, which is the order in which scikit-learn keeps its nodes."""
    predictors, thresholds, leaves, waiting = [], [], [], [0]
    nodes = nodes[["number", "next", "predictor", "output"]].tolist()
    while waiting:
        number, following, predictor, output = nodes[waiting.pop()]
        predictors.append(predictor if following > 0 else -2)
        if following > 0:
            thresholds.append(number)
            waiting += [following + 1, following]
            continue
        leaves.append(leaf := np.zeros(outputs))
        leaf[output] = number
        while following:
            number, following, _, output = nodes[-following]
            leaf[output] = number
    return predictors, np.float32(thresholds), leaves


def assert_same_forest(x, y, method, task, weights=None, **settings):
    table = pd.DataFrame(x, columns=[f"p{i}" for i in range(x.shape[1])]).assign(target=y)
    own = {"weight": "w"} if weights is not None else {}
    fitted = ml.fit(
        table=table.assign(w=weights), columns=list(table)[:-1], method=method, task=task, **own, **settings
    )
    if "loss" in settings:
        settings["criterion"] = settings.pop("loss")
    peer = PEERS[method, task](**settings).fit(x, y, sample_weight=weights)

    trees = fitted.model.trees
    for nodes, tree in zip(np.split(trees.nodes, trees.roots[1:]), peer.estimators_, strict=True):
        tree, is_split = tree.tree_, tree.tree_.feature >= 0
        predictors, thresholds, leaves = list_nodes(nodes, tree.value.shape[2])
        assert_array_equal(predictors, tree.feature)
        assert (thresholds <= tree.threshold[is_split]).all()
        assert (np.nextafter(thresholds, np.float32(np.inf)) > tree.threshold[is_split]).all()
        assert_array_equal(leaves, tree.value[~is_split, 0])
    if np.isfinite(peer.feature_importances_).all() and peer.feature_importances_.min() >= 0:
        assert_allclose(fitted.importance.iloc[0], peer.feature_importances_, rtol=0, atol=1e-7)


def draw_case(seed):
    rng = np.random.default_rng(seed)
    count, width = int(rng.choice([5, 17, 60, 300, 1100])), int(rng.choice([1, 2, 5, 12, 40]))
    x = draw_predictors(rng, count, width)
    method = "extra_trees" if seed % 3 == 2 else "random_forest"
    return rng, x, draw_signal(rng, x), method, draw_settings(rng, width)


@pytest.mark.parametrize("seed", range(60))
def test_property_trees_of_classes_are_scikit_learns(seed, slow_trees):
    rng, x, signal, method, settings = draw_case(seed)
    classes = min(rng.choice([2, 2, 3, 8, 9, 200]), len(x) // 2)
    y = np.argsort(np.argsort(signal)) * classes // len(x)
    weights = rng.integers(1, 5, len(x)) / (3 if settings["bootstrap"] else 1) if seed % 4 == 1 else None

    assert_same_forest(x, y, method, "classes", weights, **settings)
    assert not slow_trees


@pytest.mark.parametrize("seed", range(100, 145))
def test_property_trees_of_whole_values_are_scikit_learns(seed, slow_trees):
    rng, x, signal, method, settings = draw_case(seed)
    y = (signal * rng.choice([1, 10, 1000])).round() + rng.choice([0, 3000])
    weights = rng.integers(1, 5, len(x)).astype(float) if seed % 4 == 1 else None

    assert_same_forest(x, y, method, "values", weights, **settings)
    assert not slow_trees


@pytest.mark.parametrize("seed", range(200, 260))
def test_property_trees_whose_sums_may_round_are_scikit_learns(seed):
    rng, x, signal, method, settings = draw_case(seed)
    targets = [
        np.float32(signal),
        np.float32(signal + 1000),
        np.float32(np.exp(6 * signal)),
        np.float32(signal.round(1)),  # equal values, whose squares round
        np.float32(np.maximum(signal, 0)),
        np.float32(np.where(rng.random(len(x)) < 0.02, 1e-12, 1) * signal),
        (signal * 3).round() + 1e9,
        signal.round(2),
    ]
    weights = rng.uniform(0.1, 3, len(x)) if seed % 5 == 1 else None

    assert_same_forest(x, np.float64(targets[seed % 8]), method, "values", weights, **settings)


@pytest.mark.parametrize("seed", range(300, 324))
def test_property_trees_of_counts_are_scikit_learns(seed):
    rng, x, signal, method, settings = draw_case(seed)
    y = rng.poisson(np.exp(signal) * rng.choice([0.2, 30])) + (np.arange(len(x)) < 3)

    assert_same_forest(x, np.float64(y), method, "values", loss="poisson", **settings)


@pytest.mark.parametrize("classes", [0, 2, 7])
def test_property_large_nodes_are_scikit_learns(classes, slow_trees):
    """Nodes of over 4,096 records are sorted in another way, with one or two passes."""
    rng = np.random.default_rng(classes)
    x = np.column_stack(
        [rng.normal(size=(14_000, 2)), rng.integers(0, 256, 14_000), rng.random(14_000) < 0.3]
    )
    signal = draw_signal(rng, x)
    y = np.argsort(np.argsort(signal)) * classes // len(x) if classes else np.float64(np.float32(signal))

    assert_same_forest(
        x, y, "random_forest", "classes" if classes else "values", n_estimators=2, random_state=1
    )
    assert not slow_trees


def test_fractional_weights_of_classes_without_a_bootstrap_give_scikit_learns_trees():
    _, x, signal, _, _ = draw_case(3)
    settings = {"class_weight": "balanced", "n_estimators": 3, "random_state": 1}

    assert_same_forest(x, np.int64(signal > np.quantile(signal, 0.7)), "extra_trees", "classes", **settings)


@pytest.mark.parametrize("method", ["random_forest", "extra_trees"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_inexact_trees_are_as_good_as_scikit_learns(method, weight, slow_trees):
    rng = np.random.default_rng(5)
    table = pd.DataFrame(rng.normal(size=(4000, 4)), columns=[*"abcd"])
    table = table.assign(target=(table.a * table.b + table.c + rng.normal(0, 0.3, 4000)).round(2))
    known, new = table[:2000].assign(w=rng.uniform(0.5, 2, 2000)), table[2000:]
    peer = PEERS[method, "values"](60, random_state=0).fit(known[[*"abcd"]], known.target, known.get(weight))

    model = ml.fit(
        table=known, columns=[*"abcd"], method=method, weight=weight, n_estimators=60, exact=False
    ).model

    ours = ml.predict(model=model, table=new, support="none").table["prediction"]
    assert not slow_trees
    assert np.std(ours - new.target) == pytest.approx(
        np.std(peer.predict(new[[*"abcd"]]) - new.target), rel=0.03
    )


def test_inexact_trees_differ_only_where_splits_tie():
    rng = np.random.default_rng(6)
    table = pd.DataFrame(rng.normal(size=(3000, 4)), columns=["a", "b", "c", "target"])
    settings = {"n_estimators": 4, "max_depth": 3, "min_samples_leaf": 40}

    exact, fast = (ml.fit(table=table, exact=each, **settings).model for each in (True, False))

    expected, found = (ml.predict(model=each, table=table).table["prediction"] for each in (exact, fast))
    assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_only_a_slow_exact_fit_names_the_setting():
    rng = np.random.default_rng(7)
    table = pd.DataFrame(rng.normal(size=(3000, 40))).add_prefix("p").assign(target=rng.normal(size=3000))

    def count_hints(**settings):
        fitted = ml.fit(**{"table": table, "max_depth": 1} | settings)
        return sum("exact: false" in note for note in fitted.notes)

    assert count_hints() == 1
    assert count_hints(exact=False) == count_hints(n_estimators=5) == 0
    assert count_hints(table=table.assign(target=np.float32(table.target + 9))) == 0


def test_a_forest_with_its_map_and_support_imports_no_scikit_learn():
    program = """
import sys, numpy as np, pandas as pd, toolbox as tb
from toolbox.tools import cv, ml
rng = np.random.default_rng(0)
table = pd.DataFrame({"a": rng.normal(size=99), "fold": np.arange(99) % 3, "target": ["x", "y", "y"] * 33})
fitted = ml.fit(table=table.assign(fold=rng.permutation(table.fold)), cv=cv.column(column="fold"))
predicted = ml.predict(model=fitted.model, predictors=tb.read_stack({"a": rng.normal(size=(9, 9))}))
fitted.scores, predicted.map.read(), predicted.support.read()
print("sklearn" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    assert done.stdout.strip() == "False"
