"""From the records of a species to its range."""

import numpy as np

from cases.common import BOTH_SIZES, case, complete_cells, fitted, read, save, spread, table, write


@case("sample.thin", "inputs: {table: rows}, settings: {distance: 300}", "a.csv: it")
def _():
    from scipy.spatial import cKDTree

    rows = table("rows")
    points = rows[["x", "y"]].to_numpy()
    tree, (is_kept, is_barred) = cKDTree(points, balanced_tree=False), np.zeros((2, len(rows)), bool)
    for i in np.random.default_rng(1).permutation(len(rows)).tolist():
        if not is_barred[i]:
            is_kept[i] = is_barred[tree.query_ball_point(points[i], 300)] = True
    save(rows[is_kept])


@case("sample.background bias", "inputs: {stack: drivers, bias: heights}", "a.csv: it")
def _():
    (cells, grid), (effort,) = read("drivers"), read("heights")[0]
    known = np.flatnonzero(~cells.mask.any(axis=0))
    ends = np.cumsum(effort.data.ravel()[known], dtype=float)
    drawn = known[np.searchsorted(ends, np.sort(np.random.default_rng(1).random(10_000)) * ends[-1])]
    row, column = np.divmod(drawn, cells.shape[2])
    x, y = grid["transform"] @ (column + 0.5, row + 0.5)
    save({"x": x, "y": y, **{f"p{i}": layer[row, column] for i, layer in enumerate(cells.data)}})


@case(
    "sample.points snap",
    "inputs: {table: rows, stack: land}, settings: {snap: 200}",
    "a.csv: it",
    BOTH_SIZES,
    "land: {tool: raster.clip, inputs: {stack: heights, polygons: region}}, ",
)
def _():
    import geopandas
    from rasterio.features import geometry_mask
    from scipy.spatial import cKDTree

    rows, ((cells,), grid) = table("rows"), read("heights")
    is_sea = cells.mask | geometry_mask(
        geopandas.read_file("region.gpkg").geometry, cells.shape, grid["transform"]
    )
    at = np.array(~grid["transform"] @ (rows.x.to_numpy(), rows.y.to_numpy()))[::-1].T
    values, metres = np.where(is_sea, np.nan, cells.data)[*at.astype(int).T], np.zeros(len(rows))
    around = np.pad(is_sea, 1, constant_values=True)
    shore = ~is_sea & (around[2:, 1:-1] | around[:-2, 1:-1] | around[1:-1, 2:] | around[1:-1, :-2])
    lost = np.isnan(values)
    metres[lost], nearest = cKDTree(30 * np.argwhere(shore) + 15).query(
        30 * at[lost], distance_upper_bound=200
    )
    values[lost] = np.append(cells.data[shore], np.nan)[nearest]
    save(rows.assign(heights=values, snap_distance=metres))


@case(
    "cv.split stratify",
    "inputs: {table: rows, cv: folds}, settings: {column: label}",
    "a.csv: it.table",
    BOTH_SIZES,
    "folds: {tool: cv.blocks, settings: {size: 2000, stratify: true}}, ",
)
def _():
    from sklearn.model_selection import StratifiedGroupKFold

    rows = table("rows")
    blocks, folds = rows.x // 2000 * 1e6 + rows.y // 2000, np.empty(len(rows), int)
    for fold, (_, test) in enumerate(StratifiedGroupKFold().split(rows, rows.label, blocks)):
        folds[test] = fold
    save(rows.assign(fold=folds))


@case(
    "ml.predict cutoff",
    "inputs: {model: classifier, predictors: drivers}, settings: {cutoff: tss, support: none}",
    "a.tif: it.map",
    BOTH_SIZES,
)
def _():
    from sklearn.metrics import roc_curve

    (rows, known, grid), (model, heldout, _) = complete_cells(), fitted("classifier")
    false_rate, true_rate, cutoffs = roc_curve(table("plots").label, heldout[:, 1])
    suits = model.predict_proba(rows)[:, 1] >= cutoffs[np.argmax(true_rate - false_rate)]
    write(spread(suits.astype("uint8"), known), grid)
