"""Operators, numpy's functions and summaries of lazy maps."""

import io
import operator

import numpy as np
import pytest
from helpers import filled, placed, write_band
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import toolbox as tb
from toolbox.tools import ml, raster

pytestmark = pytest.mark.usefixtures("here")

A, B = np.random.default_rng(0).normal(0, 3, (2, 9, 14)).round()
A[0, :4], B[:3, 0] = np.nan, np.nan
GAPS = np.isnan(A + B)
SIGNS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
UFUNCS = """absolute fabs sign sqrt cbrt square reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan
    arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh floor ceil trunc rint radians degrees deg2rad
    rad2deg negative positive arctan2 hypot fmod logaddexp minimum maximum fmin fmax isnan isfinite"""


@pytest.fixture
def both():
    return tb.read_stack(placed({"a": A, "b": B}), units="m")


@pytest.fixture
def cover():
    codes = placed({"cover": np.array([[1, 2, 3], [3, 2, 1]])})
    return raster.reclassify(
        map=codes, classes={1: 1, 2: 2, 3: 3}, labels={1: "forest", 2: 'it\'s "wet" & {x}'}
    )


def compute(function, *operands):
    with np.errstate(all="ignore"):
        values = function(*operands).astype(float)
    return np.where(np.isfinite(values), values, np.nan)


@pytest.mark.parametrize("sign", SIGNS)
def test_an_operator_equals_numpy_and_raster_calc(both, sign):
    a, b, apply = both["a"], both["b"], SIGNS[sign]
    for found, formula, left, right in [
        (apply(a, b), f"a {sign} b", A, B),
        (apply(a, 0), f"a {sign} 0", A, 0.0),
        (apply(-2, b), f"(-2) {sign} b", -2.0, B),
        (apply(np.float32(1), b), f"1 {sign} b", 1.0, B),
    ]:
        calculated = raster.calc(layers=both, expression=formula)
        expected = np.where(np.isnan(left + right), np.nan, compute(apply, left, right))
        assert_array_equal(filled(found, block=4), expected)
        assert_array_equal(filled(calculated), expected)
        assert (found.dtype, found.nodata, found.facts()) == (
            calculated.dtype,
            calculated.nodata,
            calculated.facts(),
        )


def test_ufuncs_equal_numpy(both):
    for ufunc in map(vars(np).get, UFUNCS.split()):
        found = ufunc(*both.layers[: ufunc.nin])
        assert_allclose(filled(found), compute(ufunc, *[A, B][: ufunc.nin]), rtol=1e-14, err_msg=str(ufunc))


def test_conditions_combine_and_one_side_can_decide(both):
    a, b = both.layers
    either = np.where((A > 0) | (B > 0), 1, np.where(GAPS, np.nan, 0))

    assert_array_equal(filled((a > 0) | (b > 0)), either)
    assert_array_equal(filled(~(a > 0) & ~(b > 0) & True), 1 - either)
    assert_array_equal(filled(abs(-a) < np.inf), A * 0 + 1)


def test_functions_of_numpy_keep_gaps(both):
    a, b = both.layers

    assert_array_equal(filled(np.where(a > 0, b, np.nan)), np.where(A > 0, B, np.nan))
    assert_array_equal(filled(np.where(a > 0, 1, 2)), np.where(A > 0, 1, 2) + A * 0)
    assert_array_equal(filled(np.clip(a, -1, 2)), np.clip(A, -1, 2))
    assert_array_equal(filled(np.isin(a, [1, -2])), np.isin(A, [1, -2]) + A * 0)
    assert_array_equal(filled(np.round(a / 7, 2)), np.round(A / 7, 2))
    assert_array_equal(filled(np.clip(a, min=0)), np.clip(A, 0, None))
    assert np.allclose(A, a, equal_nan=True)
    assert np.nanpercentile(a, 30) == np.nanpercentile(A, 30)


def test_a_class_is_compared_by_its_name(cover):
    codes = cover.read()

    assert_array_equal(cover == "forest", codes == 1)
    assert_array_equal(cover != 'it\'s "wet" & {x}', codes != 2)
    assert_array_equal(raster.calc(layers=cover, expression='cover in ["forest", 3]'), codes != 2)
    with pytest.raises(tb.ToolboxError, match='forrest.*"forest"'):
        operator.eq(cover, "forrest")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("bool(a == 1)", "neither true nor false"),
        ("0 < a < 1", "neither true nor false"),
        ("a > 0 and b > 0", "neither true nor false"),
        ("a > 1 & b < 2", "brackets"),
        ("a & np.uint8(4)", "bit of value 4"),
        ("a ^ 2", r"\*\* for a power"),
        ("a == 'forest'", "codes have no names"),
        ("a == [1, 2]", "numpy.isin"),
        ("a + A", "tb.read_map"),
        ("A < a", "tb.read_map"),
        ("np.ma.masked_invalid(A) + a", r"map.read\(\)"),
        ("a + None", "NoneType"),
        ("both * 2", r'stack\["a"\]'),
        ("both == 1", r'stack\["a"\]'),
        ("a + tb.read_map(A[1:])", "raster.align"),
        ("a == 2**53 + 1", "rounded"),
        ("np.any(a > 0)", r"map.read\(\)"),
        ("np.mean(a, axis=0)", r"map.read\(\)"),
        ("np.add(a, 1, out=A)", "with out"),
        ("np.asarray(a, dtype=int)", "no value"),
        ("both[['a', 'c']]", '"c"'),
    ],
)
def test_a_mistake_gets_a_clear_error(both, mistake, message):
    with pytest.raises(tb.ToolboxError, match=message):
        eval(mistake, {**globals(), "a": both["a"], "b": both["b"], "both": both})


def test_maps_stay_keys_and_combine_with_wrapped_arrays_and_single_layers(both):
    a, b = both.layers
    total = tb.read_map(A) + both[["b"]]

    assert {a: 1, b: 2}[b] == 2
    assert_array_equal(total, A + B)
    assert total.crs == a.crs == both.crs == a.grid.crs


def test_a_result_is_lazy_keeps_its_support_and_guards_its_source(both):
    model = ml.fit(predictors=both[["a"]], target=both["b"] + 0.5, n_estimators=3).model
    result = ml.predict(model=model, predictors={"a": both["a"] * 1.2})
    source = write_band("a.tif", A)

    assert_array_equal(filled(np.sqrt(abs(result.map * 2)).states), filled(result.support))
    with pytest.raises(tb.ToolboxError, match="a.tif"):
        tb.save({source: tb.read_map(source) + 1})
    doubled = tb.read_map(source) * 2
    write_band("a.tif", B)
    assert_array_equal(doubled, B * 2)


def test_an_array_of_a_map_has_nan_in_its_gaps(both):
    whole = tb.read_map(write_band("a.tif", np.array([[1, 255]], np.uint8), nodata=255))

    assert_array_equal(np.asarray(whole), [[1, np.nan]])
    assert_array_equal(np.asarray(whole == 1), [[1, np.nan]])
    assert_array_equal(np.asarray(both[["b", "a"]]), [B, A])
    assert_array_equal(A[np.asarray(~np.isnan(both["a"]))], A[~np.isnan(A)])


def test_summaries_leave_out_gaps_in_any_block():
    cells = np.random.default_rng(1).normal(1e4, 1, (600, 600)).astype(np.float32)
    cells[:300] = np.nan
    map = tb.read_map(cells)

    assert (map.min(), np.max(map)) == (np.nanmin(cells), np.nanmax(cells))
    assert np.mean(map) == map.mean() == pytest.approx(np.nanmean(cells, dtype=float), rel=1e-13)
    assert np.isnan((map / 0).mean())


def test_scaled_heights_are_never_taken_for_metres_in_silence():
    ramp = placed({"h": np.tile(np.arange(8) * 30.0, (8, 1))})["h"]  # 45 degrees, in cells of 30 m
    metres, feet = tb.read_map(ramp, units="m"), tb.read_map(ramp / 0.3048, units="ft")
    tb.save({"scaled.tif": feet * 2})
    stated = raster.calc(layers=feet, expression="value * 12", units="inch")

    for heights in (feet * 0.3048, feet * 12 * 0.0254, feet * (metres >= 0), (metres + metres) / 2, stated):
        assert raster.terrain(map=heights)["slope"].read()[4, 4] == pytest.approx(45)
    for heights in (
        feet * 2 + 1,
        (feet + feet) / 2,
        metres * 3.28,
        "scaled.tif",
        raster.focal(map=feet * 2, radius=30),
    ):
        with pytest.raises(tb.ToolboxError, match="leaves its own units open"):
            raster.terrain(map=heights)


def test_a_notebook_shows_a_panel_for_each_layer(both):
    one, two = (Image.open(io.BytesIO(shown._repr_png_())) for shown in (both["a"], both))

    assert two.width == pytest.approx(2 * one.width, rel=0.1)
