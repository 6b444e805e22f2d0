"""Times the growing of forests beside scikit-learn, and oneDAL if scikit-learn-intelex is installed."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import baseline
import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from timing import arguments, heading, row, timed
from workloads import embeddings, regrowth

import toolbox as tb
from toolbox.tools import ml

_TREES_OF_A_SEARCH = 20


def time_fit(name: str, x: pd.DataFrame, y: pd.Series, peer: Any, **settings: Any) -> None:
    table, shared = x.assign(target=y), {"n_estimators": peer.n_estimators, "max_features": peer.max_features}
    peer.set_params(n_jobs=-1, random_state=0)
    slow, _ = timed(lambda: peer.fit(x.to_numpy(), y))
    fast, fitted = timed(lambda: ml.fit(table=table, columns=list(x), **shared, **settings), 2)
    if settings.get("exact", True):
        np.testing.assert_allclose(fitted.importance.iloc[0], peer.feature_importances_, rtol=0, atol=1e-9)
    row(name, slow, fast)
    if find_spec("sklearnex") and getattr(peer, "criterion", None) != "poisson":
        from sklearnex import ensemble as onedal

        other = getattr(onedal, type(peer).__name__)(**peer.get_params())
        row("The same, beside oneDAL's other trees", timed(lambda: other.fit(x.to_numpy(), y), 2)[0], fast)


def time_fits(plots: pd.DataFrame, wide: pd.DataFrame, trees: int, rng: np.random.Generator) -> None:
    x, label, layers = plots[baseline.NAMES], plots.label, wide.filter(regex=r"^a\d")
    amount = label + plots.pc1 / 900 + plots.ocdens / 100 + np.sin(plots.phihox) + rng.normal(0, 0.3, len(x))
    classifier, regressor = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
    time_fit(f"Two classes, {trees} trees", x, label, classifier(trees))
    time_fit("float32 values", x, amount.astype("float32").astype(float), regressor())
    time_fit("Whole values", x, (amount * 20).round(), regressor(), task="values")
    time_fit("Decimals, `exact: false`", x, amount.round(2), regressor(), exact=False)
    time_fit("Decimals", x, amount.round(2), regressor())
    counts = pd.Series(rng.poisson(np.exp(amount - amount.mean() + 1)))
    time_fit("Counts, `loss: poisson`", x, counts, regressor(criterion="poisson"), loss="poisson")
    time_fit("Extra trees, two classes", x, label, ensemble.ExtraTreesClassifier(), method="extra_trees")
    time_fit("Wide, 8 classes", layers, wide.cover, classifier())
    time_fit("Wide, decimals, `exact: false`", layers, wide.carbon, regressor(), exact=False)


def time_extremes(rng: np.random.Generator) -> None:
    for name, records, predictors, peer in [
        ("100 records", 100, 10, ensemble.RandomForestClassifier()),
        ("A million records, 10 trees", 1_000_000, 10, ensemble.RandomForestClassifier(10)),
        ("500 predictors, 2 tried", 10_000, 500, ensemble.RandomForestClassifier(max_features=2)),
    ]:
        x = pd.DataFrame(rng.normal(size=(records, predictors))).add_prefix("p")
        time_fit(name, x, (x.p0 * x.p1 + x.p2 + rng.normal(0, 0.5, records) > 0).astype(int), peer)


def time_at_best_jobs(work: Callable[[Any, int], Any], forest: Any) -> tuple[float, Any]:
    """Spread the trees over threads, or the fits over worker processes that are already up."""
    cross_val_score(clone(forest), np.arange(20)[:, None], np.arange(20) % 2, n_jobs=-1)
    ways = [(clone(forest).set_params(n_jobs=-1), 1), (forest, -1)]
    return min((timed(lambda way=way: work(*way)) for way in ways), key=lambda found: found[0])


def select_forward(x: np.ndarray, y: pd.Series, forest: Any, jobs: int) -> float:
    """Start from the best pair, and add predictors while the score improves, as `ml.select` does."""

    def find_best(sets: list[tuple[int, ...]]) -> tuple[float, tuple[int, ...]]:
        options = {"cv": KFold(5), "scoring": "roc_auc", "n_jobs": jobs}
        return max((cross_val_score(forest, x[:, sorted(s)], y, **options).mean(), s) for s in sets)

    best = find_best(list(combinations(range(x.shape[1]), 2)))
    find_best([best[1][:1], best[1][1:]])
    while len(best[1]) < x.shape[1]:
        longer = find_best([(*best[1], j) for j in range(x.shape[1]) if j not in best[1]])
        if longer[0] <= best[0]:
            break
        best = longer
    return best[0]


def time_searches(plots: pd.DataFrame) -> None:
    x, y = plots[baseline.NAMES].to_numpy(), plots.label
    shared = {"table": plots, "column": "label", "columns": baseline.NAMES, "cv": KFold(5)}
    forest = ensemble.RandomForestClassifier(random_state=0)
    slow, expected = time_at_best_jobs(
        lambda each, jobs: cross_val_predict(each, x, y, cv=KFold(5), n_jobs=jobs, method="predict_proba"),
        forest,
    )
    fitted = ml.fit(**shared)
    fast, _ = timed(lambda: fitted.scores)
    np.testing.assert_allclose(fitted.heldout["p_1"], expected[:, 1], rtol=0, atol=1e-12)
    row("Five folds", slow, fast)

    grid = {"max_features": [0.33, 0.67, 1.0], "min_samples_leaf": [1, 5, 20]}
    slow, search = time_at_best_jobs(
        lambda each, jobs: GridSearchCV(each, grid, scoring="roc_auc", cv=KFold(5), n_jobs=jobs).fit(x, y),
        forest,
    )
    fast, tuned = timed(lambda: ml.tune(**shared))
    np.testing.assert_allclose(tuned.trials["roc_auc"], search.cv_results_["mean_test_score"], atol=1e-6)
    row("`ml.tune`", slow, fast)

    forest.set_params(n_estimators=_TREES_OF_A_SEARCH)
    slow, score = time_at_best_jobs(lambda each, jobs: select_forward(x, y, each, jobs), forest)
    fast, selected = timed(lambda: ml.select(**shared, n_estimators=_TREES_OF_A_SEARCH))
    np.testing.assert_allclose(selected.trials["roc_auc"].max(), score, atol=1e-6)
    row(f"`ml.select`, {_TREES_OF_A_SEARCH} trees", slow, fast)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", default=["fits", "extremes", "searches"])
    parser.add_argument("--search-records", type=int, default=10_000, help="also those of the wide data")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tb.ToolboxWarning)
    rng = np.random.default_rng(options.seed)
    with TemporaryDirectory() as folder:
        regrowth.write(Path(folder), options.side, options.records, options.seed)
        plots = pd.read_csv(Path(folder, "train.csv"))
        embeddings.write(Path(folder), 700, options.search_records, options.seed, 64)
        wide = pd.read_csv(Path(folder, "train.csv"))
    ml.fit(table=plots[:100], column="label", columns=baseline.NAMES)  # This loads the kernel.
    heading("Forests")
    if "fits" in options.parts:
        time_fits(plots, wide, options.trees, rng)
    if "extremes" in options.parts:
        time_extremes(rng)
    if "searches" in options.parts:
        time_searches(plots[: options.search_records])


if __name__ == "__main__":
    main()
