"""What a run keeps on disk for the next one. Any of it may be lost or damaged, and is then made again."""

from toolbox.cache.log import Log
from toolbox.cache.store import Cache, cache_folder, current, digest, memo, using

__all__ = ["Cache", "Log", "cache_folder", "current", "digest", "memo", "using"]
