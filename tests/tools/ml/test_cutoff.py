"""Ranges: a model of two classes, cut where its held-out predictions say."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import filled, located, patchy, write_raster
from numpy.testing import assert_array_equal
from sklearn.metrics import confusion_matrix, roc_curve

import toolbox as tb
from toolbox.tools import cv, ml, raster, report, sample

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


@pytest.fixture(scope="module")
def species(tmp_path_factory):
    """It lives wherever it is warm and wet, and was seen in few of those cells."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("species")
    layers = {"warmth": patchy(rng, 80, 4), "rain": patchy(rng, 80, 4)}
    lives = layers["warmth"] + layers["rain"] > np.quantile(layers["warmth"] + layers["rain"], 0.85)
    stack = tb.read_stack(write_raster(folder / "climate.tif", layers))

    def locate(cells):
        return located(*stack.grid.coordinates(cells // 80 + 0.5, cells % 80 + 0.5), stack.crs)

    seen = locate(rng.choice(np.flatnonzero(lives), 120, replace=False))
    records, surveyed = sample.background(stack=stack, presences=seen, n=2000), rng.choice(6400, 500)
    survey = sample.points(table=locate(surveyed), stack=stack).assign(presence=lives.ravel()[surveyed] * 1)
    fitted = ml.fit(table=records, column="presence", cv=cv.blocks(size=400, stratify=True), method="gam")
    return SimpleNamespace(**locals(), model=fitted.model)


def expect_cutoff(rule, is_present, scores):
    if rule == "p10":
        return np.percentile(scores[is_present], 10)
    false_rate, true_rate, cutoffs = roc_curve(is_present, scores)
    return cutoffs[np.argmax(true_rate - false_rate)] if rule == "tss" else rule


@pytest.mark.parametrize("rule", ["tss", "p10", 0.2])
@pytest.mark.parametrize("is_calibrated", [False, True])
def test_maps_tables_and_files_are_cut_where_the_held_out_predictions_say(
    species, rule, is_calibrated, tmp_path
):
    model = (
        ml.calibrate(model=species.model, table=species.survey, representative=True)
        if is_calibrated
        else species.model
    )
    heldout = ml.score(model=model).heldout
    is_present = heldout.observed == 1
    expected = expect_cutoff(rule, is_present, heldout.p_1)
    tb.save({tmp_path / "a.model": model})

    result = ml.predict(model=tmp_path / "a.model", predictors=species.stack, cutoff=rule)
    rows = ml.predict(model=model, table=species.survey, cutoff=rule).table

    chosen = result.cutoff.iloc[0]
    assert chosen.cutoff == pytest.approx(expected) and f"{expected:.6g}" in result.notes[0]
    assert chosen.sensitivity == (heldout.p_1 >= chosen.cutoff)[is_present].mean()
    assert chosen.specificity == (heldout.p_1 < chosen.cutoff)[~is_present].mean()
    assert_array_equal(filled(result.map), filled(result.probability["1"]) >= chosen.cutoff)
    assert_array_equal(rows.prediction, rows.p_1 >= chosen.cutoff)
    tb.save({tmp_path / "range.tif": result.map})
    saved = tb.read_map(tmp_path / "range.tif")
    assert saved.cutoff == chosen.cutoff and saved.support


def test_the_range_has_about_its_true_area_which_a_half_would_miss(species):
    def share(cutoff):
        return ml.predict(model=species.model, predictors=species.stack, cutoff=cutoff).map.read().mean()

    assert share("tss") == pytest.approx(0.15, rel=0.2) and share(0.5) < 0.03


def test_without_a_cutoff_there_is_suitability_and_no_range(species, tmp_path):
    result = ml.predict(model=species.model, predictors=species.stack)
    with pytest.raises(tb.ToolboxError, match="Set cutoff to tss, p10 or a number"):
        _ = result.map
    assert result.probability.support and result.cutoff is None and "set cutoff" in repr(result)
    rows = ml.predict(model=species.model, table=species.survey).table
    assert "p_1" in rows and "prediction" not in rows
    with pytest.raises(tb.ToolboxError, match="give ml.predict a cutoff"):
        ml.area(model=species.model, predictors=species.stack)

    tb.save({tmp_path / "a.model": species.model})
    text = f"""format: 1
inputs: {{model: {{model: a.model}}, climate: {{stack: '{species.folder / "climate.tif"}'}}}}
nodes: {{range: {{tool: ml.predict, inputs: {{model: model, predictors: climate}}, settings: {{}}}}}}
outputs: {{range.tif: range.map}}
"""
    (tmp_path / "g.yaml").write_text(text)
    with pytest.raises(tb.ToolboxError, match="only with the setting cutoff"):
        tb.run(tmp_path / "g.yaml")
    for rule in ("tss", "p10", "tss"):  # The last comes from the cache.
        (tmp_path / "g.yaml").write_text(text.replace("{}", f"{{cutoff: {rule}}}"))
        tb.run(tmp_path / "g.yaml")
        expected = ml.predict(model=species.model, predictors=species.stack, cutoff=rule).map
        assert_array_equal(filled(tb.read_map(tmp_path / "results/range.tif")), filled(expected))
        assert f"{expected.cutoff:.6g}" in (tmp_path / "results/run.json").read_text()


def test_each_time_step_has_the_same_cutoff_and_masks_what_is_outside(species):
    today = species.stack.to_xarray().to_dataset("band")
    steps = xr.concat(
        [today, today + 2 * today.std()], pd.Index(pd.to_datetime(["2020", "2080"]), name="time")
    )

    result = ml.predict(model=species.model, predictors=steps, cutoff="tss", support="mask")

    for layer, scores in zip(result.map.layers, result.probability.layers[1::2], strict=True):
        assert layer.cutoff == result.cutoff.cutoff[0]
        assert_array_equal(
            filled(layer), np.where(np.isnan(filled(scores)), np.nan, filled(scores) >= layer.cutoff)
        )
    assert result.map.layers[1].read().mask.any()
    with pytest.raises(tb.ToolboxError, match="Set cutoff"):
        _ = ml.predict(model=species.model, predictors=steps).map


def test_scores_and_the_report_cut_a_background_model_as_its_map_does(species):
    best = ml.predict(model=species.model, table=species.survey, cutoff="tss")
    low = ml.predict(model=species.model, table=species.survey, cutoff="p10")
    for result, given in ((best, {}), (low, {"cutoff": "p10"})):
        scored = ml.score(model=species.model, table=species.survey, **given)
        expected = confusion_matrix(species.survey.presence, result.table.prediction)
        assert_array_equal(scored.confusion.iloc[:, 1:], expected)
        assert scored.scores.cutoff[0] == result.cutoff.cutoff[0]

    pooled = species.fitted.scores.set_index("fold").loc["pooled"]
    assert pooled.accuracy_1 == best.cutoff.sensitivity[0] > 0.8
    assert 2 * pooled.balanced_accuracy - 1 == pytest.approx(pooled.tss)
    page = report.applicability(model=species.model, predictors=species.stack)["report.html"]
    assert f"TSS {pooled.tss:.3g}" in page and "Two maps of relative suitability" in page
    compared = ml.compare(
        table=species.records,
        column="presence",
        cv=cv.blocks(size=400, stratify=True),
        models=[species.model],
        baselines=["mean"],
    )
    assert compared.scores.query("kind != 'baseline'").accuracy_1.item() == pooled.accuracy_1
    with pytest.warns(tb.ToolboxWarning, match="cuts the scores at 0.5"):
        ml.importance(model=species.model, scoring="accuracy", n_repeats=1)
    areas = raster.zonal(stack=ml.predict(model=species.model, predictors=species.stack, cutoff="tss").map)
    assert areas.presence_suitable_area.sum() > 0


def test_a_forest_has_larger_leaves_against_a_background_unless_told_otherwise(species):
    def fit(table, **settings):
        return ml.fit(table=table, column="presence", n_estimators=2, **settings)

    fitted = fit(species.records)
    assert fitted.model.settings["min_samples_leaf"] == 5 and "min_samples_leaf is 5" in repr(fitted)
    assert fit(species.records, min_samples_leaf=1).model.settings["min_samples_leaf"] == 1
    assert fit(species.survey).model.settings["min_samples_leaf"] is None


def test_presence_is_found_by_name_where_it_is_the_first_class(species):
    table = species.survey.assign(seen=np.where(species.survey.presence, "presence", "pseudo-absence"))
    fitted = ml.fit(table=table.drop(columns="presence"), column="seen", cv=cv.random(), method="gam")
    result = ml.predict(model=fitted.model, table=table, cutoff="p10")
    scores = fitted.heldout.query("observed == 'presence'").p_presence
    assert result.cutoff.iloc[0][["class", "cutoff"]].tolist() == ["presence", np.percentile(scores, 10)]
    assert_array_equal(
        result.table.prediction == "presence", result.table.p_presence >= result.cutoff.cutoff[0]
    )


@pytest.mark.parametrize(
    ("settings", "cutoff", "message"),
    [
        ({"column": "presence"}, "tss", "Fit it with a cv"),
        ({"column": "presence"}, "p10", "Fit it with a cv"),
        ({"column": "presence"}, 1.5, "cutoff"),
        ({"column": "rain"}, 0.5, "predicts values"),
        ({"column": "three"}, 0.5, "has 3 classes"),
        ({"column": "presence", "cv": cv.random(), "min_samples_leaf": 1}, "p10", "every place in the range"),
        (
            {"column": "presence", "columns": ["flat"], "cv": cv.random(), "method": "gam"},
            "tss",
            "better than chance",
        ),
    ],
)
def test_a_cutoff_that_cannot_be_had_is_an_error(species, settings, cutoff, message):
    table = species.records.assign(three=np.resize(list("abc"), 2120), flat=np.resize([0.0, 1.5], 2120))
    model = ml.fit(table=table, **settings, **({} if "method" in settings else {"n_estimators": 3})).model
    with pytest.raises(tb.ToolboxError, match=message):
        ml.predict(model=model, table=table, cutoff=cutoff)
