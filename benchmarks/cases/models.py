import numpy as np

from cases.common import (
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

LEARN = f"columns: PREDICTORS, n_estimators: {TREES}"
ON_MAPS = "inputs: {model: classifier, predictors: drivers}"


def forest(trees=TREES, **settings):
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(trees, random_state=0, **settings)


@case(
    "ml.fit",
    f"inputs: {{table: plots}}, settings: {{column: label, task: classes, {LEARN}}}",
    "a.csv: it.importance",
)
def _():
    plots = table("plots")
    save({"importance": forest(n_jobs=-1).fit(predictors(plots), plots.label).feature_importances_})


@case(
    "ml.fit boosting",
    (
        "inputs: {table: plots, cv: folds}, settings: {column: value, columns: PREDICTORS, method: "
        "gradient_boosting}"
    ),
    "a.csv: it.heldout",
    before="folds: {tool: cv.random}, ",
)
def _():
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import KFold, cross_val_predict

    plots, booster = table("plots"), HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    booster.fit(predictors(plots), plots.value)
    save({"p": cross_val_predict(booster, predictors(plots), plots.value, cv=KFold(shuffle=True), n_jobs=-1)})


@case("ml.predict", f"{ON_MAPS}, settings: {{support: none}}", "a.tif: it.map")
def _():
    rows, known, grid = complete_cells()
    write(spread(fitted("classifier")[0].predict(rows).astype("uint8"), known), grid)


@case(
    "ml.predict interval",
    "inputs: {model: regressor, predictors: drivers}, settings: {interval: 0.9}",
    "a.tif: it.lower, b.tif: it.upper",
)
def _():
    (rows, known, grid), (model, heldout, fold) = complete_cells(), fitted("regressor")
    _, di, _, threshold = applicability(model, fold)
    width = np.quantile(abs(heldout[:, 0] - table("plots").value), 0.9)
    inside = np.where(di(rows) > threshold, np.nan, model.predict(rows))
    write(spread(np.column_stack([inside - width, inside + width]), known), grid)


@case("ml.aoa", ON_MAPS, "a.tif: it.di")
def _():
    (rows, known, grid), (model, _, fold) = complete_cells(), fitted("classifier")
    write(spread(applicability(model, fold)[1](rows), known), grid)


@case(
    "ml.potential",
    (
        f"inputs: {{landscape: cover, drivers: drivers}}, settings: "
        f"{{classes: [0, 1], sample: 3000, support: none, n_estimators: {TREES}}}"
    ),
    "a.tif: it.potential",
)
def _():
    (rows, known, grid), rng = complete_cells(), np.random.default_rng(1)
    cover, layers = read("cover")[0].data[0][known], []
    for each in (0, 1):
        some = rng.choice(len(rows), 3000, replace=False)
        layers.append(forest(n_jobs=-1).fit(rows[some], cover[some] == each).predict_proba(rows)[:, 1])
    write(spread(np.column_stack(layers), known), grid)


@case(
    "ml.importance",
    "inputs: {model: classifier, table: others}, settings: {n_repeats: 2}",
    "a.csv: it.importance",
)
def _():
    from sklearn.inspection import permutation_importance

    others, model = table("others"), fitted("classifier")[0].set_params(n_jobs=1)
    save(
        {
            "loss": permutation_importance(
                model, predictors(others), others.label, n_repeats=2, n_jobs=-1
            ).importances_mean
        }
    )


@case(
    "ml.partial",
    "inputs: {model: classifier, table: others}, settings: {predictor: p00, grid_resolution: 30}",
    "a.csv: it",
)
def _():
    from sklearn.inspection import partial_dependence

    found = partial_dependence(fitted("classifier")[0], predictors(table("others")), [0], grid_resolution=30)
    save(found.average.T)


@case("ml.score", "inputs: {model: classifier, table: plain}", "a.csv: it.scores")
def _():
    from sklearn import metrics

    rows = table("rows")
    truth, scores = rows.label, fitted("classifier")[0].predict_proba(predictors(rows))
    each = (metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.cohen_kappa_score)
    found = [metric(truth, scores.argmax(axis=1)) for metric in each]
    save(
        [
            *found,
            metrics.roc_auc_score(truth, scores[:, 1] if scores.shape[1] == 2 else scores, multi_class="ovr"),
        ]
    )


@case("ml.error_profile", "inputs: {model: regressor}", "a.csv: it.by_di")
def _():
    import pandas as pd

    model, heldout, fold = fitted("regressor")
    errors = (table("plots").value - heldout[:, 0]) ** 2
    save(
        errors.groupby(pd.qcut(applicability(model, fold)[2], 10, labels=False, duplicates="drop")).mean()
        ** 0.5
    )


@case("report.map", "inputs: {map: heights}", "a.png: it", ("small", "large"))
def _():
    from matplotlib.figure import Figure
    from matplotlib_scalebar.scalebar import ScaleBar
    from rasterio.transform import array_bounds

    ((cells,), grid), figure = read("heights"), Figure((6.7, 7.5), layout="constrained")
    (west, south, east, north), axes = array_bounds(*cells.shape, grid["transform"]), figure.subplots()
    image = axes.imshow(cells, extent=(west, east, south, north), interpolation="nearest")
    figure.colorbar(image, orientation="horizontal", fraction=0.03)
    axes.add_artist(ScaleBar(1))
    figure.savefig("peer.png", dpi=300)


@case("report.applicability", ON_MAPS, "report: it", ("small", "large"))
def _():
    """Only the rasters, the map and one chart."""
    from matplotlib.figure import Figure

    (rows, known, grid), (model, _, fold) = complete_cells(), fitted("classifier")
    _, di, _, threshold = applicability(model, fold)
    far, figure, chart = di(rows), Figure((15, 6)), Figure()
    maps = [
        spread(each, known) for each in (model.predict(rows) * 1.0, far, (far > threshold).astype("uint8"))
    ]
    for axes, cells in zip(figure.subplots(1, 3), maps, strict=True):
        axes.imshow(cells)
    chart.subplots().barh(range(rows.shape[1]), model.feature_importances_)
    for each in (figure, chart):
        each.savefig("peer.png", dpi=130)
    for cells in maps[1:]:
        write(cells, grid)
