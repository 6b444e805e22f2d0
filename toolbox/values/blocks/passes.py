"""What the blocks of one pass share: open files, the latest tiles, and the cache of costly cells."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

import numpy as np

from toolbox.cache import Cache, Log, compute_digest
from toolbox.values.base import Cells
from toolbox.values.blocks.handles import Handles
from toolbox.values.blocks.labels import Labels
from toolbox.values.blocks.latest import Latest
from toolbox.values.blocks.shelf import Shelf
from toolbox.values.grid import Window

_LATEST_BYTES, _DECODED_BYTES = 128 * 2**20, 64 * 2**20
_FEW_CELLS = 2**21
_MOST_SURPLUS = 16  # Reading more than this many times the wanted cells costs more than computing them.


class Pass:
    def __init__(self, cache: Cache | None = None, labels: Labels | None = None) -> None:
        self.cache, self.labels = cache, labels or {}
        self.handles = Handles()
        self._logs: dict[Hashable, Log] = {}
        self._lock = Lock()
        self.outputs_used: dict[Hashable, set[Any]] = {}
        """The outputs that blocks have asked for, of each operation that can make several at once."""
        self.latest = Latest(_LATEST_BYTES)
        """Computed tiles that neighbouring blocks want too."""
        self.decoded = Latest(_DECODED_BYTES)
        """Decoded tiles of files that neighbouring blocks want too."""
        self.shelf = Shelf()
        """Computed tiles that are wanted again after `latest` has lost them."""
        self._own_latest: dict[Hashable, Latest] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _make_worker_pass, (self.cache, self.labels)

    def reserve_latest(self, owner: Hashable, most_bytes: int) -> Latest:
        """Reserve room for the decoded pieces of a source that knows how much it needs."""
        return self._own_latest.setdefault(owner, Latest(most_bytes))

    def find_kept(
        self, key: str, name: Hashable, window: Window, make: Callable[[], Any], are_cells: bool
    ) -> Any:
        """Find what an earlier pass cached for this window, or make it. Cells may be cut from others."""
        if self.cache is None or not key:
            return make()
        with self._lock:
            if (key, name) not in self._logs:
                self._logs[key, name] = self.cache.log(compute_digest(key, name))
        log = self._logs[key, name]
        found = _cut_from(log, window) if are_cells and window not in log else log.get(window)
        if found is None:
            log.add(window, found := make())
        return found

    def close(self) -> None:
        for tiles in (self.latest, self.decoded, *self._own_latest.values()):
            tiles.forget(lambda key: True)
        self.handles.close()
        self.shelf.close()


def _make_worker_pass(cache: Cache | None, labels: Labels) -> Pass:
    """Make a pass on a worker. It uses the run's cache if they share a disk."""
    return Pass(cache if cache and cache.folder.is_dir() else None, labels)


def _cut_from(log: Log, window: Window) -> Cells | None:
    corners, sizes = log.boxes[:, :2], log.boxes[:, 2:]
    near = log.boxes[
        ((corners < np.add(window[:2], window.shape)) & (corners + sizes > window[:2])).all(axis=1)
    ]
    wanted = window.height * window.width
    if not wanted <= near[:, 2:].prod(axis=1).sum() <= max(_MOST_SURPLUS * wanted, _FEW_CELLS):
        return None
    pieces = [(box, log.get(box)) for box in map(Window._make, near.tolist())]
    is_covered = np.zeros(window.shape, bool)
    for box, cells in pieces:
        is_covered[window.slices_of(box)] |= cells is not None
    found = [(box, cells) for box, cells in pieces if cells is not None]
    return paste_pieces(found, window, found[0][1].dtype) if is_covered.all() else None


def paste_pieces(pieces: list[tuple[Window, Cells]], window: Window, dtype: Any) -> Cells:
    """Paste pieces of cells into a window, which is masked where no piece lies."""
    if len(pieces) == 1 and (cut := pieces[0][1][pieces[0][0].slices_of(window)]).shape == window.shape:
        return cut
    values, missing = np.zeros(window.shape, dtype), np.ones(window.shape, bool)
    for place, cells in pieces:
        ours, theirs = window.slices_of(place), place.slices_of(window)
        values[ours], missing[ours] = cells.data[theirs], np.ma.getmaskarray(cells)[theirs]
    return np.ma.MaskedArray(values, missing)
