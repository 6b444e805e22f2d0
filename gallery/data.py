"""Writes the data of each example into a folder."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from toolbox.io import read_stack, save
from toolbox.values import Category, Grid, Stack
from toolbox.values.arrays import placed_map


def plum_island(folder: Path) -> None:
    from landschaft.simulate import example_data

    shutil.copyfile(example_data("pie_drivers"), folder / "drivers.tif")
    landuse = read_stack(example_data("pie_landuse"))
    legend = {1: Category("forest"), 2: Category("built"), 3: Category("other")}
    save({folder / "landuse.tif": Stack([replace(layer, categories=legend) for layer in landuse.layers])})


def sloth(folder: Path) -> None:
    from landschaft.sdm import example_data

    for name in ("bradypus", "bioclim", "biome"):
        shutil.copyfile(example_data(name), folder / example_data(name).name)


def coastal_meadow(folder: Path) -> None:
    """Generated. Higher ground is drier, except on an old dyke that a spring keeps wet."""
    import pandas as pd
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(4)
    grid = Grid(160, 240, Affine(5, 0, 468_000, 0, -5, 6_470_000), CRS.from_epsg(3301))
    row, column = np.indices(grid.shape)

    def patchy(cells: float) -> np.ndarray:
        field = gaussian_filter(rng.normal(size=grid.shape), cells)
        return field / field.std()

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
    maps = [placed_map(np.where(column < shore, np.nan, layer), grid, name) for name, layer in layers.items()]
    save(
        {
            folder / "plots.csv": pd.DataFrame(plots | {"x": x, "y": y, "biomass": measured}),
            folder / "drivers.tif": Stack(maps),
            folder / "dyke.tif": replace(placed_map(is_dyke, grid, "dyke"), nodata=255),
        }
    )
