"""Seeded property tests on many predictors, where the search and the trees take other paths."""

import pickle  # noqa: TID251 (as worker processes do)
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import embedded
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import RandomForestClassifier

import toolbox as tb
from toolbox.tools import cv, ml

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def draw_tables(rng, numbers, decay, *sizes):
    """Tables whose principal axes shrink by the factor `decay`. At 1 the columns are independent."""
    mixing = np.linalg.qr(rng.normal(size=(numbers, numbers)))[0] * decay ** np.arange(numbers)
    rows = (rng.normal(size=(size, numbers)) @ mixing.T for size in sizes)
    return [pd.DataFrame(values).add_prefix("n") for values in rows]


def check_against_plain_search(found, known, asked, fold, rtol=1e-12):
    mean = pdist(known).mean()
    di = cdist(asked, known) / mean
    within_folds = np.where(fold[:, None] == fold, np.inf, cdist(known, known)) / mean
    close = {"rtol": rtol, "atol": rtol / 10}
    assert_allclose(found.rule.mean_distance, mean, rtol=rtol)
    assert_allclose(found.table["di"], di.min(axis=1), **close)
    assert_allclose(found.training["di"], within_folds.min(axis=1), **close)
    assert_allclose(di[np.arange(len(asked)), found.table["analogue"]], di.min(axis=1), **close)
    for counted, distances in ((found.table["lpd"], di), (found.training["lpd"], within_folds)):
        least, most = ((distances < found.rule.threshold * (1 + e * rtol)).sum(axis=1) for e in (-100, 100))
        assert ((least <= counted) & (counted <= most)).all()


@pytest.mark.parametrize("seed", range(30))
def test_property_wide_search_equals_a_plain_one(seed):
    rng = np.random.default_rng(seed)
    numbers, decay = [12, 17, 32, 33, 65, 130][seed % 6], [0.3, 0.7, 0.85, 0.95, 1][seed % 5]
    training, new = draw_tables(rng, numbers, decay, rng.choice([9, 33, 400, 1100]), rng.choice([61, 1030]))
    training.iloc[-3:] = new.iloc[:3] = training.iloc[:3].to_numpy()
    new.iloc[3:20] *= 10.0 ** rng.uniform(0, 30, (17, 1))
    new.iloc[20:40] += rng.normal(0, 0.3, (20, numbers))
    training["n0"] += 1e4
    new["n0"] += 1e4
    training["constant"], new["constant"] = 7.0, 8.0
    categorical = [f"c{i}" for i in range(rng.integers(3))]
    for name, levels in zip(categorical, rng.permutation([3, 40]), strict=False):
        training[name], new[name] = (
            rng.integers(0, levels, len(training)),
            rng.integers(0, levels + 1, len(new)),
        )
    weights = dict(zip(training, rng.uniform(0.2, 1, 200) * 10.0 ** rng.integers(-30, 30), strict=False))
    fold = rng.permutation(len(training)) % rng.choice([2, 5, len(training)])

    found = ml.aoa(
        training=training.assign(fold=fold),
        table=new,
        categorical=categorical,
        weights=weights,
        cv=cv.column(column="fold"),
        lpd=True,
    )

    check_against_plain_search(found, *embedded(training, new, weights, categorical), fold)


@pytest.mark.parametrize("numbers", [14, 50])
def test_property_wide_mahalanobis_search_equals_a_plain_one(numbers):
    training, new = draw_tables(np.random.default_rng(numbers), numbers, 0.93, 700, 200)

    found = ml.aoa(training=training, table=new, distance="mahalanobis", lpd=True)

    whitening = np.linalg.cholesky(np.linalg.inv(training.cov()))
    known, asked = training.to_numpy() @ whitening, new.to_numpy() @ whitening
    check_against_plain_search(found, known, asked, np.arange(len(training)), rtol=1e-9)


@pytest.mark.parametrize("decay", [0.6, 1])
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_property_wide_records_closer_than_the_first_pass_can_tell_are_ranked_exactly(decay, gap):
    rng = np.random.default_rng(0)
    centres, noise = draw_tables(rng, 48, decay, 20, 1000)
    rows = 1e3 + centres.sample(1000, replace=True, random_state=0).reset_index(drop=True) + gap * noise
    training, new = rows[:800], rows[800:]

    found = ml.aoa(training=training, table=new).table

    expected = cdist(new, training, "seuclidean", V=training.var().to_numpy()).argmin(axis=1)
    assert_array_equal(found["analogue"], expected)


@pytest.mark.parametrize("factors", [3, 40])
def test_property_the_first_record_wins_a_wide_tie(factors):
    rng = np.random.default_rng(factors)
    half = rng.integers(0, 2, (300, factors))[:, np.arange(40) % factors]
    # With each record's opposite, all columns have the same spread, and many distances are equal.
    training = pd.DataFrame(rng.permutation(np.vstack([half, 1 - half]))).add_prefix("n")
    new = training[:200].where(rng.random((200, 40)) < 0.3, 0.5)
    new.iloc[0] = 0.5

    found = ml.aoa(training=training, table=new).table

    distances = cdist(new, training, "sqeuclidean")
    assert_array_equal(distances[np.arange(200), found["analogue"]], distances.min(axis=1))
    assert found["analogue"][0] == 0


def test_property_cells_beyond_any_scale_are_outside():
    training, new = draw_tables(np.random.default_rng(0), 40, 0.8, 200, 6)
    new["n3"], new["n4"] = [1e20, -1e60, 1e150, 1e300, -1.7e308, 0], [0, 1e60, 0, -1e300, 1.7e308, 0]

    found = ml.aoa(training=training, table=new, lpd=True).table[:5]

    assert (found["di"] > 1e15).all()
    assert (found["analogue"] >= 0).all()
    assert (found["lpd"] == 0).all()


@pytest.mark.parametrize("decay", [0.7, 0.92, 1])
def test_wide_di_has_the_same_bits_for_any_blocks_threads_and_axes(decay, monkeypatch, tmp_path):
    training, new = draw_tables(np.random.default_rng(1), 40, decay, 900, 50 * 50)
    layers = {name: column.to_numpy().reshape(50, 50) for name, column in new.items()}
    first = ml.aoa(training=training, predictors=layers)
    tb.save({tmp_path / "rule.json": first.rule})
    expected = first.di.read()
    exact = np.linalg.qr
    monkeypatch.setattr(np.linalg, "qr", lambda matrix: exact(matrix[::-1]))  # Any axes must do.

    with tb.use_threads(1):
        rules = (
            ml.aoa(training=training).rule,
            tmp_path / "rule.json",
            pickle.loads(pickle.dumps(first.rule)),
        )
        for rule, block in zip(rules, (13, 32, 50), strict=True):
            again = ml.aoa(rule=rule, predictors=layers)
            assert again.rule.threshold == first.rule.threshold
            assert_array_equal(again.di.read(block=block), expected)


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
@pytest.mark.parametrize("rows", [63, 65, 97, 5000])
def test_property_wide_forests_give_scikit_learns_numbers(rows, order):
    rng = np.random.default_rng(rows)
    training, new = draw_tables(rng, 40, 0.7, 1500, rows)
    new = new.sort_values("n0") if order == "sorted" else new
    cover = np.digitize(training["n0"] + rng.normal(0, 0.2, 1500), [-0.2, 0, 0.2])
    model = ml.fit(table=training.assign(target=cover), task="classes", n_estimators=3).model

    found = ml.predict(model=model, table=new, support="none").table

    reference = RandomForestClassifier(3, random_state=0).fit(training.to_numpy(), cover)
    assert_array_equal(found.filter(like="p_"), reference.predict_proba(new.to_numpy()))


@pytest.mark.parametrize("masked", [False, True])
def test_reading_warns_of_the_same_share_outside_at_any_block_size(masked):
    rng = np.random.default_rng(0)
    training = pd.DataFrame(rng.random((200, 3)), columns=["a", "b", "target"])
    rows = np.indices((120, 130))[0]
    layers = {"a": rng.random(rows.shape) + 50 * (rows > 40), "b": rng.random(rows.shape)}
    model = ml.fit(table=training, n_estimators=2).model
    predicted = ml.predict(model=model, predictors=layers, cells=rows > 20 if masked else None).map

    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        predicted.mean(), predicted.read(), predicted.read(block=17)

    assert len(told) == 3
    assert len({str(warning.message) for warning in told}) == 1
    assert "is outside" in str(told[0].message)
