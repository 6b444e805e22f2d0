"""ml.aoa against results of the R package CAST."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import filled, shared
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.tools import cv, ml

CASES = [
    "cookfarm_buffered_folds", "cookfarm_duplicates", "cookfarm_single_predictor", "cookfarm_station_folds",
    "cookfarm_unweighted", "cookfarm_zero_negative_weight", "splot_categorical",
    "splot_chile_country_folds", "splot_mahalanobis",
]  # fmt: skip


def test_every_aoa_case_is_listed():
    files = shared("reference/cast/cases").glob("*/case.json")
    assert sorted(f.parent.name for f in files if json.loads(f.read_text())["kind"] == "aoa") == CASES


def assert_lpd(found, expected, ties):
    is_tie = np.isin(np.arange(len(found)), ties)
    assert_array_equal(found[~is_tie], expected[~is_tie])
    assert (found[is_tie] >= expected[is_tie]).all()


@pytest.mark.parametrize("name", CASES)
def test_aoa_equals_cast(name):
    root = shared("reference/cast")
    folder = root / "cases" / name
    case = json.loads((folder / "case.json").read_text())
    known = tb.read_table(folder / "training.csv")
    training = tb.read_table(root / case["training_file"]).iloc[known["row"]].assign(fold=known["fold"].array)
    folds = case["folds"]
    schemes = {"none": None, "ids": cv.column(column="fold")}
    scheme = (
        schemes[folds["type"]] if "test" not in folds else zip(folds["train"], folds["test"], strict=True)
    )
    is_raster = case["new_data_file"].endswith(".tif")

    result = ml.aoa(
        training=training,
        columns=case["predictors"],
        categorical=case["categorical"],
        weights=case["weights"],
        distance=case["method"],
        cv=scheme,
        lpd=case["lpd"],
        **{"predictors" if is_raster else "table": root / case["new_data_file"]},
    )

    outputs = ["di", "aoa", "lpd"][: 2 + case["lpd"]]
    if is_raster:
        stack = tb.read_stack(folder / "expected.tif")
        expected = {key: stack[key].read().filled(np.nan).ravel() for key in outputs}
        found = {key: filled(getattr(result, key)).ravel() for key in outputs}
    else:
        expected = {
            key: pd.read_csv(folder / "expected.csv")[key].to_numpy(float, copy=True) for key in outputs
        }
        found = {key: result.table[key].to_numpy(float, na_value=np.nan) for key in outputs}
        for column in case["categorical"]:  # the two departures from CAST
            levels = result.table[column]
            expected["aoa"][~levels.isin(training[column]) & ~np.isnan(expected["di"])] = 0
            for values in expected.values():
                values[levels.isna()] = np.nan
    assert_allclose(result.rule.mean_distance, case["expected"]["mean_distance"], rtol=0, atol=1e-9)
    assert_allclose(result.rule.threshold, case["expected"]["threshold"], rtol=0, atol=1e-9)
    assert_allclose(result.training["di"], known["di"], rtol=0, atol=1e-9)
    assert_allclose(found["di"], expected["di"], rtol=0, atol=1e-9)
    assert_array_equal(found["aoa"], expected["aoa"])
    if case["lpd"]:
        assert_lpd(found["lpd"], expected["lpd"], case["lpd_ties"]["new"])
        training_lpd = result.training["lpd"].to_numpy(float, na_value=np.nan)
        assert_lpd(training_lpd, known["lpd"].to_numpy(float), case["lpd_ties"]["training"])
