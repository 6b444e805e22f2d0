"""User's accuracy, F1, TSS, the Boyce index, and the charts of a model of classes."""

import numpy as np
import pandas as pd
import pytest
from helpers import landscape, plots_of
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn import metrics

import toolbox as tb
from toolbox.tools import cv, ml


def score(task, is_stratified):
    """Return the outputs of ml.score, and the weights that its records should have."""
    layers = landscape()
    model = ml.fit(table=plots_of(layers, task), n_estimators=30, min_samples_leaf=5).model
    table, weights = plots_of(layers, task, seed=1), None
    if is_stratified:
        table = table.assign(stratum=table.height > 6, stratum_area=np.where(table.height > 6, 9e6, 1e6))
        weights = table.stratum_area / table.groupby("stratum").stratum.transform("size")
    return ml.score(model=model, table=table), weights


@pytest.mark.parametrize("is_stratified", [False, True])
@pytest.mark.parametrize("task", ["two", "many"])
def test_scores_and_curves_equal_scikit_learns(task, is_stratified):
    found, weights = score(task, is_stratified)
    held, scores, classes = found.heldout, found.scores.iloc[0], sorted(set(found.heldout.observed))

    expected = metrics.precision_recall_fscore_support(held.observed, held.prediction, sample_weight=weights)
    for name, values in zip(["users_accuracy", "accuracy", "f1"], expected, strict=False):
        assert_allclose([scores[f"{name}_{c}"] for c in classes], values)
    assert scores.f1 == pytest.approx(expected[2].mean())
    areas = []
    for c, own in found.roc.groupby("positive"):
        x, y, cutoffs = metrics.roc_curve(
            held.observed == c, held[f"p_{c}"], sample_weight=weights, drop_intermediate=False
        )
        assert_allclose(own.iloc[:, 2:], np.column_stack([x, y])[np.isin(cutoffs, own.cutoff)])
        areas.append(metrics.auc([0, *own.false_positive_rate], [0, *own.true_positive_rate]))
    assert np.mean(areas) == pytest.approx(scores.auc)
    assert scores.tss == pytest.approx(max(y - x)) if task == "two" else "tss" not in scores


def test_the_errors_of_values_are_weighted_too():
    found, weights = score("values", True)
    pairs, scores = (found.heldout.observed, found.heldout.prediction), found.scores.iloc[0]
    assert scores.rmse**2 == pytest.approx(metrics.mean_squared_error(*pairs, sample_weight=weights))
    assert scores.r2 == pytest.approx(metrics.r2_score(*pairs, sample_weight=weights))


def test_boyce_is_the_rank_correlation_of_the_predicted_to_expected_ratio():
    found, _ = score("two", False)
    suitability, is_present = found.heldout.p_3, found.heldout.observed == 3
    width, ratios = np.ptp(suitability) / 10, []
    for start in np.linspace(suitability.min(), suitability.max() - width, 101):
        inside = suitability.between(start - 1e-12, start + width + 1e-12)
        ratios.append(inside[is_present].mean() / inside.mean())
    ratios = pd.Series(ratios).round(10)
    kept = ratios[ratios.diff() != 0]
    assert found.scores.boyce[0] == pytest.approx(spearmanr(kept.index, kept).statistic)


def test_a_confusion_matrix_and_a_roc_curve_are_pictures(tmp_path):
    fitted = ml.fit(table=plots_of(landscape(), "two"), cv=cv.random(), n_estimators=5)
    tb.save({tmp_path / "confusion.png": fitted.confusion})
    matrix, curve = (tb.plot(table).axes[0] for table in (fitted.confusion, fitted.roc))
    pyplot.close("all")
    assert [int(text.get_text()) for text in matrix.texts] == fitted.confusion.iloc[:, 1:].stack().tolist()
    assert f"AUC {fitted.scores.set_index('fold').auc['pooled']:.3f}" in curve.get_title()
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")
