"""Compares the time and pinball loss of quantile maps with quantile-forest, which must be installed."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from scipy.ndimage import gaussian_filter
from timing import arguments, command, heading, row, timed

import toolbox as tb
from toolbox.tools import ml

LEVELS = [0.05, 0.5, 0.95]
NAMES = [*"abcdefgh"]
_ROWS_AT_ONCE = 50_000  # The peer holds the leaves of all rows that it is given.
_SAVE = (
    "import sys, toolbox as tb; from toolbox.tools import ml; folder = sys.argv[1];"
    f"found = ml.predict(model=folder + '/a.model', predictors=folder + '/a.tif', quantiles={LEVELS});"
    "tb.save({folder + '/q.tif': found.quantiles})"
)


def make_world(side: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Patchy layers, and a skewed target whose noise follows the third of them."""
    rng = np.random.default_rng(seed)
    layers = np.stack([gaussian_filter(rng.normal(size=(side, side)).astype("float32"), 12) for _ in NAMES])
    layers = layers / layers.std() + rng.normal(0, 0.05, layers.shape).astype("float32")
    a, b, c = layers[:3]
    return layers, rng.lognormal(0.6 * a + 0.4 * np.sin(2 * b), np.where(c > 0, 0.8, 0.3)).ravel()


def measure_pinball(truth: np.ndarray, quantiles: np.ndarray) -> float:
    levels, gaps = np.array(LEVELS)[:, None], truth - quantiles
    return float(np.maximum(levels * gaps, (levels - 1) * gaps).mean())


def compare_maps(layers: np.ndarray, truth: np.ndarray, train: pd.DataFrame, **settings: Any) -> ml.Model:
    """The peer is given a finished array of rows. Our time includes sending the records down the trees."""
    from quantile_forest import RandomForestQuantileRegressor

    peer = RandomForestQuantileRegressor(random_state=0, n_jobs=-1, **settings)
    peer.fit(train[NAMES].to_numpy(), train.target)
    x = np.ascontiguousarray(layers.reshape(len(NAMES), -1).T)
    parts = np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE)
    model, stack = ml.fit(table=train, **settings).model, dict(zip(NAMES, layers, strict=True))
    ml.predict(
        model=ml.fit(table=train[:50]).model, table=train[:1], quantiles=LEVELS
    )  # It loads the kernel.

    started = time.process_time()
    slow, expected = timed(lambda: np.vstack([peer.predict(part, LEVELS) for part in parts]).T)
    between = time.process_time()
    fast, found = timed(
        lambda: ml.predict(model=model, predictors=stack, quantiles=LEVELS, support="none").quantiles.read()
    )
    ended = time.process_time()
    row(f"Three quantiles, leaves of {settings['min_samples_leaf']} or more", slow, fast)
    row("Its processor time", between - started, ended - between)
    theirs, ours = (measure_pinball(truth, each.reshape(len(LEVELS), -1)) for each in (expected, found))
    print(f"| Its pinball loss | {theirs:.4f} | {ours:.4f} | {ours / theirs - 1:+.1%} |", flush=True)
    return model


def measure_memory(model: ml.Model, layers: np.ndarray) -> None:
    """A new process saves the quantiles with their support, for the map and one of four times its area."""
    print("\n| Cells | Time | Peak memory |\n|---|---|---|")
    for cells in (layers, np.tile(layers, (2, 2))):
        with TemporaryDirectory() as folder:
            tb.save({Path(folder, "a.model"): model})
            shape = dict(zip(("count", "height", "width"), cells.shape, strict=True))
            place = {"crs": "EPSG:32618", "transform": rasterio.Affine.scale(30, -30)}
            with rasterio.open(
                Path(folder, "a.tif"), "w", dtype="float32", tiled=True, **shape, **place
            ) as file:
                file.write(cells)
                file.descriptions = NAMES
            seconds, megabytes, _ = command(sys.executable, "-c", _SAVE, folder)
        print(f"| {cells[0].size:,} | {seconds:.1f} s | {megabytes:.0f} MB |", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(side=1000, records=5000, trees=100)
    options = parser.parse_args()
    layers, truth = make_world(options.side, options.seed)
    drawn = np.random.default_rng(options.seed).choice(len(truth), options.records, replace=False)
    train = pd.DataFrame(layers.reshape(len(NAMES), -1).T[drawn], columns=NAMES).assign(target=truth[drawn])
    heading(f"{options.side**2:,} cells, {options.records:,} records, {options.trees} trees")
    models = [
        compare_maps(layers, truth, train, n_estimators=options.trees, min_samples_leaf=leaf)
        for leaf in (1, 5, 20)
    ]
    measure_memory(models[0], layers)


if __name__ == "__main__":
    main()
