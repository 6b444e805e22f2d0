"""Spreads work over the cores. Kernels and GDAL release the GIL, so threads are enough."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event, Lock
from typing import Any, Generic, TypeVar

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.parallel.blas import SharedLimit

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
# A new thread takes 10 ms to open its first CRS, so pools are kept. Work that starts more work takes another
# pool.
_idle: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)
_is_forked = False
_PATIENCE_SECONDS = 0.1


def make_lock() -> Lock:
    """Make a lock for the whole process. A fork waits for it, as a child could never release it."""
    lock = Lock()
    if sys.platform != "win32":
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


_one_blas_thread = SharedLimit(make_lock())


def _forget_threads() -> None:
    global _is_forked
    _is_forked = True
    _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_threads)


def is_forked() -> bool:
    """Tell whether this process is a fork. It then has the libraries' pools, but none of their threads."""
    return _is_forked


def count_library_threads() -> int:
    """Count the threads for OpenMP or GDAL. In a fork their pools would wait for ever, so it is one."""
    return 1 if _is_forked else count_threads()


@cache
def _count_cores() -> int:
    from joblib import cpu_count  # respects affinity and a container's quota

    return int(cpu_count())


def count_threads() -> int:
    return _limit.get() or _count_cores()


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Inside, the toolbox works on `count` threads. None leaves the number as it is."""
    if count is not None and (type(count) is not int or count < 1):
        raise ToolboxError(f"threads must be a whole number of 1 or more, not {count!r}.")
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def limit_openmp_threads(count: int) -> AbstractContextManager[Any]:
    """Limit the threads of scikit-learn's own loops."""
    return _find_openmp().limit(limits=min(count, count_library_threads()))


def limit_blas_to_one_thread() -> AbstractContextManager[None]:
    import scipy.linalg  # noqa: F401 (it loads a BLAS of its own)

    return _one_blas_thread.hold()


def safe_openmp() -> AbstractContextManager[Any]:
    """Let a user's estimator keep its own number of threads, unless that would hang."""
    return limit_openmp_threads(1) if _is_forked else nullcontext()


@cache
def _find_openmp() -> Any:
    """Find OpenMP once, because looking through the loaded libraries takes 10 ms."""
    import sklearn  # noqa: F401 (it loads its OpenMP)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def map_in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], stop: Callable[[], None] | None = None
) -> Generator[Result, None, None]:
    """Yield the results in order. Only a few are computed ahead, so memory stays flat.

    If the caller ends early, work in progress ends at its next checkpoint. Work that stays long in compiled
    code needs `stop`, which makes it return.
    """
    count = count_threads()
    if (len(items) < 2 or count == 1) and not stop:
        yield from map(work, items)
        return
    try:
        pool = _idle[count].pop()
    except IndexError:
        pool = ThreadPoolExecutor(count)
    ended = Event()

    def submit(item: Item) -> Future[Result]:
        with feedback.cancel_on(ended):
            return pool.submit(copy_context().run, work, item)

    def abandon(ahead: Sequence[Future[Result]]) -> None:
        running = [future for future in ahead if not future.cancel()]
        ended.set()
        if stop:
            stop()
        wait(running)

    try:
        with _one_blas_thread.hold() if len(items) > 1 else nullcontext():
            yield from yield_in_order(submit, items, 2 * count, abandon)
    finally:
        _idle[count].append(pool)


def yield_in_order(
    submit: Callable[[Item], Future[Result]],
    items: Sequence[Item],
    most_ahead: int,
    abandon: Callable[[Sequence[Future[Result]]], None] | None = None,
) -> Generator[Result, None, None]:
    """Yield a pool's results. After an error, a cancel or Ctrl-C, `abandon` gets the work that is left."""
    ahead: deque[Future[Result]] = deque()

    def take_first() -> Result:
        while not ahead[0].done():
            feedback.check_cancelled()
            with suppress(TimeoutError):
                ahead[0].exception(_PATIENCE_SECONDS)
        return ahead.popleft().result()

    try:
        for item in items:
            ahead.append(submit(item))
            if len(ahead) > most_ahead:
                yield take_first()
        while ahead:
            yield take_first()
    finally:
        if ahead and abandon:
            abandon(ahead)


def split_among_threads(count: int, least: int, most: int) -> list[slice]:
    """Split `count` rows into even slices of `least` to `most` rows: one for each thread, if that fits."""
    parts = max(1, min(count_threads(), count // least))
    parts = max(1, min(count, parts * -(-count // (most * parts))))
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


class remembered(Generic[Result]):
    """`cached_property`, which in Python 3.11 makes all instances of a class wait for one lock."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: Any = None) -> Result:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
