"""The system's limit on open files, which is often 1,024 for a process, and 256 on macOS."""

import errno
import os
import sys
from contextlib import ExitStack

_FOR_ONE_SOURCE = 4  # a raster, its mask, its overviews and a sidecar
_PLENTY = 2**20


def find_open_file_limit() -> int:
    if sys.platform == "win32":
        return _PLENTY
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit if 0 <= limit < _PLENTY else _PLENTY


def count_spare_files() -> int:
    """Count how many more files this process may open."""
    try:
        return find_open_file_limit() - (0 if sys.platform == "win32" else len(os.listdir("/dev/fd")))  # noqa: PTH208
    except OSError as error:
        return 0 if is_out_of_files(error) else find_open_file_limit() // 2


def check_spare_files() -> None:
    """Raise `OSError` if hardly any file can be opened. GDAL would skip a mask or a sidecar in silence."""
    with ExitStack() as opened:
        for _ in range(_FOR_ONE_SOURCE):
            opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))


def is_out_of_files(error: BaseException | None) -> bool:
    """Tell whether the limit on open files caused an error. Some libraries say so only in words."""
    while error:
        if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE) or "Too many open files" in str(
            error
        ):
            return True
        error = error.__cause__ or error.__context__
    return False


def explain_lack_of_files() -> str:
    return (
        f"this process has too many open files: the system allows it {find_open_file_limit():,}. "
        "Close some, use "
        'fewer threads, or raise the limit, as with "ulimit -n 4096".'
    )
