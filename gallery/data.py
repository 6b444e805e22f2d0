"""Writes the data of each example into a folder."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from toolbox.io import read_map, read_stack, save
from toolbox.values import Category, Grid, Map, Stack
from toolbox.values.raster.arrays import place_array


def write_plum_island(folder: Path) -> None:
    from landschaft.simulate import example_data

    shutil.copyfile(example_data("pie_drivers"), folder / "drivers.tif")
    landuse = read_stack(example_data("pie_landuse"))
    legend = {1: Category("forest"), 2: Category("built"), 3: Category("other")}
    save({folder / "landuse.tif": Stack([replace(layer, categories=legend) for layer in landuse.layers])})


def write_sloth(folder: Path) -> None:
    from landschaft.sdm import example_data

    for name in ("bradypus", "bioclim", "biome"):
        shutil.copyfile(example_data(name), folder / example_data(name).name)


def write_coastal_meadow(folder: Path) -> None:
    """Generated. Higher ground is drier, except on an old dyke that a spring keeps wet."""
    import pandas as pd

    rng = np.random.default_rng(4)
    grid = Grid(160, 240, Affine(5, 0, 468_000, 0, -5, 6_470_000), CRS.from_epsg(3301))
    row, column = np.indices(grid.shape)

    patchy = partial(make_patchy_field, rng, grid.shape)
    shore = 25 + 10 * np.sin(row / 25)
    height = np.clip(2.2 * (column - shore) / 200 + 0.15 * patchy(8), 0.02, None)
    moisture = 78 - 22 * height + 2.5 * patchy(5)
    greenness = 0.55 + 0.08 * patchy(6)
    is_dyke = (np.abs(column - 0.2 * row - 150) < 4) & (row > 20) & (row < 140)
    moisture[is_dyke] = 68 + patchy(3)[is_dyke]
    biomass = 330 + 250 * greenness + 60 * height - 3 * moisture + 6 * patchy(10)

    # Ten transects from the shore inland. They pass the dyke, but have no plot on it.
    rows, columns = np.repeat(np.arange(8, 160, 16), 24), np.tile(np.linspace(38, 236, 24).astype(int), 10)
    rows = rows + rng.integers(-3, 4, len(rows))
    at = rows[~is_dyke[rows, columns]], columns[~is_dyke[rows, columns]]
    x, y = grid.coordinates(at[0] + 0.5, at[1] + 0.5)
    measured = (biomass[at] + rng.normal(0, 8, len(x))).round(1)
    plots = {
        "plot": [f"P{i + 1:03}" for i in range(len(x))],
        "transect": [f"T{r // 16 + 1:02}" for r in at[0]],
    }
    layers = {"height": height, "moisture": moisture, "greenness": greenness}
    maps = [
        place_array(np.where(column < shore, np.nan, layer), grid, name) for name, layer in layers.items()
    ]
    save(
        {
            folder / "plots.csv": pd.DataFrame(plots | {"x": x, "y": y, "biomass": measured}),
            folder / "drivers.tif": Stack(maps),
            folder / "dyke.tif": replace(place_array(is_dyke, grid, "dyke"), nodata=255),
        }
    )


def make_patchy_field(rng: np.random.Generator, shape: tuple[int, ...], cells: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    field = gaussian_filter(rng.normal(size=shape), cells)
    return field / field.std()


def write_soil_profiles(folder: Path) -> None:
    """Real heights. The profiles are generated, with more carbon on high and level ground."""
    import pandas as pd

    heights, rng = _write_oregon_heights(folder), np.random.default_rng(2)
    cells = heights.to_xarray().to_numpy().astype(float)
    steepness = np.hypot(*np.gradient(cells))
    row, column = np.divmod(
        rng.choice(np.flatnonzero(np.isfinite(steepness)), 180, replace=False), cells.shape[1]
    )
    lon, lat = _locate_cells(heights, row, column)
    score = (cells - np.nanmean(cells)) / np.nanstd(cells) - steepness / np.nanmean(steepness)
    sites = pd.DataFrame({"profile": [f"{i + 1:03}" for i in range(len(row))], "lon": lon, "lat": lat})
    horizons = (
        sites[["profile"]]
        .assign(score=score[row, column])
        .merge(pd.DataFrame({"top": [0, 10, 25, 50], "bottom": [10, 25, 50, 90]}), how="cross")
    )
    horizons["carbon"] = (
        5 * np.exp(0.3 * horizons.pop("score") - horizons["top"] / 35 + rng.normal(0, 0.12, len(horizons)))
    ).round(2)
    horizons["density"] = (1.45 - 0.07 * horizons["carbon"]).clip(0.6).round(2)
    (folder / "sites.csv").write_text(
        "Soil survey: sites\n\n" + sites.to_csv(index=False, sep=";", decimal=",")
    )
    save({folder / "horizons.csv": horizons})


def write_rain_gauges(folder: Path) -> None:
    """Real heights. The rainfall is generated: it rises with height, and varies smoothly besides."""
    import pandas as pd

    heights, rng = _write_oregon_heights(folder), np.random.default_rng(3)
    cells = heights.to_xarray().to_numpy().astype(float)
    smooth = make_patchy_field(rng, cells.shape, min(cells.shape) / 12)
    rain = 1400 + 110 * (cells - np.nanmean(cells)) / np.nanstd(cells) + 170 * smooth
    row, column = np.divmod(rng.choice(np.flatnonzero(np.isfinite(rain)), 220, replace=False), cells.shape[1])
    lon, lat = _locate_cells(heights, row, column)
    measured = (rain[row, column] + rng.normal(0, 25, len(row))).round()
    save({folder / "gauges.csv": pd.DataFrame({"lon": lon, "lat": lat, "rain": measured})})


def _write_oregon_heights(folder: Path) -> Map:
    from landschaft import surface

    save({folder / "elevation.tif": replace(read_map(surface.example_data("orelevation")), name="elevation")})
    return read_map(folder / "elevation.tif")


def _locate_cells(heights: Map, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    from toolbox.spatial.ground import reproject_xy

    centres = np.array(heights.grid.coordinates(row + 0.5, column + 0.5))
    return reproject_xy(centres, str(heights.grid.crs), "EPSG:4326")


def write_regrowth(folder: Path) -> None:
    """Generated, on three lon/lat grids. Pasture turns to forest near forest, on rich soil, in wet places."""
    from scipy.ndimage import distance_transform_edt
    from scipy.special import expit

    rng, side = np.random.default_rng(6), 400

    def layer(values: np.ndarray, name: str) -> Map:
        step = 0.4 / len(values)
        return place_array(
            values,
            Grid(len(values), len(values), Affine(step, 0, -75.6, 0, -step, 5.2), CRS.from_epsg(4326)),
            name,
        )

    tree_cover = np.clip(40 + 38 * make_patchy_field(rng, (side, side), 7), 0, 100).astype("uint8")
    carbon, wetness, warmth = (
        make_patchy_field(rng, (100, 100), 5),
        make_patchy_field(rng, (20, 20), 2),
        make_patchy_field(rng, (20, 20), 3),
    )
    climate = {
        "rainfall": 2000 + 400 * wetness,
        "dry_months": 3 - wetness + 0.3 * warmth,
        "temperature": 21 + 2 * warmth,
    }
    suitability = (
        0.7 * np.kron(carbon, np.ones((4, 4)))
        + np.kron(wetness, np.ones((20, 20)))
        - distance_transform_edt(tree_cover < 60) / 4
    )
    first = np.where(tree_cover >= 60, 1, np.where(make_patchy_field(rng, (side, side), 9) > 0.9, 3, 2))
    regrows = (first == 2) & (rng.random(first.shape) < expit(1.2 * suitability - 2.8))
    year, legend = (
        rng.integers(2003, 2009, first.shape),
        {1: Category("forest"), 2: Category("pasture"), 3: Category("crops")},
    )
    covers = [
        layer(np.where(regrows & (year <= y), 1, first).astype("uint8"), str(y)) for y in range(2000, 2011)
    ]
    save(
        {
            folder / "land_cover.tif": Stack(
                [replace(cover, categories=legend, nodata=255) for cover in covers]
            ),
            folder / "tree_cover.tif": replace(layer(tree_cover, "tree_cover"), nodata=255),
            folder / "soil_carbon.tif": layer(30 + 6 * carbon, "soil_carbon"),
            folder / "climate.tif": Stack([layer(values, name) for name, values in climate.items()]),
        }
    )
