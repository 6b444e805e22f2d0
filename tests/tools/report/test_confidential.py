"""What is meant for publishing does not single out a plot."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from helpers import UTM, filled, patchy, placed, shapes_of
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.tools import cv, geostat, ml, raster, report, sample

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


@pytest.fixture(scope="module")
def survey():
    """A stack, 60 plots on it, and their cells."""
    rng = np.random.default_rng(0)
    stack = placed({name: patchy(rng, 100, 6) for name in "abc"})
    cells = rng.choice(100 * 100, 60, replace=False)
    points = shapely.points(*(UTM["transform"] @ (cells % 100 + 0.5, cells // 100 + 0.5)))
    records = sample.points(table=shapes_of(points, UTM["crs"], plot=np.arange(60)), stack=stack)
    return stack, records.assign(y=records.a + rng.normal(size=60)), cells


def saved_report(folder, survey, **settings):
    stack, records, _ = survey
    model = ml.fit(table=records, column="y", id="plot", cv=cv.random(k=20), n_estimators=3).model
    tb.save({folder: report.applicability(model=model, predictors=stack, **settings)})
    return (
        ml.aoa(model=model, predictors=stack),
        filled(tb.read_map(folder / "dissimilarity_index.tif")).ravel(),
        pd.read_csv(folder / "nearest_analogue.csv"),
        json.loads((folder / "applicability_threshold.json").read_text(encoding="utf-8")),
        (folder / "report.html").read_text(encoding="utf-8"),
    )


def test_in_the_report_each_plot_hides_in_a_crowd(tmp_path, survey):
    _, records, cells = survey
    exact, di, rows, content, page = saved_report(tmp_path, survey)

    assert not filled(exact.di).ravel()[cells].any()
    assert 0 < content["di_floor"] < exact.rule.threshold
    assert_allclose(di, filled(exact.di).ravel().clip(content["di_floor"]), rtol=1e-6)
    assert_array_equal(filled(tb.read_map(tmp_path / "domain_of_applicability.tif")), filled(exact.support))
    assert "analogue_distance" not in rows
    crowds = rows.groupby(["di", "distance", "analogue", "analogue_id", "limiting"], dropna=False)
    assert crowds["unit"].transform("size")[cells].min() >= 20 * len(cells)
    assert not set(content["training_di_quantiles"].values()) & set(exact.rule.training_di)
    for name in "abc":
        assert content["scaling"][name]["min"] < records[name].min()
        assert f"{records[name].min():.5g}" not in page
    assert (
        "<td>pooled" in page and "<td>3</td>" not in page.split("Cross-validation</h2>")[1].split("<img")[0]
    )


def test_exact_locations_bring_all_figures_back(tmp_path, survey):
    _, records, cells = survey
    exact, di, rows, content, _ = saved_report(tmp_path, survey, locations="exact")

    assert set(np.flatnonzero(di == 0)) == set(rows.unit[rows.analogue_distance == 0]) == set(cells)
    assert_array_equal(rows.analogue, filled(exact.analogue).ravel())
    assert content["scaling"]["a"]["min"] == records.a.min()


def test_the_limits_beside_a_prediction_are_no_plots_values(tmp_path, survey):
    stack, records, _ = survey
    predicted = ml.predict(
        model=ml.fit(table=records, column="y", n_estimators=3).model, predictors=stack
    ).map
    maps = {
        "predicted": predicted,
        "derived": raster.calc(layers=predicted, expression="y * 2"),
        "interpolated": geostat.interpolate(table=records, column="y", reference=stack, method="idw").map,
    }
    tb.save({tmp_path / f"{name}.tif": each for name, each in maps.items()})

    values = records.assign(x=records.geometry.x, y=records.geometry.y)
    for name, made in maps.items():
        content = json.loads((tmp_path / f"{name}.support.json").read_text(encoding="utf-8"))
        for column, limits in content.get("rules", [content])[0]["scaling"].items():
            low, high = values[column].min(), values[column].max()
            assert (
                0 < min(gaps := (low - limits["min"], limits["max"] - high)) <= max(gaps) < (high - low) / 8
            )
        assert_array_equal(filled(tb.read_map(tmp_path / f"{name}.tif").states), filled(made.states))


def test_no_figure_gives_away_a_value_or_a_count_of_few_records(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        "burnt": np.r_[17, np.zeros(39)],
        "rain": np.full(40, 812.3456),
        "height": np.r_[100, 200, rng.integers(110, 190, 38)],
        "soil": np.r_[9, np.arange(39) % 2],
    }
    model = ml.fit(
        table=pd.DataFrame(columns).assign(target=rng.random(40)), categorical=["soil"], n_estimators=3
    )
    layers = {name: values.reshape(5, 8) for name, values in columns.items()}
    tb.save({tmp_path / "a.tif": ml.predict(model=model.model, predictors=layers).map})

    scaling = json.loads((tmp_path / "a.support.json").read_text(encoding="utf-8"))["scaling"]
    assert scaling["burnt"] == {"mean": 0, "sd": 3, "min": 0, "max": 18}
    assert scaling["rain"] == {"mean": 800, "sd": 0, "min": 750, "max": 850}
    assert (scaling["height"]["min"], scaling["height"]["max"]) == (90, 210)
    assert scaling["soil"] == {"levels": ["0", "1", "9"]}


def test_small_counts_of_classes_are_not_shown(survey):
    stack, records, _ = survey
    kinds = np.r_[["rare"], np.where(records.a[1:] > 0, "wet", "dry")]
    model = ml.fit(table=records.assign(y=kinds), column="y", cv=cv.blocks(size=900), n_estimators=3).model
    page = report.applicability(model=model, predictors=stack)["report.html"]
    counts = page.split("Observed classes against")[1].split("</table>")[0]
    assert "under 5" in counts and "<td>1</td>" not in counts


def test_it_warns_where_the_states_alone_show_the_plots(survey):
    stack, records, _ = survey
    twice = pd.concat([records, records], ignore_index=True)
    model = ml.fit(table=twice, column="y", n_estimators=3).model
    with pytest.warns(tb.ToolboxWarning, match="states themselves may show the plots"):
        report.applicability(model=model, predictors=stack)


def test_directions_are_those_on_the_ground_also_on_a_rotated_grid(model, layers):
    layers["rain"][:10, :20] += 9
    turned = placed(layers, transform=UTM["transform"] @ Affine.rotation(180.5))
    assert "lie in the south-east" in report.applicability(model=model, predictors=turned)["report.html"]
