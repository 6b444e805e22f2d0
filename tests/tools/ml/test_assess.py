"""Accuracy and area from a reference sample."""

from dataclasses import replace
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
from affine import Affine
from helpers import lonlat, patchy, peak_megabytes, placed, shared
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.tools import ml, sample
from toolbox.values import Category
from toolbox.values.table.charts import chart_of

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

NAMES = {1: "forest", 2: "grass", 3: "water"}


def map_of(cells, names=None, name="cover", **grid):
    layer = placed({name: cells}, **grid)[name]
    return replace(layer, categories={code: Category(text) for code, text in (names or {}).items()})


def points_in(layer, cells, **columns):
    x, y = layer.grid.coordinates(*np.add(np.divmod(cells, layer.grid.width), 0.5))
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(x, y), crs=layer.grid.wkt)


def cells_of(layer, points):
    rows, columns = layer.grid.positions(points.geometry.x, points.geometry.y)
    return rows.astype(int) * layer.grid.width + columns.astype(int)


def measure(found, name):
    return found.accuracy.query("measure == @name and support == 'all'")


def notes_of(found):
    return " ".join(found.notes)


@pytest.fixture(scope="module")
def world():
    """The true classes, and two maps of them. Both are worse in the north."""
    rng = np.random.default_rng(0)
    truth = np.digitize(patchy(rng, 200, 4), [0, 0.9]) + 1
    error = np.linspace(0.7, 0.15, 200)[:, None]
    return truth, *(
        np.where(rng.random(truth.shape) < error, rng.integers(1, 4, truth.shape), truth) for _ in "ab"
    )


@pytest.fixture
def job(world):
    truth, mapped, _ = world
    layer, cells = map_of(mapped, NAMES), np.random.default_rng(1).choice(truth.size, 300, replace=False)
    return layer, points_in(layer, cells, code=truth.take(cells), name=[NAMES[c] for c in truth.take(cells)])


def test_the_worked_example_of_olofsson_in_bounded_memory():
    sizes = np.array([200_000, 150_000, 3_200_000, 6_450_000])
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    layer = map_of(np.repeat(np.arange(1, 5, dtype="uint8"), sizes).reshape(4000, 2500))
    ends = zip(np.cumsum(sizes), sizes, counts.sum(axis=1), strict=True)
    cells = np.concatenate([np.linspace(end - size, end - 1, n).astype(int) for end, size, n in ends])
    points = points_in(layer, cells, truth=np.repeat(np.tile([1, 2, 3, 4], 4), counts.ravel()))
    ml.assess(map=map_of(np.ones((2, 2500), "uint8")), table=points, column="truth")  # loads the libraries

    with peak_megabytes() as peak:
        found = ml.assess(map=layer, table=points, column="truth")

    areas = found.areas.set_index("class") / 1e4
    assert list(found.areas) == ["class", "mapped_area", "area", "se", "lower", "upper"]
    assert areas.index.tolist() == [1, 2, 3, 4] and peak() < 80
    assert_allclose(areas.mapped_area, sizes * 0.09)
    assert_allclose(areas.area, [21_158, 11_686, 285_770, 581_386], atol=0.5)
    assert_allclose(areas.upper - areas.area, [6_158, 3_756, 15_510, 16_282], atol=1)
    assert_allclose(areas.area - areas.lower, areas.upper - areas.area)
    shares = counts / counts.sum(axis=1, keepdims=True) * sizes[:, None] / sizes.sum()
    assert_allclose(found.matrix.filter(like="count_"), counts)
    assert_allclose(found.matrix.filter(like="share_"), shares)
    users = np.diag(counts) / counts.sum(axis=1)
    assert_allclose(measure(found, "users").estimate, users)
    assert_allclose(measure(found, "users").se, np.sqrt(users * (1 - users) / (counts.sum(axis=1) - 1)))
    assert_allclose(measure(found, "producers").estimate, np.diag(shares) / shares.sum(axis=0))
    assert_allclose(measure(found, "overall").estimate, np.trace(shares))


def test_other_strata_give_the_figures_of_the_r_package_survey():
    """The figures are of svymean and svyratio, with svydesign(~1, strata = ~stratum, weights = ~weight)."""
    at = np.arange(1000)
    strata = np.digitize(at, [400, 700, 900])
    mapped = np.where(at % 7 < 5, strata % 3, at % 3)
    cells = np.concatenate([np.flatnonzero(strata == each)[:20] for each in range(4)])
    layer = map_of(mapped.reshape(25, 40))
    points = points_in(layer, cells, truth=np.where(at % 11 < 8, mapped, at // 2 % 3)[cells])

    found = ml.assess(map=layer, table=points, column="truth", strata=map_of(strata.reshape(25, 40)))

    areas = [
        [0.445000, 0.315000, 0.240000],
        [0.049404, 0.044233, 0.040782],
    ]  # fmt: skip
    accuracy = [
        [0.805000, 0.815217, 0.790323, 0.804348, 0.842697, 0.777778, 0.770833, 0.828729, 0.784000, 0.787234],
        [0.050092, 0.076886, 0.090096, 0.090702, 0.063445, 0.096322, 0.098334, 0.054473, 0.071244, 0.073180],
    ]  # fmt: skip
    assert_allclose(found.areas[["area", "se"]].T / 900_000, areas, atol=1e-6)
    assert_allclose(found.accuracy[["estimate", "se"]].T, accuracy, atol=1e-6)


@pytest.mark.parametrize("design", ["map", "other strata", "lon/lat by area", "lon/lat by cell"])
def test_intervals_hold_the_truth_as_often_as_they_say(world, design):
    truth, mapped, older = world
    grid, areas, rng = {}, np.full(truth.shape, 900.0), np.random.default_rng(2)
    if design.startswith("lon/lat"):
        grid, edges, geod = lonlat(0, 80, 0.4), np.linspace(80, 0, 201), pyproj.Geod(ellps="WGS84")
        rows = [
            geod.polygon_area_perimeter([0, 0.4, 0.4, 0], [south, south, north, north])[0]
            for north, south in pairwise(edges)
        ]
        areas = np.broadcast_to(np.array(rows)[:, None], truth.shape)
    layer, strata = map_of(mapped, **grid), older if design == "other strata" else mapped
    given = {"strata": map_of(older)} if design == "other strata" else {}
    members = [np.flatnonzero(strata == c) for c in NAMES]
    chances = [None if "cell" in design else areas.take(own) / areas.take(own).sum() for own in members]
    right, of_map, of_truth = (
        np.array([areas[where(c)].sum() for c in NAMES])
        for where in (lambda c: (mapped == c) & (truth == c), lambda c: mapped == c, lambda c: truth == c)
    )
    accuracy = [
        right.sum() / areas.sum(),
        *right / of_map,
        *right / of_truth,
        *2 * right / (of_map + of_truth),
    ]

    held = []
    for _ in range(100):
        cells = np.concatenate([rng.choice(own, 150, p=p) for own, p in zip(members, chances, strict=True)])
        found = ml.assess(map=layer, table=points_in(layer, cells, cover=truth.take(cells)), **given)
        both = pd.concat([found.areas, found.accuracy])
        held.append((both.lower <= [*of_truth, *accuracy]) & (both.upper >= [*of_truth, *accuracy]))

    assert_allclose(found.areas.mapped_area, of_map, rtol=1e-4)
    assert 0.92 <= np.mean(held, axis=0)[:3].mean() <= 0.98
    assert 0.92 <= np.mean(held, axis=0)[3:].mean() <= 0.98


def test_points_drawn_by_cell_count_by_the_area_of_their_cell():
    layer = map_of(np.ones((2, 50), int), crs=4326, transform=Affine(1, 0, 0, 0, -40, 80))
    points = points_in(layer, np.array([0, 1, 50, 51]), cover=[2, 2, 1, 1])
    north = np.diff(np.sin(np.radians([40, 80]))) / np.sin(np.radians(80))

    by_area, by_cell = (ml.assess(map=layer, table=points, drawn_by=by) for by in ("area", "cell"))

    assert by_area.accuracy.estimate[0] == 0.5
    assert by_cell.accuracy.estimate[0] == pytest.approx(1 - north[0], abs=0.003)
    assert "evidence is weak" in notes_of(ml.assess(map=layer, table=points))


def test_names_codes_and_any_crs_give_the_same_figures(job, world):
    layer, points = job
    expected = ml.assess(map=layer, table=points, column="name").areas
    spelt = points.assign(name=" " + points.name.str.upper(), text=points.code.astype(float).astype(str))
    sampled = sample.points(table=points, stack=map_of(world[0], NAMES, "truth"))

    assert expected["class"].tolist() == ["forest", "grass", "water"]
    for map, table, column in [
        (layer, points.to_crs(4326), "code"),
        (layer, spelt, "name"),
        (layer, spelt, "text"),
        (map_of(world[1] * 1.0), points, "code"),
        (map_of(world[1]), sampled, "truth"),
    ]:
        found = ml.assess(map=map, table=table, column=column).areas
        assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:])
    with pytest.raises(tb.ToolboxError, match="none of which is a class.*no names"):
        ml.assess(map=map_of(world[1]), table=points, column="name")


def test_codes_of_another_legend_do_not_pass_for_the_maps(job, world):
    points, shifted = job[1], map_of(world[1] - 1, {code - 1: name for code, name in NAMES.items()})
    with pytest.raises(tb.ToolboxError, match='Set column to "name"'):
        ml.assess(map=shifted, table=points, column="code")
    assert "same codes" in notes_of(ml.assess(map=shifted, table=points.drop(columns="name"), column="code"))


def test_codes_that_share_a_name_are_one_class(job, world):
    merged = map_of(world[1], {1: "land", 2: "land", 3: "water"})
    apart, found = (ml.assess(map=each, table=job[1], column="code").areas for each in (job[0], merged))
    assert found["class"].tolist() == ["land", "water"]
    assert_allclose(found.area, [apart.area[:2].sum(), apart.area[2]])


def test_a_class_that_the_map_lacks_gets_an_area_and_intervals_stay_possible(job):
    layer, points = job
    points.loc[0, "name"] = "forrest"

    found = ml.assess(map=layer, table=points, column="name")

    lacking = found.areas.iloc[-1]
    assert (lacking["class"], lacking.mapped_area, lacking.lower) == ("forrest", 0, 0) and lacking.area > 0
    assert found.areas.area.sum() == pytest.approx(200 * 200 * 900)
    assert np.isnan(measure(found, "users").estimate.iloc[-1])
    assert measure(found, "producers").upper.iloc[-1] == 0
    assert 'meant to be "forest"' in notes_of(found)


def test_a_label_that_is_the_maps_nodata_code_is_an_error_of_the_map(job):
    layer, points = replace(job[0], nodata=0), job[1]
    found = ml.assess(map=layer, table=points.assign(code=points.code % 3, name=None), column="code")
    assert found.accuracy.n[0] == 300 and found.areas["class"][0] == "0"


def test_a_sample_without_an_error_does_not_claim_a_perfect_map(job, world):
    found = ml.assess(map=map_of(world[0]), table=job[1], column="code")
    users = measure(found, "users")
    assert_allclose(users.lower, 0.025 ** (1 / users.n))  # This is Clopper and Pearson's bound.
    assert (users.upper == 1).all() and "no variation" in notes_of(found)


def test_points_off_the_map_or_without_a_label_are_counted_and_left_out(job, world):
    points, cells = job[1], world[1].astype(float)
    cells[:20] = np.nan
    layer = map_of(cells, NAMES)
    kept = points[cells_of(layer, points) >= 20 * 200]
    far, blank = kept[:3].set_geometry(kept[:3].translate(1e5)), kept[:4].assign(name=[None, "", " ", None])

    found = ml.assess(map=layer, table=pd.concat([points, far, blank]), column="name")

    pd.testing.assert_frame_equal(found.areas, ml.assess(map=layer, table=kept, column="name").areas)
    assert found.areas.area.sum() == pytest.approx(180 * 200 * 900)
    for text in ("3 of 307 points lie outside", f"Left out {300 - len(kept)} of", "4 points without a label"):
        assert text in notes_of(found)


@pytest.mark.parametrize("left", [0, 1])
def test_a_stratum_with_under_two_points_is_named(job, world, left):
    layer, points = job
    is_water = world[1].take(cells_of(layer, points)) == 3
    with pytest.raises(tb.ToolboxError, match=f'"water" has {left}'):
        ml.assess(map=layer, table=points[~is_water | (is_water.cumsum() <= left)], column="name")


def test_what_is_no_map_of_classes_or_no_sample_of_points_is_refused(job, world):
    layer, points = job
    squares = points.set_geometry(points.buffer(50))
    for match, given in {
        "whole numbers": {"map": map_of(world[1] / 2)},
        "needs points": {"table": squares},
        "not drawn one by one": {"table": sample.points(table=squares, stack=layer)},
        "names or codes": {"table": points.assign(code=points.code / 2)},
        "no point on the map has a label": {"table": points.assign(code=np.nan)},
        "raster.align": {"strata": map_of(world[2][:50])},
    }.items():
        with pytest.raises(tb.ToolboxError, match=match):
            ml.assess(**{"map": layer, "table": points, "column": "code"} | given)


@pytest.mark.parametrize("port", ["strata", "target"])
def test_a_table_brings_the_strata_that_it_was_drawn_from(world, port):
    truth, layer, older = (map_of(each, NAMES, name) for each, name in zip(world, "tmo", strict=True))
    points = sample.cells(stack=truth, design="balanced", n=300, **{port: older})

    found, told = (ml.assess(map=layer, table=points, column="t", strata=each) for each in (None, older))

    pd.testing.assert_frame_equal(found.accuracy, told.accuracy)
    pd.testing.assert_frame_equal(found.areas, told.areas)
    with pytest.raises(tb.ToolboxError, match="drawn from other strata"):
        ml.assess(map=layer, table=points, column="t", strata=layer)


def test_a_sample_speaks_for_a_part_of_its_area_but_not_for_more(world):
    truth, layer, older = (map_of(each, NAMES, name) for each, name in zip(world, "tmo", strict=True))
    is_north = np.indices(world[0].shape)[0] < 100
    north = map_of(np.where(is_north, world[1], np.nan), NAMES)
    points = sample.cells(stack=truth, strata=older, n=3000)

    found = ml.assess(map=north, table=points, column="t").areas

    assert (abs(found.area - 900 * np.bincount(world[0][is_north])[1:]) < 3 * found.se).all()
    with pytest.raises(tb.ToolboxError, match="at most 50.0% of the map"):
        ml.assess(map=layer, table=sample.cells(stack=truth, strata=north, n=300), column="t")


@pytest.fixture(scope="module")
def learnt(world):
    rng = np.random.default_rng(3)
    bands = placed({"a": world[0] + rng.normal(0, 0.7, (200, 200)), "b": patchy(rng, 200, 9)})
    truth = map_of(world[0], NAMES)
    records = sample.cells(stack=bands, target=truth, n=300)
    model = ml.fit(table=records, column="cover", n_estimators=10).model
    return bands, truth, records, model, ml.predict(model=model, predictors=bands).map


def test_training_records_are_no_reference_sample(learnt):
    _, truth, records, _, predicted = learnt
    with pytest.raises(tb.ToolboxError, match="300 of the 300 points.*training records"):
        ml.assess(map=predicted, table=records, column="cover")
    fresh = sample.cells(strata=predicted, target=truth, n=300)  # It has the seed of the training sample.
    assert np.isin(cells_of(truth, fresh), cells_of(truth, records)).sum() < 12


def test_accuracy_by_support_state_also_of_a_saved_map_and_with_charts(tmp_path, learnt):
    _, truth, _, _, predicted = learnt
    points = sample.cells(strata=predicted, target=truth, n=1500, design="balanced")
    tb.save({tmp_path / "map.tif": predicted})

    found = ml.assess(map=tmp_path / "map.tif", table=points, column="cover")

    states = predicted.states.read().take(cells_of(truth, points))
    by_state = found.accuracy.query("support != 'all'")
    assert by_state.support.tolist() == ["supported", "review", "outside"]
    assert by_state.n.tolist() == np.bincount(states)[1:].tolist()
    for code, estimate in enumerate(by_state.estimate, 1):
        own = points[states == code]
        assert estimate == pytest.approx(np.average(own.stratum == own.cover, weights=own.stratum_area))
    for name, table in found.available.items():
        tb.save({tmp_path / f"{name}.csv": table, tmp_path / f"{name}.png": table})
        first, again = (
            chart_of(each).panels[0].series[0] for each in (table, tb.read_table(tmp_path / f"{name}.csv"))
        )
        assert first.x == again.x and first.y == pytest.approx(again.y)


@pytest.mark.parametrize("way", ["strata", "target", "overwritten"])
def test_scores_are_weighted_by_the_design(learnt, world, way):
    bands, truth, _, model, predicted = learnt
    port, column = "strata" if way == "strata" else "target", "cover" if way == "overwritten" else "seen"
    points = sample.cells(stack=bands, design="balanced", n=600, seed=2, **{port: predicted})
    cells, mapped = cells_of(truth, points), predicted.read()
    points[column] = [NAMES[code] for code in world[0].take(cells)]
    weights = np.bincount(mapped.ravel())[mapped.take(cells)]

    scores = ml.score(model=model, table=points, column=column).scores.iloc[0]

    is_right = mapped.take(cells) == world[0].take(cells)
    assert scores.accuracy == pytest.approx(np.average(is_right, weights=weights))
    assert scores.accuracy != pytest.approx(is_right.mean())
    found = ml.assess(map=predicted, table=points, column=column)
    for name, prefix in {"users": "users_accuracy", "producers": "accuracy", "f1": "f1"}.items():
        assert_allclose(measure(found, name).estimate, [scores[f"{prefix}_{c}"] for c in NAMES.values()])


def test_north_carolina_goes_from_polygons_to_areas_with_intervals():
    folder = shared("real/north-carolina")
    bands = tb.read_stack(sorted(folder.glob("lsat7_*.tif")))
    records = sample.points(table=folder / "landsat96_polygons.shp", stack=bands)
    predicted = ml.predict(
        model=ml.fit(table=records, column="label", n_estimators=10).model, predictors=bands
    )

    found = ml.assess(map=predicted.map, table=folder / "landsat96_points.shp")

    # The points were labelled from strata.tif, so that map has the true areas.
    truth = tb.read_map(folder / "strata.tif").read()[~predicted.map.read().mask].compressed().astype(int)
    order = ["developed", "agriculture", "herbaceous", "shrubland", "forest", "water", "sediment"]
    areas = found.areas.set_index("class").loc[order]
    assert (abs(areas.area - np.bincount(truth)[1:] * 28.5**2) < 3 * areas.se).all()
    with pytest.raises(tb.ToolboxError, match='Set column to "label"'):
        ml.assess(map=predicted.map, table=folder / "landsat96_points.shp", column="id")
