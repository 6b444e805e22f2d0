"""Times the fit, prediction and the dissimilarity index on many noisy layers."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from timing import arguments, compare, heading, row, timed
from workloads import embeddings

from toolbox.tools import ml

_ROWS_AT_ONCE = 128


def read_rows(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return np.ascontiguousarray(file.read().reshape(file.count, -1).T)


def measure_nearest(records: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The distance to the nearest record by a matrix product, which beats search trees on wide data."""
    mean, spread = np.float32(records.mean(axis=0)), np.float32(records.std(axis=0, ddof=1))
    known = (records.astype("float32") - mean) / spread
    half_norms = (known**2).sum(axis=1) / 2

    def search(part: np.ndarray) -> np.ndarray:
        distances = []
        for start in range(0, len(part), _ROWS_AT_ONCE):
            scaled = (part[start : start + _ROWS_AT_ONCE] - mean) / spread
            closeness = scaled @ known.T
            closeness -= half_norms
            distances.append(np.linalg.norm(scaled - known[closeness.argmax(axis=1)], axis=1))
        return np.concatenate(distances)

    with threadpool_limits(1):
        return np.concatenate(Parallel(-1, prefer="threads")(map(delayed(search), np.array_split(rows, 64))))


def compare_on(data: Path, trees: int) -> None:
    """Both sides read the raster."""
    plots, drivers = pd.read_csv(data / "train.csv"), data / "predictors.tif"
    records = plots.drop(columns=["x", "y", "cover", "carbon"])
    given = {"table": plots, "column": "cover", "task": "classes", "columns": list(records)}
    fast, model = timed(lambda: ml.fit(**given, n_estimators=trees).model, 2)  # The first may compile.
    forest = RandomForestClassifier(trees, n_jobs=-1, random_state=0)
    row(f"Fit of {trees} trees", timed(lambda: forest.fit(records.to_numpy(), plots.cover))[0], fast)
    compare(
        f"Forest of {trees} trees, {forest.n_classes_} classes",
        lambda: forest.predict_proba(read_rows(drivers)).T,
        lambda: ml.predict(model=model, predictors=drivers).probability.read().reshape(forest.n_classes_, -1),
    )
    rule = ml.aoa(training=records).rule
    slow, expected = timed(lambda: measure_nearest(records.to_numpy(), read_rows(drivers)))
    fast, found = timed(lambda: ml.aoa(rule=rule, predictors=drivers).di.read().ravel(), 3)
    np.testing.assert_allclose(found, expected / rule.mean_distance, atol=1e-4)  # the peer works in float32
    row("DI of every cell", slow, fast)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--layers", type=int, default=64)
    parser.add_argument("--noise", type=float, default=0.1, help="in each cell; the signal is about 0.6")
    parser.set_defaults(side=700, records=10_000, trees=100)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        sizes = options.side, options.records, options.seed, options.layers
        embeddings.write(Path(folder), *sizes, options.noise)
        heading(f"{options.side**2:,} cells, {options.layers} layers, {options.records:,} records")
        compare_on(Path(folder), options.trees)


if __name__ == "__main__":
    main()
