"""What ml shows of itself, and the facts that models and folds keep."""

import json
import pkgutil
from dataclasses import replace
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pytest
from helpers import placed, plots_of
from sklearn.model_selection import KFold

import toolbox as tb
from toolbox.tools import cv, ml, report, sample
from toolbox.tools.ml.files.model_file import write_model


@pytest.fixture
def sampled(layers):
    return sample.cells(
        stack=placed(layers), target=placed({"y": layers["rain"] + layers["height"]})["y"], n=60
    )


def test_each_top_level_module_is_a_tool_and_completion_shows_only_exports():
    modules = {module.name for module in pkgutil.iter_modules(ml.__path__) if not module.ispkg}

    assert all(callable(getattr(ml, name)) for name in modules)
    assert modules <= set(dir(ml)) == set(ml.__all__)


def test_saving_fits_the_folds_and_the_writer_does_not(plots, tmp_path):
    model = ml.fit(table=plots, n_estimators=2, cv=KFold(2)).model

    with pytest.raises(ValueError, match="fit_folds"):
        write_model(model, tmp_path / "a.model")
    assert not model.has_fitted_folds

    tb.save({tmp_path / "a.model": model, tmp_path / "folder": tb.values.Folder({"b.model": replace(model)})})
    assert tb.read_model(tmp_path / "a.model").has_fitted_folds
    assert (tmp_path / "a.model").read_bytes() == (tmp_path / "folder/b.model").read_bytes()


def test_a_calibrated_model_has_the_rule_of_the_model_that_it_came_from(layers):
    model = ml.fit(table=plots_of(layers, "two"), n_estimators=2).model

    once = ml.calibrate(model=model, prevalence=0.2, method="prior")
    twice = ml.calibrate(model=once, prevalence=0.3, method="prior")

    assert twice.uncalibrated is model
    assert twice.rule is once.rule is model.rule
    assert model.calibration is None


def test_a_split_and_a_fit_use_the_same_records_where_a_coordinate_is_missing(plots):
    x = np.r_[np.nan, np.arange(1.0, len(plots))]
    table = gpd.GeoDataFrame(plots.assign(east=x), geometry=gpd.points_from_xy(x, 2 * x + 5), crs=32633)

    fitted = ml.fit(table=table, n_estimators=1, cv=cv.random(k=3))
    split = cv.split(table=table, column="target", cv=cv.random(k=3))

    assert split.table["fold"].tolist() == fitted.heldout["fold"].tolist()


@pytest.mark.parametrize("buffer", [0, 30])
def test_folds_keep_in_a_file_that_the_map_shaped_them(layers, sampled, tmp_path, buffer):
    scheme = cv.knndm(domain=placed(layers), k=3, buffer=buffer)
    model = ml.fit(table=sampled, column="y", n_estimators=1, cv=scheme).model
    tb.save({tmp_path / "a.model": model, tmp_path / "new.json": model.rule})

    # A rule that was saved before the field existed says it only in its description.
    content = json.loads((tmp_path / "new.json").read_bytes())
    del content["training_folds"]["is_shaped_by_map"]
    (tmp_path / "old.json").write_text(json.dumps(content))

    with ZipFile(tmp_path / "a.model") as archive:
        assert json.loads(archive.read("model.json"))["members"][0]["folds"]["is_shaped_by_map"]
    assert tb.read_model(tmp_path / "a.model").folds.is_shaped_by_map
    assert ml.aoa(rule=tmp_path / "old.json").rule.measure.folds.is_shaped_by_map


def test_the_name_of_a_fold_column_does_not_say_that_the_map_shaped_it(sampled):
    table = sampled.assign(kNNDM=np.arange(len(sampled)) % 3)

    model = ml.fit(table=table, column="y", n_estimators=1, cv=cv.column(column="kNNDM")).model

    assert not model.rule.measure.folds.is_shaped_by_map


@pytest.mark.parametrize("tool", [ml.area, sample.suggest, report.applicability])
def test_all_tools_take_a_landscape_only_for_a_model_of_expansion(layers, tool):
    drivers, cover = placed(layers), placed({"cover": (layers["rain"] > 0.5).astype("uint8")})["cover"]
    presence = ml.potential(landscape=cover, drivers=drivers, classes=1, sample=100, n_estimators=1).model

    with pytest.raises(tb.ToolboxError, match="only to a model of expansion"):
        tool(model=presence, predictors=drivers, landscape=cover)
