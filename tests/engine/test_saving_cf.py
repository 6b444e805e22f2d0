"""Maps and stacks as netCDF files and Zarr stores."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from affine import Affine
from helpers import UTM, filled, lonlat, make_symlink, peak_megabytes, placed, shared, write_raster
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.base import feedback
from toolbox.tools import ml, raster
from toolbox.values.per_cell import make_values_map
from toolbox.values.raster.description import Category

pytestmark = [pytest.mark.usefixtures("here")]
each_format = pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
LEGEND = {1: Category("wet forest", "#112233"), 7: Category("Acker, Öl/Raps"), 9: Category("wet forest")}


def open_with_xarray(name, **options):
    with xr.open_dataset(name, **options) as dataset:
        return dataset.load()


def address_for_gdal(name, variable):
    return f'NETCDF:"{name}":{variable}' if name.endswith(".nc") else f'ZARR:"{name}":/{variable}'


def assert_same(found, expected):
    assert found.names == expected.names and found.grid == expected.grid
    for back, layer in zip(found.layers, expected.layers, strict=True):
        assert back.facts() == layer.facts()
        assert_array_equal(filled(back), filled(layer))
        assert (back.states is None) == (layer.states is None)
        if layer.states is not None:
            assert_array_equal(filled(back.states), filled(layer.states))


def save_and_read(name, value, **options):
    tb.save({name: value})
    return tb.read_stack(name, **options)


def list_contents(path):
    files = Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    height = np.where(rng.random((300, 270)) < 0.1, np.nan, rng.normal(size=(300, 270)))
    cover = np.ma.masked_equal(rng.choice(np.array([0, 1, 7, 9], "uint8"), height.shape), 0)
    stack = placed({"height": height, "land cover / 2020": cover, "x": height.astype("float32")})
    return tb.Stack(
        [
            replace(stack["height"], units="m", holds="values"),
            replace(stack["land cover / 2020"], categories=LEGEND, holds="classes"),
            stack["x"],
        ]
    )


def make_climate(calendar="standard", steps=3):
    time = xr.date_range("2012-01-30 12:00", periods=steps, calendar=calendar, use_cftime=True)
    cells = np.random.default_rng(1).normal(size=(2, steps, 2, 4, 5)).astype("float32")
    dimensions = "time", "depth", "lat", "lon"
    return xr.Dataset(
        {
            "warmth": (dimensions, cells[0], {"units": "K"}),
            "rain": (("time", "lat", "lon"), cells[1, :, 0], {"units": "mm"}),
            "height": (("lat", "lon"), cells[1, 0, 1]),
        },
        {"time": time, "depth": [5, 15], "lat": 50.5 - np.arange(4), "lon": np.arange(5) + 0.5},
    )


@each_format
def test_a_stack_reads_back_with_its_names_types_and_description(name, mixed):
    back = save_and_read(name, mixed)

    assert_same(back, mixed)
    assert [layer.dtype for layer in back.layers] == [layer.dtype for layer in mixed.layers]


@each_format
def test_xarray_and_gdal_find_the_cells_place_units_and_legend(name, mixed):
    tb.save({name: mixed})
    dataset = open_with_xarray(name, decode_coords="all")

    assert_array_equal(dataset.height, filled(mixed["height"]))
    assert_array_equal(dataset.land_cover_2020, filled(mixed["land cover / 2020"]))
    assert_allclose(dataset.x, 500_015 + 30 * np.arange(270))
    assert dataset.height.units == "m" and list(dataset.land_cover_2020.flag_values) == [1, 7, 9]
    assert dataset.land_cover_2020.flag_meanings == "wet_forest Acker_Öl_Raps wet_forest"
    for variable, layer in ("height", "height"), ("land_cover_2020", "land cover / 2020"):
        with rasterio.open(address_for_gdal(name, variable)) as file:
            assert file.crs == UTM["crs"] and file.transform.almost_equals(UTM["transform"])
            assert_array_equal(file.read(1, masked=True).astype(float).filled(np.nan), filled(mixed[layer]))


@each_format
@pytest.mark.parametrize("shape", [(3, 4), (1, 1)])
@pytest.mark.parametrize(
    "place",
    [
        lonlat(-0.1, 51.7, 1 / 120),
        {"crs": "EPSG:2264", "transform": Affine(93.5, 0, 2e6, 0, -93.5, 7e5)},
        {"transform": Affine(30, 0, 500_000, 0, 20, 4_600_000)},
        {"transform": UTM["transform"] @ Affine.rotation(20)},
        {"crs": "ESRI:54009"},
    ],
    ids=["degrees", "feet", "south up", "rotated", "Mollweide"],
)
def test_any_grid_reads_back_the_same(name, place, shape):
    stack = placed({"a": np.arange(np.prod(shape), dtype=float).reshape(shape)}, **place)

    assert_same(save_and_read(name, stack), stack)


@each_format
@pytest.mark.parametrize("crs", ["none", "local"])
def test_a_map_without_a_place_on_the_earth_gets_none(name, crs):
    for stack in (
        tb.read_stack(np.eye(3)),
        tb.read_stack(placed({"a": np.eye(3)}, **lonlat(5, 9, 1)), crs=crs),
    ):
        assert_same(save_and_read(name, stack), stack)


@each_format
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint64"])
@pytest.mark.parametrize("has_gap", [False, True])
def test_no_whole_number_is_taken_for_a_gap(name, dtype, has_gap):
    limits = np.iinfo(dtype)
    cells = np.ma.MaskedArray(np.array([[limits.min, limits.max, 1, 2]], dtype), [[0, 0, 0, has_gap]])

    assert (
        save_and_read(name, tb.read_stack({"a": cells}, nodata="none")).read()[0].tolist() == cells.tolist()
    )
    assert open_with_xarray(name).a.isnull().sum() == has_gap


@each_format
def test_a_stated_type_is_used_or_refused(name):
    stack = placed({"a": np.array([[1.4, np.nan, 300]])})
    tb.save({name: {"from": stack, "dtype": "int16"}})

    assert tb.read_map(name).read().tolist() == [[1, None, 300]]
    with pytest.raises(tb.ToolboxError, match=r"the value 300 of .a. does not fit uint8"):
        tb.save({name: {"from": stack, "dtype": "uint8"}})


@each_format
@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_time_steps_share_a_variable_and_keep_their_calendar(name, calendar):
    climate = make_climate(calendar)
    stack = tb.read_stack(climate)
    shuffled = stack[list(np.random.default_rng(0).permutation(stack.names))]

    assert_same(save_and_read(name, shuffled), shuffled)
    dataset = open_with_xarray(name, decode_times=xr.coders.CFDatetimeCoder(use_cftime=True))
    assert [time.isoformat() for time in dataset.time.values] == [t.isoformat() for t in climate.time.values]
    assert_array_equal(dataset.rain, climate.rain)
    assert_array_equal(dataset.warmth_15, climate.warmth.sel(depth=15))
    with rasterio.open(address_for_gdal(name, "rain")) as file:
        assert_array_equal(file.read(), climate.rain)
    chosen = tb.read_stack(name, variable="warmth", time="2012-01-30")
    assert {layer.level: layer.read()[0, 0] for layer in chosen.layers} == {
        "5": climate.warmth[0, 0, 0, 0],
        "15": climate.warmth[0, 1, 0, 0],
    }


@each_format
def test_the_bounds_of_periods_are_kept(name):
    climate = make_climate()[["rain"]]
    days = pd.date_range("2012-01-30", periods=4).to_numpy()
    climate["time_bnds"] = ("time", "ends"), np.column_stack([days[:-1], days[1:]])
    climate.time.attrs["bounds"] = "time_bnds"
    stack = tb.read_stack(climate)

    assert_same(save_and_read(name, stack), stack)
    assert_array_equal(open_with_xarray(name).time_bnds, climate.time_bnds)


@each_format
def test_support_is_an_ancillary_variable_and_follows_through_the_file(name, model, drivers):
    predicted = ml.predict(model=model, predictors=drivers).map
    assert tb.save({name: predicted}) == [Path(name)]
    dataset, back = open_with_xarray(name), tb.read_map(name)

    states = dataset[dataset.target.ancillary_variables]
    assert states.flag_meanings == "supported review outside"
    assert_array_equal(states, filled(predicted.states))
    assert_same(back, predicted)
    assert_same(tb.read_map(dataset), predicted)
    assert_array_equal(filled(tb.read_map(name, variable="support")), filled(predicted.states))
    assert tb.read_map(name, support="none").support is None
    tb.save({"direct.tif": predicted * 2, "later.tif": back * 2})
    direct, later = (json.loads(Path(f"{each}.support.json").read_text()) for each in ("direct", "later"))
    assert later["coverage"] == direct["coverage"]
    assert [rule["threshold"] for rule in later["rules"]] == [rule["threshold"] for rule in direct["rules"]]


@each_format
def test_each_time_step_and_each_prediction_keeps_its_own_support(name):
    stack = tb.read_stack(make_climate()[["rain", "height"]])
    table = pd.DataFrame(np.random.default_rng(0).normal(0, 0.6, (60, 3)), columns=["rain", "height", "y"])
    steps = ml.predict(model=ml.fit(table=table, column="y", n_estimators=3).model, predictors=stack).map
    other = ml.fit(table=table.rename(columns={"y": "z"}), column="z", columns=["height"], n_estimators=3)
    static = ml.predict(model=other.model, predictors=stack).map
    together = tb.Stack([*steps.layers, static, stack["height"]])

    assert len({filled(layer.states).tobytes() for layer in together.layers[:4]}) == 4
    assert_same(save_and_read(name, together), together)
    assert_same(tb.read_stack(open_with_xarray(name).isel(time=[1, 2])), together[together.names[1:]])


def test_a_prediction_that_xarray_has_changed_keeps_the_right_support_or_is_refused(model, drivers):
    tb.save({"a.nc": ml.predict(model=model, predictors=drivers).map})
    dataset = open_with_xarray("a.nc")
    runs = xr.concat([dataset, dataset.assign(support=dataset.support.clip(3, 3))], "run", data_vars="all")

    assert_array_equal([filled(layer.states) for layer in tb.read_stack(runs).layers], runs.support)
    dataset.drop_vars("support").to_netcdf("b.nc")
    for source in "b.nc", dataset.target:
        with pytest.raises(tb.ToolboxError, match=r'prediction, but .* support: "none"'):
            tb.read_map(source)


@each_format
def test_a_striped_map_is_streamed(name):
    cells = np.random.default_rng(0).integers(0, 9, (3000, 1500)).astype("float32")
    source = tb.read_map(write_raster("a.tif", {"a": cells}))
    tb.save({f"warm-{name}": placed({"a": np.eye(2)})})
    with peak_megabytes() as peak:
        tb.save({name: source})

    assert peak() < cells.nbytes / 2**20 / 2
    assert_array_equal(open_with_xarray(name).a, cells)


@each_format
@pytest.mark.parametrize("stop", [tb.ToolboxError("no."), feedback.Cancelled(), KeyboardInterrupt()])
def test_a_failed_or_cancelled_save_leaves_the_old_output(name, stop, mixed):
    def fail_in_the_last_block(cells):
        if cells.shape == (44, 14):
            raise stop
        return cells

    tb.save({name: mixed})
    before = list_contents(".")
    with pytest.raises(type(stop)):
        tb.save({name: make_values_map("b", fail_in_the_last_block, mixed["height"])})

    assert list_contents(".") == before and [path.name for path in Path().iterdir()] == [name]


@each_format
def test_a_new_output_keeps_nothing_of_the_old_one_and_never_replaces_its_input(name, mixed):
    tb.save({name: mixed})
    back = save_and_read(name, mixed["x"])
    before = list_contents(name)

    assert back.names == ("x",)
    make_symlink(f"link-{name}", name)
    for target in name, f"link-{name}":
        with pytest.raises(tb.ToolboxError, match="is an input"):
            tb.save({target: raster.focal(map=back["x"], radius=40)})
    assert list_contents(name) == before


@pytest.mark.parametrize("foreign", ["folder", "store", "variable", "notes.txt", "height/notes.txt"])
def test_a_folder_with_anything_that_the_toolbox_did_not_write_is_not_replaced(foreign, mixed):
    theirs = xr.Dataset({"theirs": ("n", [1, 2])})
    if foreign == "folder":
        Path("a.zarr/2020").mkdir(parents=True)
    elif foreign == "store":
        theirs.to_zarr("a.zarr", zarr_format=2)
    else:
        tb.save({"a.zarr": mixed})
        theirs.to_zarr("a.zarr", mode="a") if foreign == "variable" else Path("a.zarr", foreign).touch()
    before = list_contents("a.zarr")

    with pytest.raises(tb.ToolboxError, match="which the toolbox did not write"):
        tb.save({"a.zarr": mixed})
    assert list_contents("a.zarr") == before


def test_no_output_lies_inside_a_store(mixed):
    with pytest.raises(tb.ToolboxError, match=r"would lie inside the output a\.zarr"):
        tb.save({"a.zarr": mixed, "a.zarr/b.tif": mixed})


@each_format
def test_a_graph_s_output_stays_in_place_or_comes_back_from_the_cache(name, study):
    study.edit("carbon.tif", name)
    output = study.out / name
    assert study.run()["blocks"]["computed"] > 0
    before, expected = list_contents(output), tb.read_map(output).read()

    def damage():
        max(before, key=lambda file: len(before[file])).write_bytes(b"0")

    for change in (lambda: None), damage, lambda: shutil.rmtree(study.out):
        change()
        assert study.run()["blocks"]["computed"] == 0 and list_contents(output) == before
    study.edit("n_estimators: 10", "n_estimators: 3")
    study.run()
    assert (tb.read_map(output).read() != expected).any() and tb.read_map(output).support


@each_format
def test_the_mammals_climate_is_saved_as_it_was_read(name):
    source = shared("real/mammals/current.nc")
    stack = tb.read_stack(source)

    assert_same(save_and_read(name, stack), stack)
    for variable, cells in open_with_xarray(source).data_vars.items():
        assert_array_equal(open_with_xarray(name)[variable], cells.sortby("lat", ascending=False))
