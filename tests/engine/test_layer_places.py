"""Where a layer lies: netCDF, Zarr and xarray, control points, and the spellings of a CRS."""

import json

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import shapely
import xarray as xr
from affine import Affine
from helpers import UTM, filled, located, lonlat, make_symlink, shapes_of, write_band, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

import toolbox as tb
from toolbox.base.confinement import confine_to
from toolbox.tools import cv, geostat, ml, raster, sample, stack

pytestmark = pytest.mark.usefixtures("here")
LAT, LON = 50.5 - np.arange(4), 10.5 + np.arange(6)
CELLS = np.arange(24.0).reshape(4, 6)
DEGREES = {"lat": ("lat", LAT, {"units": "degrees_north"}), "lon": ("lon", LON, {"units": "degrees_east"})}
FORMS = ["object", "netcdf3", "netcdf4", "zarr2", "zarr3"]


def stored(dataset, form, name="a"):
    if form.startswith("zarr"):
        dataset.to_zarr(f"{name}.zarr", zarr_format=int(form[-1]), consolidated=False)
        return f"{name}.zarr"
    dataset.to_netcdf(f"{name}.nc", engine="scipy" if form == "netcdf3" else "netcdf4")
    return xr.load_dataset(f"{name}.nc") if form == "object" else f"{name}.nc"


def assert_in_place(layer):
    assert (layer.grid.crs.to_epsg(), layer.grid.transform[:6]) == (4326, (1, 0, 10, 0, -1, 51))
    assert_array_equal(filled(layer, 3), CELLS)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("y", "x", "north", "east"),
    [
        ("lat", "lon", {}, {}),
        ("Latitude", "Longitude", {}, {}),
        ("j", "i", {"units": "degree_N"}, {"units": "degreesE"}),
        ("y", "x", {"standard_name": "latitude"}, {"standard_name": "longitude"}),
        ("y", "x", {"units": "degrees"}, {"units": "degrees"}),
    ],
)
def test_degrees_are_lon_lat_in_any_order_and_direction(form, y, x, north, east):
    variables = {"v": ((y, x), CELLS), "edges": ((y, "two"), np.c_[LAT + 0.5, LAT - 0.5])}
    dataset = xr.Dataset(variables, {y: (y, LAT, north | {"bounds": "edges"}), x: (x, LON, east)})
    turned = dataset.isel({y: slice(None, None, -1), x: slice(None, None, -1)}).transpose(x, y, "two")

    assert_in_place(tb.read_map(stored(turned, form)))


def test_coordinates_may_be_variables_of_their_own_or_have_two_dimensions():
    lon, lat = np.meshgrid(LON, LAT)
    for lats, lons in [(("row", LAT), ("col", LON)), ((("row", "col"), lat), (("row", "col"), lon))]:
        dataset = xr.Dataset({"v": (("row", "col"), CELLS), "lat": lats, "lon": lons})
        assert_in_place(tb.read_map(stored(dataset, "netcdf4")))
        assert_in_place(tb.read_map(dataset.transpose()))


def test_longitudes_that_jump_at_the_antimeridian_run_on():
    array = xr.DataArray(CELLS, {"lat": LAT, "lon": [177.5, 178.5, 179.5, -179.5, -178.5, -177.5]})
    assert sample.points(table=located([178.2, -178.2], [50.5] * 2, 4326), stack=array)["map"].tolist() == [
        1,
        4,
    ]


def test_single_precision_axes_give_the_grid_of_the_geotiff():
    lat, lon = 60 - (np.arange(30) + 0.5) / 120, 170 + (np.arange(50) + 0.5) / 120
    array = xr.DataArray(np.ones((30, 50)), {"lat": lat.astype("float32"), "lon": lon.astype("float32")})
    twin = write_band("twin.tif", np.ones((30, 50)), **lonlat(170, 60, 1 / 120))
    assert tb.read_stack([array, twin]).names == ("map", "twin")


@pytest.mark.parametrize("form", ["object", "netcdf4"])
def test_a_grid_mapping_by_parameters_with_axes_in_kilometres(form):
    mapping = pyproj.CRS(3035).to_cf()
    del mapping["crs_wkt"]
    axes = {
        "y": ("y", 3000 - np.arange(4.0), {"units": "km", "standard_name": "projection_y_coordinate"}),
        "x": ("x", 4000 + np.arange(6.0), {"units": "km", "standard_name": "projection_x_coordinate"}),
    }
    dataset = xr.Dataset({"v": (("y", "x"), CELLS, {"grid_mapping": "laea"}), "laea": ((), 0, mapping)}, axes)
    twin = write_band(
        "t.tif", CELLS, crs="EPSG:3035", transform=Affine(1000, 0, 3_999_500, 0, -1000, 3_000_500)
    )
    assert tb.read_stack([stored(dataset, form), twin]).names == ("v", "t")


def test_a_rotated_pole_is_placed_and_saved_with_its_legend():
    pole = {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_latitude": 39.25,
        "grid_north_pole_longitude": -162.0,
    }
    axes = {
        "rlat": ("rlat", np.arange(4.0), {"standard_name": "grid_latitude", "units": "degrees"}),
        "rlon": ("rlon", np.arange(6.0), {"standard_name": "grid_longitude", "units": "degrees"}),
    }
    flags = {"grid_mapping": "pole", "flag_values": [0, 1], "flag_meanings": "sea land"}
    dataset = xr.Dataset({"v": (("rlat", "rlon"), CELLS.astype("uint8"), flags), "pole": ((), 0, pole)}, axes)
    tb.save({"v.tif": tb.read_map(dataset)})

    # The origin of the rotated grid lies opposite its pole.
    for source in (dataset, "v.tif"):
        assert sample.points(table=located([18, 18], [50.75, 52.75], 4326), stack=source)["v"].tolist() == [
            "sea",
            "12",
        ]
    with pytest.raises(tb.ToolboxError, match="rotated pole"):
        tb.read_map(dataset.drop_vars("pole"))


@pytest.mark.parametrize("form", ["object", "netcdf4"])
def test_uneven_and_curvilinear_axes_are_refused(form):
    drifting = 10 + np.cumsum(np.linspace(0.99, 1.01, 200))
    with pytest.raises(tb.ToolboxError, match='"lon" are not evenly spaced'):
        tb.read_map(
            stored(
                xr.Dataset({"v": (("lat", "lon"), np.ones((4, 200)))}, {"lat": LAT, "lon": drifting}), form
            )
        )
    lon, lat = np.meshgrid(LON, LAT)
    bent = {"lon": (("y", "x"), lon), "lat": (("y", "x"), lat + 0.1 * (lon - 13) ** 2)}
    with pytest.raises(tb.ToolboxError, match="curvilinear"):
        tb.read_map(stored(xr.Dataset({"v": (("y", "x"), CELLS)}, bent), form, "b"))


def test_a_gaussian_grid_is_even_enough():
    lat = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(96)[0]))
    array = xr.DataArray(lat[:, None] * np.ones(192), {"lat": lat, "lon": np.arange(192) * 1.875})
    assert_array_equal(sample.points(table=located(lat * 0, lat, 4326), stack=array)["map"], lat)


@pytest.mark.parametrize("form", FORMS)
def test_time_steps_are_named_by_their_dates(form):
    steps = np.stack([CELLS, CELLS + 1])
    time = {"time": pd.to_datetime(["2001-01-16", "2001-02-15"]), **DEGREES}
    one = xr.Dataset({"tas": (("time", "lat", "lon"), steps)}, time)
    several = one.assign(
        pr=(("lat", "lon", "time"), steps.transpose(1, 2, 0)), height=one.tas[0].drop_vars("time")
    )

    alone, together = tb.read_stack(stored(one, form)), tb.read_stack(stored(several, form, "b"))

    assert alone.names == ("2001-01-16", "2001-02-15")
    assert sorted(together.names) == [
        "height",
        "pr_2001-01-16",
        "pr_2001-02-15",
        "tas_2001-01-16",
        "tas_2001-02-15",
    ]
    assert_array_equal(filled(together["pr_2001-02-15"]), CELLS + 1)
    assert tb.read_map(stored(one.isel(time=[0]), form, "c")).name == "tas"
    both = tb.read_stack([stored(one, form, "d"), stored(one.rename(tas="pr"), form, "e")])
    assert both.names[::3] == ("tas_2001-01-16", "pr_2001-02-15")
    tb.save({"a.tif": alone})
    assert tb.read_stack("a.tif").layers[1].time == "2001-02-15"


def test_the_dates_of_time_steps_give_the_year_of_a_change():
    time = {"time": pd.to_datetime([f"{year}-07-01" for year in range(2000, 2004)]), **DEGREES}
    steps = np.multiply.outer([1, 1, 2, 2], np.ones_like(CELLS))
    cover = stored(xr.Dataset({"cover": (("time", "lat", "lon"), steps)}, time), "netcdf3")

    assert_array_equal(filled(stack.persistence(stack=cover, earlier=[1], later=[2]).year), 2002)


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        ([0, 59], {"units": "days since 2000-01-01", "calendar": "360_day"}, ("2000-01-01", "2000-02-30")),
        ([0, 6], {"units": "hours since 2000-01-01"}, ("2000-01-01T00:00", "2000-01-01T06:00")),
        ([0.5, 13.5], {"units": "months since 1960-01-01"}, ("1960-01-01", "1961-02-01")),
        ([2000, 2001], {}, ("v_2000", "v_2001")),
    ],
)
def test_other_calendars_and_steps(values, attributes, expected):
    dataset = xr.Dataset(
        {"v": (("time", "lat", "lon"), [CELLS] * 2)}, {"time": ("time", values, attributes), **DEGREES}
    )
    assert tb.read_stack(stored(dataset, "netcdf4")).names == expected


@pytest.mark.parametrize("chunks", [(1, 700, 600), (3, 50, 40), (2, 300, 300)])
@pytest.mark.parametrize("form", ["netcdf4", "zarr3"])
def test_chunks_of_any_shape_give_the_same_cells(form, chunks):
    cells = np.random.default_rng(0).random((3, 700, 600), "float32")
    array = xr.DataArray(cells, {"z": [0, 5, 15], "lat": np.arange(700) / 10, "lon": np.arange(600) / 10})
    array.encoding = {"chunks" if form == "zarr3" else "chunksizes": chunks}
    read = tb.read_stack(stored(array.to_dataset(name="v"), form))

    assert read.names == ("v_0", "v_5", "v_15")
    for block in (None, 190):
        assert_array_equal(read.read(block), cells[:, ::-1])


@pytest.mark.parametrize(("driver", "path"), [("netCDF", "a.nc"), ("Zarr", "a.zarr")])
def test_what_gdal_wrote_is_read(driver, path):
    rasterio.shutil.copy(write_band("a.tif", CELLS, nodata=5), path, driver=driver)
    assert not tb.read_map(path).grid.list_differences(tb.read_map("a.tif").grid)
    assert tb.read_map(path).grid.crs
    assert_array_equal(filled(tb.read_map(path)), filled(tb.read_map("a.tif")))


def test_a_netcdf_file_is_not_held_open_and_a_damaged_or_changed_one_is_refused(tmp_path):
    dataset = xr.Dataset(
        {"v": (("lat", "lon"), np.ones((90, 90)))}, {"lat": np.arange(90.0), "lon": np.arange(90.0)}
    )
    opened = tb.read_map(stored(dataset, "netcdf4"))
    opened.read()
    stored(dataset.isel(lat=slice(50)), "netcdf4")
    with pytest.raises(tb.ToolboxError, match="has changed"):
        opened.read()
    for form in ("netcdf3", "netcdf4"):
        path = tmp_path / stored(dataset, form, form)
        path.write_bytes(path.read_bytes()[:-20_000])
        with pytest.raises(tb.ToolboxError, match="truncated"):
            tb.read_map(path).read()


def test_a_graph_notices_a_changed_chunk_of_a_zarr_store(tmp_path):
    dataset = xr.Dataset({"v": (("lat", "lon"), CELLS)}, DEGREES)
    (tmp_path / "g.yaml").write_text("format: 1\ninputs: {a: {map: a.zarr}}\noutputs: {b.tif: a}")
    stored(dataset, "zarr3")
    tb.run("g.yaml")
    (dataset + 1).to_zarr("a.zarr", mode="r+", consolidated=False)
    assert_array_equal(filled(tb.read_map(tb.run("g.yaml").files[0])), CELLS + 1)
    make_symlink(tmp_path / "a.zarr/v/link", __file__)
    with confine_to([tmp_path]), pytest.raises(tb.ToolboxError, match="outside the project folder"):
        tb.read_map("a.zarr")


def test_a_zarr_store_that_needs_pickle_is_refused(tmp_path):
    header = tmp_path / stored(xr.Dataset({"v": (("lat", "lon"), CELLS)}, DEGREES), "zarr2") / "lat/.zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(tb.ToolboxError, match="stored with pickle"):
        tb.read_map("a.zarr")


def test_control_points_place_a_regular_grid_and_no_other():
    def with_points(bend):
        corners = [(0, 0), (0, 6), (4, 0), (4, 6)]
        points = [GroundControlPoint(r, c, 10 + c + bend * r * c, 51 - r) for r, c in corners]
        return write_band("a.tif", CELLS, crs="EPSG:4326", transform=None, gcps=points)

    layer = tb.read_map(with_points(0))
    assert not layer.grid.list_differences(tb.Grid(4, 6, Affine(1, 0, 10, 0, -1, 51)))
    assert layer.grid.crs.to_epsg() == 4326
    with pytest.raises(tb.ToolboxError, match="control points"):
        tb.read_map(with_points(0.2))


def test_a_crs_without_a_transform_is_refused_or_dropped():
    write_band("a.tif", CELLS, transform=None)
    with pytest.raises(tb.ToolboxError, match="no transform.*crs"):
        tb.read_map("a.tif")
    assert_array_equal(filled(tb.read_map("a.tif", crs="none")), CELLS)


LAEA = "+proj=laea +lat_0=-12.5 +lon_0=31.25 +x_0=1000 +datum=WGS84 +units=m"


def esri(crs):
    return pyproj.CRS(crs).to_wkt("WKT1_ESRI")


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        (4326, "OGC:CRS84", True),
        (4326, esri(4326), True),
        (4326, "+proj=longlat +ellps=WGS84", True),
        (4326, 4979, True),
        (25832, 3044, True),
        (31467, esri(31467), True),
        (28992, 7415, True),
        (
            28992,
            pyproj.CRS(28992).to_wkt("WKT1_GDAL").replace('AUTHORITY["EPSG","6289"]', "TOWGS84[565,50,465]"),
            True,
        ),
        (LAEA, esri(LAEA), True),
        (
            'LOCAL_CS["mine",UNIT["metre",1]]',
            'LOCAL_CS["site grid",LOCAL_DATUM["x",0],UNIT["Meter",1]]',
            True,
        ),
        ('LOCAL_CS["mine",UNIT["metre",1]]', 'LOCAL_CS["mine",UNIT["foot",0.3048]]', False),
        (LAEA, LAEA.replace("1000", "1001"), False),
        (32632, 25832, False),
        (32632, 23032, False),
        (4326, 4269, False),
        (32618, 32619, False),
    ],
)
def test_one_crs_is_one_crs_in_any_spelling(first, second, is_same):
    path = write_band("a.tif", CELLS, crs=None, transform=Affine(1, 0, 10, 0, -1, 51))
    layers = {"a": tb.read_map(path, crs=first), "b": tb.read_map(path, crs=second)}
    if not is_same:
        with pytest.raises(tb.ToolboxError, match="differ in CRS"):
            tb.read_stack(layers)
        return
    assert sample.points(table=located([12.5], [49.5], second), stack=layers).iloc[0, -2:].tolist() == [8, 8]
    halved = raster.align(layers=layers["a"], cell_size=2, method="average")
    assert_array_equal(
        filled(raster.align(layers=layers["b"], reference=halved, method="average")), filled(halved)
    )


def test_rotation_survives():
    transform = Affine.translation(500_000, 4_600_000) @ Affine.rotation(25) @ Affine.scale(30, -30)
    layer = tb.read_map(write_band("a.tif", CELLS, transform=transform))
    tb.save({"b.tif": raster.mosaic(tiles=[layer])})
    with rioxarray.open_rasterio("a.tif") as opened:
        for form in (opened, layer.to_xarray(), "b.tif"):
            assert not tb.read_map(form).grid.list_differences(layer.grid)
            assert_array_equal(filled(tb.read_map(form)), CELLS)
        part = tb.read_map(opened[0, 1:, 2:])
    x, y = transform @ (3.5, 2.5)
    assert sample.points(table=located([x], [y], UTM["crs"]), stack=part).iloc[0, -1] == CELLS[2, 3]


def test_degrees_without_a_crs_are_never_metres():
    rng = np.random.default_rng(0)
    path = write_band("a.tif", rng.random((20, 20)), crs=None, transform=Affine(0.01, 0, 7, 0, -0.01, 45.2))
    table = located(*rng.uniform([[7], [45]], [[7.2], [45.2]], (2, 60)), None).assign(target=rng.random(60))
    for call in [
        lambda: raster.terrain(map=path),
        lambda: raster.focal(map=path, radius=1000),
        lambda: raster.distance(map=path),
        lambda: raster.zonal(stack=path, zones=np.ones((20, 20)), statistics=["total"]),
        lambda: list(cv.blocks(size=5000).split(table)),
        lambda: list(cv.leave_one_out(buffer=500).split(table)),
        lambda: geostat.variogram(table=table),
        lambda: geostat.interpolate(table=table, reference=path),
        lambda: ml.aoa(training=table, predictors={"a": path, "target": path}).analogue_distance.read(),
    ]:
        with pytest.raises(tb.ToolboxError, match="option crs"):
            call()
    assert "analogue_distance" not in ml.aoa(training=table, table=table).table
    assert ml.predict(model=ml.fit(predictors=path, target=path, n_estimators=2).model, predictors=path).map
    assert raster.focal(map=tb.read_map(path, crs="local"), radius=0.011, statistic="count").read()[5, 5] == 5
    with pytest.raises(tb.ToolboxError, match="says degrees"):
        tb.read_map(write_band("b.tif", CELLS), crs=4326)


def test_an_output_takes_the_crs_that_its_inputs_were_given(layers):
    bare = write_raster("bare.tif", {"a": layers["rain"]}, crs=None)
    known = write_raster("known.tif", {"b": layers["height"]})
    field = shapes_of([shapely.box(500_000, 4_599_100, 500_900, 4_600_000)], UTM["crs"])
    points = located(500_000 + 100 * np.arange(1, 9), 4_599_900 - 10 * np.arange(8) ** 2, UTM["crs"])
    outputs = [
        raster.calc(layers=[bare, known], expression="a * 2"),
        stack.select(stack=[bare, known], keep="a"),
        raster.align(layers=bare, reference=known),
        raster.mosaic(tiles=[bare, known]),
        raster.clip(stack=bare, polygons=field),
        raster.rasterize(table=field, reference=bare),
        geostat.interpolate(table=points, column="a", reference=bare, method="idw").map,
        ml.predict(
            model=ml.fit(table=points.assign(target=points.a), n_estimators=2).model, predictors=bare
        ).map,
        raster.terrain(map=tb.read_map(bare, crs=UTM["crs"])),
    ]
    tb.save({f"{i}.tif": output for i, output in enumerate(outputs)})
    assert {tb.read_stack(f"{i}.tif").grid.crs.to_epsg() for i in range(len(outputs))} == {32618}
    assert sample.points(table=points.set_crs(None, allow_override=True), stack=known).crs == UTM["crs"]
    assert_allclose(raster.zonal(stack=bare, polygons=field)["area"], 900**2)


def test_the_wrong_crs_of_a_file_of_shapes_can_be_corrected(drivers, layers):
    located([500_015], [4_599_985], "EPSG:32610").to_file("plots.gpkg")
    with pytest.raises(tb.ToolboxError, match="would fit as they are.*assign_crs"):
        sample.points(table="plots.gpkg", stack=drivers)
    plots = tb.read_table("plots.gpkg", assign_crs=UTM["crs"])
    assert sample.points(table=plots, stack=drivers)["rain"].item() == layers["rain"][0, 0]


@pytest.mark.parametrize(("units", "factor"), [("US_survey_foot", 1), ("m", 3937 / 1200)])
def test_axes_are_converted_to_the_units_of_a_stated_crs(units, factor):
    axes = {"y": ("y", 2e5 + LAT, {"units": units}), "x": ("x", 1e6 + LON, {"units": units})}
    grid = tb.read_map(xr.DataArray(CELLS, axes, ("y", "x")), crs=2263).grid

    assert_allclose(grid.bounds, np.multiply([1_000_010, 200_047, 1_000_016, 200_051], factor))


def test_a_mosaic_wraps_at_the_antimeridian():
    def tile(west, value, width=2):
        return write_band(f"{west}.tif", np.full((1, width), value, "float32"), **lonlat(west, 0, 1))

    across = raster.mosaic(tiles=[tile(-180, 2), tile(178, 1)])
    assert (across.grid.bounds, across.read().tolist()) == ((178, -1, 182, 0), [[[1, 1, 2, 2]]])
    assert raster.mosaic(tiles=[tile(-180, 2), tile(180, 4)], overlap="mean").read().tolist() == [[[3, 3]]]
    world = raster.mosaic(tiles=[tile(179, 5), tile(-180, 1, 360)])
    assert world.grid.bounds == (-180, -1, 180, 0)
    assert world.read().ravel().tolist() == [5, *[1] * 358, 5]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_world_with_its_first_meridian_again_at_the_end_has_it_once(direction):
    lon = np.arange(-180.0, 181, 2)[::direction]
    world = xr.DataArray(np.tile(lon % 360 + 0.5, (90, 1)), {"lat": np.arange(89.0, -90, -2), "lon": lon})

    assert raster.zonal(stack=world, depth=0)["area"].sum() == pytest.approx(5.10065622e14)
    assert raster.clip(stack=world, bounds=[177, 0, -177, 2]).read().tolist() == [[[178.5, 180.5, 182.5]]]


def test_time_steps_from_several_files_are_named_as_those_of_one():
    def steps(variable, *dates):
        array = xr.DataArray(CELLS, DEGREES, ("lat", "lon"), name=variable)
        array.expand_dims(time=pd.to_datetime(list(dates))).to_netcdf(path := f"{variable}{dates[-1]}.nc")
        return path

    dates = "2000-01-01", "2001-01-01"
    both = [steps(variable, *dates) for variable in ("tas", "pr")]
    single = [steps("v", date) for date in dates]

    for join in (tb.read_stack, lambda f: stack.of(layers=f), lambda f: raster.align(layers=f, cell_size=1)):
        assert join(both).names == tuple(f"{variable}_{date}" for variable in ("tas", "pr") for date in dates)
        assert join(single).names == dates


def test_bounds_across_the_seam_of_a_grid_that_is_short_of_a_world_keep_only_its_ends():
    almost = write_band("a.tif", np.arange(358.0)[None], **lonlat(-179, 1, 1))

    clipped = raster.clip(stack=almost, bounds=[177.7, 0, -177.7, 1])
    assert clipped.read().compressed().tolist() == [0, 1, 356, 357]
