"""Spreads work that holds the GIL over processes, once that is worth their start."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from toolbox.threads import thread_count, use_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_START_SECONDS = 1.8  # a worker imports scikit-learn and numba
_forgone = 0.0
"""The seconds that processes would have saved so far. They stay up for the next call."""


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results in order. `work` and its data are copied to the workers."""
    global _forgone
    saving, done, seconds = 1 - 1 / thread_count(), 0, 0.0
    while done < len(items):
        left = len(items) - done
        if saving and left > 1 and _forgone + left * seconds * saving > _START_SECONDS:
            from joblib import Parallel, delayed

            _forgone = max(_forgone, 2 * _START_SECONDS)
            tasks = (delayed(_alone)(work, item) for item in items[done:])
            yield from Parallel(thread_count(), return_as="generator", max_nbytes=None)(tasks)
            return
        started = time.perf_counter()
        result = work(items[done])
        seconds, done = time.perf_counter() - started, done + 1
        _forgone += seconds * saving
        yield result


def _alone(work: Callable[[Item], Result], item: Item) -> Result:
    with use_threads(1):
        return work(item)
