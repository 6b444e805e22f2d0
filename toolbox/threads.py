"""Spreads work over the cores. Kernels and GDAL release the GIL, so threads are enough."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, Generic, TypeVar

from toolbox.errors import ToolboxError

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
# A new thread takes 10 ms to open its first CRS, so pools are kept. Work that starts more work takes another
# pool, and so does a forked process.
_idle: defaultdict[tuple[int, int], list[ThreadPoolExecutor]] = defaultdict(list)


@cache
def _cores() -> int:
    from joblib import cpu_count  # respects affinity and a container's quota

    return int(cpu_count())


def thread_count() -> int:
    return _limit.get() or _cores()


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


def openmp_threads(count: int) -> AbstractContextManager[Any]:
    """For scikit-learn's own loops."""
    return _openmp().limit(limits=count)


@cache
def _openmp() -> Any:
    """Looking through the loaded libraries takes 10 ms."""
    import sklearn  # noqa: F401 (it loads its OpenMP)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
    """The results in order. Only a few are computed ahead, so memory stays flat."""
    if len(items) < 2 or thread_count() == 1:
        yield from map(work, items)
        return
    idle = _idle[os.getpid(), thread_count()]
    try:
        pool = idle.pop()
    except IndexError:
        pool = ThreadPoolExecutor(thread_count())
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(copy_context().run, work, item))
            if len(ahead) > 2 * thread_count():
                yield _first(ahead)
        while ahead:
            yield _first(ahead)
    finally:
        wait([future for future in ahead if not future.cancel()])
        idle.append(pool)


def _first(ahead: deque[Future[Result]]) -> Result:
    ahead[0].result()  # if this is interrupted, the work stays among that which is waited for
    return ahead.popleft().result()


def shares(count: int, least: int, most: int) -> list[slice]:
    """`count` rows in even slices: one for each thread, where they can hold `least` to `most`."""
    parts = max(1, min(thread_count(), count // least))
    parts = max(1, min(count, parts * -(-count // (most * parts))))
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


class remembered(Generic[Result]):
    """`cached_property`, which in Python 3.11 makes all instances of a class wait for one lock."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: Any = None) -> Result:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
