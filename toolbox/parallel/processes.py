"""Spreads work that holds the GIL over processes, once that is worth their start."""

import multiprocessing
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from toolbox.errors import ToolboxError
from toolbox.parallel.threads import count_threads, is_forked, use_threads, yield_in_order

Item = TypeVar("Item")
Result = TypeVar("Result")

_START_SECONDS = 1.8  # a worker imports scikit-learn and numba
_forgone = 0.0
"""The seconds that processes would have saved so far. They stay up for the next call."""
_idle: defaultdict[int, list[Any]] = defaultdict(list)
_IDLE_SECONDS = 300
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def map_in_processes(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results in order. `work` and its data are copied to the workers."""
    global _forgone
    # A daemon may have no children, and a forked process has its parent's pools without their threads.
    is_alone = is_forked() or multiprocessing.current_process().daemon
    saving, done, seconds = 0 if is_alone else 1 - 1 / count_threads(), 0, 0.0
    while done < len(items):
        left = len(items) - done
        if saving and left > 1 and _forgone + left * seconds * saving > _START_SECONDS:
            _forgone = max(_forgone, 2 * _START_SECONDS)
            yield from _run_on_workers(work, items[done:])
            return
        started = time.perf_counter()
        result = work(items[done])
        seconds, done = time.perf_counter() - started, done + 1
        _forgone += seconds * saving
        yield result


def _run_on_workers(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Workers know nothing of a cancel, so they are ended if the caller leaves early."""
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    count = count_threads()
    try:
        pool = _idle[count].pop()
    except IndexError:
        pool = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, env=_ONE_THREAD)
    try:
        yield from yield_in_order(lambda item: pool.submit(_run_alone, work, item), items, 2 * count)
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, BrokenProcessPool):
            raise ToolboxError(
                "a worker process was ended, most likely for want of memory. Use fewer threads."
            ) from error
        raise
    _idle[count].append(pool)


def _run_alone(work: Callable[[Item], Result], item: Item) -> Result:
    with use_threads(1):
        return work(item)
