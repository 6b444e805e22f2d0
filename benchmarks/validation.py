"""Times cross-validation, kNNDM and the local point density beside scikit-learn and cKDTree."""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import baseline
import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sklearn import ensemble
from sklearn.model_selection import KFold, cross_val_predict
from timing import arguments, command, compare, heading, row, timed
from workloads import regrowth

import toolbox as tb
from toolbox.tools import ml

KNNDM = """
import sys, geopandas, numpy
from toolbox.tools import cv
rng = numpy.random.default_rng(1)
def points(xy): return geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(*xy), crs=4326)
count = int(sys.argv[1])
clumps = rng.uniform(0, 10, (2, count, 1)) + rng.normal(0, 0.03, (2, count, 100))
scheme = cv.knndm(domain=points(rng.uniform(0, 10, (2, 5000))))
print(cv.split(table=points(clumps.reshape(2, -1)), cv=scheme).notes[0])
"""


def validate(plots: pd.DataFrame, names: list[str], method: str) -> None:
    """Both sides take the best of several runs, so their worker processes are already up."""
    reference: Any = ensemble.HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    if method == "random_forest":
        reference = ensemble.RandomForestClassifier(random_state=0)
    x, repeats = plots[names].to_numpy(), 20 if len(plots) < 5000 else 2

    def theirs(jobs: int) -> Any:
        if method == "random_forest":
            reference.n_jobs = -1 if jobs == 1 else 1
        return cross_val_predict(reference, x, plots.label, cv=KFold(5), n_jobs=jobs, method="predict_proba")

    slow, expected = min(
        (timed(lambda jobs=jobs: theirs(jobs), repeats) for jobs in (1, -1)), key=lambda t: t[0]
    )
    fits = [
        ml.fit(table=plots, column="label", columns=names, method=method, cv=KFold(5)) for _ in range(repeats)
    ]
    fast = min(timed(lambda fitted=fitted: fitted.scores)[0] for fitted in fits)
    np.testing.assert_allclose(fits[0].heldout["p_1"], expected[:, 1], rtol=0, atol=1e-12)
    row(f"5 folds with scores, {method.replace('_', ' ')}, {len(plots):,} records", slow, fast)


def density(data: Path, plots: pd.DataFrame) -> None:
    folds = baseline.assign_folds(plots)
    pairs = [(folds != fold, folds == fold) for fold in np.unique(folds)]
    settings = {"columns": baseline.NAMES, "categorical": baseline.CATEGORICAL, "weights": baseline.WEIGHTS}
    rule = ml.aoa(training=plots, cv=pairs, **settings).rule
    drivers = tb.read_stack(data / "predictors.tif").to_xarray()[:, :500, :500]
    embed = baseline.fit_embedding(plots[baseline.NAMES].to_numpy(float))
    tree, cells = (
        cKDTree(embed(plots[baseline.NAMES].to_numpy(float))),
        embed(drivers.values.reshape(10, -1).T),
    )
    compare(
        f"LPD of {len(cells):,} cells",
        lambda: tree.query_ball_point(
            cells, rule.threshold * rule.mean_distance, return_length=True, workers=-1
        ),
        lambda: ml.aoa(rule=rule, predictors=drivers, lpd=True).lpd.read().ravel(),
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--clumps", type=int, default=500, help="of 100 points each, for kNNDM")
    parser.set_defaults(records=40_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tb.ToolboxWarning)
    with TemporaryDirectory() as folder:
        data = Path(folder)
        regrowth.write(data, options.side, options.records, options.seed)
        plots = pd.read_csv(data / "train.csv")
        heading("Validation")
        for method in ("random_forest", "gradient_boosting"):
            for some in (plots[:500], plots):
                validate(some, baseline.NAMES, method)
        density(data, plots)
    seconds, megabytes, folds = command(sys.executable, "-c", KNNDM, options.clumps)
    print(f"\nkNNDM on {100 * options.clumps:,} points: {seconds:.1f} s, {megabytes / 1024:.2f} GB. {folds}")


if __name__ == "__main__":
    main()
