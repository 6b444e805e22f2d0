"""A cell gets the worst state of the cells that it came from, through every tool and file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine
from helpers import UTM, filled, patchy, shapes_of, write_band, write_raster
from numpy.testing import assert_array_equal
from scipy import ndimage

import toolbox as tb
from toolbox.tools import ml, raster, stack

pytestmark = pytest.mark.usefixtures("here")
ORIGIN = {"transform": Affine(30, 0, 450_000, 0, -30, 4_500_000)}


def states_of(value):
    """As they are saved, with 0 for none."""
    tb.save({"out.tif": value})
    with rasterio.open("out.support.tif") as file:
        return file.read(masked=True).filled(0)


def prediction(name="carbon", seed=0, side=60, **place):
    """A pair of files, as ml.predict would save them. Gives the map and its states."""
    rng = np.random.default_rng(seed)
    states = np.digitize(patchy(rng, side, 1.5), [-9, 1, 1.7]).astype("uint8")
    states[rng.random(states.shape) < 0.03] = 0
    write_band(f"{name}.tif", np.where(states, rng.random(states.shape), np.nan), **ORIGIN | place)
    write_band(
        f"{name}.support.tif", np.where(states, states, 255).astype("uint8"), nodata=255, **ORIGIN | place
    )
    return tb.read_map(f"{name}.tif"), states


def disk(cells):
    return np.hypot(*np.mgrid[-cells : cells + 1, -cells : cells + 1]) <= cells


def test_cell_by_cell():
    (a, first), (b, second) = prediction("a"), prediction("b", 1)
    both = np.maximum(first, second) * (first * second > 0)

    assert_array_equal(states_of(raster.calc(layers=[a, b], expression="a - b"))[0], both)
    assert_array_equal(states_of(stack.reduce(stack=[a, b]))[0], both)
    assert_array_equal(states_of(raster.calc(layers=[a, b], expression="b > 0.5"))[0], second)
    assert_array_equal(
        states_of(raster.reclassify(map=a, ranges=[[0, 0.5, 1]], other="nodata"))[0],
        first * (filled(a) < 0.5),
    )
    assert_array_equal(states_of(stack.of(layers=[a, np.ones((60, 60)), b])), [first, second])
    assert raster.calc(layers=[a, np.ones((60, 60))], expression="map").support is None


def test_clip():
    layer, states = prediction()
    triangle = shapely.Polygon([(450_300, 4_499_700), (451_200, 4_499_700), (450_300, 4_498_500)])
    clipped = raster.clip(stack=layer, polygons=shapes_of([triangle], UTM["crs"]))
    assert_array_equal(states_of(clipped), states[10:50, 10:40] * ~clipped.read().mask)


@pytest.mark.parametrize("statistic", ["mean", "min", "count"])
def test_focal(statistic):
    layer, states = prediction()
    expected = ndimage.maximum_filter(states, footprint=disk(3), mode="constant") * (states > 0)
    assert_array_equal(states_of(raster.focal(map=layer, radius=90, statistic=statistic))[0], expected)


def test_terrain_and_distance():
    layer, states = prediction()
    assert_array_equal(
        states_of(raster.terrain(map=layer)),
        [ndimage.maximum_filter(states, 3, mode="constant") * (states > 0)],
    )

    distance = raster.distance(map=raster.calc(layers=layer, expression="carbon > 0.97"))
    metres = filled(distance)
    within = sum(ndimage.distance_transform_edt(states < state, 30) <= metres + 1e-6 for state in (2, 3))
    assert_array_equal(states_of(distance)[0], (1 + within) * (states > 0))


@pytest.mark.parametrize("method", ["auto", "min", "sum"])
def test_align_onto_coarser_cells(method):
    layer, states = prediction()
    aligned = raster.align(layers=layer, cell_size=150, method=method)
    assert_array_equal(states_of(aligned)[0], states.reshape(12, 5, 12, 5).max(axis=(1, 3)))


@pytest.mark.parametrize("method", ["nearest", "bilinear", "cubic", "average"])
@pytest.mark.parametrize("target", [{"cell_size": 17}, {"crs": "EPSG:4326"}])
def test_an_aligned_cell_is_outside_exactly_where_an_outside_value_reaches_it(method, target):
    layer, states = prediction()
    changed = write_band("changed.tif", filled(layer) + 1e6 * (states == 3), **ORIGIN)
    aligned, moved = (raster.align(layers=each, method=method, **target) for each in (layer, changed))

    found = states_of(aligned)

    assert_array_equal(found == 3, np.abs(filled(moved) - filled(aligned)) > 1e-3)
    assert_array_equal(found > 0, ~aligned.read().mask)


@pytest.mark.parametrize("overlap", ["first", "last", "mean"])
def test_mosaic(overlap):
    (a, left), (b, right) = (
        prediction("a"),
        prediction("b", 1, transform=Affine(30, 0, 451_200, 0, -30, 4_500_000)),
    )
    left, right = np.pad(left, [(0, 0), (0, 40)]), np.pad(right, [(0, 0), (40, 0)])
    expected = {
        "first": np.where(left, left, right),
        "last": np.where(right, right, left),
        "mean": np.maximum(left, right),
    }
    assert_array_equal(states_of(raster.mosaic(tiles=[a, b], overlap=overlap))[0], expected[overlap])


def test_files_keep_each_layers_support_and_the_rules(model, drivers, layers):
    found = ml.predict(model=model, predictors=drivers)
    tb.save(
        {
            "in/carbon.tif": found.map,
            "in/mixed.tif": stack.of(layers={"rain": layers["rain"], "c": found.map}),
        }
    )

    read = tb.read_stack("in")

    assert read.names == ("carbon", "rain", "c")
    assert read["rain"].support is None
    assert_array_equal(states_of(raster.calc(layers=read, expression="c * 2"))[0], found.support.read())
    original, derived = (
        json.loads(Path(f).read_text()) for f in ("in/carbon.support.json", "out.support.json")
    )
    assert derived["rules"][0]["threshold"] == original["threshold"]
    for state, figures in derived["coverage"]["state"].items():
        assert figures == pytest.approx(original["coverage"]["state"][state])
    assert [axes.get_title() for axes in read["c"].plot().axes] == ["c, predicted", "support"]


def test_probabilities_go_on_sharing_one_layer(plots, drivers):
    model = ml.fit(table=plots.assign(target=plots.target > 2), n_estimators=3).model
    coarse = raster.align(layers=ml.predict(model=model, predictors=drivers).probability, cell_size=60)
    assert len(states_of(coarse)) == 1


def test_masked_cells_stay_outside_and_none_means_none(model, layers):
    layers["height"][:5] += 50
    masked, bare = (
        ml.predict(model=model, predictors=layers, support=policy).map for policy in ("mask", "none")
    )
    tb.save({"masked.tif": masked})

    for layer in (masked, tb.read_map("masked.tif")):
        assert (states_of(raster.calc(layers=layer, expression="target * 2"))[0, :5] == 3).all()
    for layer in (bare, tb.read_map("masked.tif", support="none")):
        assert tb.save({"out.tif": raster.calc(layers=layer, expression="target * 2")}) == [Path("out.tif")]
        assert not Path("out.support.tif").exists()


def test_a_prediction_from_a_prediction_is_no_better_supported():
    layer, states = prediction()
    model = ml.fit(predictors=layer, target=filled(layer) * 2, n_estimators=2).model
    chained, alone = (
        ml.predict(model=model, predictors=p) for p in (layer, tb.read_map(layer, support="none"))
    )

    assert_array_equal(states_of(chained.map)[0], np.maximum(states, alone.support.read().filled(0)))
    assert (chained.reason.read()[states > 1] == 2).all()


def test_a_support_file_that_is_wrong_or_lost_is_named(model, drivers):
    prediction()
    write_band("carbon.support.tif", np.ones((5, 5), "uint8"))
    with pytest.raises(tb.ToolboxError, match='carbon.support.tif: it is not on the grid.*support: "none"'):
        tb.read_map("carbon.tif")
    write_band("carbon.support.tif", np.full((60, 60), 7, "uint8"), **ORIGIN)
    with pytest.raises(tb.ToolboxError, match="other values than the states"):
        states_of(tb.read_map("carbon.tif"))
    tb.save({"p.tif": ml.predict(model=model, predictors=drivers).map})
    with pytest.raises(tb.ToolboxError, match='alone.support.tif is not beside it.*support: "none"'):
        tb.read_map(shutil.copy("p.tif", "alone.tif"))
    with rioxarray.open_rasterio("p.tif") as array:
        with pytest.raises(tb.ToolboxError, match='without its support layer.*support: "none"'):
            tb.read_map(array)
        assert not any(tb.read_map(source, support="none").support for source in (array, "alone.tif"))
    with pytest.raises(tb.ToolboxError, match="p.support.tif is an input"):
        tb.save({"p.support.tif": raster.calc(layers="p.tif", expression="target")})


def test_a_graph_notices_a_changed_support_file():
    _, states = prediction()
    Path("g.yaml").write_text(
        "format: 1\ninputs: {a: {map: carbon.tif}}\n"
        "nodes: {b: {tool: raster.focal, inputs: {map: a}, settings: {radius: 30}}}\noutputs: {b.tif: b}"
    )
    tb.run("g.yaml")
    write_raster("carbon.support.tif", {"support": np.full_like(states, 2)}, **ORIGIN)
    tb.run("g.yaml")
    assert (tb.read_map("results/b.support.tif").read() == 2).all()


def test_a_tif_and_a_tiff_of_one_name_each_have_their_own_support():
    (first, states), (second, others) = prediction(), prediction("other", seed=1)
    tb.save({"q.tif": first})
    tb.save({"q.tiff": second})

    assert_array_equal(tb.read_map("q.tiff").states.read().filled(0), others)
    tb.save({"q.tiff": tb.read_map(second, support="none")})
    assert_array_equal(tb.read_map("q.tif").states.read().filled(0), states)
