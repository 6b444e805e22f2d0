"""What the numbers of a layer mean: classes, missing values, scales and units, as read and as saved."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr
from helpers import UTM, filled, make_symlink, write_band, write_raster, write_sidecar
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp

import toolbox as tb
from toolbox.base import names
from toolbox.io.raster.gdal.file import RasterFile
from toolbox.tools import ml, raster, stack

pytestmark = pytest.mark.usefixtures("here")
CODES = np.uint8([[1, 2], [3, 3]])
LEGEND = {1: ("water", "#0000FF"), 2: ("forest", "#008000"), 3: ("bare soil", "#C86400")}
RGB = {code: tuple(bytes.fromhex(colour[1:])) for code, (_, colour) in LEGEND.items()}
AXES = {"lat": [1.0, 0], "lon": [0.0, 1]}


def attribute_table(fields, rows):
    defined = "".join(
        f'<FieldDefn index="{i}"><Name>{name}</Name><Type>{kind}</Type><Usage>{usage}</Usage></FieldDefn>'
        for i, (name, kind, usage) in enumerate(fields)
    )
    cells = "".join(
        f'<Row index="{i}">{"".join(f"<F>{v}</F>" for v in row)}</Row>' for i, row in enumerate(rows)
    )
    return f"<GDALRasterAttributeTable>{defined}{cells}</GDALRasterAttributeTable>"


def in_aux_xml():
    fields = [("Value", 0, 5), ("Count", 0, 1), ("Type", 2, 0), ("R", 0, 6), ("G", 0, 7), ("B", 0, 8)]
    rows = [(code, 1, LEGEND[code][0], *RGB[code]) for code in LEGEND]
    write_sidecar(write_band("a.tif", CODES), attribute_table(fields, rows))
    return "a.tif"


def in_vat_dbf():
    rows = [(code, 1, "x", LEGEND[code][0], *np.divide(RGB[code], 255)) for code in LEGEND]
    columns = ["Value", "Count", "Source", "Class_Name", "Red", "Green", "Blue"]
    pyogrio.write_dataframe(pd.DataFrame(rows, columns=columns), "a.tif.vat.dbf", driver="ESRI Shapefile")
    return write_band("a.tif", CODES)


def in_envi_header():
    write_band("a.dat", CODES, driver="ENVI")
    lookup = ", ".join(str(channel) for rgb in [(0, 0, 0), *RGB.values()] for channel in rgb)
    classes = f"classes = 4\nclass names = {{, water, forest, bare soil}}\nclass lookup = {{{lookup}}}\n"
    Path("a.hdr").write_text(
        Path("a.hdr").read_text().replace("ENVI Standard", "ENVI Classification") + classes
    )
    return "a.dat"


def in_imagine_file():
    rasterio.shutil.copy(in_aux_xml(), "b.img", driver="HFA")
    return "b.img"


@pytest.mark.parametrize("write", [in_aux_xml, in_vat_dbf, in_envi_header, in_imagine_file])
def test_class_names_and_colours_are_read_and_saved(write):
    layer = tb.read_map(write())
    measured = tb.read_map(write_band("m.tif", CODES / 7))
    tb.save({"alone.tif": layer, "among.tif": stack.of(layers=[measured, layer])})

    for read in (
        layer,
        tb.read_map("alone.tif"),
        tb.read_map("among.tif", band=2),
        tb.read_map(layer.to_xarray()),
    ):
        assert read.categories == LEGEND
    with rasterio.open("alone.tif") as file:
        assert file.colormap(1)[3][:3] == RGB[3]
    assert "bare soil" in Path("alone.tif.aux.xml").read_text()


def test_a_table_of_counts_a_grey_ramp_and_a_damaged_table():
    pyogrio.write_dataframe(
        pd.DataFrame({"Value": [1, 2], "Count": 2}), "a.tif.vat.dbf", driver="ESRI Shapefile"
    )
    greys = {i: (i, i, i, 255) for i in range(256)}
    assert not tb.read_map(write_band("a.tif", CODES, colours=greys)).is_categorical
    Path("a.tif.vat.dbf").write_text("nothing")
    with pytest.raises(tb.ToolboxError, match="a.tif.vat.dbf is damaged"):
        tb.read_map("a.tif")


def test_cf_flags_are_classes_but_among_measurements_they_are_gaps():
    flags = {"flag_values": np.int8([1, 2, 3]), "flag_meanings": "water forest bare_soil"}
    ice = {"units": "%", "flag_values": np.int8([3]), "flag_meanings": "land"}
    cells = ("lat", "lon"), CODES.astype("int8")
    xr.Dataset({"cover": (*cells, flags), "ice": (*cells, ice)}, AXES).to_netcdf("a.nc")
    rasterio.shutil.copy('NETCDF:"a.nc":cover', "a.tif")

    for layer in (
        tb.read_stack("a.nc")["cover"],
        tb.read_map(xr.load_dataset("a.nc").cover),
        tb.read_map("a.tif"),
    ):
        assert [category.name for category in layer.categories.values()] == ["water", "forest", "bare_soil"]
    assert tb.read_stack("a.nc")["ice"].read().tolist() == [[1, 2], [None, None]]


def test_codes_beyond_what_a_gis_lists_keep_their_names():
    layer = raster.reclassify(
        map=write_band("a.tif", CODES), classes={1: -5, 2: 70_000}, labels={-5: "a", 70_000: "b"}
    )
    tb.save({"b.tif": layer})
    assert tb.read_map("b.tif").categories == layer.categories


@pytest.mark.parametrize(
    ("cells", "attributes"),
    [
        (np.int16([-1, -2]), {"_FillValue": np.int16(-1), "missing_value": np.int16(-2)}),
        (np.float32([-1, -2]), {"missing_value": np.float32([-1, -2])}),
        (np.int16([-5, 900]), {"valid_range": np.int16([0, 500])}),
        (np.int16([-5, 900]), {"valid_range": np.int16([0, 500]), "scale_factor": 0.1, "add_offset": 2.0}),
        (np.int16([-5, 900]), {"valid_range": np.float32([2, 52]), "scale_factor": 0.1, "add_offset": 2.0}),
        (np.float32([-5, -1]), {"valid_min": np.float32(0)}),
        (np.float32([9.96921e36, np.nan]), {}),
        (np.int8([-1, -2]), {"_Unsigned": "true", "_FillValue": np.int8(-1), "valid_max": np.int8(-56)}),
    ],
)
@pytest.mark.filterwarnings("ignore:variable 'v' has multiple fill values")
def test_every_declared_missing_value_counts(cells, attributes):
    import netCDF4

    with netCDF4.Dataset("a.nc", "w") as file:
        for name, values in AXES.items():
            file.createDimension(name, 2)
            file.createVariable(name, "f8", (name,))[:] = values
        variable = file.createVariable(
            "v", cells.dtype, ("lat", "lon"), fill_value=attributes.get("_FillValue")
        )
        variable[:] = [cells, [0, 100]]
        variable.setncatts({key: value for key, value in attributes.items() if key != "_FillValue"})
    real = np.multiply([0, 100], attributes.get("scale_factor", 1)) + attributes.get("add_offset", 0)

    for source in ("a.nc", xr.load_dataset("a.nc"), xr.load_dataset("a.nc", mask_and_scale=False)):
        assert_allclose(filled(tb.read_map(source)), [[np.nan] * 2, real])


def test_a_valid_range_from_before_arithmetic_masks_nothing():
    kelvin = xr.DataArray([[280.0, 290], [300, 310]], AXES, attrs={"valid_range": [150, 350]})
    assert tb.read_map((kelvin - 273.15).assign_attrs(kelvin.attrs)).read().count() == 4


def test_a_missing_value_in_the_metadata_of_a_band_counts():
    layer = tb.read_map(write_band("a.tif", CODES, nodata=1, tags={"missing_value": "2"}))
    assert layer.read().tolist() == [[None, None], [3, 3]]


@pytest.mark.parametrize(
    ("void", "dtype", "nodata"),
    [
        (-999, "float32", None),
        (-999, "int16", 0),
        (-32768, "int16", None),
        (-32767, "float32", -9999),
        (1e20, "float32", None),
    ],
)
def test_an_undeclared_void_stops_until_it_is_settled(void, dtype, nodata):
    cells = np.array([[void, 800], [-20, 5]], dtype)
    for source in (write_band("a.tif", cells, nodata=nodata), cells):
        with pytest.raises(tb.ToolboxError, match="usually means missing.*nodata"):
            tb.read_map(source).read()
        assert tb.read_map(source, nodata=void).read().count() == 3
        assert tb.read_map(source, nodata="none").read().count() == 4


def test_a_depth_of_999_metres_is_real_at_any_block_size():
    depths = np.arange(-999, -599, dtype="int16").reshape(20, 20)
    assert tb.read_map(write_band("a.tif", depths)).read(block=1).min() == -999


@pytest.mark.parametrize(
    ("dtype", "opaque"), [("uint8", 255), ("uint16", 65535), ("int16", 32767), ("float32", 255)]
)
@pytest.mark.parametrize("colours", [1, 3])
def test_a_true_alpha_band_masks_and_near_infrared_stays(dtype, opaque, colours):
    image = np.random.default_rng(0).integers(0, 200, (colours + 1, 30, 30)).astype(dtype)

    def written():
        with rasterio.open("a.tif", "w", "GTiff", 30, 30, len(image), dtype=dtype, **UTM) as file:
            file.colorinterp = [
                *([ColorInterp.gray] if colours == 1 else list(ColorInterp)[3:6]),
                ColorInterp.alpha,
            ]
            file.write(image)
        return filled(tb.read_stack("a.tif"))

    assert_array_equal(written(), image)
    image[-1] = np.where(image[0] > 50, opaque, 0)
    assert_array_equal(written(), np.where(image[-1], image[:-1], np.nan))


@pytest.mark.filterwarnings("ignore:(Scales|Offsets) differ")
@pytest.mark.parametrize(
    "options", [{}, {"masked": True}, {"mask_and_scale": True}, {"band_as_variable": True}]
)
def test_each_band_has_its_own_scale_and_units(options):
    with rasterio.open(write_raster("a.tif", {"a": CODES, "b": CODES}, nodata=1), "r+") as file:
        file.scales, file.offsets, file.units = (0.1, 0.01), (0, 5), ("m", "K")
    expected = np.where(CODES == 1, np.nan, [CODES * 0.1, CODES * 0.01 + 5])
    with rioxarray.open_rasterio("a.tif", **options) as opened:
        for read in (tb.read_stack("a.tif"), tb.read_stack(opened)):
            assert_allclose(filled(read), expected)
            assert [layer.units for layer in read.layers] == ["m", "K"]
        if "band_as_variable" not in options:
            assert_allclose(filled(tb.read_map(opened.sel(band=2))), expected[1])


@pytest.mark.parametrize(
    ("trained", "given", "is_same"),
    [
        ("K", "Kelvin", True),
        ("degC", "degrees Celsius", True),
        ("°C", "deg_C", True),
        ("m", "METERS", True),
        ("m a.s.l.", "metre", True),
        ("ft", "US survey foot", True),
        ("kg m-2 s-1", "kg/m^2/s", True),
        ("mm/day", "mm d-1", True),
        ("mg/kg", "ppm", True),
        ("%", "percent", True),
        ("g/cm3", "Mg m**-3", True),
        ("field score", "Field  Score", True),
        ("1", "unitless", True),
        ("K", "degC", False),
        ("Mg/ha", "mg/ha", False),
        ("mm", "cm", False),
        ("g/kg", "%", False),
        ("9**9**9**9", "m", False),
    ],
)
def test_units_are_compared_by_meaning(layers, trained, given, is_same):
    model = ml.fit(
        predictors=tb.read_map(layers["rain"], units=trained), target=layers["height"], n_estimators=1
    ).model
    new = tb.read_map(layers["rain"], units=given)
    if is_same:
        assert ml.predict(model=model, predictors=new).map
    else:
        with pytest.raises(tb.ToolboxError, match="option units"):
            ml.predict(model=model, predictors=new)


@pytest.mark.parametrize("beside", ["link", "target", "both"])
def test_sidecars_count_on_both_sides_of_a_symlink(beside):
    Path("store").mkdir()
    make_symlink("a.tif", write_band("store/0af3.tif", CODES))
    scale, legend = "<NoDataValue>1</NoDataValue><Scale>2</Scale>", "<UnitType>ft</UnitType>"
    if beside == "both":
        write_sidecar("store/0af3.tif", scale)
    write_sidecar(
        "store/0af3.tif" if beside == "target" else "a.tif", legend if beside == "both" else scale + legend
    )

    layer = tb.read_map("a.tif")
    assert (layer.read().tolist(), layer.units) == ([[None, 4], [6, 6]], "ft")


def test_a_header_may_lie_beside_the_link():
    Path("store").mkdir()
    Path(write_band("a.dat", CODES, driver="ENVI")).rename("store/0af3")
    make_symlink("a.dat", "store/0af3")
    assert_array_equal(tb.read_map("a.dat").read(), CODES)


def test_the_options_state_and_correct_each_fact_in_python_and_in_a_graph():
    write_raster("a.tif", {"soil": CODES, "height": CODES}, crs="EPSG:32610")
    options = "crs: 'EPSG:32618', units: {height: ft}, categorical: [soil]"
    Path("g.yaml").write_text(f"format: 1\ninputs: {{a: {{stack: a.tif, {options}}}}}\noutputs: {{b.tif: a}}")
    direct = tb.read_stack(
        "a.tif", crs=rasterio.CRS.from_epsg(32618), units={"height": "ft"}, categorical=["soil"]
    )

    for read in (direct, tb.read_stack(tb.run("g.yaml").files[0]), tb.read_stack(direct.to_xarray())):
        assert read.grid.crs.to_epsg() == 32618
        assert [(layer.holds, layer.units) for layer in read.layers] == [("classes", None), ("values", "ft")]
    assert not tb.read_map(in_aux_xml(), categorical=False).is_categorical
    with pytest.raises(tb.ToolboxError, match='a.tif: there is no layer "sand"'):
        tb.read_stack("a.tif", categorical=["sand"])


def test_bands_of_one_name_get_their_numbers():
    with rasterio.open(write_raster("a.tif", dict.fromkeys("abc", CODES)), "r+") as file:
        file.descriptions = "ndvi", "red", "ndvi"
    assert tb.read_stack("a.tif").names == ("ndvi_1", "red", "ndvi_3")


def test_a_name_that_several_codes_share_selects_them_all():
    names = "".join(f"<Category>{name}</Category>" for name in ("", "shrub", "shrub", "water"))
    write_sidecar(write_band("a.tif", CODES), f"<CategoryNames>{names}</CategoryNames>")

    assert raster.reclassify(map="a.tif", classes={"shrub": 1}, other=0).read().tolist() == [[1, 1], [0, 0]]
    change = stack.persistence(stack={"y2000": "a.tif", "y2001": "a.tif"}, earlier=["shrub"], later=["water"])
    assert change.stayed.read().tolist() == [[1, 1], [0, 0]]
    with pytest.raises(tb.ToolboxError, match="names the codes 1, 2"):
        tb.read_map("a.tif").code_of("shrub")


@pytest.mark.parametrize(
    "tags", [{"valid_range": "{2,100}"}, {"valid_range": "0.2, 10"}, {"valid_min": "2", "valid_max": "100"}]
)
def test_the_valid_range_of_a_band_masks(tags):
    with rasterio.open(write_band("a.tif", np.uint8([[1, 2], [100, 254]]), tags=tags), "r+") as file:
        file.scales = [0.1]
    with rioxarray.open_rasterio("a.tif") as array:
        for source in ("a.tif", array):
            assert_allclose(filled(tb.read_map(source)), [[np.nan, 0.2], [10, np.nan]])


@pytest.mark.parametrize(
    ("cells", "more", "options", "expected"),
    [
        (np.float32([0.5, 2]), {"units": "1"}, {}, [0.5, 2]),
        (np.float32([0.5, 2]), {}, {}, [0.5, 2]),
        (np.int16([1, 2]), {"units": "gC m-2"}, {}, [1, 2]),
        (np.int16([1, 2]), {}, {"categorical": False}, [1, 2]),
        (np.int16([1, 2]), {"scale_factor": 0.01}, {}, [0.01, 0.02]),
    ],
)
def test_flags_among_measurements_are_gaps(cells, more, options, expected):
    flags = np.array([253, 254], cells.dtype)
    attributes = {"flag_values": flags, "flag_meanings": "ice sea", **more}
    xr.Dataset({"v": (("lat", "lon"), [cells, flags], attributes)}, AXES).to_netcdf("a.nc")
    rasterio.shutil.copy("a.nc", "a.tif")

    for source in ("a.nc", "a.tif", xr.load_dataset("a.nc")):
        layer = tb.read_map(source, **options)
        assert not layer.is_categorical
        assert_allclose(filled(layer), [expected, [np.nan] * 2])


def test_flags_that_name_every_float_are_classes():
    attributes = {"flag_values": [1.0, 2, 3], "flag_meanings": "a b c", "units": "1"}
    array = xr.DataArray(CODES.astype("float32"), AXES, attrs=attributes)

    assert tb.read_map(array).is_categorical
    assert_array_equal(filled(tb.read_map(array, categorical=False)), CODES)


@pytest.mark.parametrize(("dtype", "second"), [("int16", -999), ("int32", -(2**31)), ("float32", -9999)])
def test_one_stated_void_does_not_hide_another(dtype, second):
    write_band("a.tif", np.array([[-32768, second], [5, 7]], dtype))

    with pytest.raises(tb.ToolboxError, match=rf"nodata: \[-32768, {second}\]"):
        tb.read_map("a.tif", nodata=-32768).read()
    assert tb.read_map("a.tif", nodata=[-32768, second]).read().compressed().tolist() == [5, 7]
    assert tb.read_map("a.tif", nodata=[-32768, "none"]).read().compressed().tolist() == [second, 5, 7]


def test_a_void_is_found_under_an_offset_unless_the_numbers_fill_their_type():
    def packed(*cells):
        with rasterio.open(write_band("a.tif", np.int16([cells])), "r+") as file:
            file.offsets = [100]
        return tb.read_map("a.tif").read()

    with pytest.raises(tb.ToolboxError, match="nodata: -32768"):
        packed(-32768, 2800)
    assert packed(-32768, -32768).count() == packed(-32768, 32767).count() == 2


TEN_DEGREES = np.tile(np.arange(5.0) * 30 * np.tan(np.radians(10)), (5, 1))


def slope_of(heights):
    return raster.terrain(map=heights)["slope"].read()[2, 2]


def test_heights_take_the_unit_of_a_compound_crs():
    crs = "EPSG:26918+6360"
    plain = tb.read_map(write_band("a.tif", TEN_DEGREES / 0.3048))
    plain.to_xarray().rio.write_crs(crs).to_netcdf("a.nc")
    write_band("a.asc", np.float32(TEN_DEGREES / 0.3048), driver="AAIGrid")
    Path("a.prj").write_text(rasterio.CRS.from_string(crs).to_wkt())

    for heights in (tb.read_map("a.tif", crs=crs), tb.read_map(plain, crs=crs), "a.nc", "a.asc"):
        assert slope_of(heights) == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize(
    ("units", "metres"),
    [("meters NAVD88", 1), ("m NAP", 1), ("m MSL", 1), ("elevation", 1), ("ft (NAVD 88)", 0.3048)],
)
def test_the_units_of_heights_may_name_a_datum(units, metres):
    assert slope_of(write_band("a.tif", TEN_DEGREES / metres, units=units)) == pytest.approx(10)


def test_heights_stay_in_feet_when_they_are_shifted_or_trimmed():
    feet = write_band("a.tif", TEN_DEGREES / 0.3048, units="ft")

    for formula in ("max(a, 0)", "a - 3", "abs(-a) + 1", "a * 0.3048"):
        assert slope_of(raster.calc(layers=feet, expression=formula)) == pytest.approx(10)
    for new in (None, -100):
        assert slope_of(raster.reclassify(map=feet, ranges=[[None, -100, new]])) == pytest.approx(10)
    assert raster.calc(layers=tb.read_map(feet, units="K"), expression="a - 273.15").units is None


def test_an_alpha_band_masks_an_array_from_rioxarray():
    with rasterio.open("a.tif", "w", "GTiff", 2, 2, 4, dtype="uint8", **UTM) as file:
        file.write(np.uint8([CODES, CODES, CODES, [[0, 255], [255, 255]]]))
    with rioxarray.open_rasterio("a.tif") as array:
        assert tb.read_stack(array).read().tolist() == [[[None, 2], [3, 3]]] * 3


def test_codes_in_floats_and_map_units_in_spatial_order_are_asked_about():
    floats = write_band("a.tif", np.kron(CODES, np.ones((5, 5), "float32")))
    units = write_band("b.tif", np.kron(np.arange(900).reshape(30, 30), np.ones((5, 5))).astype("int32"))
    surface = write_band("c.tif", (np.hypot(*np.indices((300, 300))) / 5).astype("int16"))

    for layer in (floats, units):
        with pytest.raises(tb.ToolboxError, match="could be codes"):
            raster.zonal(stack=layer, depth=0)
    assert "c_mean" in raster.zonal(stack=surface, depth=0)


@pytest.mark.parametrize("classes", [[3, 37], list(range(40))])
def test_the_bands_of_a_file_are_examined_for_codes_in_shared_reads(monkeypatch, classes):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(40, 20, 300)).astype("float32")
    cells[classes] = rng.integers(1, 6, (len(classes), 20, 300))
    with rasterio.open("a.tif", "w", "GTiff", 300, 20, 40, dtype="float32", **UTM) as file:
        file.write(cells)
    layers = tb.read_stack("a.tif")
    read, decoded = RasterFile._read_stored, []
    monkeypatch.setattr(RasterFile, "_read_stored", lambda *given: decoded.append(1) or read(*given))

    with pytest.raises(tb.ToolboxError, match="could be codes") as error:
        stack.reduce(stack=layers)

    assert names.quote_names([layers.layers[band].name for band in classes]) in str(error.value)
    assert 0 < len(decoded) <= 6
