"""How much memory this process may use."""

from contextlib import suppress
from functools import cache
from pathlib import Path

_GROUP_LIMITS = ("/sys/fs/cgroup{}/memory.max", "/sys/fs/cgroup/memory{}/memory.limit_in_bytes")


def find_memory_limit() -> int:
    """Find the memory limit of the machine, of this process, or of its container or Slurm job."""
    import psutil

    limits = [psutil.virtual_memory().total, *_read_group_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0))


@cache
def _read_group_limits() -> list[int]:
    limits = []
    with suppress(OSError):
        groups = [
            Path(line.rpartition(":")[2]) for line in Path("/proc/self/cgroup").read_text().splitlines()
        ]
        for group in {each for own in groups for each in (own, *own.parents)}:
            for file in _GROUP_LIMITS:
                with suppress(OSError, ValueError):
                    limits.append(int(Path(file.format(group)).read_text()))
    return limits
