"""Times importance, partial dependence and potential maps beside scikit-learn and landschaft."""

import argparse
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import baseline
import landschaft as ls
import numpy as np
import pandas as pd
import rasterio
from sklearn import ensemble, inspection
from timing import arguments, command, compare, heading, row, timed
from workloads import regrowth

import toolbox as tb
from toolbox.tools import ml

SETTINGS = {"sample": 20_000, "stratify": True, "seed": 1}
THEIRS = f"""
import sys, landschaft as ls, sklearn.ensemble as sk
cover, drivers = (ls.load_raster(f"{{sys.argv[1]}}/{{name}}.tif") for name in ("cover", "predictors"))
forest = sk.RandomForestClassifier(20, n_jobs=-1, random_state=0)
potential = ls.simulate.Estimator(forest, **{SETTINGS}).fit(cover, drivers).predict(drivers)
potential.astype("float32").rio.to_raster(f"{{sys.argv[1]}}/theirs.tif", tiled=True, compress="deflate")
"""
OURS = f"""
import sys, toolbox as tb
from toolbox.tools import ml
cover, drivers = (f"{{sys.argv[1]}}/{{name}}.tif" for name in ("cover", "predictors"))
fitted = ml.potential(landscape=cover, drivers=drivers, n_estimators=20, **{SETTINGS})
tb.save({{f"{{sys.argv[1]}}/ours.tif": fitted.potential}})
"""


def curve(reference: Any, x: Any, predictor: int) -> Any:
    return inspection.partial_dependence(reference, x, [predictor], method="brute")["average"][0]


def explain(data: Path, names: list[str], method: str, rows: int) -> None:
    train, test = pd.read_csv(data / "train.csv"), pd.read_csv(data / "holdout.csv")[:rows]
    model = ml.fit(table=train, column="label", columns=names, method=method).model
    reference: Any = ensemble.HistGradientBoostingClassifier(early_stopping=False)
    if method == "random_forest":
        reference = ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)
    reference.fit(train[names].to_numpy(), train.label)
    x, what = test[names].to_numpy(float), f"{method.replace('_', ' ')}, {len(test):,} records"

    def shuffled(jobs: int) -> Any:
        if method == "random_forest":
            reference.n_jobs = -1 if jobs == 1 else 1
        return inspection.permutation_importance(reference, x, test.label, n_jobs=jobs, random_state=0)

    jobs = min((-1, 1), key=lambda jobs: timed(lambda: shuffled(jobs), 2)[0])
    compare(
        f"Importance, {what}",
        lambda: shuffled(jobs).importances_mean,
        lambda: ml.importance(model=model, table=test).importance.iloc[0],
    )
    if method == "random_forest":
        reference.n_jobs = -1
    for name in ("dist_forest", "pc2"):  # the most and the least used of the numbers
        compare(
            f"Partial dependence on {name}, {what}",
            lambda name=name: curve(reference, x, names.index(name)),
            lambda name=name: ml.partial(model=model, table=test, predictor=name)["p_1"],
        )


def write_landscape(data: Path, options: argparse.Namespace, side: int) -> None:
    layers, label = regrowth.draw_landscape(np.random.default_rng(options.seed), side)
    cover = np.where(layers["dist_forest"] == 0, 1, 2 + label).astype("uint8")
    with rasterio.open(data / "predictors.tif") as file:
        profile = file.profile | {"height": side, "width": side}
    with rasterio.open(data / "predictors.tif", "w", **profile) as file:
        file.write(np.stack(list(layers.values())))
        file.descriptions = list(layers)
    with rasterio.open(
        data / "cover.tif", "w", **profile | {"count": 1, "dtype": "uint8", "nodata": 0}
    ) as file:
        file.write(cover, 1)


def potential(data: Path, options: argparse.Namespace) -> None:
    write_landscape(data, options, options.side)
    cover, drivers = (ls.load_raster(data / f"{name}.tif") for name in ("cover", "predictors"))
    forest = ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)
    slow, reference = timed(lambda: ls.simulate.Estimator(forest, **SETTINGS).fit(cover, drivers))
    fast, model = timed(lambda: ml.potential(landscape=cover, drivers=drivers, **SETTINGS).model)
    row("Fitting the potential of 3 classes", slow, fast)
    compare(
        f"Potential maps from it, {options.side**2:,} cells",
        lambda: reference.predict(drivers),
        lambda: ml.predict(model=model, predictors=drivers).probability.read(),
    )
    write_landscape(data, options, options.large_side)
    theirs, ours = (command(sys.executable, "-c", script, data) for script in (THEIRS, OURS))
    row(f"{options.large_side**2:,} cells, 20 trees, file to file (ours with support)", theirs[0], ours[0])
    row("Its peak memory", theirs[1] / 1024, ours[1] / 1024, "GB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--large-side", type=int, default=4000, help="of the map that goes from file to file")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tb.ToolboxWarning)
    with TemporaryDirectory() as folder:
        data = Path(folder)
        regrowth.write(data, options.side, options.records, options.seed)
        heading(f"100 trees on {options.records:,} records")
        for method in ("random_forest", "gradient_boosting"):
            for rows in (300, 10_000):
                explain(data, baseline.NAMES, method, rows)
        potential(data, options)


if __name__ == "__main__":
    main()
