"""Times a map and its variance from kriging with drift, beside PyKrige and GSTools."""

import warnings
from typing import Any

import geopandas
import gstools
import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from pykrige.uk import UniversalKriging
from timing import arguments, heading, row, timed

import toolbox as tb
from toolbox.tools import geostat
from toolbox.values.raster.arrays import place_array

CURVE = {"sill": 1.0, "range": 60.0, "nugget": 0.1}
PIECE = 10_000  # The peers would hold the distances of all cells at once.


def compare_maps(records: int, side: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    drift = rng.normal(size=(3, side, side))
    grid = tb.Grid(side, side, Affine(1, 0, 500_000, 0, -1, 4_600_000), rasterio.CRS.from_epsg(32618))
    layers = tb.Stack([place_array(layer, grid, name) for name, layer in zip("abc", drift, strict=True)])
    x, y = grid.centres(tb.values.Window(0, 0, side, side))
    drift, known = drift.reshape(3, -1), rng.choice(side**2, records, replace=False)
    values = drift[:, known].sum(axis=0) + np.sin(x[known] / 20) + rng.normal(0, 0.3, records)
    places = geopandas.points_from_xy(x[known], y[known], crs=32618)
    table = geopandas.GeoDataFrame({"target": values}, geometry=places)
    pieces = np.array_split(np.arange(side**2), 1 + side**2 // PIECE)

    def with_pykrige() -> Any:
        terms = {"drift_terms": ["specified"], "specified_drift": list(drift[:, known])}
        peer = UniversalKriging(x[known], y[known], values, "exponential", CURVE, **terms)
        return np.hstack(
            [peer.execute("points", x[i], y[i], specified_drift_arrays=[*drift[:, i]]) for i in pieces]
        )

    def with_gstools() -> Any:
        model = gstools.Exponential(dim=2, var=0.9, len_scale=CURVE["range"] / 3, nugget=CURVE["nugget"])
        peer = gstools.krige.ExtDrift(model, [x[known], y[known]], values, drift[:, known], exact=True)
        return np.array(peer([x, y], ext_drift=drift, chunk_size=PIECE))

    def with_toolbox() -> Any:
        curve = pd.DataFrame([{"shape": "exponential", **CURVE}])
        found = geostat.interpolate(table=table, predictors=layers, variogram=curve, support="none")
        return tb.Stack([found.map, found.variance]).read().reshape(2, -1)

    fast, found = timed(with_toolbox, 3)
    for name, peer in (("PyKrige", with_pykrige), ("GSTools", with_gstools)):
        slow, expected = timed(peer)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7)
        row(f"{name}, {records:,} records", slow, fast)


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(side=300, records=800)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tb.ToolboxWarning)
    heading(f"Three predictors, {options.side**2:,} cells")
    for records in (155, options.records):
        compare_maps(records, options.side, options.seed)


if __name__ == "__main__":
    main()
