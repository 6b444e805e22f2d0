"""Learners that are registered from outside, in every tool that takes a model."""

from typing import Literal

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, code_blocks
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import model_validator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import toolbox as tb
from toolbox.registry.help import describe_tool
from toolbox.registry.schema import build_tool_schema
from toolbox.tools import ml
from toolbox.tools.ml.learners import registry

X = np.random.default_rng(0).normal(size=(80, 3)) * [1, 20, 1]
Y = X[:, 0] + X[:, 1] / 20
TABLE = pd.DataFrame(X, columns=[*"abc"]).assign(target=Y)
CLASSES = TABLE.assign(target=np.array([*"xyz"])[np.digitize(Y, [-0.5, 0.5])])


@pytest.fixture(autouse=True)
def neighbours(monkeypatch):
    """Register the learner of the manual, for one test."""
    monkeypatch.setattr(registry, "_LEARNERS", registry.load_learners())
    code = {name: code for _, name, code in code_blocks(ROOT / "docs/plug-ins.md")}
    declared = {"__name__": "__main__"}
    exec(code["toolbox_neighbours.py"], declared)
    return declared["Neighbours"]


def test_a_model_of_values_is_compared_and_explained():
    peer = make_pipeline(StandardScaler(), KNeighborsRegressor(3)).fit(X, Y)
    fitted = ml.fit(table=TABLE, method="neighbours", n_neighbours=3)

    scores = ml.compare(models=[fitted.model], table=TABLE, cv=KFold(4)).scores.set_index("name")
    errors = cross_val_predict(peer, X, Y, cv=KFold(4)) - Y
    assert_allclose(scores.rmse["neighbours"], np.sqrt(np.mean(errors**2)))
    shuffled = ml.importance(model=fitted.model, table=TABLE, scoring="r2", n_repeats=2, random_state=1)
    expected = permutation_importance(peer, X, Y, n_repeats=2, random_state=1).importances_mean
    assert_allclose(shuffled.importance.iloc[0], expected)
    assert fitted.importance.isna().all(axis=None)
    curve = ml.partial(model=fitted.model, predictor="a", grid_resolution=5)
    assert_allclose(curve.iloc[:, -1], partial_dependence(peer, X, [0], grid_resolution=5)["average"][0])


@pytest.mark.parametrize("order", ["pairs", "importance"])
def test_selection_drops_the_noise(order):
    assert ml.select(table=TABLE, cv=KFold(3), method="neighbours", order=order).model.names == ("a", "b")


def test_a_saved_model_of_classes_predicts_with_support(tmp_path):
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(5)).fit(X, CLASSES.target)
    tb.save({tmp_path / "a.model": ml.fit(table=CLASSES, method="neighbours", cv=KFold(3)).model})
    new = np.vstack([X[:9] + 0.01, [99, 0, 0]])

    found = ml.predict(model=tmp_path / "a.model", table=pd.DataFrame(new, columns=[*"abc"])).table

    assert_allclose(found.filter(regex="^p_"), peer.predict_proba(new))
    assert_array_equal(found.prediction, peer.predict(new))
    assert (found.support == 3).tolist() == [False] * 9 + [True]  # The code 3 means outside.


def test_a_model_per_class_maps_around_empty_blocks():
    drivers = {name: X[:, j].reshape(8, 10).copy() for j, name in enumerate("abc")}
    drivers["a"][:4, :4] = np.nan
    cover, usable = (Y > 0).reshape(8, 10) + 1, np.isfinite(drivers["a"]).ravel()
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(5)).fit(X[usable], Y[usable] > 0)

    found = ml.potential(landscape=cover, drivers=drivers, method="neighbours").potential["2"]

    assert_allclose(found.read(block=4).compressed(), peer.predict_proba(X[usable])[:, 1])


def test_two_learners_may_give_one_name_to_different_settings(neighbours):
    @ml.register_learner("other")
    class Other(neighbours):
        n_estimators: Literal["few", "many"] = "few"
        """A word."""

    assert ml.fit(table=TABLE, method="other").model.settings["n_estimators"] == "few"
    assert ml.fit(table=TABLE, method="other", n_estimators="many").model.settings["n_estimators"] == "many"
    assert ml.fit(table=TABLE).model.settings["n_estimators"] == 100
    with pytest.raises(tb.ToolboxError, match="it should be a valid integer. The number of trees"):
        ml.fit(table=TABLE, n_estimators="few")
    field = build_tool_schema(ml.fit)["properties"]["settings"]["properties"]["n_estimators"]
    assert field["x-only"] == {"method": ["random_forest", "extra_trees", "other"]}
    assert field["x-variants"]["method"]["other"]["enum"] == ["few", "many"]
    assert "n_estimators (other)" in describe_tool(ml.fit)


def test_its_own_checks_reach_the_user(neighbours):
    @ml.register_learner("picky")
    class Picky(neighbours):
        tasks, default_grid = ("values",), {}

        @model_validator(mode="after")
        def check_odd(self):
            if self.n_neighbours % 2 == 0:
                raise ValueError("give an odd number")
            return self

    with pytest.raises(tb.ToolboxError, match="give an odd number"):
        ml.tune(table=TABLE, cv=KFold(2), method="picky", grid={"n_neighbours": [1, 2]})
    with pytest.raises(tb.ToolboxError, match="picky has no default grid"):
        ml.tune(table=TABLE, cv=KFold(2), method="picky")
    with pytest.raises(tb.ToolboxError, match="picky cannot learn classes"):
        ml.fit(table=CLASSES, method="picky")


@pytest.mark.parametrize(
    ("member", "answer", "fault"),
    [
        ("predict", np.full((80, 3), 1 / 3), r"here \(3, 80\), not \(80, 3\)"),
        ("predict", np.full((3, 80), np.nan), "missing or infinite"),
        ("predict", np.ones((3, 80)), "sum to 1"),
        ("pack", ml.Packed({"a": np.array([object()])}), "arrays of numbers"),
        ("pack", ml.Packed(header={"a": np.ones(2)}), "no JSON"),
        ("measure_importance", np.ones(2), "each predictor"),
    ],
)
def test_an_answer_that_breaks_the_protocol_is_refused(neighbours, tmp_path, member, answer, fault):
    def use():
        model = ml.fit(table=CLASSES, method="neighbours").model
        tb.save(
            {tmp_path / "a.model": model, tmp_path / "a.csv": ml.predict(model=model, table=CLASSES).table}
        )

    setattr(neighbours, member, lambda *_: answer)
    with pytest.raises(tb.ToolboxError, match=f'learner "neighbours" is at fault.*{fault}'):
        use()


@pytest.mark.parametrize(
    ("method", "body", "problem"),
    [
        ("random_forest", {}, "has taken that name"),
        ("new", {"__annotations__": {"tolerance": float}, "tolerance": 0.1}, 'use the name "tolerance"'),
        ("new", {"__annotations__": {"size": int}}, '"size" has no default'),
    ],
)
def test_a_clash_is_refused_at_registration(neighbours, method, body, problem):
    with pytest.raises(tb.ToolboxError, match=problem):
        ml.register_learner(method)(type("New", (neighbours,), {"__module__": __name__, **body}))
