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
_idle: defaultdict[int, list[Any]] = defaultdict(list)
"""The pools whose workers are up, by their size."""
_IDLE_SECONDS = 300
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def map_in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], rounds: int = 1
) -> Iterator[Result]:
    """Yield the results in order. Items run here until their pace shows that workers would save time.

    `work` and its data are copied to the workers. `rounds` is the number of such calls that are expected.
    """
    # A daemon may have no children, and a forked process has its parent's pools without their threads.
    is_alone = is_forked() or multiprocessing.current_process().daemon
    count = 1 if is_alone else count_threads()
    seconds_per_item = 0.0
    for done, item in enumerate(items):
        seconds_saved = (len(items) * rounds - done) * seconds_per_item * (1 - 1 / count)
        if count > 1 and len(items) - done > 1 and (_idle[count] or seconds_saved > _START_SECONDS):
            yield from _run_on_workers(work, items[done:])
            return
        started = time.perf_counter()
        result = work(item)
        seconds_per_item = time.perf_counter() - started
        yield result


def _run_on_workers(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Run on worker processes. They know nothing of a cancel, so they are ended if the caller leaves."""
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
