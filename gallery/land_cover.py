"""Writes the data of the example land-cover."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from toolbox.gallery.data import make_patchy_field
from toolbox.io import save
from toolbox.values import Category, Grid, Stack
from toolbox.values.raster.arrays import place_array
from toolbox.values.table.description import Column, TableDescription, describe_table

_LEGEND = dict(enumerate(map(Category, ["built", "crops", "forest", "grass", "water"]), 1))
_REFLECTANCE = {
    "green": [0.13, 0.10, 0.05, 0.085, 0.05],
    "red": [0.15, 0.11, 0.035, 0.07, 0.03],
    "nir": [0.22, 0.28, 0.33, 0.34, 0.04],
    "swir": [0.25, 0.24, 0.14, 0.20, 0.02],
}


def write_land_cover(folder: Path) -> None:
    """Generated. Mixed cells make the map less accurate than its pure training polygons suggest."""
    import geopandas as gpd
    import pandas as pd
    import shapely
    from scipy.ndimage import binary_erosion, gaussian_filter

    rng = np.random.default_rng(8)
    grid = Grid(300, 400, Affine(30, 0, 620_000, 0, -30, 3_970_000), CRS.from_epsg(32617))
    fields = np.array([make_patchy_field(rng, grid.shape, cells) for cells in (6, 7, 14, 5, 12)])
    fields += np.array([-0.8, 0.2, 0.9, 0, -1.1])[:, None, None]
    truth, older = (
        (fields + [0.3 * make_patchy_field(rng, grid.shape, 3) for _ in _LEGEND]).argmax(axis=0)
        for _ in range(2)
    )
    bands = []
    for name, means in _REFLECTANCE.items():
        noise = 0.012 * make_patchy_field(rng, grid.shape, 9) + rng.normal(0, 0.014, grid.shape)
        cells = (gaussian_filter(np.take(means, truth), 1.2) + noise).clip(0).astype("float32")
        bands.append(place_array(cells, grid, name))

    def draw(where: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        drawn = np.concatenate([rng.choice(np.flatnonzero(own), count, replace=False) for own in where])
        x, y = grid.coordinates(*np.add(np.divmod(drawn, grid.width), 0.5))
        return x, y, np.array([category.name for category in _LEGEND.values()])[truth.take(drawn)]

    x, y, cover = draw([binary_erosion(truth == c, np.ones((7, 7))) for c in range(len(_LEGEND))], 10)
    polygons = gpd.GeoDataFrame({"cover": cover}, geometry=shapely.box(x - 75, y - 75, x + 75, y + 75))
    x, y, cover = draw([older == c for c in range(len(_LEGEND))], 150)
    maps = {
        folder / f"{name}.tif": replace(
            place_array((codes + 1).astype("uint8"), grid, name), categories=_LEGEND, nodata=255
        )
        for name, codes in {"truth": truth, "older_map": older}.items()
    }
    legend = TableDescription({"cover": Column(categories=_LEGEND)})
    save(
        {
            folder / "bands.tif": Stack(bands),
            folder / "polygons.geojson": describe_table(polygons.set_crs(grid.wkt), legend),
            folder / "reference.csv": pd.DataFrame({"x": x, "y": y, "cover": cover}),
            **maps,
        }
    )
