"""Seeded property tests of both kernels, through the public calls, against plain references."""

import os
import platform
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, ROOT, TASKS, embedded, estimator
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

from toolbox.tools import cv, ml

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def random_table(rng, rows, numbers, categories, decimals, levels):
    table = {f"n{i}": (rng.normal(0, 2, rows) + 100 * (i == 1)).round(decimals) for i in range(numbers)}
    table |= {f"c{i}": rng.integers(0, levels, rows) * 3.0 for i in range(categories)}
    return pd.DataFrame(table)


@pytest.mark.parametrize("seed", range(24))
def test_property_trees_give_scikit_learns_numbers(seed):
    rng = np.random.default_rng(seed)
    method, task = METHODS[seed % 2], TASKS[seed % 3]
    shape = rng.integers(1, 7), rng.integers(0, 3), rng.integers(1, 3)
    levels = rng.choice([2, 9, 70])
    x = random_table(rng, rng.choice([60, 400, 2500]), *shape, levels)
    new = random_table(rng, rng.choice([1, 63, 65, 3000]), *shape[:2], shape[2] + seed // 12, levels + 1)
    y = x.iloc[:, 0] + np.sin(x.iloc[:, -1]) + rng.normal(0, 1, len(x))
    y = y if task == "values" else np.digitize(y, [0] if task == "two" else [-2, -1, 0, 1, 2])
    settings = {"min_samples_leaf": int(rng.choice([1, 4])), "max_depth": [None, 3, 30][rng.integers(3)]}
    settings |= {"n_estimators" if method == "random_forest" else "max_iter": 6, "random_state": seed}
    categorical = [name for name in x if name.startswith("c")]

    given = {"method": method, "categorical": categorical, "task": task if task == "values" else "classes"}
    model = ml.fit(table=x.assign(target=y), **given, **settings).model
    found = ml.predict(model=model, table=new, support="none").table

    reference = estimator(method, task, x.columns.isin(categorical), **settings).fit(x.to_numpy(), y)
    assert_array_equal(found["prediction"], reference.predict(new.to_numpy()))
    if task != "values":
        tolerance = 0 if method == "random_forest" else 1e-14
        expected = reference.predict_proba(new.to_numpy())
        assert_allclose(found.filter(like="p_"), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("seed", range(24))
def test_property_search_equals_a_plain_one(seed):
    rng = np.random.default_rng(seed)
    numbers, categories = [(1, 0), (0, 2), (3, 1), (12, 0), (2, 3), (40, 1)][seed % 6]
    shape, levels = (numbers, categories, rng.choice([0, 2, 9])), rng.choice([3, 50])
    training = random_table(rng, rng.choice([12, 32, 33, 1025, 1500]), *shape, levels)
    new = random_table(rng, 300, *shape, levels + 1)
    new.iloc[:5, :numbers] *= 1e4
    weights = dict(zip(training, rng.uniform(0.01, 1, 99) * 10.0 ** rng.integers(-30, 30), strict=False))
    categorical, fold = [name for name in training if name.startswith("c")], np.arange(len(training)) % 3

    found = ml.aoa(
        training=training.assign(fold=fold),
        table=new,
        categorical=categorical,
        weights=weights,
        cv=cv.column(column="fold"),
        lpd=True,
    )

    known, asked = embedded(training, new, weights, categorical)
    mean = pdist(known).mean()
    di = cdist(asked, known) / mean
    within_folds = np.where(fold[:, None] == fold, np.inf, cdist(known, known)) / mean
    assert_allclose(found.rule.mean_distance, mean, rtol=1e-12)
    assert_allclose(found.table["di"], di.min(axis=1), rtol=1e-12, atol=1e-13)
    assert_allclose(found.training["di"], within_folds.min(axis=1), rtol=1e-12, atol=1e-13)
    assert_allclose(di[np.arange(len(new)), found.table["analogue"]], di.min(axis=1), rtol=1e-12, atol=1e-13)
    for counted, distances in ((found.table["lpd"], di), (found.training["lpd"], within_folds)):
        least, most = ((distances < found.rule.threshold * (1 + e)).sum(axis=1) for e in (-1e-10, 1e-10))
        assert ((least <= counted) & (counted <= most)).all()


def test_property_records_closer_than_float32_can_tell_are_ranked_exactly():
    rng = np.random.default_rng(0)
    training = pd.DataFrame({"a": np.r_[1e3 + rng.normal(0, 1e-6, 500), -1e3 + rng.normal(0, 1e-6, 500)]})
    new = pd.DataFrame({"a": 1e3 + rng.normal(0, 1e-6, 200)})

    found = ml.aoa(training=training, table=new).table

    assert_array_equal(found["analogue"], cdist(new, training).argmin(axis=1))


def test_property_the_first_record_wins_a_tie():
    order = np.random.default_rng(0).permutation(np.tile(np.arange(0.0, 400, 2), 2))
    new = pd.DataFrame({"a": np.arange(0.0, 399)})

    found = ml.aoa(training=pd.DataFrame({"a": order}), table=new).table

    assert_array_equal(found["analogue"], np.abs(new.to_numpy() - order).argmin(axis=1))


KERNEL_TESTS = "test_kernels", "test_wide_data", "test_forest_growing"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="AVX-512 is an x86 matter")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx2,+fma,-avx512f"), ("x86-64", "")])
def test_kernels_hold_without_avx512(tmp_path, processor, features):
    target = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [__file__.replace("test_kernels", name) for name in KERNEL_TESTS]
    command = [
        sys.executable,
        "-m",
        "pytest",
        *files,
        "-q",
        "-n0",
        "-k",
        "property",
        "-p",
        "no:cacheprovider",
    ]

    done = subprocess.run(command, env=os.environ | target, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout
    indexes = list(tmp_path.rglob("*.nbi"))
    assert {"add_trees", "search", "grow_tree"} <= {
        index.name.split(".")[1].split("-")[0] for index in indexes
    }
    assert all(processor.encode() in index.read_bytes() for index in indexes)
