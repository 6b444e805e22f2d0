"""Whole jobs on other people's files, checked against plain library code."""

from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
import xarray as xr
from helpers import filled, shared
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score, roc_curve, root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict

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


RANGES = """
format: 1
inputs:
  species: {table: FOLDER/DataSpecies.csv, x: X_WGS84, y: Y_WGS84, crs: "EPSG:4326"}
  today: {stack: FOLDER/current.nc}
  future: {stack: FOLDER/future.nc}
nodes:
  seen: {tool: table.filter, inputs: {table: species}, settings: {where: GuloGulo == 1}}
  thinned: {tool: sample.thin, inputs: {table: seen}, settings: {distance: 200000}}
  records: {tool: sample.background, inputs: {stack: today, presences: thinned}}
  blocks: {tool: cv.blocks}
  fit: {tool: ml.fit, inputs: {table: records, cv: blocks}, settings: {column: presence}}
  now: {tool: ml.predict, inputs: {model: fit.model, predictors: today}, settings: {cutoff: tss}}
  then: {tool: ml.predict, inputs: {model: fit.model, predictors: future}, settings: {cutoff: tss}}
  figure: {tool: report.map, inputs: {map: {Today: now.map, "2080": then.map}}}
outputs:
  current.tif: now.map
  future.tif: then.map
  ranges.png: figure
  records.parquet: records
  heldout.csv: fit.heldout
  scores.csv: fit.scores
"""


def boyce_index(presences, background):
    """The ratio of predicted to expected in a moving window, as Hirzel et al. (2006) define it."""
    low, high = min(*presences, *background), max(*presences, *background)
    starts = np.linspace(low, high - (high - low) / 10, 101)
    predicted, expected = (
        np.array(
            [
                np.mean(abs(scores - start - (high - low) / 20) <= (high - low) / 20 + 1e-12)
                for start in starts
            ]
        )
        for scores in (presences, background)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = pd.Series(predicted / expected).dropna().round(9)
    ratios = ratios[ratios != ratios.shift()]
    return spearmanr(ratios.index, ratios).statistic


@pytest.mark.filterwarnings("ignore:Only .* cells can be drawn")
def test_the_wolverine_goes_from_presences_to_ranges_now_and_in_2080_with_a_figure(tmp_path):
    folder, results = shared("real/mammals"), tmp_path / "results"
    (tmp_path / "g.yaml").write_text(RANGES.replace("FOLDER", str(folder)))
    tb.run(tmp_path / "g.yaml")

    climates = {name: xr.load_dataset(folder / f"{name}.nc") for name in ("current", "future")}
    records, folds = tb.read_table(results / "records.parquet"), pd.read_csv(results / "heldout.csv").fold
    at = {"lon": xr.DataArray(records.geometry.x), "lat": xr.DataArray(records.geometry.y)}
    values, seen = climates["current"].sel(at, method="nearest").to_dataframe()[CLIMATE], records.presence
    forest = RandomForestClassifier(min_samples_leaf=5, random_state=0)
    heldout = cross_val_predict(forest, values, seen, cv=PredefinedSplit(folds), method="predict_proba")[:, 1]
    false_rate, true_rate, cutoffs = roc_curve(seen, heldout)
    cutoff = cutoffs[np.argmax(true_rate - false_rate)]
    scores = pd.read_csv(results / "scores.csv").set_index("fold").loc["pooled"]
    assert scores.tss == pytest.approx(np.max(true_rate - false_rate))
    assert scores.boyce == pytest.approx(boyce_index(heldout[seen == 1], heldout[seen == 0]))

    forest.fit(values, seen)
    areas = {}
    for name, climate in climates.items():
        cells = climate.sortby("lat", ascending=False).to_dataframe(["lat", "lon"])[CLIMATE]
        suits = pd.Series(forest.predict_proba(cells.dropna())[:, 1] >= cutoff, cells.dropna().index) * 1.0
        found = tb.read_map(results / f"{name}.tif")
        assert_array_equal(filled(found).ravel(), suits.reindex(cells.index))
        assert found.cutoff == pytest.approx(cutoff) and found.support
        areas[name] = suits @ np.cos(np.radians(suits.index.get_level_values("lat")))
    true_area = np.cos(
        np.radians(pd.read_csv(folder / "DataSpecies.csv").query("GuloGulo == 1").Y_WGS84)
    ).sum()
    assert areas["future"] < areas["current"] == pytest.approx(true_area, rel=0.35)
    assert (results / "ranges.png").stat().st_size > 20_000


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


COOK_FARM = """
format: 1
inputs:
  readings: {table: FOLDER/cookfarm.csv.gz, x: Easting, y: Northing, crs: "EPSG:26911"}
nodes:
  spring:
    tool: table.filter
    inputs: {table: readings}
    settings: {where: Date >= "2012-03" and Date <= "2012-05-31"}
  records: {tool: table.calc, inputs: {table: spring}, settings: {columns: {day: doy(Date)}}}
  folds: {tool: cv.spacetime, settings: {site: SOURCEID, time: Date, k: 4}}
  fit: {tool: ml.fit, inputs: {table: records, cv: folds}, settings: {column: VW, n_estimators: 10}}
outputs:
  scores.csv: fit.scores
  moisture.model: fit.model
"""


def test_cook_farm_goes_from_the_dated_table_to_scores_at_new_places_and_times(tmp_path):
    folder = shared("real/cookfarm")
    (tmp_path / "g.yaml").write_text(COOK_FARM.replace("FOLDER", str(folder)))
    tb.run(tmp_path / "g.yaml")

    table = pd.read_csv(folder / "cookfarm.csv.gz", parse_dates=["Date"])
    table = table[table.Date.between("2012-03-01", "2012-05-31")].assign(day=table.Date.dt.day_of_year)
    predictors = table.drop(columns=["SOURCEID", "VW", "Easting", "Northing", "Date"])
    observed, predicted = [], []
    for train, test in cv.spacetime(site="SOURCEID", time="Date", k=4).split(table):
        held, known = table.iloc[test], table.iloc[train]
        assert not (set(held.SOURCEID) & set(known.SOURCEID) or set(held.Date) & set(known.Date))
        forest = RandomForestRegressor(10, random_state=0).fit(predictors.iloc[train], known.VW)
        observed.append(held.VW)
        predicted.append(forest.predict(predictors.iloc[test]))
    pairs = [*zip(observed, predicted, strict=True), (np.hstack(observed), np.hstack(predicted))]

    scores = pd.read_csv(tmp_path / "results/scores.csv")[:5]
    assert tb.read_model(tmp_path / "results/moisture.model").names == tuple(predictors)
    assert_allclose(scores.rmse, [root_mean_squared_error(*pair) for pair in pairs], rtol=1e-6)
    assert_allclose(scores.r2, [r2_score(*pair) for pair in pairs], rtol=1e-5)


LAND_COVER = """
format: 1
inputs:
  polygons: {table: FOLDER/landsat96_polygons.shp}
  bands: {stack: [BANDS]}
  reference: {table: FOLDER/landsat96_points.shp}
nodes:
  records: {tool: sample.points, inputs: {table: polygons, stack: bands}}
  fit: {tool: ml.fit, inputs: {table: records}, settings: {column: label, n_estimators: 20}}
  predict: {tool: ml.predict, inputs: {model: fit.model, predictors: bands}}
  assess: {tool: ml.assess, inputs: {map: predict.map, table: reference}}
  figure: {tool: report.map, inputs: {map: predict.map, outlines: polygons}}
outputs:
  cover.tif: predict.map
  cover.svg: figure
  accuracy.csv: assess.accuracy
  areas.csv: assess.areas
"""


def test_north_carolina_goes_to_a_figure_its_accuracy_and_areas_with_intervals_in_one_graph(tmp_path):
    folder, results = shared("real/north-carolina"), tmp_path / "results"
    bands = ", ".join(map(str, sorted(folder.glob("lsat7_*.tif"))))
    (tmp_path / "g.yaml").write_text(LAND_COVER.replace("FOLDER", str(folder)).replace("BANDS", bands))
    tb.run(tmp_path / "g.yaml")

    names = [category.name for category in tb.read_map(results / "cover.tif").categories.values()]
    points = gpd.read_file(folder / "landsat96_points.shp")
    with (
        rasterio.open(results / "cover.tif") as file,
        rasterio.open(results / "cover.support.tif") as support,
    ):
        mapped = np.ma.concatenate(list(file.sample(points.get_coordinates().to_numpy(), masked=True)))
        sizes, states = np.bincount(file.read(1, masked=True).compressed()), support.read(1, masked=True)
    counts = pd.crosstab(mapped.compressed(), points.label[~mapped.mask])[names].to_numpy()
    drawn, weights = counts.sum(axis=1, keepdims=True), sizes * 28.5**2
    shares = counts / drawn
    area, se = weights @ shares, np.sqrt(weights**2 @ (shares * (1 - shares) / (drawn - 1)))

    areas, accuracy = pd.read_csv(results / "areas.csv"), pd.read_csv(results / "accuracy.csv")
    assert_allclose(areas[["area", "se"]].T, [area, se])
    assert ((areas.lower < area) & (area < areas.upper)).all()
    assert accuracy.estimate[0] == pytest.approx(weights @ np.diag(shares) / weights.sum())
    outside = f"outside the area of applicability ({(states == 3).mean():.1%})"
    texts = set(ElementTree.parse(results / "cover.svg").getroot().itertext())
    assert texts >= {*names, outside, "2 km", "N", "78.70°W"}
