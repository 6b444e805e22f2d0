"""One landscape, stored in many ways, gives the same samples, slopes, distances and areas."""

import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from affine import Affine
from helpers import filled, located, patchy, shapes_of
from numpy.testing import assert_allclose

import toolbox as tb
from toolbox.tools import raster, sample

SIDE, FOOT, SCALE = 40, 0.3048, 0.25


def store(heights, x, y, crs, rng, folder):
    """Each choice of how to store the landscape is drawn at random."""
    attributes = {"units": str(rng.choice(["m", "metres", "Meter"]))}
    is_lonlat = crs == "EPSG:4326"
    if is_lonlat:
        x = x + 360 * rng.integers(-1, 2) * (np.abs(x).max() < 190)
        x = x if np.abs(x).max() < 360 else x - 360 * np.sign(x[0])
    elif rng.random() < 0.5:
        x, y, crs = x / FOOT, y / FOOT, f"{pyproj.CRS(crs).to_proj4().replace('+units=m', '+units=ft')}"
    if rng.random() < 0.5:
        heights, attributes = heights / FOOT, {"units": str(rng.choice(["ft", "feet", "international foot"]))}
    if rng.random() < 0.5:
        scale = SCALE if "m" in attributes["units"].lower() else SCALE / FOOT
        heights = np.where(np.isnan(heights), -1, np.round((heights - 100 * scale) / scale)).astype("int16")
        attributes |= {"scale_factor": scale, "add_offset": 100 * scale, "_FillValue": np.int16(-1)}
    across, down = rng.choice([-1, 1], 2)
    x, y, heights = x[::across], y[::down], heights[::down, ::across]
    form = rng.choice(["geotiff", "rioxarray", "netcdf", "zarr", "xarray", "decoded"])
    if form in ("geotiff", "rioxarray"):
        width, height = x[1] - x[0], y[1] - y[0]
        transform = Affine(width, 0, x[0] - width / 2, 0, height, y[0] - height / 2)
        place = {"crs": crs, "transform": transform, "nodata": attributes.get("_FillValue", np.nan)}
        with rasterio.open(
            folder / "z.tif", "w", "GTiff", SIDE, SIDE, 1, dtype=heights.dtype, **place
        ) as file:
            file.write(heights, 1)
            file.units = [attributes["units"]]
            file.scales, file.offsets = [attributes.get("scale_factor", 1)], [attributes.get("add_offset", 0)]
        return folder / "z.tif" if form == "geotiff" else rioxarray.open_rasterio(folder / "z.tif").load()
    if is_lonlat and rng.random() < 0.5:
        x = (x + 180) % 360 - 180
    array = xr.DataArray(
        heights, dict(zip(("lat", "lon") if is_lonlat else "yx", (y, x), strict=True)), attrs=attributes
    )
    array = array if is_lonlat else array.rio.write_crs(crs)
    dataset = (array.T if rng.random() < 0.5 else array).to_dataset(name="z")
    if form == "zarr":
        dataset.to_zarr(folder / "z.zarr", consolidated=False)
        return folder / "z.zarr"
    dataset.to_netcdf(folder / "z.nc")
    return {"netcdf": folder / "z.nc", "xarray": dataset, "decoded": xr.load_dataset(folder / "z.nc")}[form]


@pytest.mark.filterwarnings("ignore:You will likely lose", "ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("seed", range(48))
def test_any_way_of_storing_gives_the_same_answers(tmp_path, seed):
    rng = np.random.default_rng(seed)
    heights = np.round((900 + 150 * patchy(rng, SIDE, 4)) / SCALE) * SCALE
    heights[5:8, 30:33] = np.nan
    crs, west, north, cell = [
        ("EPSG:4326", -0.2, 52, 0.01),
        ("EPSG:4326", 179.8, -16, 0.01),
        ("EPSG:4326", -71, -33, 0.01),
        ("EPSG:32618", 490_000, 4_600_000, 500),
    ][seed % 4]
    x, y = west + cell * (np.arange(SIDE) + 0.5), north - cell * (np.arange(SIDE) + 0.5)
    to_lonlat, geod = (
        pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform,
        pyproj.Geod(ellps="WGS84"),
    )
    lon, lat = to_lonlat(*np.meshgrid(x, y))
    rows, columns = rng.integers(1, SIDE - 1, (2, 30))
    box = shapely.box(west + 8 * cell, north - 30 * cell, west + 33 * cell, north - 10 * cell)

    layer = tb.read_stack({"z": store(heights, x, y, crs, rng, tmp_path)})["z"]

    in_metres = FOOT if "f" in layer.units else 1
    points = located((lon[rows, columns] + 180) % 360 - 180, lat[rows, columns], 4326)
    assert_allclose(
        sample.points(table=points, stack=layer)["z"] * in_metres, heights[rows, columns], rtol=1e-6
    )

    def metres(first, second):
        return geod.inv(lon[first], lat[first], lon[second], lat[second])[2]

    def horn(cells):
        change = cells[:, 2:] - cells[:, :-2]
        return (change[:-2] + 2 * change[1:-1] + change[2:]) / 4

    eastward = horn(heights) / metres(np.s_[1:-1, 2:], np.s_[1:-1, :-2])
    southward = horn(heights.T).T / metres(np.s_[2:, 1:-1], np.s_[:-2, 1:-1])
    slope, eastness = filled(raster.terrain(map=layer, measures=["slope", "eastness"]))[:, 1:-1, 1:-1]
    assert_allclose(
        np.tan(np.radians(slope)), np.hypot(eastward, southward), rtol=0.007
    )  # landschaft's earth is a sphere
    assert_allclose(eastness, -eastward / np.hypot(eastward, southward), atol=0.005)

    peak = np.unravel_index(np.nanargmax(heights), heights.shape)
    is_peak = raster.calc(layers=layer, expression=f"z * {in_metres} > {heights[peak] - SCALE / 2}")
    tops = np.argwhere(heights == heights[peak])
    to_peak = np.min(
        [metres(np.s_[:, :], tuple(np.full((2, SIDE, SIDE), top[:, None, None]))) for top in tops], axis=0
    )
    assert_allclose(filled(raster.distance(map=is_peak)), to_peak + 0 * heights, rtol=0.001)

    zone = raster.zonal(stack=layer, polygons=shapes_of([box], crs)).iloc[0]
    area = abs(geod.polygon_area_perimeter(*to_lonlat(*box.segmentize(cell).exterior.xy))[0])
    assert (zone["cells"], zone["area"]) == (500, pytest.approx(area, rel=0.001))
    assert zone["z_mean"] * in_metres == pytest.approx(heights[10:30, 8:33].mean(), rel=1e-3)
