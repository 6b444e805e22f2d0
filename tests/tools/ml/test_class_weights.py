"""An imported model that weighs its classes gives scores, whatever wraps it."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import toolbox as tb
from toolbox.tools import ml

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
TABLE = X.assign(target=(X.a > 0.5) * 1)
PLAIN, BALANCED = LogisticRegression(), LogisticRegression(class_weight="balanced")


class Quiet(LogisticRegression):
    def __repr__(self):
        return "a model"


@pytest.mark.parametrize(
    ("estimator", "is_weighted"),
    [
        (Quiet(class_weight={1: 5}), True),
        (make_pipeline(*(StandardScaler() for _ in range(40)), BALANCED), True),
        (GridSearchCV(PLAIN, {"class_weight": ["balanced"]}, cv=2), True),
        (CalibratedClassifierCV(BALANCED, cv=2), True),
        (FrozenEstimator(sklearn.clone(BALANCED).fit(X, TABLE.target)), True),
        (VotingClassifier([("a", PLAIN), ("b", BaggingClassifier(BALANCED, 2))], voting="soft"), True),
        (GaussianNB(priors=[0.5, 0.5]), True),
        (PLAIN, False),
        (LogisticRegression(class_weight={0: 1, 1: 1}), False),
        (GridSearchCV(BALANCED, {"class_weight": [None]}, cv=2), False),
        (make_pipeline(SelectFromModel(BALANCED), PLAIN), False),
    ],
)
def test_weights_are_found_in_the_parameters(estimator, is_weighted):
    with sklearn.config_context(print_changed_only=False):
        model = ml.from_sklearn(sklearn.clone(estimator).fit(X, TABLE.target), TABLE)
    assert model.has_class_weights == is_weighted


def test_a_saved_model_remembers_them(tmp_path):
    forest = RandomForestClassifier(2, class_weight="balanced", random_state=0).fit(X, TABLE.target)
    (path,) = tb.save({tmp_path / "a.model": ml.from_sklearn(forest, TABLE)})
    assert tb.read_model(path).has_class_weights
