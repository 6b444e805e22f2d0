"""Brings a graph's outputs into a folder: copies what the cache has, and computes the rest."""

import json
import time
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from isal.isal_zlib import crc32

from toolbox import cache
from toolbox.errors import ToolboxError
from toolbox.graph.parts import RECORD, Output
from toolbox.io.fingerprints import fingerprint_file
from toolbox.io.folder_lock import lock_folder
from toolbox.io.formats import find_writer
from toolbox.io.one_pass import Journal
from toolbox.io.replacing import InputFiles, refuse_to_replace
from toolbox.io.saving import Copies, RunFiles, save_all, without_sidecars
from toolbox.io.staging import make_hidden_name
from toolbox.io.stores import copy_output, list_members
from toolbox.run.record import is_run_record, run_record
from toolbox.run.session import Session
from toolbox.values import Folder


class CachedFiles(NamedTuple):
    """What the cache knows of an output's files."""

    files: list[Path]
    is_in_place: bool
    has_copies: bool


class Delivery:
    def __init__(self, session: Session, folder: Path) -> None:
        self.session, self.plan, self.folder = session, session.plan, folder
        self.saved: dict[str, list[Path]] = {}
        """The files of each output by its name, once the delivery is carried out."""

    def check_targets(self, *other_inputs: InputFiles) -> None:
        """Refuse, before anything runs, an output that would replace an input or a file of the user's."""
        files = [o.file for o in self.plan.outputs if self.plan.kind_of(o.source).declared_as is not Folder]
        targets = [self.folder / file for file in [*map(str, files), RECORD]]
        refuse_to_replace(targets, InputFiles(self._list_inputs()), *other_inputs)
        if targets[-1].exists() and not is_run_record(targets[-1]):
            raise ToolboxError(
                f"{targets[-1]} is no record of a run, and this run's record would replace it. Move it, or "
                "choose another output folder."
            )

    def carry_out(self) -> list[Path]:
        """Compute and save all outputs, and list their files. The run's record is not listed."""
        started = time.time()
        # The nodes run first, so that a failed or cancelled fit leaves no folder behind.
        kept = [(output, self.look_up(output)) for output in self.plan.outputs]
        self.session.compute(o.source for o, known in kept if not (known.is_in_place or known.has_copies))
        with lock_folder(self.folder) as is_alone:
            saved = self._save(is_alone, started)
        self.saved = {str(output.file): saved[self.folder / output.file] for output in self.plan.outputs}
        return without_sidecars(saved)

    def _save(self, is_alone: bool, started: float) -> dict[Path, list[Path]]:
        # The next run takes up what a killed one left under this name, so no two may use it at once.
        name = make_hidden_name(cache.compute_digest(str(self.folder.resolve())) if is_alone else uuid4().hex)
        outputs = {self.folder / output.file: output for output in self.plan.outputs}
        copies = {path: found for path, output in outputs.items() if (found := self._find_copies(output))}
        new = {path: output for path, output in outputs.items() if path not in copies}
        self.session.compute(output.source for output in new.values())
        keys = {path: self.key_of(o) for path, o in new.items() if self.session.choose_cache(o.source.name)}
        journal = Journal(self.folder / f"{name}-blocks", keys if is_alone else {})

        def record() -> bytes:
            self.session.keys.refuse_changed_files()
            content = run_record(self.session, started, journal, [outputs[path] for path in copies])
            return (json.dumps(content, indent=2, default=str) + "\n").encode()

        in_place = {
            path: list(found) for path, found in copies.items() if list(found) == list(found.values())
        }
        values = {
            path: copies.get(path) or self._compute_value(output)
            for path, output in outputs.items()
            if path not in in_place
        }
        run_files = RunFiles(name, journal, self.folder / RECORD, record, [*chain(*in_place.values())])
        kinds = {path: self.plan.kind_of(output.source) for path, output in new.items()}
        try:
            saved = in_place | save_all(values, kinds, self._list_inputs(), run_files)
            for path in keys:
                self._keep(new[path], saved[path])
            journal.remove()
        finally:
            self.session.keep(self.plan.nodes)
        return {path: saved[path] for path in outputs}

    def look_up(self, output: Output) -> CachedFiles:
        """Find whether an earlier run made the output from today's inputs and settings. No copy is read."""
        store = self.session.choose_cache(output.source.name)
        found = store.get(self.key_of(output)) if store else None
        marks = {self.folder / name: entry for name, entry in found[0].items()} if found else {}
        return CachedFiles(
            list(marks),
            bool(marks) and all(_is_in_place(file, mark) for file, (mark, _) in marks.items()),
            bool(marks) and all(checksum is not None for _, checksum in marks.values()),
        )

    def _compute_value(self, output: Output) -> dict[str, Any]:
        return {"from": self.session.value(output.source, output), **output.options.model_dump()}

    def _list_inputs(self) -> list[Path]:
        sources = (source for name in self.plan.inputs for source in self.session.keys.sources(name))
        return [self.plan.document.path, *(source for source in sources if isinstance(source, Path))]

    def key_of(self, output: Output) -> str:
        return cache.compute_digest(
            self.session.keys.of(output.source), str(output.file), output.options.model_dump()
        )

    def _keep(self, output: Output, files: list[Path]) -> None:
        """Cache an output's files. If they are too large to copy, remember only that they are in place."""
        store, key = self.session.choose_cache(output.source.name), self.key_of(output)
        assert store
        marks = {}
        with suppress(OSError, ToolboxError):
            size = sum(member.stat().st_size for file in files for member in list_members(file))
            has_room = store.has_room("files", size)
            for position, file in enumerate(files):
                checksum = None
                if has_room and not find_writer(file).list_kept_parts(file):  # Those are the user's.
                    with store.write_atomically(key, str(position)) as copy:
                        copy_output(file, copy)
                        checksum = _compute_checksum(copy)
                marks[file.relative_to(self.folder).as_posix()] = _mark(file), checksum
            store.put(key, (marks, self.session.notes(output.source.name)))

    def _find_copies(self, output: Output) -> Copies | None:
        store, key = self.session.choose_cache(output.source.name), self.key_of(output)
        if not (store and (found := store.get(key))):
            return None
        copies = Copies()
        for position, (name, (mark, checksum)) in enumerate(found[0].items()):
            target, copy = self.folder / name, store.entry(key) / str(position)
            try:
                if _is_in_place(target, mark):
                    copies[target] = target
                elif checksum is not None and _compute_checksum(copy) == checksum:
                    copies[target] = copy
                else:
                    return None
            except OSError:
                return None
        self.session.repeat(found[1])
        return copies


def _is_in_place(file: Path, mark: dict[str, Any]) -> bool:
    with suppress(OSError):
        return _mark(file) == mark
    return False


def _mark(file: Path) -> dict[str, Any]:
    """Describe a file by what a copy shares with its original."""
    if file.is_dir():
        found = [(member.relative_to(file).parts, member.stat()) for member in list_members(file)]
        return {"members": cache.compute_digest([(name, s.st_size, s.st_mtime_ns) for name, s in found])}
    return {name: value for name, value in fingerprint_file(file).items() if name != "changed"}


def _compute_checksum(file: Path) -> int:
    """The checksum of a store covers the names of its members too, as those say where each chunk lies."""
    checksum = 0
    for member in list_members(file):
        checksum = crc32("/".join(member.relative_to(file).parts).encode(), checksum)
        with member.open("rb") as stream:
            for piece in iter(partial(stream.read, 2**18), b""):
                checksum = crc32(piece, checksum)
    return checksum
