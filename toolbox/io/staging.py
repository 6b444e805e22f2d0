"""Keeps new files out of sight until all of them are whole."""

import os
import shutil
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self
from uuid import uuid4

from toolbox.errors import ToolboxError


def make_hidden_name(key: str) -> str:
    return f".unfinished-{key[:12]}"


class Staging:
    """A hidden folder beside each target, so that the last step is a rename on one disk."""

    def __init__(self, name: str | None = None) -> None:
        """With a `name` for the hidden folders, it removes what a killed run of that name left."""
        self._name = name or make_hidden_name(uuid4().hex)
        self._hidden: dict[Path, Path] = {}
        self._created: list[Path] = []

    def place(self, target: Path) -> Path:
        """Where to write `target` for now. Sidecars written next to it will follow it."""
        folder = target.parent
        if folder not in self._hidden:
            self._created += reversed([f for f in (folder, *folder.parents) if not f.exists()])
            folder.mkdir(parents=True, exist_ok=True)
            self._hidden[folder] = folder / self._name
            shutil.rmtree(self._hidden[folder], ignore_errors=True)
            self._hidden[folder].mkdir()
        return self._hidden[folder] / target.name

    def commit(self, outdated: Iterable[Path] = (), irreplaceable: Container[Path] = ()) -> None:
        """Moves the new files in and the outdated ones out. If a move fails, all are undone.

        An `irreplaceable` file holds more than our output. It is swapped last and in one step, so that no
        kill finds it moved out.
        """
        new = {
            folder / file.name: file for folder, hidden in self._hidden.items() for file in hidden.iterdir()
        }
        for target in (
            target for target in new if target.exists() and target.is_dir() == new[target].is_dir()
        ):
            with suppress(OSError):  # not every drive has permissions
                shutil.copymode(target, new[target])
        last = {target: new.pop(target) for target in list(new) if target in irreplaceable}
        # Only a new store takes the place of a folder.
        stores = {target for target, source in new.items() if source.is_dir() and os.path.lexists(target)}
        old = [file for file in dict.fromkeys([*outdated, *new]) if file.is_file() or file in stores]
        # Wherever a kill stops this, a map never lacks its sidecars and support, whose names are longer.
        old.sort(key=lambda file: len(file.name))
        moves = [(file, self._hidden[file.parent] / f".old-{i}") for i, file in enumerate(old)]
        moves += [(new[target], target) for target in sorted(new, key=lambda file: -len(file.name))]
        done = []
        try:
            for source, target in moves:
                _move(source, target, visible=target if source.parent.name == self._name else source)
                done.append((source, target))
            for target, source in last.items():
                _move(source, target, visible=target)
        except BaseException:
            for source, target in reversed(done):
                target.replace(source)
            raise
        self._created.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for hidden in self._hidden.values():
            shutil.rmtree(hidden, ignore_errors=True)
        remove_empty(reversed(self._created))


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _move(source: Path, target: Path, visible: Path) -> None:
    """Windows moves no file that a program has open, and a virus scanner opens new files for a moment."""
    for pause in (0.05, 0.25, 0.7, None):
        try:
            source.replace(target)
            return
        except PermissionError:
            if pause is None:
                raise ToolboxError(
                    f"{visible} is open in another program, or is not yours to replace, so nothing is saved. "
                    "Close it there, or choose another name."
                ) from None
            time.sleep(pause)
