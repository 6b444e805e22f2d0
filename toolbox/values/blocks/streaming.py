"""Runs a pass over blocks, and gathers figures from it."""

from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from toolbox import cache
from toolbox.base import feedback
from toolbox.parallel import cluster, spread
from toolbox.values.base import Deferred
from toolbox.values.blocks.chains import pickle_chains
from toolbox.values.blocks.gathering import Gathering, Merge
from toolbox.values.blocks.gdal_cache import limit_gdal_cache
from toolbox.values.blocks.labels import get_labels
from toolbox.values.blocks.operations import Block, Layer, Operation, parents_of
from toolbox.values.blocks.passes import Pass
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.grid import Window

T = TypeVar("T")

_BLOCKS_PER_TASK = 2  # on a cluster, where each task costs milliseconds


def stream(
    task: Callable[[Block], T], windows: Sequence[Window], label: str, may_travel: bool = False
) -> Generator[tuple[Window, T], None, None]:
    """Run `task` on the block of each window, on all threads, and yield the results in order.

    With `may_travel` it runs on the cluster, if one is used. It must then change nothing but its result.
    """
    shared = Pass(cache.get_current(), get_labels())

    def run(window: Window) -> T:
        return task(Block(window, shared))

    pickle = partial(pickle_chains, step_type=Operation, before=parents_of)
    shipping = cluster.Shipping(_BLOCKS_PER_TASK, pickle, limit_gdal_cache)
    results = spread(run, windows, may_travel=may_travel, shipping=shipping)
    with closing(shared), limit_gdal_cache(), closing(results):
        yield from feedback.track_progress(zip(windows, results, strict=True), label, len(windows))


def compute_cached(operation: Operation, name: Hashable, make: Callable[[], T]) -> T:
    """Compute plain data about a whole costly operation. Later runs find it cached, with its notes."""

    def with_notes() -> tuple[T, list[tuple[str, bool]]]:
        with feedback.collect_notes(notes):
            return make(), [(note.text, note.is_warning) for note in notes]

    notes: list[feedback.Note] = []
    with closing(Pass(cache.get_current(), get_labels())) as shared:
        found, told = Block(Window(0, 0, 1, 1), shared).result(operation, name, with_notes)
    for text, is_warning in () if notes else told:
        (feedback.warn if is_warning else feedback.note)(text)
    return found


class Tally(Deferred[T]):
    """A value gathered from all blocks. Saved with maps, it is gathered in their pass.

    Large parts need `merge`, so that they do not pile up. With maps that it lies `within`, blocks in which
    none of those has a value may be left out.
    """

    def __init__(
        self,
        maps: Sequence[Layer],
        part: Callable[[Block], Any],
        join: Callable[[list[Any]], T],
        merge: Merge | None = None,
        within: Sequence[Layer] = (),
    ) -> None:
        super().__init__(self._compute_alone)
        self.maps, self.part, self._join, self.merge, self._within = maps, part, join, merge, within

    def select_windows(self, windows: Sequence[Window]) -> Sequence[Window]:
        """Select the windows that it needs. There is always at least one."""
        if not self._within:
            return windows
        needed = {window for map in self._within for window in map.operation.select_windows(windows)}
        return sorted(needed) or windows[:1]

    def settle(self, gathered: Gathering) -> None:
        self._once(lambda: self._join(gathered.parts))

    def _compute_alone(self) -> T:
        windows, gathered = self.select_windows(plan_windows(self.maps)), Gathering(self.merge)
        with closing(stream(self.part, windows, "Summing up", may_travel=True)) as parts:
            for _, part in parts:
                gathered.add(part)
        return self._join(gathered.parts)
