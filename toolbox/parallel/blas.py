"""Keeps the BLAS of numpy and scipy on one thread while ours call it.

Some releases of OpenBLAS give wrong products in silence when several threads each ask for its threads.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any


class SharedLimit:
    """The number of threads belongs to the whole process, so the last to leave restores it."""

    def __init__(self, lock: Lock) -> None:
        self._lock, self._holders, self._limit = lock, 0, ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_find_blas("scipy.linalg" in sys.modules).limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


@cache
def _find_blas(has_scipy: bool) -> Any:
    """Looking through the loaded libraries takes 10 ms, so it is repeated only when scipy brings its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
