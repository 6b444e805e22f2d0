"""The inputs of `every_tool.py`. Each world is a folder with the same file names."""

from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import joblib
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from cases.common import CRS, TREES
from landschaft.simulate import example_data
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import toolbox as tb
from toolbox.tools import cv, ml

WEST, NORTH = 400_000, 4_600_000


class World(NamedTuple):
    side: int
    predictors: int
    classes: int
    dtype: str
    records: int
    empty: float = 0.0


WORLDS = {
    "small": World(400, 3, 2, "float32", 500),
    "large": World(2500, 10, 2, "float32", 10_000),
    "wide": World(600, 100, 2, "float64", 1500),
    "classes": World(1500, 3, 20, "int16", 8000),
    "sparse": World(3000, 6, 2, "float32", 3000, empty=0.9),
    "real": World(0, 3, 3, "float32", 3000),
    "huge": World(7000, 3, 2, "float32", 75_000),
}
INPUTS = {
    **{name: {"stack": f"{name}.tif"} for name in ("drivers", "years")},
    **{name: {"map": f"{name}.tif"} for name in ("heights", "beside", "cover", "forest")},
    **{
        name: {"table": f"{name}.csv", "x": "x", "y": "y", "crs": CRS} for name in ("plots", "others", "rows")
    },
    **{name: {"table": f"{name}.gpkg"} for name in ("fields", "region")},
    **{name: {"model": f"{name}.model"} for name in ("classifier", "regressor")},
    "plain": {"table": "rows.csv"},
    "sites": {"table": "sites.csv"},
}


def _write(
    path: Path, layers: dict[str, np.ndarray], gaps: np.ndarray, dtype: str, west: float = WEST
) -> None:
    nodata = {"int16": -32768, "uint8": 255}.get(dtype, np.nan)
    cells = np.array([np.where(gaps, nodata, layer) for layer in layers.values()]).astype(dtype)
    profile = {"crs": CRS, "transform": Affine(30, 0, west, 0, -30, NORTH), "dtype": dtype, "nodata": nodata}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}
    with rasterio.open(
        path, "w", "GTiff", *cells.shape[::-1], **profile, **layout, photometric="minisblack"
    ) as file:
        file.write(cells)
        file.descriptions = list(layers)


def _landscape(
    world: World, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Predictors, a value, classes and gaps."""
    if not world.side:
        layers, cover = (
            tb.read_stack(example_data("pie_drivers")).read(),
            tb.read_stack(example_data("pie_landuse")),
        )
        cover = cover.read()[-1].filled(1) - 1
        return layers.filled(0), layers.filled(0)[0] / 10 + cover, cover, layers.mask.any(axis=0)

    def field(cells: float) -> np.ndarray:
        smooth = ndimage.uniform_filter(rng.standard_normal((world.side,) * 2, np.float32), int(cells))
        smooth = ndimage.uniform_filter(smooth, int(cells))
        return smooth / smooth.std()

    layers = np.array([field(rng.uniform(5, 60)) for _ in range(world.predictors)])
    value = layers[0] + np.sin(2 * layers[1]) + 0.5 * layers[2] * (layers[0] > 0) + 0.5 * field(2)
    cover = np.digitize(value, np.quantile(value[::7, ::7], np.arange(1, world.classes) / world.classes))
    land = field(world.side / 5)
    return (
        (500 + 80 * layers).round(0 if world.dtype == "int16" else 1),
        value,
        cover,
        land < np.quantile(land, world.empty),
    )


def write(folder: Path, world: World, seed: int) -> None:
    rng = np.random.default_rng(seed)
    layers, value, cover, gaps = _landscape(world, rng)
    drivers, width = {f"p{i:02}": layer for i, layer in enumerate(layers)}, gaps.shape[1]
    _write(folder / "drivers.tif", drivers, gaps, world.dtype)
    _write(folder / "heights.tif", {"heights": layers[0]}, gaps, world.dtype)
    _write(folder / "beside.tif", {"heights": layers[0]}, gaps, world.dtype, WEST + 30 * (2 * width // 3))
    _write(folder / "cover.tif", {"cover": cover}, gaps, "uint8")
    _write(folder / "forest.tif", {"forest": value > np.quantile(value[~gaps], 0.8)}, gaps, "uint8")
    _write(folder / "years.tif", {str(2000 + i): value > 1 - i / 5 for i in range(8)}, gaps, "uint8")

    def records(count: int) -> pd.DataFrame:
        row, column = np.divmod(rng.choice(np.flatnonzero(~gaps), count), width)
        places = {
            "x": WEST + 30 * column + rng.uniform(1, 29, count),
            "y": NORTH - 30 * row - rng.uniform(1, 29, count),
        }
        columns = {name: layer[row, column].astype(float).round(2) for name, layer in drivers.items()}
        targets = {"label": cover[row, column], "value": value[row, column].astype(float).round(3)}
        return pd.DataFrame(places | columns | targets | {"site": rng.integers(50, size=count)}).round(3)

    plots = records(world.records)
    for name, table in {
        "plots": plots,
        "others": records(world.records // 2),
        "rows": records(20 * world.records),
    }.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    pd.DataFrame({"site": range(50), "depth": rng.random(50)}).to_csv(folder / "sites.csv", index=False)
    some, centre = plots[: world.records // 5], shapely.Point(WEST + 15 * width, NORTH - 15 * len(gaps))
    fields = gpd.GeoDataFrame(
        some[["value"]], geometry=shapely.buffer(shapely.points(some.x, some.y), width / 4), crs=CRS
    )
    fields.to_file(folder / "fields.gpkg")
    gpd.GeoDataFrame(geometry=[centre.buffer(13 * len(gaps))], crs=CRS).to_file(folder / "region.gpkg")
    located = tb.read_table(folder / "plots.csv", x="x", y="y", crs=CRS)
    for name, column, kind in (
        ("classifier", "label", RandomForestClassifier),
        ("regressor", "value", RandomForestRegressor),
    ):
        task = "classes" if column == "label" else "values"
        fitted = ml.fit(
            table=located, column=column, task=task, columns=list(drivers), cv=cv.random(), n_estimators=TREES
        )
        tb.save({folder / f"{name}.model": fitted.model})
        forest = kind(TREES, n_jobs=-1, random_state=0).fit(plots[list(drivers)].to_numpy(), plots[column])
        heldout = fitted.heldout.filter(regex="^p_" if column == "label" else "prediction").to_numpy()
        joblib.dump((forest, heldout, fitted.heldout.fold.to_numpy()), folder / f"{name}.joblib")
