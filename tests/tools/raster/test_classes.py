"""Classes are never averaged, measurements never taken for classes, and tools keep what is known."""

import numpy as np
import pytest
from affine import Affine
from helpers import centres_in, filled, lonlat, patchy, placed, write_band, write_sidecar
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import generic_filter

import toolbox as tb
from toolbox.tools import ml, raster, stack

pytestmark = pytest.mark.usefixtures("here")
RNG = np.random.default_rng(0)
SMOOTH = patchy(RNG, 200, 10)
DOUBTFUL = {
    "few codes": np.int16([11, 41, 82])[np.digitize(SMOOTH, [-0.5, 0.5])],
    "codes as floats": np.float32([1, 2, 3])[np.digitize(SMOOTH, [-0.5, 0.5])],
    "many codes": np.kron(RNG.permutation(400).reshape(20, 20), np.ones((10, 10), "int16")),
    "counts": RNG.poisson(0.6, (200, 200)).astype("int16"),
    "whole degrees": (5 * SMOOTH).round().astype("int32"),
}
PLAIN = {
    "fractions": SMOOTH,
    "heights": (100 * SMOOTH + 900).astype("int16"),
    "enlarged heights": np.kron((100 * SMOOTH[:100, :100]).astype("int16"), np.ones((2, 2), "int16")),
    "an image": RNG.integers(0, 255, (200, 200)).astype("uint8"),
    "one value": np.ones((200, 200), "uint8"),
}


def cover(**more):
    write_sidecar(
        write_band("cover.tif", np.uint8([[1, 2, 2], [7, 3, 1]]), **more),
        "<CategoryNames><Category/><Category>wood</Category><Category>field</Category><Category>wood</Category>"
        "<Category>lake</Category></CategoryNames>",
    )
    return tb.read_map("cover.tif")


def block_means(cells):
    return cells.reshape(40, 5, 40, 5).mean(axis=(1, 3))


def written(cells, **more):
    return write_band("a.tif", cells, transform=Affine(30, 0, 450_000, 0, -30, 4_500_000), **more)


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_could_be_either_is_asked_about(name):
    cells = DOUBTFUL[name]
    path = written(cells)
    for call in (lambda: raster.align(layers=path, cell_size=150), lambda: raster.focal(map=path, radius=60)):
        with pytest.raises(tb.ToolboxError, match='"a" holds whole numbers.*categorical'):
            call()

    for values in (
        raster.align(layers=path, cell_size=150, categorical=False),
        raster.align(layers=path, cell_size=150, method="average"),
        raster.align(layers=tb.read_map(path, categorical=False), cell_size=150),
    ):
        assert_allclose(filled(values)[0], block_means(cells), atol=1e-6)
    classes = raster.align(layers=tb.read_map(path, categorical=True), cell_size=70)
    assert np.isin(classes.read().compressed(), cells).all()
    inner = raster.clip(stack=path, bounds=[450_300, 4_497_000, 453_000, 4_499_700])
    assert_array_equal(raster.align(layers=path, reference=inner).read()[0], cells[10:100, 10:100])


@pytest.mark.parametrize("name", [*PLAIN, "with units"])
def test_what_is_plainly_measured_is_not(name):
    cells = PLAIN.get(name, DOUBTFUL["whole degrees"])
    path = written(cells, units=None if name in PLAIN else "degC")
    assert_allclose(filled(raster.align(layers=path, cell_size=150))[0], block_means(cells), atol=1e-6)


def test_a_few_codes_in_a_large_empty_map_are_found():
    cells = np.zeros((3000, 3000), "uint8")
    cells[2000:2020, 1500:1520] = np.tile([5, 9], (20, 10))
    with pytest.raises(tb.ToolboxError, match="categorical"):
        raster.align(layers=written(cells, nodata=0), cell_size=100)


def test_no_tool_averages_codes():
    layer = cover()
    for call in (
        lambda: raster.focal(map=layer, radius=60),
        lambda: raster.focal(map=layer, radius=60, statistic="sum"),
        lambda: stack.reduce(stack={"a": layer, "b": layer}),
        lambda: raster.mosaic(tiles=[layer, layer], overlap="mean"),
        lambda: raster.terrain(map=layer),
        lambda: stack.reduce(stack=dict.fromkeys("ab", DOUBTFUL["few codes"])),
        lambda: raster.zonal(stack=written(DOUBTFUL["few codes"]), depth=0),
    ):
        with pytest.raises(tb.ToolboxError, match="classes"):
            call()
    share = raster.focal(map=raster.calc(layers=layer, expression="cover == 2"), radius=30)
    assert share.read()[0, 1] == 0.5


def test_every_code_keeps_its_area_in_zonal():
    table = raster.zonal(stack=cover(), zones=np.array([[1, 1, 2], [1, 2, 2]]))
    areas = {name: column.tolist() for name, column in (table.filter(like="cover") / 900).items()}
    assert areas == {
        "cover_wood_area": [1, 2],
        "cover_field_area": [1, 1],
        "cover_lake_area": [0, 0],
        "cover_7_area": [1, 0],
    }


@pytest.mark.parametrize("radius", [30, 100])
@pytest.mark.parametrize("count", [3, 400])
def test_the_majority_equals_a_count_in_each_disk(radius, count):
    rng = np.random.default_rng(count)
    cells = rng.choice(rng.choice(5000, count, replace=False) - 100, (30, 530)).astype("int16")
    cells[rng.random(cells.shape) < 0.1] = -500

    def majority(values):
        own, (codes, counts) = values[len(values) // 2], np.unique(values[values != -500], return_counts=True)
        return (
            np.nan if own == -500 else own if own in codes[counts == counts.max()] else codes[counts.argmax()]
        )

    disk = np.hypot(*np.mgrid[-3:4, -3:4]) * 30 <= radius
    expected = generic_filter(cells.astype(float), majority, footprint=disk, mode="constant", cval=-500)
    found = raster.focal(map=written(cells, nodata=-500), radius=radius, statistic="majority")
    assert_array_equal(filled(found, 41), expected)
    assert found.is_categorical


def test_tools_that_only_move_cells_keep_the_description():
    layer, height = cover(), tb.read_map(np.ones((2, 3)), units="ft")
    for kept in (
        raster.clip(stack=layer, bounds=[500_000, 4_599_940, 500_060, 4_600_000]),
        raster.align(layers=layer, cell_size=20),
        raster.mosaic(tiles=[layer, layer]),
        raster.focal(map=layer, radius=30, statistic="majority"),
        raster.calc(layers=[layer, height], expression="where(map > 0, cover, nodata)"),
        stack.reduce(stack={"a": layer, "b": layer}, statistic="max"),
        stack.rename(stack=layer, names=["other"]),
    ):
        assert kept.layers[0].categories == layer.categories
    merged = raster.reclassify(map=layer, classes={"lake": None, 7: 2})
    assert (merged.is_categorical, sorted(merged.categories)) == (True, [1, 2, 3])
    assert raster.calc(layers=height, expression="fill(map, 0)").units == "ft"
    assert raster.calc(layers=height, expression="map * 0.3048").units is None
    assert not raster.calc(layers=layer, expression="cover * 2").is_categorical
    with pytest.raises(tb.ToolboxError, match="in ft and another in m"):
        raster.mosaic(tiles=[height, tb.read_map(height, units="m")])


def test_a_model_takes_a_palette_for_categories_and_stated_values_for_values():
    colours = {code: (code, 0, 0, 255) for code in (11, 41, 82)}
    codes = tb.read_map(write_band("c.tif", DOUBTFUL["few codes"].astype("uint8"), colours=colours))
    counts = tb.read_map(write_band("n.tif", DOUBTFUL["counts"]), categorical=False)
    model = ml.fit(predictors=codes, target=counts, n_estimators=2, sample=500).model
    assert not model.classes
    assert ml.predict(model=model, predictors={"c": np.full((2, 2), 50)}).reason.read()[0, 0] == 3


@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [
        ("EPSG:32618", 5e5, 4e6),
        ("EPSG:3031", 1.5e6, -1.5e6),
        ("EPSG:2053", 5e4, 2.9e6),
        ("EPSG:5513", 1.1e6, 7e5),
    ],
)
@pytest.mark.parametrize("signs", [(1, -1), (-1, -1), (1, 1), (-1, 1)])
def test_aspect_is_right_on_any_axis_direction(crs, x, y, signs):
    place = {"crs": crs, "transform": Affine(30 * signs[0], 0, x, 0, 30 * signs[1], y)}
    rows = np.ones((9, 9))
    stored = tb.Grid(9, 9, place["transform"], placed({"a": rows}, **place).grid.crs)
    lon, lat = centres_in(stored, 4326)
    downhill = (lon - lon.mean()) * np.cos(np.radians(lat.mean())) * 111_320 + (lat - lat.mean()) * 111_200

    aspect = raster.terrain(map=write_band("z.tif", 500 - downhill / 10, **place), measures=["aspect"])

    assert_allclose(aspect.read().compressed(), 45, atol=0.5)


def test_flat_ground_and_heights_in_feet():
    flat = raster.terrain(map=written(np.full((5, 5), 812.3)), measures=["aspect", "northness", "eastness"])
    assert flat.read()[:, 2, 2].tolist() == [None, 0, 0]
    feet = {"crs": "EPSG:2263", "transform": Affine(10, 0, 1e6, 0, -10, 2e5)}
    path = write_band("z.tif", np.tile(np.arange(9.0) * 10, (9, 1)), **feet)
    with pytest.raises(tb.ToolboxError, match="option units"):
        raster.terrain(map=path)
    for units, slope in [("ft", 45), ("m", np.degrees(np.arctan(1 / 0.3048)))]:
        assert raster.terrain(map=tb.read_map(path, units=units))["slope"].read()[4, 4] == pytest.approx(
            slope, abs=1e-3
        )


def test_terrain_has_no_seam_on_a_world():
    heights = np.tile(1e5 * np.sin(np.radians(np.arange(0.5, 360))), (180, 1))
    slope = raster.terrain(map=placed({"z": heights}, **lonlat(0, 90, 1)), measures=["slope"]).read()[0, 90]
    assert slope[0] == pytest.approx(slope[180])
