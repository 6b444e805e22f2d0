"""Wide data: many correlated layers with noise in each cell, as soil covariates and image embeddings are."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from scipy import ndimage

_FACTORS, _CLASSES = 16, 8
_CELL, _WEST, _NORTH = 10, 500_000, 5_000_000


def _draw_factors(rng: np.random.Generator, side: int) -> np.ndarray:
    """The hidden fields behind all layers, from broad to fine, as (factor, cell)."""
    scales = np.geomspace(40, 1.5, _FACTORS)
    factors = np.stack([ndimage.gaussian_filter(rng.normal(size=(side, side)), scale) for scale in scales])
    return (factors / factors.std(axis=(1, 2), keepdims=True)).reshape(_FACTORS, -1).astype("float32")


def _mix_layers(rng: np.random.Generator, factors: np.ndarray, count: int, noise: float) -> np.ndarray:
    loadings = rng.normal(size=(count, _FACTORS)) * 0.88 ** np.arange(_FACTORS)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    layers = np.tanh(loadings.astype("float32") @ factors)
    return layers + noise * rng.standard_normal(layers.shape, "float32")


def _draw_targets(rng: np.random.Generator, factors: np.ndarray) -> dict[str, np.ndarray]:
    count = factors.shape[1]
    votes = rng.normal(size=(_CLASSES, 10)) @ factors[:10] + 0.5 * rng.gumbel(size=(_CLASSES, count))
    signal = 0.4 * factors[0] + 0.3 * factors[2] * factors[5] + 0.3 * np.sin(2 * factors[7])
    carbon = np.exp(3 + signal + 0.3 * rng.normal(size=count))
    return {"cover": votes.argmax(axis=0), "carbon": carbon.round(2)}


def write(folder: Path, side: int, records: int, seed: int, layer_count: int, noise: float = 0.1) -> None:
    """Writes predictors.tif and train.csv, whose targets are `cover` (8 classes) and `carbon`."""
    rng, names = np.random.default_rng(seed), [f"a{i:03d}" for i in range(layer_count)]
    factors = _draw_factors(rng, side)
    layers = _mix_layers(rng, factors, layer_count, noise)
    grid = {"crs": "EPSG:32633", "transform": Affine(_CELL, 0, _WEST, 0, -_CELL, _NORTH)}
    layout = {"dtype": "float32", "tiled": True, "photometric": "minisblack"}
    with rasterio.open(
        folder / "predictors.tif", "w", "GTiff", side, side, layer_count, **grid, **layout
    ) as file:
        file.write(layers.reshape(-1, side, side))
        file.descriptions = names

    cells = rng.choice(side * side, records, replace=False)
    row, column = np.divmod(cells, side)
    places = {"x": _WEST + _CELL * column + _CELL // 2, "y": _NORTH - _CELL * row - _CELL // 2}
    values = dict(zip(names, layers[:, cells].astype("float64"), strict=True))
    table = pd.DataFrame(places | values | _draw_targets(rng, factors[:, cells]))
    table.to_csv(folder / "train.csv", index=False)
