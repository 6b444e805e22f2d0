"""Spreads work on the rows of a table over the threads."""

from collections.abc import Callable
from typing import TypeVar

from toolbox.base import feedback
from toolbox.parallel import threads

T = TypeVar("T")

# A task may be large, because kernels gain from similar rows, and more rows have more of them.
_LEAST_ROWS, _MOST_ROWS = 256, 2**18


def run_over_rows(count: int, work: Callable[[slice], T], label: str) -> list[T]:
    """Call `work` on consecutive parts of `count` rows, and show the progress under `label`."""
    parts = threads.split_among_threads(count, _LEAST_ROWS, _MOST_ROWS)
    return list(feedback.track_progress(threads.map_in_threads(work, parts), label, len(parts)))
