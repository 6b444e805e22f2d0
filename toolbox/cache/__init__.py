"""What a run keeps on disk for the next one. Any of it may be lost or damaged, and is then made again."""

from toolbox.cache.log import Log
from toolbox.cache.store import Cache, compute_digest, find_cache_folder, get_current, memoise, use_cache

__all__ = ["Cache", "Log", "compute_digest", "find_cache_folder", "get_current", "memoise", "use_cache"]
