"""Saving changes no whole number, and loses no CRS."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import placed, write_band

import toolbox as tb
from toolbox.tools import ml, raster, stack

DATES = 20200101 + np.arange(28).reshape(4, 7)
POLE = {
    "crs": "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +R=6371229",
    "transform": Affine(0.1, 0, 0, 0, -0.1, 4),
}


def saved(folder, value, **options):
    tb.save({folder / "out.tif": {"from": value, **options}})
    with rasterio.open(folder / "out.tif") as file:
        return file.read(masked=True)


@pytest.mark.parametrize("cog", [False, True])
@pytest.mark.parametrize(
    "cells",
    [
        DATES * 1.0,
        DATES * -1000.0 - 1,
        DATES * 1e100,
        DATES * 1e-100,
        np.int32([[-(2**31), 2**31 - 1]]),
        np.uint32([[0, 2**32 - 1]]),
        np.int64([[-(2**53), 2**62 + 1, 10**15]]),
        np.uint64([[2**53, 2**64 - 1]]),
    ],
)
def test_cells_are_saved_as_they_are(tmp_path, cells, cog):
    assert saved(tmp_path, tb.read_map(cells, nodata="none"), cog=cog)[0].tolist() == cells.tolist()


@pytest.mark.parametrize("tiled", [False, True])
def test_one_id_in_the_last_block_widens_all_blocks(tmp_path, tiled):
    cells = np.random.default_rng(0).random((600, 700))
    cells[-1, -1] = 2**24 + 1
    layer = tb.read_map(write_band(tmp_path / "in.tif", cells, tiled=tiled))
    np.testing.assert_array_equal(saved(tmp_path, layer)[0].filled(0), cells)


def test_measurements_and_predictions_stay_float32(tmp_path, plots, layers):
    rng = np.random.default_rng(0)
    model = ml.fit(table=plots.assign(target=rng.integers(10**8, 10**9, len(plots))), n_estimators=2).model
    for value in [
        rng.normal(size=(50, 50)) * 1e9,
        np.exp(-np.arange(400.0)).reshape(20, 20),
        DATES * 0.0,
        np.array([[2.0**30, 7]]),
        np.ma.masked_greater([[0.1, 2**24 + 1.0]], 1),
        ml.predict(model=model, predictors=layers).map,
    ]:
        assert saved(tmp_path, value).dtype == np.float32


def test_a_stack_of_mixed_types_keeps_its_ids_or_is_refused(tmp_path):
    rain = np.random.default_rng(0).random(DATES.shape, np.float32)
    found = saved(tmp_path, tb.read_stack({"rain": rain, "date": DATES.astype("int32")}))
    assert found.tolist() == [rain.tolist(), DATES.tolist()]
    with pytest.raises(tb.ToolboxError, match=f'"id" holds {2**60 + 20200101}'):
        saved(tmp_path, tb.read_stack({"rain": rain, "id": DATES + 2**60}))


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (DATES, "float32"),
        (DATES * 1.0, "float32"),
        (DATES * 1e100, "float32"),
        (DATES * 1e-100, "float32"),
        (DATES, "int16"),
        (-DATES, "uint64"),
        (DATES + 2**60, "float64"),
        (np.array([[2.0**63]]), "int64"),
    ],
)
def test_a_stated_type_that_cannot_hold_the_values_is_refused(tmp_path, cells, dtype):
    with pytest.raises(tb.ToolboxError, match=f"out.tif: .*{dtype}"):
        saved(tmp_path, tb.read_map(cells, nodata="none"), dtype=dtype)
    assert not list(tmp_path.iterdir())


def test_the_overviews_of_ids_hold_only_ids(tmp_path):
    ids = np.random.default_rng(0).choice([20200101.0, 20210101.0], (600, 600))
    saved(tmp_path, placed({"id": ids}), cog=True)
    with rasterio.open(tmp_path / "out.tif", overview_level=0) as file:
        assert set(np.unique(file.read())) == {20200101, 20210101}


@pytest.mark.parametrize("gdal_sidecars", ["YES", "NO"])
@pytest.mark.parametrize("cog", [False, True])
def test_a_crs_that_geotiff_cannot_hold_is_kept(tmp_path, monkeypatch, model, layers, cog, gdal_sidecars):
    drivers = placed(layers, **POLE)
    classes = raster.reclassify(map=drivers["soil"], classes={3: 1}, other=2, labels={1: "a", 2: "b"})
    outputs = {
        "classes.tif": classes,
        "stack.tif": stack.of(layers=[drivers["rain"], classes]),
        "predicted.tif": ml.predict(model=model, predictors=drivers).map,
    }
    with monkeypatch.context() as patch:
        patch.setenv("GDAL_PAM_ENABLED", gdal_sidecars)
        tb.save({tmp_path / name: {"from": value, "cog": cog} for name, value in outputs.items()})

    for name in [*outputs, "predicted.support.tif"]:
        with rasterio.open(tmp_path / name) as file:
            assert file.crs == drivers.grid.crs
    assert tb.read_stack(tmp_path / "stack.tif")["soil"].class_name(2) == "b"
    assert tb.read_map(tmp_path / "predicted.tif").support
    assert not list(tmp_path.glob(".*"))
