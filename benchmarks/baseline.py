"""The headline's peer: the script that a skilled user writes with scikit-learn, cKDTree and rasterio.

It reads the regrowth workload, writes probability.tif, di.tif and aoa.tif on all cores, and prints the
seconds of each stage and the threshold as JSON.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window
from scipy.spatial import cKDTree
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import pairwise_distances_chunked

CATEGORICAL = ["lc", "biome"]
# These are the permutation importances of a published model of regrowth in Colombia.
WEIGHTS = {
    "forest_density": 0.0619, "dist_forest": 0.1607, "ocdens": 0.0264, "phihox": 0.0474,
    "pc1": 0.0207, "pc2": 0.0099, "pc3": 0.0202, "pc4": 0.0234, "lc": 0.0077, "biome": 0.0022,
}  # fmt: skip
NAMES = list(WEIGHTS)
_ROWS_AT_ONCE = 256


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def measure(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started


def assign_folds(plots: pd.DataFrame) -> np.ndarray:
    """Five groups of blocks of 10 km."""
    return ((plots.x // 10_000 + 2 * (plots.y // 10_000)) % 5).to_numpy(int)


def fit_embedding(records: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that turns rows of predictors into dummy-coded, scaled and weighted coordinates."""
    columns = [
        (j, level)
        for j, name in enumerate(NAMES)
        for level in (np.unique(records[:, j]) if name in CATEGORICAL else [None])
    ]

    def expand(rows: np.ndarray) -> np.ndarray:
        parts = [rows[:, j] if level is None else rows[:, j] == level for j, level in columns]
        return np.column_stack(parts).astype("float64")

    expanded = expand(records)
    mean = expanded.mean(axis=0)
    factor = np.array([WEIGHTS[NAMES[j]] for j, _ in columns]) / expanded.std(axis=0, ddof=1)
    return lambda rows: (expand(rows) - mean) * factor


def build_rule(points: np.ndarray, folds: np.ndarray) -> tuple[float, float]:
    """The mean distance between records, and the threshold of the dissimilarity index."""
    sums = pairwise_distances_chunked(
        points, reduce_func=lambda chunk, _: chunk.sum(axis=1), working_memory=64
    )
    mean_distance = sum(each.sum() for each in sums) / (len(points) * (len(points) - 1))
    di = np.empty(len(points))
    for fold in np.unique(folds):
        is_held = folds == fold
        di[is_held] = cKDTree(points[~is_held]).query(points[is_held], workers=-1)[0] / mean_distance
    low, high = np.quantile(di, [0.25, 0.75])
    return float(mean_distance), float(min(high + 1.5 * (high - low), di.max()))


def run(data: Path, out: Path, trees: int) -> dict[str, float]:
    plots, watch = pd.read_csv(data / "train.csv"), Stopwatch()
    records = plots[NAMES].to_numpy("float64")
    with watch.measure("fit"):
        forest = RandomForestClassifier(trees, n_jobs=-1, random_state=0).fit(records, plots.label)
    with watch.measure("rule"):
        embed = fit_embedding(records)
        mean_distance, threshold = build_rule(embed(records), assign_folds(plots))
        tree = cKDTree(embed(records))
    out.mkdir(parents=True, exist_ok=True)
    with rasterio.open(data / "predictors.tif") as source:
        floats = source.profile | {"count": 1, "num_threads": "all_cpus"}
        with (
            rasterio.open(out / "probability.tif", "w", **floats) as probability_file,
            rasterio.open(out / "di.tif", "w", **floats) as di_file,
            rasterio.open(out / "aoa.tif", "w", **floats | {"dtype": "uint8", "nodata": 255}) as aoa_file,
        ):
            for top in range(0, source.height, _ROWS_AT_ONCE):
                window = Window(0, top, source.width, min(_ROWS_AT_ONCE, source.height - top))
                with watch.measure("read"):
                    rows = np.ascontiguousarray(source.read(window=window).reshape(source.count, -1).T)
                with watch.measure("predict"):
                    probability = forest.predict_proba(rows)[:, 1]
                with watch.measure("di"):
                    di = tree.query(embed(rows), workers=-1)[0] / mean_distance
                with watch.measure("write"):
                    for file, values in (
                        (probability_file, probability),
                        (di_file, di),
                        (aoa_file, di <= threshold),
                    ):
                        file.write(values.reshape(-1, source.width).astype(file.dtypes[0]), 1, window=window)
    return {**watch.seconds, "threshold": threshold}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the workload")
    parser.add_argument("out", type=Path, help="the folder for the maps")
    parser.add_argument("--trees", type=int, default=500)
    print(json.dumps(run(**vars(parser.parse_args()))))
