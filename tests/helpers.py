"""Small seeded data sets and plain references that many tests share."""

import ctypes
import os
import re
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from affine import Affine
from scipy.ndimage import gaussian_filter
from sklearn import ensemble

import toolbox as tb
from toolbox.values.raster.arrays import place_array

ROOT = Path(__file__).resolve().parents[1]
UTM = {"crs": "EPSG:32618", "transform": Affine(30, 0, 500_000, 0, -30, 4_600_000)}
IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
METHODS = ["random_forest", "gradient_boosting"]
TASKS = ["two", "many", "values"]


def shared(path):
    """Other people's data, which the project cannot include. All other inputs are generated."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        stop = pytest.fail if os.environ.get("TOOLBOX_NEEDS_OUTSIDE_DATA") else pytest.skip
        stop(f"the outside data ../shared/{path} is absent")
    return found


def make_symlink(link, target):
    """Skips the test where there are none: on Windows without the privilege, and under Wine."""
    with suppress(OSError):
        Path(link).symlink_to(target)
    if sys.platform == "win32" and not Path(link).is_symlink():
        pytest.skip("this system makes no symlinks")
    assert Path(link).is_symlink()


def write_raster(path, layers, **profile):
    """`layers` is {name: 2-D array}. Returns the path."""
    data = np.stack(list(layers.values()))
    count, height, width = data.shape
    nodata = np.nan if data.dtype.kind == "f" else None
    profile = {"driver": "GTiff", "dtype": data.dtype, "nodata": nodata, **UTM, **profile}
    with rasterio.open(path, "w", count=count, height=height, width=width, **profile) as file:
        file.write(data)
        file.descriptions = list(layers)
    return path


def write_band(path, cells, colours=None, units=None, tags=None, **profile):
    """One band without a name, as most files have it. Returns the path."""
    cells = np.asarray(cells)
    profile = {"driver": "GTiff", "dtype": cells.dtype, **UTM, **profile}
    with rasterio.open(path, "w", count=1, height=len(cells), width=cells.shape[1], **profile) as file:
        file.write(cells, 1)
        file.update_tags(1, **tags or {})
        if colours:
            file.write_colormap(1, colours)
        if units:
            file.units = [units]
    return path


def write_sidecar(path, band, whole=""):
    text = f'<PAMDataset>{whole}<PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>'
    Path(f"{path}.aux.xml").write_text(text)


def lonlat(west, north, cell):
    return {"crs": "EPSG:4326", "transform": Affine(cell, 0, west, 0, -cell, north)}


def shapes_of(geometry, crs=4326, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(geometry), crs=crs)


def centres_in(grid, crs):
    """The x and the y of each cell's centre in another CRS, by pyproj alone."""
    rows, columns = np.indices(grid.shape) + 0.5
    transformer = pyproj.Transformer.from_crs(grid.crs.to_wkt(), crs, always_xy=True)
    return transformer.transform(*(grid.transform @ (columns, rows)))


def landscape(seed=0, shape=(45, 70), decimals=1):
    """Layers in sorted order. Few decimals make ties, and values that float32 cannot hold."""
    rng = np.random.default_rng(seed)
    v, u = np.mgrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
    return {
        "height": (8 * u + rng.normal(0, 0.4, shape)).round(decimals),
        "rain": (np.sin(5 * v) + u + rng.normal(0, 0.2, shape)).round(decimals),
        "soil": np.array([3.0, 7, 10, 500])[(3.99 * v * rng.uniform(0.7, 1, shape)).astype(int)],
    }


def rows_of(layers):
    return pd.DataFrame({name: layer.ravel() for name, layer in layers.items()})


def target_of(table, task, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.5, len(table))
    signal = (table["height"] / 4 + table["rain"] + (table["soil"] == 7) + noise).to_numpy()
    cuts = {"two": [2.0], "many": [1.0, 2.0, 3.0]}
    return signal if task == "values" else np.digitize(signal, cuts[task]) * 2 + 1


def skewed_mean(table):
    """The true mean of the target of `skewed_plots`."""
    return np.exp(0.6 * table.a + 0.4 * np.sin(2 * table.b) + np.where(table.c > 0, 0.8, 0.25) ** 2 / 2)


def skewed_plots(count, seed=0):
    """A lognormal target whose noise is far larger where c is above 0."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1.7, 1.7, (count, 3)), columns=list("abc"))
    noise = np.where(table.c > 0, 0.8, 0.25)
    return table.assign(target=skewed_mean(table) * rng.lognormal(-(noise**2) / 2, noise))


def plots_of(layers, task, count=400, seed=0):
    table = rows_of(layers).sample(count, random_state=seed).reset_index(drop=True)
    return table.assign(target=target_of(table, task, seed))


def carbon_plots(layers, count):
    """Records at the centres of random cells of the UTM grid, indexed by their cell."""
    plots = rows_of(layers).sample(count, random_state=0)
    row, column = np.divmod(plots.index, layers["height"].shape[1])
    return plots.assign(carbon=target_of(plots, "values"), x=500_015 + 30 * column, y=4_599_985 - 30 * row)


def estimator(method, task, categorical=None, **settings):
    settings = {"random_state": 0, **settings}
    if method == "random_forest":
        forest = ensemble.RandomForestRegressor if task == "values" else ensemble.RandomForestClassifier
        return forest(**settings)
    booster = ensemble.HistGradientBoostingClassifier
    if task == "values":
        booster = ensemble.HistGradientBoostingRegressor
    return booster(early_stopping=False, categorical_features=categorical, **settings)


def few_trees(method):
    return {"n_estimators": 12} if method == "random_forest" else {"max_iter": 12}


def embedded(training, new, weights, categorical=()):
    """Both tables in CAST's space, with a 0/1 column for each level."""
    columns = []
    for name, weight in weights.items():
        both = pd.concat([training[name], new[name]]).to_numpy()
        parts = [both == level for level in training[name].unique()] if name in categorical else [both]
        for part in np.array(parts, float):
            known = part[: len(training)]
            if known.min() < known.max():
                columns.append((part - known.mean()) / known.std(ddof=1) * max(weight, 0))
    return np.split(np.column_stack(columns), [len(training)])


def located(x, y, crs):
    return gpd.GeoDataFrame({"a": np.sin(np.arange(len(x)))}, geometry=gpd.points_from_xy(x, y), crs=crs)


def fold_of(scheme, table):
    folds = np.full(len(table), -1)
    for fold, (train, test) in enumerate(scheme.split(table)):
        assert sorted([*train, *test]) == list(range(len(table)))
        folds[test] = fold
    return folds


def patchy(rng, side, cells):
    """A smooth random field with mean 0 and standard deviation 1."""
    field = gaussian_filter(rng.normal(size=(side, side)), cells)
    return (field - field.mean()) / field.std()


def placed(layers, **grid):
    """A stack in memory, by default in UTM with cells of 30 m."""
    grid = UTM | grid
    shape = next(iter(layers.values())).shape
    grid = tb.Grid(*shape, grid["transform"], rasterio.CRS.from_user_input(grid["crs"]))
    return tb.Stack([place_array(layer, grid, name) for name, layer in layers.items()])


def filled(value, block=None):
    """The cells with NaN for NoData. NumPy's assertions pass over masked cells, but compare NaN."""
    return value.read(block).astype(float).filled(np.nan)


@contextmanager
def peak_megabytes():
    """Gives a function that tells, afterwards, the most that Python and numpy allocated inside."""
    peak = []
    tracemalloc.start()
    try:
        yield lambda: peak[0]
    finally:
        peak.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()


def run_toolbox(*words, **options):
    command = [sys.executable, "-m", "toolbox", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def code_blocks(page):
    """The language, any file name in the first line, and the code."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [(language, "".join(re.findall(r"\A# (\S+)\n", code)), code) for language, code in blocks]
