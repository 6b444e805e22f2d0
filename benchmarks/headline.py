"""Times fit, prediction and applicability beside scikit-learn and cKDTree, and checks that they agree."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import baseline
import numpy as np
import pandas as pd
import rasterio
from sklearn import ensemble
from timing import TOOLBOX, arguments, command, compare, heading, row, timed
from workloads import regrowth

import toolbox as tb
from toolbox.tools import cv, ml

GRAPH = """
format: 1
inputs:
  plots: {{table: folds.csv, x: x, y: y, crs: "EPSG:32618"}}
  drivers: {{stack: predictors.tif}}
nodes:
  folds: {{tool: cv.column, settings: {{column: fold}}}}
  fit:
    tool: ml.fit
    inputs: {{table: plots, cv: folds}}
    settings: {{column: label, categorical: [lc, biome], n_estimators: {trees}}}
  aoa:
    tool: ml.aoa
    inputs: {{model: fit.model, predictors: drivers}}
    settings: {{weights: {weights}}}
  predict:
    tool: ml.predict
    inputs: {{model: fit.model, predictors: drivers, rule: aoa.rule}}
outputs:
  probability.tif: predict.probability
  di.tif: aoa.di
  aoa.tif: aoa.aoa
"""


def write_workload(data: Path, options: argparse.Namespace) -> None:
    regrowth.write(data, options.side, options.records, options.seed)
    plots = pd.read_csv(data / "train.csv")
    plots.assign(fold=baseline.assign_folds(plots)).to_csv(data / "folds.csv", index=False)


def slack(options: argparse.Namespace) -> float:
    """Above 50,000 records, the mean distance that scales DI is an estimate."""
    return 2e-3 if options.records > 50_000 else 0.0


def whole_run(data: Path, options: argparse.Namespace) -> dict[str, float]:
    """Both as commands. Gives the seconds of the peer's stages."""
    graph = data / "graph.yaml"
    graph.write_text(GRAPH.format(trees=options.trees, weights=json.dumps(baseline.WEIGHTS)))
    small = ("--set", "fit.n_estimators=2", "--set", "fit.sample=2000")
    command(TOOLBOX, "run", graph, "--no-cache", *small)  # compiles the kernels if they are not cached yet
    theirs = command(sys.executable, baseline.__file__, data, data / "peer", "--trees", options.trees)
    ours = command(TOOLBOX, "run", graph, "--out", data / "ours", TOOLBOX_CACHE=str(data / "cache"))
    for name in ("probability.tif", "di.tif", "aoa.tif"):
        with rasterio.open(data / "peer" / name) as a, rasterio.open(data / "ours" / name) as b:
            np.testing.assert_allclose(b.read(b.count), a.read(1), rtol=1e-6 + slack(options), atol=1e-7)
    row("Whole `toolbox run`", theirs[0], ours[0])
    row("Its peak memory", theirs[1] / 1024, ours[1] / 1024, "GB")
    return json.loads(theirs[2])


def stages(data: Path, options: argparse.Namespace, theirs: dict[str, float]) -> None:
    """Ours read the raster too, which the peer's stages do not."""
    plots, drivers = pd.read_csv(data / "folds.csv"), tb.read_stack(data / "predictors.tif")
    shared = {"table": plots, "columns": baseline.NAMES, "categorical": baseline.CATEGORICAL}
    folds = cv.column(column="fold")
    seconds, fitted = timed(lambda: ml.fit(**shared, column="label", cv=folds, n_estimators=options.trees))
    row("Fit", theirs["fit"], seconds)
    seconds, rule = timed(lambda: ml.aoa(model=fitted.model, weights=baseline.WEIGHTS).rule, 3)
    np.testing.assert_allclose(rule.threshold, theirs["threshold"], rtol=1e-9 + slack(options))
    row("Building the rule", theirs["rule"], seconds)
    forest = timed(lambda: ml.predict(model=fitted.model, predictors=drivers).probability.read(), 3)
    row("Forest prediction", theirs["predict"], forest[0])
    row(
        "DI of every cell", theirs["di"], timed(lambda: ml.aoa(rule=rule, predictors=drivers).di.read(), 3)[0]
    )

    x = plots[baseline.NAMES].to_numpy()
    cells = np.ascontiguousarray(drivers.read().data.reshape(len(drivers), -1).T)
    shuffled = np.random.default_rng(options.seed).permutation(cells)[:1_000_000]
    table = pd.DataFrame(shuffled, columns=baseline.NAMES)
    reference = ensemble.RandomForestClassifier(options.trees, n_jobs=-1, random_state=0).fit(x, plots.label)
    compare(
        f"Forest, {len(table):,} shuffled rows",
        lambda: reference.predict_proba(shuffled)[:, 1],
        lambda: ml.predict(model=fitted.model, table=table, support="none").table["p_1"].to_numpy(),
    )

    boosted = ml.fit(**shared, column="label", method="gradient_boosting").model
    is_categorical = np.isin(baseline.NAMES, baseline.CATEGORICAL)
    booster = ensemble.HistGradientBoostingClassifier(
        early_stopping=False, categorical_features=is_categorical, random_state=0
    ).fit(x, plots.label)
    compare(
        "Boosting prediction",
        lambda: booster.predict_proba(cells)[:, 1],
        lambda: ml.predict(model=boosted, predictors=drivers).probability.read()[1].ravel(),
    )

    plots["amount"] = plots.label + plots.pc1 / 900 + plots.ocdens / 100 + np.sin(plots.phihox)
    regressed = ml.fit(**shared, column="amount").model
    regressor = ensemble.RandomForestRegressor(n_jobs=-1, random_state=0).fit(x, plots.amount)
    compare(
        "Regression forest, 100 trees",
        lambda: regressor.predict(cells),
        lambda: ml.predict(model=regressed, predictors=drivers).map.read().ravel(),
    )


def start_up(data: Path) -> None:
    print(f"\n`toolbox --help`: {command(TOOLBOX, '--help')[0]:.2f} s")
    print(f"`toolbox check`: {command(TOOLBOX, 'check', data / 'graph.yaml')[0]:.2f} s")


def main() -> None:
    options = arguments(__doc__).parse_args()
    with TemporaryDirectory() as folder:
        data = Path(folder)
        write_workload(data, options)
        heading(f"{options.side**2:,} cells, {options.records:,} records, {options.trees} trees")
        stages(data, options, whole_run(data, options))
        start_up(data)


if __name__ == "__main__":
    main()
