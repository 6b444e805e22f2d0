"""A reference sample, and the accuracy and areas that it gives."""

import numpy as np

from cases.common import case, read, save, table


@case("ml.assess", "inputs: {map: cover, table: plots}, settings: {column: label}", "a.csv: it.areas")
def _():
    ((cover,), grid), points = read("cover"), table("plots")
    column, row = ~grid["transform"] @ (points.x.to_numpy(), points.y.to_numpy())
    mapped = 900.0 * np.bincount(cover.compressed())
    counts = np.zeros((len(mapped), len(mapped)))
    np.add.at(counts, (cover.data[row.astype(int), column.astype(int)], points.label), 1)
    sizes = counts.sum(axis=1, keepdims=True).clip(2)
    shares = counts / sizes
    area, se = mapped @ shares, np.sqrt(mapped**2 @ (shares * (1 - shares) / (sizes - 1)))
    save(
        {"mapped_area": mapped, "area": area, "se": se, "lower": area - 1.96 * se, "upper": area + 1.96 * se}
    )


@case("sample.cells strata", "inputs: {strata: cover}, settings: {n: 2000, minimum: 20}", "a.csv: it")
def _():
    ((cover,), grid), rng = read("cover"), np.random.default_rng(1)
    sizes = np.bincount(cover.compressed())
    counts = np.minimum(np.maximum(20, 2000 * sizes // sizes.sum()), sizes)
    drawn = np.concatenate(
        [
            rng.choice(np.flatnonzero((cover == c).filled(False)), n, replace=False)
            for c, n in enumerate(counts)
        ]
    )
    row, column = np.divmod(drawn, cover.shape[1])
    x, y = grid["transform"] @ (column + 0.5, row + 0.5)
    stratum = cover.data[row, column]
    save({"x": x, "y": y, "stratum": stratum, "stratum_area": 900.0 * sizes[stratum]})
