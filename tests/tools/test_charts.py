"""A chart shows its table as it is now."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.cache.packing import pack, unpack
from toolbox.registry import find_kind_holding
from toolbox.tools import cv, geostat, ml, sample
from toolbox.values.table.charts import chart_of

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

SHOWN = {
    "importance": "a", "scores": "rmse", "heldout": "prediction", "partial": "value", "by_di": "rmse",
    "by_state": "rmse", "distances": "distance", "summary": "median", "empirical": "semivariance",
    "fits": "sill", "suggested": "total_area", "tuned": "rmse", "selected": "rmse", "compared": "rmse",
    "area": "expected_area", "folds": "fold",
}  # fmt: skip


@pytest.fixture(scope="module")
def tables(clustered):
    stack, records = clustered
    folds = cv.random(k=4)
    given = {"table": records, "column": "y", "cv": folds, "n_estimators": 3}
    fitted, variogram = ml.fit(**given), geostat.variogram(table=records, column="y")
    classes = ml.fit(**given | {"table": records.assign(y=records.y > 0)}).model
    profile, near = ml.error_profile(model=fitted.model), cv.distances(table=records, domain=stack, cv=folds)
    return {
        "importance": ml.importance(model=fitted.model).importance,
        "scores": fitted.scores,
        "heldout": fitted.heldout,
        "partial": ml.partial(model=fitted.model, predictor="a"),
        "by_di": profile.by_di,
        "by_state": profile.by_state,
        "distances": near.distances,
        "summary": near.summary,
        "empirical": variogram.empirical,
        "fits": variogram.fits,
        "suggested": sample.suggest(model=fitted.model, predictors=stack, n=3),
        "tuned": ml.tune(**given, grid={"max_depth": [2, None]}).trials,
        "selected": ml.select(**given, order="importance").trials,
        "compared": ml.compare(models=[fitted.model], baselines=["mean"]).scores,
        "area": ml.area(model=classes, predictors=stack, representative=True),
        "folds": cv.split(table=records, cv=folds).table,
    }


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def bars(table):
    axes = tb.plot(table).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    return dict(zip(names, (bar.get_width() for bar in axes.patches), strict=True))


@pytest.mark.parametrize("name", SHOWN)
def test_every_chart_follows_its_table_through_edits_the_cache_and_files(tmp_path, tables, name):
    table, column = tables[name], SHOWN[name]
    before, kind = chart_of(table).model_dump_json(), find_kind_holding(table)

    assert chart_of(table.assign(**{column: table[column] * 2})).model_dump_json() != before
    assert chart_of(kind.unpack(unpack(pack(kind.pack(table))))).model_dump_json() == before
    assert not any(f"{value:.9f}"[:8] in json.dumps(table.attrs) for value in table[column] if value % 1)
    with pytest.raises(tb.ToolboxError, match="chart needs"):
        tb.plot(table.assign(other="text")[["other"]])
    with pytest.raises(tb.ToolboxError, match="rows"):
        tb.plot(table[:0])
    files = tb.save({tmp_path / f"t.{ending}": table for ending in ("csv", "xlsx", "parquet")})
    first, *others = ([s.y for s in chart_of(tb.read_table(file)).panels[0].series] for file in files)
    for found in others:
        assert_allclose(np.concatenate(found), np.concatenate(first))


def test_bars_are_the_columns_as_they_are_named_now(tables):
    table = tables["importance"]
    edited = table.drop(columns="b").rename(columns={"a": "rain"}) * 100
    assert bars(edited) == edited.iloc[0].to_dict()
    assert "SD" in tb.plot(table[["a", "c"]]).axes[0].get_xlabel()
    assert "SD" not in tb.plot(table * 100).axes[0].get_xlabel()


def test_a_line_has_the_rows_that_are_left_and_a_rug_only_in_its_own_units(tables):
    kept = tables["partial"].query("a > 0")
    axes = tb.plot(kept.sort_values("value")).axes[0]
    assert_allclose(axes.lines[0].get_xydata(), kept[["a", "value"]])
    assert axes.collections and not tb.plot(kept.assign(a=kept.a * 1000)).axes[0].collections
    with pytest.raises(tb.ToolboxError, match='needs the column "value"'):
        tb.plot(kept.rename(columns={"value": "mean"}))


def test_areas_are_summed_over_the_rows_that_are_left(tables):
    kept = tables["area"].query("support != 'outside' and `class`")
    assert bars(kept)["all"] == pytest.approx(kept.expected_area.sum() / 1e4)


def test_a_chart_that_shows_a_part_says_so(tables, clustered):
    def notes(table):
        figure = tb.plot(table)
        return [text.get_text() for text in (*figure.texts, *figure.axes[0].texts)]

    wide = tables["importance"].assign(**{f"x{i}": i for i in range(40)})
    many = tables["heldout"].sample(5000, replace=True, random_state=0)
    folds = cv.split(table=clustered[1], cv=cv.random(k=25)).table

    assert notes(tables["importance"]) == notes(tables["heldout"]) == []
    assert notes(wide) == [f"Shown: the highest 30 of {wide.shape[1]} bars."]
    assert notes(many) == [f"Shown: {len(tb.plot(many).axes[0].lines[0].get_xdata()):,} of 5,000 records."]
    assert notes(tables["importance"].iloc[[0] * 13].reset_index(drop=True)) == [
        "Shown: the first 12 of 13 panels."
    ]
    assert notes(folds)[0].startswith("Shown: 20 of 25 folds, and ")


def test_a_chart_is_drawn_on_the_users_axes(tables):
    figure, (_, right) = pyplot.subplots(1, 2)
    assert tb.plot(tables["partial"], ax=right) is figure
    assert_allclose(right.lines[0].get_xydata(), tables["partial"][["a", "value"]])


def test_a_new_process_draws_a_saved_table_and_no_file_holds_the_training_values(tmp_path, tables):
    tb.save({tmp_path / "t.gpkg": tables["folds"]})
    code = "import toolbox as tb; tb.save({'t.png': tb.read_table('t.gpkg')})"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    tables["partial"].to_parquet(tmp_path / "own.parquet")
    assert (tmp_path / "t.png").exists() and "rug" not in str(pd.read_parquet(tmp_path / "own.parquet").attrs)
