"""Spreads work over the workers of a Dask cluster.

The work, with its model, is sent to each worker once, and a task names it by a token. So tasks have no
dependencies that would tie them to one worker, and a worker that joins later is sent it on its first task.
"""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from toolbox.base import feedback
from toolbox.base.versions import list_versions
from toolbox.errors import ToolboxError, locate_errors
from toolbox.parallel.threads import use_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 3  # tasks for each thread of the cluster
_CONNECT_SECONDS, _PATIENCE_SECONDS, _IDLE_SECONDS = 10, 0.5, 3600
_client: ContextVar[Any] = ContextVar("client", default=None)


def is_used() -> bool:
    return _client.get() is not None


@contextmanager
def use_cluster(scheduler: Any) -> Iterator[None]:
    """Inside, blocks and folds run on Dask. Give a `distributed.Client`, a cluster or an address."""
    with ExitStack() as cleanup:
        if scheduler is not None:
            client = scheduler if hasattr(scheduler, "submit") else cleanup.enter_context(_connect(scheduler))
            cleanup.callback(_client.reset, _client.set(client))
        yield


def _connect(scheduler: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ToolboxError("a scheduler needs Dask's cluster support. Run: pip install distributed") from None
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ToolboxError(
            f'no Dask scheduler answers at "{scheduler}" ({error}). Give the address that "dask scheduler" '
            "printed, such as tcp://127.0.0.1:8786."
        ) from None


def _pickle(work: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(work))


class Shipping(NamedTuple):
    """How work is sent to the workers."""

    items_per_task: int = 1
    """A task costs milliseconds, so quick items go several at a time."""
    pickle: Callable[[Any], bytes] = _pickle
    setting: Callable[[], AbstractContextManager[Any]] = nullcontext
    """A worker enters it around each task."""


def map_on_cluster(
    work: Callable[[Item], Result], items: Sequence[Item], shipping: Shipping
) -> Generator[Result, None, None]:
    """Yield the results in order. Only a few are computed ahead, so memory stays flat."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    if not items:
        return
    size = shipping.items_per_task
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    job = _Job(_client.get(), shipping.pickle((work, shipping.setting)), batches)
    try:
        for position in range(len(batches)):
            yield from job.wait_for(position)
    except KilledWorker:
        raise ToolboxError(
            "a task ended every Dask worker that tried it, most likely for want of memory. Give the workers "
            "more with --memory-limit, or fewer threads."
        ) from None
    except (OSError, CancelledError) as error:
        raise ToolboxError(f"the Dask scheduler was lost ({error}). Start it, and run again.") from None
    finally:
        job.close()


class _Unknown(NamedTuple):
    """A worker's answer when it does not have the work."""

    worker: str


@dataclass
class _Done:
    """A task's results. Dask would look into a bare list, and fails on masked arrays of small integers."""

    results: list[Any]


class _Job:
    def __init__(self, client: Any, content: bytes, batches: Sequence[Any]) -> None:
        self.client, self.batches, self.token = client, batches, uuid4().hex
        self.content = content
        self.futures: dict[int, tuple[Any, int]] = {}
        """For each position, its future and the number of deliveries that came before it."""
        self.deliveries: Counter[str] = Counter()
        self.threads, self.submitted = 0, 0

    def wait_for(self, position: int) -> list[Any]:
        while True:
            self._keep_busy(position)
            future, deliveries = self.futures[position]
            try:
                found = future.result(_PATIENCE_SECONDS)
            except TimeoutError:
                feedback.check_cancelled()
                self._track_workers()
                continue
            if isinstance(found, _Done):
                del self.futures[position]
                return found.results
            if self.deliveries[found.worker] <= deliveries:
                self._deliver([found.worker])
            self._submit(position)

    def close(self) -> None:
        self.futures.clear()
        with suppress(OSError, RuntimeError):
            if self.client.status == "running":
                self.client.run(_forget, self.token, on_error="ignore")

    def _keep_busy(self, position: int) -> None:
        if self.submitted <= position or position % (4 * _AHEAD * max(self.threads, 8)) == 0:
            self._track_workers()
        while self.submitted < min(len(self.batches), position + _AHEAD * max(self.threads, 1)):
            self._submit(self.submitted)
            self.submitted += 1

    def _track_workers(self) -> None:
        """Count the cluster's threads, and send the work to workers that have joined."""
        workers = self.client.nthreads()
        if not workers and not self.submitted:
            feedback.show_status("Waiting for a Dask worker to join.")
        self.threads = sum(workers.values())
        if new := [worker for worker in workers if worker not in self.deliveries]:
            self._deliver(new)

    def _deliver(self, workers: list[str]) -> None:
        answers = self.client.run(_receive, self.token, self.content, workers=workers, on_error="return")
        count = max(self.deliveries.values(), default=0) + 1
        for worker, answer in answers.items():
            self.deliveries[worker] = count
            if answer != list_versions() and not isinstance(answer, OSError):  # it may just have died
                raise ToolboxError(
                    f"the Dask worker {worker} has other software than this run: "
                    f"{_describe_difference(answer)}. "
                    "Install the same versions there."
                )

    def _submit(self, position: int) -> None:
        future = self.client.submit(_run, self.token, self.batches[position], pure=False)
        self.futures[position] = future, max(self.deliveries.values(), default=0)


def _describe_difference(answer: Any) -> str:
    if not isinstance(answer, dict):
        return repr(answer)
    ours = list_versions()
    return ", ".join(
        f"{name} {answer.get(name)}, not {v}" for name, v in ours.items() if answer.get(name) != v
    )


@dataclass
class _Parcel:
    """A job's work, as a worker holds it."""

    content: Any
    used: float = field(default_factory=time.monotonic)
    lock: Lock = field(default_factory=Lock)


_parcels: dict[str, _Parcel] = {}


def _receive(token: str, content: bytes) -> dict[str, str]:
    for other, parcel in list(_parcels.items()):
        if time.monotonic() - parcel.used > _IDLE_SECONDS:  # its run was killed
            _forget(other)
    _parcels.setdefault(token, _Parcel(content))
    return list_versions()


def _forget(token: str) -> None:
    _parcels.pop(token, None)


def _run(token: str, batch: Sequence[Any]) -> _Done | _Unknown:
    import cloudpickle
    from distributed import get_worker

    address, parcel = get_worker().address, _parcels.get(token)
    if parcel is None:
        return _Unknown(address)
    with parcel.lock:
        parcel.used = time.monotonic()
        if isinstance(parcel.content, bytes):
            parcel.content = cloudpickle.loads(parcel.content)
    work, setting = parcel.content
    with use_threads(1), locate_errors(f"on the Dask worker {address}"), setting():
        return _Done([work(item) for item in batch])
