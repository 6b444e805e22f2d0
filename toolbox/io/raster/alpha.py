"""Tells a band of transparency from one that is only tagged so.

GDAL tags the fourth of four byte bands as alpha by default, and in aerial images that is near infrared.
"""

from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from toolbox.values import Grid
from toolbox.values.blocks import TILE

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
