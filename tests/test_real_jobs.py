"""Whole jobs on other people's files, checked against plain library code."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
import xarray as xr
from helpers import filled, shared
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier

import toolbox as tb
from toolbox.tools import cv, ml, raster, sample

CLIMATE = ["bio3", "bio4", "bio7", "bio11", "bio12"]
WOLVERINE = """
format: 1
inputs:
  species: {table: FOLDER/DataSpecies.csv, x: X_WGS84, y: Y_WGS84, crs: "EPSG:4326"}
  today: {stack: FOLDER/current.nc}
  future: {stack: FOLDER/future.nc}
nodes:
  records: {tool: sample.points, inputs: {table: species, stack: today}}
  fit:
    tool: ml.fit
    inputs: {table: records}
    settings: {column: GuloGulo, columns: [bio3, bio4, bio7, bio11, bio12], n_estimators: 50, random_state: 0}
  range: {tool: ml.predict, inputs: {model: fit.model, predictors: future}}
  area: {tool: raster.zonal, inputs: {stack: range.map, zones: range.support}}
outputs:
  range.tif: range.map
  area.csv: area
"""


def test_the_wolverine_goes_from_netcdf_to_a_future_range_with_its_area(tmp_path):
    folder = shared("real/mammals")
    (tmp_path / "g.yaml").write_text(WOLVERINE.replace("FOLDER", str(folder)))
    tb.run(tmp_path / "g.yaml")

    species = pd.read_csv(folder / "DataSpecies.csv")
    today, future = (
        xr.load_dataset(folder / f"{name}.nc").sortby("lat", ascending=False)
        for name in ("current", "future")
    )
    records = today.sel(
        lon=xr.DataArray(species.X_WGS84), lat=xr.DataArray(species.Y_WGS84), method="nearest"
    )
    forest = RandomForestClassifier(50, random_state=0).fit(records.to_dataframe()[CLIMATE], species.GuloGulo)
    cells = future.to_dataframe(["lat", "lon"])[CLIMATE]
    present = pd.Series(forest.predict(cells.dropna()), cells.dropna().index).reindex(cells.index)
    boxes = (
        shapely.box(x - 1.5, y - 1.5, x + 1.5, y + 1.5).segmentize(0.1)
        for y, x in present.index[present == 1]
    )
    area = sum(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(box)[0] for box in boxes)

    found = tb.read_map(tmp_path / "results/range.tif")
    assert_array_equal(filled(found).ravel(), present)
    assert found.grid.crs.to_epsg() == 4326 and found.support
    assert pd.read_csv(tmp_path / "results/area.csv").GuloGulo_1_area.sum() == pytest.approx(area, rel=1e-5)


def test_whole_degrees_in_chile_are_not_taken_for_classes():
    path = shared("reference/cast/data/predictors_chile.tif")
    with rasterio.open(path) as file:
        cells, names = file.read(masked=True), file.descriptions
        height, width = (size // 4 for size in file.shape)
        grid = tb.Grid(height, width, file.transform @ file.transform.scale(4), file.crs)
    coarse = xr.DataArray(
        np.ones(grid.shape),
        {
            "lat": grid.coordinates(np.arange(height) + 0.5, 0)[1],
            "lon": grid.coordinates(0, np.arange(width) + 0.5)[0],
        },
    )
    few = ", ".join(
        f'"{name}"' for name, layer in zip(names, cells, strict=True) if len(np.unique(layer)) < 50
    )

    with pytest.raises(tb.ToolboxError, match=f"{few} hold whole numbers"):
        raster.align(layers=path, reference=coarse)

    means = cells[:, : 4 * height, : 4 * width].reshape(-1, height, 4, width, 4).mean(axis=(2, 4))
    assert_allclose(
        filled(raster.align(layers=path, reference=coarse, categorical=[])), means.filled(np.nan), atol=1e-6
    )


def test_north_carolina_goes_from_polygons_to_a_map_of_the_five_bands_alone():
    folder = shared("real/north-carolina")
    bands = tb.read_stack(sorted(folder.glob("lsat7_*.tif")))
    records = sample.points(table=folder / "landsat96_polygons.shp", stack=bands)

    fitted = ml.fit(table=records, column="label", cv=cv.random(), n_estimators=20)
    found = ml.predict(model=fitted.model, predictors=bands).map

    known = records.dropna(subset=list(bands.names))
    assert fitted.model.names == bands.names and len(bands.names) == 5
    assert (fitted.heldout.groupby(known.polygon.to_numpy()).fold.nunique() == 1).all()
    forest = RandomForestClassifier(20, random_state=0).fit(known[list(bands.names)].to_numpy(), known.label)
    cells = found.read()
    expected = forest.predict(bands.read()[:, ~cells.mask].T)
    assert_array_equal([found.categories[code].name for code in cells.compressed()], expected)
