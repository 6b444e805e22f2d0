import json
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import METHODS, TASKS, estimator, few_trees, filled, landscape, plots_of, rows_of, write_raster
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.tools import ml
from toolbox.values import Category


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("decimals", "dtype"), [(1, "float64"), (2, "float64"), (2, "float32")])
def test_maps_equal_scikit_learn_at_any_block_size(tmp_path, method, task, decimals, dtype):
    plots = plots_of(landscape(decimals=decimals), task)
    layers = {name: layer.astype(dtype) for name, layer in landscape(1, decimals=decimals).items()}
    layers["rain"][5:20, 8:30], layers["height"][0, 0] = np.nan, np.inf
    x = rows_of(layers).to_numpy(float)
    complete = np.isfinite(x).all(axis=1)
    reference = estimator(method, task, [2], **few_trees(method)).fit(plots.to_numpy()[:, :3], plots.target)
    model = ml.fit(table=plots, method=method, categorical=["soil"], **few_trees(method)).model

    result = ml.predict(
        model=model, predictors=write_raster(tmp_path / "x.tif", dict(reversed(layers.items())))
    )

    for block in (7, None):
        assert_array_equal(result.map.read(block).mask.ravel(), ~complete)
        assert_array_equal(result.map.read(block).compressed(), reference.predict(x[complete]))
    if task == "values":
        assert result.probability is None
    else:
        assert result.probability.names == tuple(map(str, reference.classes_))
        found = result.probability.read().data.reshape(len(reference.classes_), -1).T[complete]
        assert_allclose(found, reference.predict_proba(x[complete]), rtol=0, atol=1e-14)
        assert_array_equal(filled(result.probability, 13), filled(result.probability))


def test_a_tie_goes_to_the_first_class(layers):
    model = ml.fit(table=plots_of(layers, "two"), n_estimators=2).model

    table = ml.predict(model=model, table=rows_of(layers)).table

    assert set(table.query("p_1 == p_3").prediction) == {1}


def test_a_table_keeps_its_columns_index_and_geometry(layers):
    model = ml.fit(table=plots_of(layers, "two"), n_estimators=3).model
    new = rows_of(layers)[:4].assign(note=list("abcd"), rain=[0.5, np.nan, 0.5, 99]).set_axis([9, 9, 2, 1])
    new = gpd.GeoDataFrame(new, geometry=gpd.points_from_xy(range(4), range(4)), crs=32618)
    before = new.copy()

    table = ml.predict(model=model, table=new).table

    assert list(table) == [*new, "prediction", "p_1", "p_3", "di", "support", "reason"]
    assert table.crs == new.crs
    pd.testing.assert_frame_equal(table[list(new)], before)
    pd.testing.assert_frame_equal(new, before)
    assert table.prediction.isna().tolist() == table.di.isna().tolist() == [False, True, False, False]
    assert table.support.tolist()[1::2] == [255, 3]
    assert table.reason.tolist()[1::2] == ["missing_required_predictor", "above_training_max"]


@pytest.mark.parametrize("rows", [0, 1])
def test_a_table_may_have_one_row_or_none(model, plots, rows):
    assert len(ml.predict(model=model, table=plots[:rows]).table) == rows


def test_a_column_in_the_way_is_kept(model, plots):
    with pytest.warns(tb.ToolboxWarning, match="prediction_input"):
        table = ml.predict(model=model, table=plots.assign(prediction="mine")).table
    assert set(table.prediction_input) == {"mine"}


def test_flag_keeps_cells_outside_mask_hides_them_and_none_gives_no_support(model, layers):
    layers["height"][:10] += 20
    flagged, masked, bare = (
        ml.predict(model=model, predictors=layers, support=s) for s in ("flag", "mask", "none")
    )
    outside = filled(flagged.support) == 3

    assert outside[:10].all() and not outside.all()
    assert not flagged.map.read().mask.any()
    assert_array_equal(masked.map.read().mask, outside)
    assert_array_equal(masked.map.read().compressed(), filled(flagged.map)[~outside])
    assert_array_equal(filled(bare.map), filled(flagged.map))
    assert bare.support is None
    rows = ml.predict(model=model, table=rows_of(layers), support="mask").table
    assert_array_equal(rows.prediction, masked.map.read().filled(np.nan).ravel())
    assert_array_equal(rows.di, filled(masked.di).ravel())
    assert list(ml.predict(model=model, table=rows_of(layers), support="none").table)[-1] == "prediction"


def test_nothing_is_read_outside_cells(model, layers):
    cells = np.zeros((45, 70))
    cells[:8, :8] = 2
    layers["rain"][16:] = -9999  # reading this would stop the run

    result = ml.predict(model=model, predictors=layers, cells=cells)

    assert_array_equal(result.map.read(block=16).mask, cells == 0)
    assert_array_equal(filled(result.reason, 16) == 9, cells == 0)


def test_saving_writes_the_companion_layer(tmp_path, model, layers, plots):
    layers["height"][:10] += 20
    layers["rain"][-1] = np.nan
    result = ml.predict(model=model, predictors=write_raster(tmp_path / "x.tif", layers))

    files = tb.save({tmp_path / "carbon.tif": result.map})

    assert [file.name for file in files] == ["carbon.tif", "carbon.support.tif", "carbon.support.json"]
    with rasterio.open(files[1]) as file:
        assert (file.dtypes, file.nodata) == (("uint8",), 255)
        states = file.read(1)
    assert_array_equal(states, result.support.read().filled())
    report = json.loads(files[2].read_text())
    assert (report["policy"], report["threshold"]) == ("flag", ml.aoa(model=model).rule.threshold)
    assert report["scaling"]["rain"]["sd"] == pytest.approx(plots.rain.std())
    outside = (states == 3).sum()
    share = pytest.approx(outside / (44 * 70))
    assert report["coverage"]["state"]["outside"] == {"cells": outside, "area": outside * 900, "share": share}
    assert files[2].stat().st_size < 5000  # too small to hold the records


def test_an_old_support_layer_does_not_stay_beside_a_new_map(tmp_path, model, layers):
    tb.save({tmp_path / "a.tif": ml.predict(model=model, predictors=layers).map})
    tb.save({tmp_path / "a.tif": ml.predict(model=model, predictors=layers, support="none").map})
    assert [file.name for file in tmp_path.iterdir()] == ["a.tif"]


def test_a_given_rule_replaces_the_models(model, plots, layers):
    rule = ml.aoa(training=plots[["soil", "rain", "height"]][:50], distance="mahalanobis").rule

    found = filled(ml.predict(model=model, predictors=layers, rule=rule).di)

    assert_array_equal(found, filled(ml.aoa(rule=rule, predictors=layers).di))
    with pytest.raises(tb.ToolboxError, match="the rule is for the predictors rain"):
        ml.predict(
            model=model,
            predictors=layers,
            rule=ml.aoa(training=plots[["rain"]].drop_duplicates()).rule,
        )


@pytest.mark.parametrize("method", METHODS)
def test_text_categories_match_a_layer_with_category_names(tmp_path, method):
    rng = np.random.default_rng(0)
    legend = {int(code): Category(f"unit {i}") for i, code in enumerate(rng.permutation(20) + 1)}
    codes = rng.integers(1, 21, (30, 40))
    words = [legend[code].name for code in codes.ravel()]
    table = pd.DataFrame({"unit": words, "target": ["low" if c % 3 else "high" for c in codes.ravel()]})
    tb.save(
        {tmp_path / "unit.tif": replace(tb.read_map(codes.astype("uint8")), name="unit", categories=legend)}
    )
    model = ml.fit(table=table, method=method).model

    found = ml.predict(model=model, predictors=tmp_path / "unit.tif", support="none").map

    assert [found.categories[code].name for code in found.read().ravel()] == table.target.tolist()
    with pytest.raises(tb.ToolboxError, match='"unit" was text in training'):
        ml.predict(model=model, predictors={"unit": codes})


@pytest.mark.parametrize(
    "classes", [(-1, 1), (0, 255), (7, 70_000), (2**40, 2**40 + 1), (0.5, 1.5), (False, True)]
)
def test_any_class_codes_survive_a_geotiff(tmp_path, layers, classes):
    plots = plots_of(layers, "two")
    model = ml.fit(table=plots.assign(target=np.array(classes)[plots.target // 2]), task="classes").model

    tb.save({tmp_path / "a.tif": ml.predict(model=model, predictors=layers).map, tmp_path / "a.model": model})

    assert repr(tb.read_model(tmp_path / "a.model").classes) == repr(classes)
    expected = ml.predict(model=model, table=rows_of(layers)).table.prediction
    assert set(expected) == set(classes)
    assert_array_equal(tb.read_map(tmp_path / "a.tif").read().compressed(), expected)


def test_names_match_despite_case_and_spaces(model, layers):
    loose = {f" {name.upper()}": layer for name, layer in layers.items()}
    assert_array_equal(*(filled(ml.predict(model=model, predictors=x).map) for x in (layers, loose)))


def test_all_missing_predictors_are_named(model, layers):
    with pytest.raises(
        tb.ToolboxError, match=r'lacks the predictors "height", "soil".*"height_m" to "height"'
    ):
        ml.predict(model=model, predictors={"height_m": layers["height"], "rain": layers["rain"]})


def test_a_scenario_that_lacks_nine_of_sixteen_layers_lists_all_nine(layers):
    many = {f"bio{i}": layers["rain"] + i for i in range(16)}
    model = ml.fit(predictors=many, target=layers["height"], n_estimators=1).model
    with pytest.raises(tb.ToolboxError) as caught:
        ml.predict(model=model, predictors=dict(list(many.items())[:7]))
    assert all(f'"bio{i}"' in str(caught.value) for i in range(7, 16))


def test_different_gaps_give_their_union_with_the_reason(model, layers):
    layers["rain"][:5], layers["height"][:, :5] = np.nan, np.nan
    result = ml.predict(model=model, predictors=layers)
    assert_array_equal(result.map.read().mask, np.isnan(layers["rain"] + layers["height"]))
    assert_array_equal(filled(result.reason) == 1, result.map.read().mask)


def test_other_units_are_refused(layers):
    def in_units(units):
        return [replace(tb.read_map(layers["height"]), name="height", units=units)]

    model = ml.fit(predictors=in_units("m"), target=layers["rain"], n_estimators=1).model
    with pytest.raises(tb.ToolboxError, match='"height" was in m in training, but this layer is in ft'):
        ml.predict(model=model, predictors=in_units("ft"))


def test_mistakes_are_named(model, plots, layers):
    for arguments, message in [
        ({}, 'needs the input "predictors" or "table"'),
        ({"table": plots, "predictors": layers}, "not both"),
        ({"table": plots.assign(rain="wet")}, '"rain" was numbers in training.*"wet"'),
        ({"table": plots, "cells": layers["rain"]}, '"cells" masks a stack'),
        ({"predictors": layers, "cells": np.ones((70, 45))}, "differ in size"),
        ({"predictors": plots}, 'input "predictors": it needs a stack, not a table'),
        ({"predictors": np.ones((3, 4, 5))}, "matched by name"),
        ({"predictors": layers, "support": "hide"}, "'flag', 'mask' or 'none'"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            ml.predict(model=model, **arguments)
    with pytest.raises(tb.ToolboxError, match="Pick one of them: model, importance"):
        ml.predict(model=ml.fit(table=plots, n_estimators=1), table=plots)
