"""Tells a band of transparency from one that is only tagged so.

GDAL tags the fourth of four byte bands as alpha by default, and in aerial images that is near infrared.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError

from toolbox.io.raster.gdal.file import open_dataset
from toolbox.values import Cells, Grid, Map
from toolbox.values.blocks.planning import TILE
from toolbox.values.per_cell import PerCell

_ENOUGH_CELLS = 2**18
_OPAQUE = [2**bits - 1 for bits in (*range(8, 17), 31, 32)]


def find_alpha(dataset: Any) -> int | None:
    """The number of the band that says which cells have data."""
    for band, role in zip(dataset.indexes, dataset.colorinterp, strict=True):
        if role == ColorInterp.alpha and dataset.count > 1:
            name = (dataset.descriptions[band - 1] or "").strip().lower()
            if name in ("alpha", "mask") or (not name and _is_mostly_opaque(dataset, band)):
                return int(band)
    return None


def apply_alpha(array: Any, layers: list[Map]) -> list[Map]:
    """The layers of a `DataArray` of bands, masked by its alpha band if it has one."""
    if array.ndim != 3 or "band" not in array.indexes or len(layers) < 2:
        return layers
    number = _find_alpha_of_source(array.encoding)
    bands = zip(array["band"].to_numpy().tolist(), layers, strict=True)
    alpha = next((layer for band, layer in bands if band == number), None)
    if alpha is None:
        return layers
    return [layer.remake(PerCell(_mask_transparent, layer, alpha)) for layer in layers if layer is not alpha]


def _find_alpha_of_source(encoding: Any) -> int | None:
    """rioxarray does not keep the roles of bands, but it names the file that has them."""
    source = str(encoding.get("source", ""))
    if "rasterio_dtype" in encoding and Path(source).is_file():
        with suppress(RasterioError), open_dataset(source) as dataset:
            return find_alpha(dataset)
    return None


def _mask_transparent(cells: Cells, alpha: Cells) -> Cells:
    return np.ma.MaskedArray(cells.data, np.ma.getmaskarray(cells) | (alpha.filled(0) == 0))


def _is_mostly_opaque(dataset: Any, band: int) -> bool:
    """Whether most cells that are not 0 have the one highest value that stands for opaque."""
    windows, found = Grid(*dataset.shape).windows(TILE, TILE), []
    for position in np.random.default_rng(0).permutation(len(windows)):
        cells = dataset.read(band, window=windows[position].ranges)
        found.append(cells[cells > 0])
        if sum(map(len, found)) >= _ENOUGH_CELLS:
            break
    values = np.concatenate(found)
    if not values.size:
        return True
    is_opaque = values.max() in _OPAQUE or (values.dtype.kind == "f" and values.max() == 1)
    return bool(is_opaque and np.mean(values == values.max()) > 0.5)
