"""The one call that spreads work. It alone chooses between the cluster, processes and threads."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Literal, TypeVar

from toolbox.parallel import cluster, processes, threads

Item = TypeVar("Item")
Result = TypeVar("Result")

Locally = Literal["threads", "processes", "in turn"]
"""How work runs without a cluster. Threads suit work that releases the GIL, and processes work that holds it.
Work that keeps all threads busy by itself runs in turn."""


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    locally: Locally = "threads",
    *,
    may_travel: bool = True,
    shipping: cluster.Shipping | None = None,
    rounds: int = 1,
) -> Generator[Result, Any, None]:
    """Run `work` on each item, on the cluster if one is in use, and yield the results in order.

    Work that changes anything but its result must not travel. `rounds` is the number of such calls that the
    caller expects to make, because many short calls can together be worth starting processes for.
    """
    if may_travel and cluster.is_used():
        yield from cluster.map_on_cluster(work, items, shipping or cluster.Shipping())
    elif locally == "threads":
        yield from threads.map_in_threads(work, items)
    elif locally == "processes":
        yield from processes.map_in_processes(work, items, rounds)
    else:
        yield from map(work, items)
