"""A generated stand-in for a national study of forest regrowth, at any size.

Its ten predictors have the resolutions that such studies mix: two at the cell size, soil at 8 cells, land
cover at 10, and climate and biomes at 33. The label is noisy, so a default random forest grows deep trees
and reaches an accuracy near 0.88 on held-out records.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from scipy import ndimage, special

_CELL, _WEST, _NORTH = 30.0, 500_000.0, 600_000.0
_MOST_HELD_OUT = 10_000


def _draw_field(rng: np.random.Generator, side: int, step: int, slope: float) -> np.ndarray:
    """A standardised fractal surface that is constant over step x step cells."""
    count = -(-side // step)
    frequency = np.hypot(np.fft.fftfreq(count)[:, None], np.fft.rfftfreq(count)[None, :])
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((count, count))) * frequency**-slope
    coarse = np.fft.irfft2(spectrum, (count, count))
    coarse = ((coarse - coarse.mean()) / coarse.std()).astype("float32")
    return coarse.repeat(step, 0).repeat(step, 1)[:side, :side]


def draw_landscape(rng: np.random.Generator, side: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The predictors by name, and whether each cell regrows."""
    forest = _draw_field(rng, side, 1, 1.25) > 0.6
    density = ndimage.uniform_filter(forest.astype("float32"), 59)
    distance = (ndimage.distance_transform_edt(~forest) * _CELL).astype("float32")
    climate = [_draw_field(rng, side, 33, 1.4) for _ in range(4)]
    carbon = 0.6 * _draw_field(rng, side, 8, 1.0) + 0.5 * climate[0]
    acidity = 0.6 * _draw_field(rng, side, 8, 1.0) - 0.5 * climate[1]
    cover = np.digitize(_draw_field(rng, side, 10, 0.9), [-2.8, -2, -1.2, -0.4, 0.5, 1.4, 2.4])
    biome = np.digitize(_draw_field(rng, side, 33, 2.0) + 0.3 * climate[0], [0.7, 1.7])
    logit = (
        3.0 * density - 2.0 * np.log1p(distance / 100) + 1.5 * carbon - 2.8 * np.abs(acidity)
        + 1.5 * np.sin(2 * climate[0]) + 1.4 * climate[2] * climate[3] + 1.4 * (cover % 3 == 1)
        - 0.9 * (biome == 1) - 1.0
    )  # fmt: skip
    layers = {
        "forest_density": density,
        "dist_forest": distance,
        "ocdens": np.round(300 + 60 * carbon),
        "phihox": np.round(55 + 6 * acidity),
        **{f"pc{i + 1}": spread * climate[i] for i, spread in enumerate([893, 387, 184, 131])},
        "lc": cover + 1,
        "biome": biome + 1,
    }
    label = rng.random((side, side), dtype="float32") < special.expit(logit)
    return {name: layer.astype("float32") for name, layer in layers.items()}, label


def _draw_records(
    rng: np.random.Generator, layers: dict[str, np.ndarray], label: np.ndarray, count: int
) -> pd.DataFrame:
    """As many cells of one label as of the other, in random order."""
    halves = [rng.choice(np.flatnonzero(label == each), count // 2, replace=False) for each in (False, True)]
    row, column = np.unravel_index(rng.permutation(np.concatenate(halves)), label.shape)
    places = {"x": _WEST + (column + 0.5) * _CELL, "y": _NORTH - (row + 0.5) * _CELL}
    values = {name: layer[row, column].astype("float64") for name, layer in layers.items()}
    records = pd.DataFrame(places | values | {"label": label[row, column]})
    return records.astype(dict.fromkeys(["lc", "biome", "label"], int))


def write(folder: Path, side: int, records: int, seed: int) -> None:
    """Writes predictors.tif, train.csv and holdout.csv.

    The records come from a region twice as wide as the map, as those of a national sample do.
    """
    rng, held_out = np.random.default_rng(seed), min(_MOST_HELD_OUT, records)
    layers, label = draw_landscape(rng, 2 * side)
    table = _draw_records(rng, layers, label, records + held_out)
    table[held_out:].to_csv(folder / "train.csv", index=False)
    table[:held_out].to_csv(folder / "holdout.csv", index=False)
    grid = {"crs": "EPSG:32618", "transform": Affine(_CELL, 0, _WEST, 0, -_CELL, _NORTH)}
    layout = {
        "dtype": "float32",
        "nodata": np.nan,
        "tiled": True,
        "compress": "deflate",
        "interleave": "band",
    }
    with rasterio.open(
        folder / "predictors.tif", "w", "GTiff", side, side, len(layers), **grid, **layout
    ) as file:
        for band, (name, layer) in enumerate(layers.items(), start=1):
            file.write(layer[:side, :side], band)
            file.set_band_description(band, name)
