"""What the peers share. They run in a world's folder, and import only what they use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CRS, TREES = "EPSG:32618", 50
BOTH_SIZES = ("small", "large")


class Case(NamedTuple):
    nodes: str
    """The last is named `it`. PREDICTORS stands for the list of their names."""
    outputs: str
    peer: Callable[[], Any]
    worlds: tuple[str, ...] | None


CASES: dict[str, Case] = {}


def case(name: str, rest: str, outputs: str, worlds: tuple[str, ...] | None = None, before: str = "") -> Any:
    """`name` is a tool, perhaps followed by a word for the variant."""

    def register(peer: Callable[[], Any]) -> None:
        CASES[name] = Case(
            f"{{{before}it: {{tool: {name.split()[0]}, {rest}}}}}", f"{{{outputs}}}", peer, worlds
        )

    return register


def read(name: str) -> tuple[Any, dict[str, Any]]:
    """The masked bands, and the grid."""
    import rasterio

    with rasterio.open(f"{name}.tif", num_threads="all_cpus") as file:
        cells, nodata = file.read(), file.nodata
        gaps = np.isnan(cells) if np.isnan(nodata) else cells == cells.dtype.type(nodata)
        return np.ma.MaskedArray(cells, gaps), {"crs": file.crs, "transform": file.transform}


def floats(name: str) -> tuple[Any, dict[str, Any]]:
    cells, grid = read(name)
    return cells.astype(float).filled(np.nan), grid


def write(cells: Any, grid: dict[str, Any], name: str = "peer") -> None:
    """Compressed as the toolbox does."""
    import rasterio

    cells = cells.reshape(-1, *cells.shape[-2:])
    nodata = np.nan if cells.dtype.kind == "f" else 255
    cells = np.ma.filled(cells.astype("float32") if cells.dtype.kind == "f" else cells, nodata)
    layout = {
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
        "num_threads": "all_cpus",
        "interleave": "band",
    }
    with rasterio.open(
        f"{name}.tif", "w", "GTiff", *cells.shape[::-1], dtype=cells.dtype, nodata=nodata, **grid, **layout
    ) as file:
        file.write(cells)


def table(name: str) -> Any:
    import pandas as pd

    return pd.read_csv(f"{name}.csv", engine="pyarrow")


def save(content: Any) -> None:
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv

    csv.write_csv(pa.Table.from_pandas(pd.DataFrame(content), preserve_index=False), "peer.csv")


def predictors(records: Any) -> Any:
    return records.filter(regex=r"^p\d+$").to_numpy()


def complete_cells() -> tuple[Any, Any, dict[str, Any]]:
    """(cell, predictor), where they lie, and the grid."""
    cells, grid = read("drivers")
    known = ~cells.mask.any(axis=0)
    return np.ascontiguousarray(cells.data[:, known].T), known, grid


def spread(values: Any, known: Any) -> Any:
    whole = np.full(
        (*values.shape[1:], *known.shape), np.nan if values.dtype.kind == "f" else 255, values.dtype
    )
    whole[..., known] = values.T
    return whole


def fitted(name: str) -> tuple[Any, Any, Any]:
    """The forest, its held-out predictions, and each record's fold."""
    import joblib

    return joblib.load(f"{name}.joblib")


def applicability(forest: Any, fold: Any) -> tuple[Any, Any, Any, float]:
    """A function into the space, one for DI, the training DI and the threshold."""
    from scipy.spatial import cKDTree
    from scipy.spatial.distance import pdist

    x = predictors(table("plots"))
    factor = forest.feature_importances_ / x.std(axis=0, ddof=1)
    factor /= pdist(x * factor).mean()
    own, tree = np.empty(len(x)), cKDTree(x * factor)
    for each in range(5):
        own[fold == each] = cKDTree(x[fold != each] * factor).query(x[fold == each] * factor, workers=-1)[0]
    low, high = np.quantile(own, [0.25, 0.75])
    return (
        (lambda rows: rows * factor),
        (lambda rows: tree.query(rows * factor, workers=-1)[0]),
        own,
        high + 1.5 * (high - low),
    )
