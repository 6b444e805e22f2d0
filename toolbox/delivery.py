"""Brings a graph's outputs into a folder: copies what the cache has, and computes the rest."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

from isal.isal_zlib import crc32

from toolbox import cache, feedback
from toolbox.graph.parts import RECORD, Output
from toolbox.io.fingerprints import of_file
from toolbox.io.one_pass import Journal
from toolbox.io.saving import Copies, RunFiles, refuse_to_replace, save_all, without_sidecars
from toolbox.io.staging import hidden_name
from toolbox.run_record import run_record
from toolbox.session import Session
from toolbox.values import Folder


class Kept(NamedTuple):
    """What the cache knows of an output's files."""

    files: list[Path]
    is_in_place: bool
    has_copies: bool


class Delivery:
    def __init__(self, session: Session, folder: Path) -> None:
        self.session, self.plan, self.folder = session, session.plan, folder
        self.saved: dict[str, list[Path]] = {}
        """Once it is carried out: the files of each output, by its name."""

    def check_targets(self, other_inputs: Iterable[Path] = ()) -> None:
        """Finds, before anything runs, an output that would replace an input."""
        files = [o.file for o in self.plan.outputs if self.plan.kind_of(o.source).declared_as is not Folder]
        refuse_to_replace(
            (self.folder / file for file in [*map(str, files), RECORD]), [*self._inputs(), *other_inputs]
        )

    def carry_out(self) -> list[Path]:
        """The files, without the record of the run."""
        started, name = time.time(), cache.digest(str(cache.cache_folder()), str(self.folder.resolve()))
        outputs = {self.folder / output.file: output for output in self.plan.outputs}
        with _alone_in(self.folder, name):
            copies = {path: found for path, output in outputs.items() if (found := self._copies(output))}
            new = {path: output for path, output in outputs.items() if path not in copies}
            self.session.compute(output.source for output in new.values())
            keys = {path: self.key_of(o) for path, o in new.items() if self.session.cache_for(o.source.name)}
            journal = Journal(self.folder / f"{hidden_name(name)}-blocks", keys)

            def record() -> bytes:
                self.session.keys.refuse_changed_files()
                content = run_record(self.session, started, journal, [outputs[path] for path in copies])
                return (json.dumps(content, indent=2, default=str) + "\n").encode()

            values = {path: copies.get(path) or self._value(output) for path, output in outputs.items()}
            kinds = {path: self.plan.kind_of(output.source) for path, output in new.items()}
            try:
                run = RunFiles(hidden_name(name), journal, self.folder / RECORD, record)
                saved = save_all(values, kinds, self._inputs(), run)
                for path in keys:
                    self._keep(new[path], saved[path])
                journal.remove()
            finally:
                self.session.keep(self.plan.nodes)
        self.saved = {str(output.file): saved[path] for path, output in outputs.items()}
        return without_sidecars(saved)

    def look_up(self, output: Output) -> Kept:
        """Whether an earlier run has made the output from today's inputs and settings. No copy is read."""
        store = self.session.cache_for(output.source.name)
        found = store.get(self.key_of(output)) if store else None
        marks = {self.folder / name: entry for name, entry in found[0].items()} if found else {}
        return Kept(
            list(marks),
            bool(marks) and all(_is_in_place(file, mark) for file, (mark, _) in marks.items()),
            bool(marks) and all(checksum is not None for _, checksum in marks.values()),
        )

    def _value(self, output: Output) -> dict[str, Any]:
        return {"from": self.session.value(output.source, output), **output.options.model_dump()}

    def _inputs(self) -> list[Path]:
        given = [path for given in self.plan.inputs.values() for path in given.paths]
        known = [file for name in self.plan.inputs for file in self.plan.files_of(name)]
        return [self.plan.document.path, *given, *known]

    def key_of(self, output: Output) -> str:
        return cache.digest(
            self.session.keys.of(output.source), str(output.file), output.options.model_dump()
        )

    def _keep(self, output: Output, files: list[Path]) -> None:
        """Of files too large to copy, the cache still knows whether they are in place."""
        store, key = self.session.cache_for(output.source.name), self.key_of(output)
        assert store
        marks = {}
        with suppress(OSError):
            has_room = store.has_room("files", sum(file.stat().st_size for file in files))
            for position, file in enumerate(files):
                checksum = None
                if has_room:
                    with store.writing(key, str(position)) as copy:
                        shutil.copy2(file, copy)
                        checksum = _checksum(copy)
                marks[file.relative_to(self.folder).as_posix()] = _mark(file), checksum
            store.put(key, (marks, self.session.notes(output.source.name)))

    def _copies(self, output: Output) -> Copies | None:
        store, key = self.session.cache_for(output.source.name), self.key_of(output)
        if not (store and (found := store.get(key))):
            return None
        copies = Copies()
        for position, (name, (mark, checksum)) in enumerate(found[0].items()):
            target, copy = self.folder / name, store.entry(key) / str(position)
            try:
                if _is_in_place(target, mark):
                    copies[target] = target
                elif checksum is not None and _checksum(copy) == checksum:
                    copies[target] = copy
                else:
                    return None
            except OSError:
                return None
        self.session.repeat(found[1])
        return copies


def _is_in_place(file: Path, mark: dict[str, Any]) -> bool:
    with suppress(OSError):
        return file.is_file() and _mark(file) == mark
    return False


def _mark(file: Path) -> dict[str, Any]:
    """What a copy shares with its original."""
    return {name: value for name, value in of_file(file).items() if name != "changed"}


def _checksum(file: Path) -> int:
    with file.open("rb") as stream:
        return reduce(lambda so_far, piece: crc32(piece, so_far), iter(partial(stream.read, 2**18), b""), 0)


@contextmanager
def _alone_in(folder: Path, name: str) -> Iterator[None]:
    """A second run into the same folder waits, and then finds what the first has made."""
    from filelock import FileLock, Timeout

    lock, has_waited = FileLock(cache.cache_folder() / "locks" / name), False
    with ExitStack() as cleanup:
        while not lock.is_locked:
            try:
                cleanup.enter_context(lock.acquire(timeout=0.5))
            except Timeout:
                feedback.checkpoint()
                if not has_waited:
                    feedback.status(f"Waiting for another run that writes to {folder}.")
                has_waited = True
            except OSError:  # a cache that cannot be written to stops no run
                break
        yield
