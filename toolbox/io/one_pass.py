"""Writes rasters and gathers tallies in one pass over the blocks, which a later run can take up again."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from operator import methodcaller
from pathlib import Path
from typing import Any

from toolbox.base import feedback
from toolbox.cache import Log, compute_digest
from toolbox.errors import ToolboxError
from toolbox.io.raster.geotiff.waiting_rows import MOST_BYTES_IN_MEMORY
from toolbox.parallel import threads
from toolbox.values import Block, Tally, Window, stream
from toolbox.values.blocks.gathering import Gathering
from toolbox.values.blocks.in_turn import list_step_outputs
from toolbox.values.blocks.planning import TILE, plan_windows
from toolbox.values.blocks.writers import BlockWriter

_TRIFLING_SECONDS = 5


class Journal:
    """The finished blocks of a run. They lie beside its outputs until those are whole."""

    def __init__(self, folder: Path | None = None, keys: Mapping[Path, str] = {}) -> None:
        """`keys` has the outputs that are the same in another run."""
        self.folder, self.keys = folder, keys
        self.computed = self.resumed = 0
        self.seconds: Counter[str] = Counter()
        """By the key of the node, over all threads."""

    def log(self, outputs: Sequence[Path], *details: Any) -> Log | None:
        if self.folder is None or not all(output in self.keys for output in outputs):
            return None
        return Log(self.folder / compute_digest([self.keys[output] for output in outputs], details))

    @contextmanager
    def clean_up_on_error(self) -> Iterator[None]:
        """A mistake leaves nothing behind, unless that would lose real work."""
        is_new = self.folder is not None and not self.folder.exists()
        try:
            yield
        except ToolboxError:
            if is_new and self.seconds.total() < _TRIFLING_SECONDS:
                self.remove()
            raise

    def remove(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


def write_together(
    files: Sequence[BlockWriter], wanted: Sequence[Tally[Any]], journal: Journal, outputs: Sequence[Path]
) -> None:
    wanted = [*wanted, *(tally for file in files for tally in file.tallies)]
    maps = [
        *(m for file in files for m in file.layers),
        *(m for tally in wanted for m in tally.maps),
    ]
    known = list(dict.fromkeys([*(tally for map in maps for tally in map.operation.tallies), *wanted]))
    tallies, windows = [tally for tally in known if not tally.is_ready], plan_windows(maps)
    if not files:
        windows = sorted({window for tally in tallies for window in tally.select_windows(windows)})
    details = [tally.is_ready for tally in known], [(file.path.name, file.encoding) for file in files]
    log = journal.log(outputs, *details) if len(windows) > 1 else None
    steps = list_step_outputs(maps)

    def compute(block: Block) -> Any:
        block.shared.outputs_used.update(steps)
        found = [file.encode(block) for file in files], [tally.part(block) for tally in tallies]
        return found, block.stopwatch.seconds

    parts = [Gathering(tally.merge) for tally in tallies]
    row_bytes = sum(file.cell_bytes * file.grid.width for file in files)
    with closing(_stream_blocks(compute, windows, journal, log)) as blocks:
        for window, (encoded, counted) in blocks:
            for file, stored in zip(files, encoded, strict=True):
                file.write(window, stored, has_room=TILE * row_bytes <= MOST_BYTES_IN_MEMORY)
            for gathered, part in zip(parts, counted, strict=True):
                gathered.add(part)
    again = [file for file in files if file.widen_if_needed()]
    for tally, gathered in zip(tallies, parts, strict=True):
        tally.settle(gathered)
    for _ in threads.map_in_threads(methodcaller("finish"), [file for file in files if file not in again]):
        pass
    if again:
        write_together(again, [], journal, outputs)


def _stream_blocks(compute: Any, windows: Sequence[Window], journal: Journal, log: Log | None) -> Any:
    """Blocks finish in order, so those that an earlier run left come first."""
    finished = sum(window in log for window in windows) if log else 0
    done = 0
    for window in feedback.track_progress(windows[:finished], "Taking up finished blocks", finished):
        if not log or (found := log.get(window)) is None:
            break
        yield window, found
        done += 1
    if done:
        feedback.note(f"Resumed: {done:,} of {len(windows):,} blocks were finished before.")
    journal.resumed += done
    with closing(stream(compute, windows[done:], "Computing maps", may_travel=True)) as blocks:
        for window, (found, seconds) in blocks:
            if log:
                log.add(window, found)
            journal.computed += 1
            journal.seconds.update(seconds)
            yield window, found
