"""When a file last changed in any way. Unlike the time of modification, programs do not set this one back."""

import sys
from pathlib import Path

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _FILE_BASIC_INFO, _CHANGE_TIME = 0, 3
    _ask = ctypes.WinDLL("kernel32", use_last_error=True).GetFileInformationByHandleEx
    _ask.argtypes = wintypes.HANDLE, ctypes.c_int, wintypes.LPVOID, wintypes.DWORD

    def change_time(path: Path) -> int:
        """Here `st_ctime` is the time of creation, and Python has no call for the right one."""
        times = (ctypes.c_int64 * 5)()
        with path.open("rb") as file:
            if not _ask(msvcrt.get_osfhandle(file.fileno()), _FILE_BASIC_INFO, times, ctypes.sizeof(times)):
                raise ctypes.WinError(ctypes.get_last_error())
        return int(times[_CHANGE_TIME])

else:

    def change_time(path: Path) -> int:
        return path.stat().st_ctime_ns
