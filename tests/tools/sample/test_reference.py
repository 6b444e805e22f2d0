"""Reference samples: their size, and a design that survives labelling."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from helpers import lonlat, placed
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.tools import ml, sample
from toolbox.values import Category

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning", "ignore::UserWarning")

SIZES = {"loss": 2000, "gain": 1500, "forest": 32_000, "open": 64_500}  # the shares of Olofsson et al. 2014


@pytest.fixture(scope="module")
def strata():
    cells = np.random.default_rng(0).permutation(np.repeat(np.arange(4), list(SIZES.values())))
    layer = placed({"change": cells.reshape(250, 400)})["change"]
    return replace(layer, categories=dict(enumerate(map(Category, SIZES))))


def count(table):
    return table.stratum.value_counts()[list(SIZES)].tolist()


def test_the_minimum_is_taken_from_the_large_strata(strata):
    table = sample.cells(strata=strata, n=640, minimum=120)

    assert count(table) == [120, 120, 133, 267] and table.point.tolist() == list(range(1, 641))
    assert table.geometry.is_unique and not table.geometry.y.is_monotonic_decreasing
    assert (sample.points(table=table, stack=strata).change == table.stratum).all()
    assert (table.stratum_area == 900 * table.stratum.map(SIZES)).all()
    assert count(sample.cells(strata=strata, n=1000)) == [50, 50, 298, 602]
    assert count(sample.cells(strata=strata, n=8000, design="balanced")) == [2000, 1500, 2250, 2250]


@pytest.mark.parametrize("design", ["stratified", "balanced"])
def test_the_size_gives_the_wanted_standard_error(strata, design):
    accuracy = dict(zip(SIZES, [0.7, 0.6, 0.9, 0.95], strict=True))
    given = {"strata": strata, "standard_error": 0.01, "expected_accuracy": accuracy, "design": design}

    table, raised = sample.cells(**given, minimum=2), sample.cells(**given, minimum=75)

    shares, right = np.array(list(SIZES.values())) / 1e5, np.array(list(accuracy.values()))
    assert np.sqrt(np.sum(shares**2 * right * (1 - right) / count(table))) == pytest.approx(0.01, rel=2e-3)
    assert design == "balanced" or len(table) == 641  # as in the paper
    assert count(raised) == np.maximum(count(table), 75).tolist()


@pytest.mark.parametrize(
    ("match", "given"),
    [
        ("need 400 points", {"n": 300, "minimum": 100}),
        ("Remove one", {"n": 300, "standard_error": 0.01}),
        ("only with the setting standard_error", {"expected_accuracy": 0.8}),
        ("lacks the strata gain, forest, open", {"standard_error": 0.01, "expected_accuracy": {"loss": 0.8}}),
        ("stratified or balanced", {"design": "systematic"}),
        ('give the input "stack"', {"strata": None}),
    ],
)
def test_settings_that_cannot_be_met_are_refused(strata, match, given):
    with pytest.raises(tb.ToolboxError, match=match):
        sample.cells(**{"strata": strata} | given)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "gpkg", "shp", "in place"])
def test_the_design_survives_labelling_in_another_program(tmp_path, strata, ending):
    drawn, other = sample.cells(strata=strata, n=200, design="balanced"), strata == "open"
    labels = np.random.default_rng(1).integers(0, 2, 200)
    expected = ml.assess(map=other, table=drawn.assign(seen=labels), column="seen", strata=strata).areas

    is_layer = ending in ("gpkg", "shp")
    (path,) = tb.save({tmp_path / f"drawn.{'gpkg' if is_layer else 'csv'}": drawn})
    rows = (gpd.read_file if is_layer else pd.read_csv)(path).assign(seen=labels).sort_values("stratum")
    rows.attrs, path = {}, path if ending == "in place" else tmp_path / f"labelled.{ending}"
    if is_layer:
        rows.to_crs(4326).to_file(path)
    else:
        (rows.to_excel if ending == "xlsx" else rows.to_csv)(path, index=False)
    table = tb.read_table(path, x="x", y="y", crs=32618) if ending in ("csv", "xlsx") else path

    assert_allclose(ml.assess(map=other, table=table, column="seen").areas.iloc[:, 1:], expected.iloc[:, 1:])


def test_points_that_were_added_after_the_draw_are_refused(strata):
    drawn = sample.cells(strata=strata, n=100).assign(seen="open")
    drawn.loc[7, "stratum"] = None
    with pytest.raises(tb.ToolboxError, match=r"none of its strata for 1 record \(rows 7"):
        ml.assess(map=strata, table=drawn, column="seen")


def test_a_sample_of_every_cell_on_lon_lat_gives_the_true_areas():
    rows = np.indices((16, 10))[0]
    layers = placed({"mapped": rows % 2, "seen": (rows < 6) * 1}, **lonlat(0, 80, 5))
    table = sample.cells(strata=layers["mapped"], target=layers["seen"], n=160)

    areas = ml.assess(map=layers["mapped"], table=table, column="seen").areas

    south = np.sin(np.radians(50)) / np.sin(np.radians(80))
    assert_allclose(areas.area / areas.area.sum(), [south, 1 - south], atol=0.002)
