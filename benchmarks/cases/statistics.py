"""Calibration, area, searches, suggested samples and baselines."""

from itertools import combinations

import numpy as np

from cases.common import (
    BOTH_SIZES,
    TREES,
    applicability,
    case,
    complete_cells,
    fitted,
    predictors,
    read,
    save,
    spread,
    table,
    write,
)
from cases.models import ON_MAPS, forest

FOLDS = "folds: {tool: cv.random, settings: {k: 3}}, "
SEARCH = (
    "inputs: {table: others, cv: folds}, "
    "settings: {column: label, task: classes, columns: PREDICTORS, n_estimators: 10"
)
NOT_WIDE = ("small", "large", "classes", "real")


@case("ml.calibrate", "inputs: {model: classifier}, settings: {representative: true}", "a.model: it")
def _():
    import joblib
    from sklearn.isotonic import IsotonicRegression
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    (model, heldout, fold), label, curves = fitted("classifier"), table("plots").label, []
    for each in [1] if heldout.shape[1] == 2 else range(heldout.shape[1]):
        curve, data = IsotonicRegression(out_of_bounds="clip"), (heldout[:, each], label == each)
        curves.append((curve.fit(*data), cross_val_predict(curve, *data, cv=PredefinedSplit(fold))))
    joblib.dump((model, curves), "peer.joblib", compress=1)


@case("ml.area", f"{ON_MAPS}, settings: {{representative: true}}", "a.csv: it", NOT_WIDE)
def _():
    rows, (model, _, fold) = complete_cells()[0], fitted("classifier")
    _, di, _, threshold = applicability(model, fold)
    is_outside = di(rows) > threshold
    save([np.bincount(is_outside, scores * 900) for scores in model.predict_proba(rows).T])


@case(
    "ml.tune",
    f"{SEARCH}, grid: {{min_samples_leaf: [1, 5, 20], max_depth: [5, null]}}}}",
    "a.csv: it.trials",
    before=FOLDS,
)
def _():
    from sklearn.model_selection import GridSearchCV, KFold

    others, grid = table("others"), {"min_samples_leaf": [1, 5, 20], "max_depth": [5, None]}
    search = GridSearchCV(forest(10), grid, cv=KFold(3, shuffle=True, random_state=1), n_jobs=-1)
    save(search.fit(predictors(others), others.label).cv_results_["mean_test_score"])


@case("ml.select", f"{SEARCH}}}", "a.csv: it.trials", NOT_WIDE, FOLDS)
def _():
    from joblib import Parallel, delayed
    from sklearn.model_selection import KFold, cross_val_score

    x, y, folds = predictors(others := table("others")), others.label, KFold(3, shuffle=True, random_state=1)

    def best(sets):
        scores = Parallel(-1)(
            delayed(cross_val_score)(forest(10), x[:, sorted(s)], y, cv=folds) for s in sets
        )
        return max(zip(np.mean(scores, axis=1), sets, strict=True))

    last, found = (0, ()), best(list(combinations(range(x.shape[1]), 2)))
    while found[0] > last[0]:
        last, rest = found, [j for j in range(x.shape[1]) if j not in found[1]]
        found = best([(*found[1], j) for j in rest]) if rest else found
    save(forest(10, n_jobs=-1).fit(x[:, sorted(last[1])], y).feature_importances_)


@case("sample.suggest", ON_MAPS, "a.csv: it", NOT_WIDE)
def _():
    from scipy.spatial import cKDTree

    rng, rows, (model, _, fold) = np.random.default_rng(1), complete_cells()[0], fitted("classifier")
    placed, di, _, threshold = applicability(model, fold)
    rows = rows[rng.choice(len(rows), min(len(rows), 200_000), replace=False)]
    outside = placed(rows[di(rows) > threshold][:20_000])
    covers = cKDTree(outside[:2500]).sparse_distance_matrix(
        cKDTree(outside), threshold, output_type="coo_matrix"
    )
    covers, left, chosen = covers.tocsr().astype(bool), np.ones(len(outside)), []
    for _ in range(20):
        chosen.append((covers @ left).argmax())
        left[covers[chosen[-1]].indices] = 0
    save(outside[chosen])


@case("geostat.variogram", "inputs: {table: plots}, settings: {column: value}", "a.csv: it.fits", BOTH_SIZES)
def _():
    import gstools

    plots = table("plots")
    edges = np.linspace(0, np.hypot(np.ptp(plots.x), np.ptp(plots.y)) / 2, 16)
    found = gstools.vario_estimate((plots.x, plots.y), plots.value, edges)
    shapes = gstools.Spherical, gstools.Exponential, gstools.Gaussian
    save([shape(dim=2).fit_variogram(*found)[0] for shape in shapes])


def _kriged(known, x, y):
    from pykrige.ok import OrdinaryKriging

    kriging = OrdinaryKriging(known.x, known.y, known.value, "spherical", nlags=15)
    if len(known) > 1000:
        return kriging.execute("points", x, y, backend="C", n_closest_points=32)
    pieces = np.array_split(np.arange(len(x)), 1 + len(x) // 20_000)
    return np.hstack([kriging.execute("points", x[some], y[some]) for some in pieces])


@case(
    "geostat.interpolate",
    "inputs: {table: others, places: rows}, settings: {column: value, support: none}",
    "a.csv: it.table",
    BOTH_SIZES,
)
def _():
    rows = table("rows")
    prediction, variance = _kriged(table("others"), rows.x.to_numpy(), rows.y.to_numpy())
    save(rows.assign(prediction=prediction, variance=variance))


@case(
    "geostat.interpolate idw",
    "inputs: {table: plots, reference: heights}, settings: {column: value, method: idw, support: none}",
    "a.tif: it.map",
    ("small", "large", "sparse"),
)
def _():
    from scipy.spatial import cKDTree

    plots, ((heights,), grid) = table("plots"), read("heights")
    row, column = np.nonzero(~heights.mask)
    places = np.transpose(grid["transform"] @ (column + 0.5, row + 0.5))
    metres, nearest = cKDTree(plots[["x", "y"]]).query(places, 12, workers=-1)
    write(
        spread(np.average(plots.value.to_numpy()[nearest], axis=1, weights=metres**-2), ~heights.mask), grid
    )


@case(
    "ml.compare",
    "inputs: {models: [regressor], table: others, cv: folds}",
    "a.csv: it.scores",
    BOTH_SIZES,
    FOLDS,
)
def _():
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import KFold
    from sklearn.neighbors import KNeighborsRegressor

    others, errors = table("others"), []
    for pair in KFold(3, shuffle=True, random_state=1).split(others):
        train, test = (others.iloc[rows] for rows in pair)
        near = (
            KNeighborsRegressor(1),
            KNeighborsRegressor(8),
            KNeighborsRegressor(12, weights=lambda d: d**-2),
        )
        found = [each.fit(train[["x", "y"]], train.value).predict(test[["x", "y"]]) for each in near]
        model = RandomForestRegressor(TREES, n_jobs=-1).fit(predictors(train), train.value)
        found += [model.predict(predictors(test)), _kriged(train, test.x.to_numpy(), test.y.to_numpy())[0]]
        errors.append([np.sqrt(np.mean((each - test.value.to_numpy()) ** 2)) for each in found])
    save(errors)
