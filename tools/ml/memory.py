"""Refuses a fit that this machine cannot hold."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from toolbox.errors import ToolboxError

# The least that a fit was measured to need: copies of each value, and each record's place, target and weight.
_BYTES_PER_VALUE, _BYTES_PER_RECORD = 24, 100
_GROUP_LIMITS = ("/sys/fs/cgroup{}/memory.max", "/sys/fs/cgroup/memory{}/memory.limit_in_bytes")


def refuse_too_large(records: int, predictors: int, tree_bytes: float = 0) -> None:
    needed = records * (predictors * _BYTES_PER_VALUE + _BYTES_PER_RECORD) + 2 * tree_bytes
    if needed > 2**28 and needed > (limit := memory_limit()):
        fitting = float(f"{records * limit / needed / 4:.1g}")
        others = ", or use fewer or smaller trees" if tree_bytes else ""
        raise ToolboxError(
            f"a fit on {records:,} records needs {needed / 1e9:,.1f} GB of memory or more, and there are "
            f"{limit / 1e9:,.1f} GB. Draw some with the setting sample, such as "
            f"{min(fitting, 100_000):.0f}{others}."
        )


def memory_limit() -> int:
    """Of the machine, of this process, or of its container or Slurm job."""
    import psutil

    limits = [psutil.virtual_memory().total, *_group_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0))


@cache
def _group_limits() -> list[int]:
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
