"""How records were drawn decides what they say about area, error and support."""

import numpy as np
import pytest
import shapely
from helpers import UTM, patchy, placed, shapes_of
from scipy.ndimage import minimum_filter

import toolbox as tb
from toolbox.tools import cv, ml, raster, sample

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

SIDE, FEW, OUTSIDE = 150, {"n_estimators": 30}, 3


@pytest.fixture(scope="module")
def fields():
    rng = np.random.default_rng(0)
    return {name: patchy(rng, SIDE, 8) for name in "abcd"}


@pytest.fixture(scope="module")
def drivers(fields):
    return placed(fields)


@pytest.fixture(scope="module")
def rare(fields):
    noise = np.random.default_rng(1).normal(0, 0.8, (SIDE, SIDE))
    return (fields["a"] + 0.5 * fields["b"] + noise > 2.4).astype("uint8")


@pytest.fixture(scope="module")
def balanced(drivers, rare):
    return sample.cells(stack=drivers, target=placed({"rare": rare})["rare"], design="balanced", n=600)


def squares_at(corners, side, **columns):
    """The corners are rows and columns, and the side is in cells."""
    west, north = UTM["transform"] @ (corners[:, 1], corners[:, 0])
    return shapes_of(shapely.box(west, north - 30 * side, west + 30 * side, north), UTM["crs"], **columns)


def count_expected_cells(model, drivers, **settings):
    area = ml.area(model=model, predictors=drivers, **settings)
    return area.expected_area[area["class"] == 1].sum() / 900


@pytest.mark.parametrize("ending", ["csv", "gpkg", "xlsx"])
def test_a_sample_keeps_its_design_in_a_file(tmp_path, drivers, balanced, ending):
    tb.save({(path := tmp_path / f"sample.{ending}"): balanced})

    before, after = (ml.fit(table=table, column="rare", **FEW).model for table in (balanced, path))

    assert count_expected_cells(after, drivers) == pytest.approx(
        count_expected_cells(before, drivers), rel=0.02
    )


def test_a_stated_prevalence_gives_the_true_area(drivers, rare):
    def estimate(seed):
        rng = np.random.default_rng(seed)
        rows, columns = np.vstack([rng.choice(np.argwhere(rare == each), 200, False) for each in (0, 1)]).T
        points = shapely.points(*(UTM["transform"] @ (columns + 0.5, rows + 0.5)))
        records = sample.points(table=shapes_of(points, UTM["crs"], rare=rare[rows, columns]), stack=drivers)
        model = ml.fit(table=records, column="rare", **FEW).model
        return count_expected_cells(model, drivers, prevalence=rare.mean())

    assert np.mean([estimate(seed) for seed in range(4)]) == pytest.approx(rare.sum(), rel=0.25)


def test_training_areas_do_not_tell_how_common_a_class_is(fields, drivers):
    rng, is_wet = np.random.default_rng(0), fields["a"] > np.quantile(fields["a"], 0.95)
    centres = [np.argwhere(minimum_filter(is_wet == each, 3, mode="constant")) for each in (0, 1)]
    corners = np.vstack([rng.choice(each, 30, replace=False) - 1 for each in centres])
    target = raster.rasterize(
        table=squares_at(corners, 3, wet=np.repeat([0, 1], 30)), reference=drivers, column="wet"
    )
    model = ml.fit(predictors=drivers, target=target, **FEW).model

    with pytest.raises(tb.ToolboxError, match="prevalence"):
        ml.area(model=model, predictors=drivers)


def test_the_expected_error_of_a_balanced_sample_is_that_of_the_calibrated_map(drivers, rare, balanced):
    model = ml.calibrate(model=ml.fit(table=balanced, column="rare", cv=cv.random(), **FEW).model)

    expected = ml.error_profile(model=model, predictors=drivers).expected_error.read()

    is_wrong = ml.predict(model=model, predictors=drivers).map.read() != rare
    assert expected.mean() == pytest.approx(is_wrong[~np.ma.getmaskarray(expected)].mean(), abs=0.02)


def test_the_threshold_without_a_cv_holds_whole_polygons_out(drivers):
    """A cell's neighbours in its polygon are so like it that they would leave most of the map outside."""
    corners = 10 * np.transpose(np.divmod(np.random.default_rng(0).choice(225, 40, replace=False), 15))
    records = sample.points(table=squares_at(corners, 5, cover=["x", "y"] * 20), stack=drivers)

    support = ml.predict(model=ml.fit(table=records, column="cover", **FEW).model, predictors=drivers).support

    assert (support.read() == OUTSIDE).mean() < 0.2


def test_a_sample_of_named_classes_gives_its_prevalence_to_a_model_of_their_codes(drivers, rare):
    target = raster.reclassify(
        map=placed({"rare": rare})["rare"], classes={0: 0, 1: 1}, labels={0: "upland", 1: "fen"}
    )
    model = ml.fit(predictors=drivers, target=target, sample=2000, **FEW).model
    reference = sample.cells(stack=drivers, target=target, design="balanced", n=600, seed=3)

    by_design, stated = (
        ml.predict(model=ml.calibrate(model=model, table=reference, **given), predictors=drivers).probability
        for given in ({}, {"prevalence": float(rare.mean())})
    )

    np.testing.assert_allclose(by_design.read(), stated.read(), atol=1e-3)
