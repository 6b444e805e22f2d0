"""The size of GDAL's cache of decoded tiles, which by default is 5% of all memory."""

from contextlib import AbstractContextManager
from typing import Any

import rasterio
from rasterio.env import set_gdal_config

from toolbox.parallel.threads import count_threads

_BYTES_PER_THREAD = 32 * 2**20


def limit_gdal_cache() -> AbstractContextManager[Any]:
    return rasterio.Env(GDAL_CACHEMAX=_BYTES_PER_THREAD * max(2, count_threads()))


def prepare_to_read(tile_bytes: int) -> None:
    """Keep a bulky tile of interleaved bands out of the cache. Call it inside `limit_gdal_cache`.

    GDAL caches all its bands if they fit. The threads would then push out each other's, again and again.
    """
    if tile_bytes > _BYTES_PER_THREAD // 2:
        set_gdal_config("GDAL_CACHEMAX", _BYTES_PER_THREAD // 2)
