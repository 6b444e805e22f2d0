"""Runs a graph: the nodes that its outputs need, then one pass that saves them all."""

import glob
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from toolbox import feedback, names
from toolbox.errors import ToolboxError, located
from toolbox.graph import plan
from toolbox.paths import AnyPath
from toolbox.session import Result, Session
from toolbox.threads import use_threads


@dataclass(frozen=True, repr=False)
class Run:
    """What a run did. Printing it gives the summary."""

    files: list[Path]
    notes: list[feedback.Note]
    seconds: float

    def __repr__(self) -> str:
        lines: list[str] = []
        for topic, notes in groupby(self.notes, lambda note: note.topic):
            texts = dict.fromkeys(f"  {'Warning: ' * note.is_warning}{note.text}" for note in notes)
            if new := [text for text in texts if text not in lines]:
                lines += [f"{topic}:", *new]
        lines.append(f"Written in {self.seconds:.1f} s:")
        return "\n".join([*lines, *(f"  {file}" for file in self.files)])


def run(
    graph: AnyPath,
    out: AnyPath | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> Run:
    """Runs a graph file and saves its outputs under `out`: by default, `results` beside the file.

    `set` changes a "node.setting", or replaces an input by its name with a path or a value.
    """
    started = time.perf_counter()
    session, folder = _prepared(graph, out, set or {}, {})
    session.check_targets(folder)
    return _carried_out(session, folder, threads, started)


def run_each(
    graph: AnyPath,
    input: str,
    pattern: AnyPath,
    out: AnyPath | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> dict[str, Run]:
    """Runs a graph with each file that matches `pattern` as its `input`, into a folder named after the file.

    All are checked first. What does not depend on that input, such as a fit, is computed once.
    """
    results: dict[str, Result] = {}
    scenarios, prepared = _scenarios(pattern), {}
    for name, path in scenarios.items():
        session, folder = _prepared(graph, out, {**(set or {}), input: path}, results)
        session.check_targets(folder / name, scenarios.values())
        prepared[name] = session, folder / name
    runs = {}
    for name, (session, folder) in prepared.items():
        for key in results.keys() - session.keys.values():
            del results[key]
        with located(str(scenarios[name])):
            runs[name] = _carried_out(session, folder, threads, time.perf_counter())
    return runs


def _scenarios(pattern: AnyPath) -> dict[str, Path]:
    """Each is named by its path from the folder that they share, without the ending."""
    # Path.glob takes no absolute pattern, and matches hidden files.
    matches = glob.glob(str(Path(pattern).expanduser()), recursive=True)  # noqa: PTH207
    paths = sorted(Path(match).absolute() for match in matches)
    if not paths:
        raise ToolboxError(f'no file matches "{pattern}". A pattern starts from the current folder.')
    shared = os.path.commonpath([path.parent for path in paths])
    labels = [
        (path if path.is_dir() else path.with_suffix("")).relative_to(shared).as_posix() for path in paths
    ]
    if twice := names.repeated(label.casefold() for label in labels):
        raise ToolboxError(
            f'"{pattern}" matches several files named "{twice[0]}", whose results would share a folder. Give '
            "the pattern an ending, such as *.tif."
        )
    return dict(zip(labels, paths, strict=True))


def _prepared(
    graph: AnyPath, out: AnyPath | None, changes: Mapping[str, Any], results: dict[str, Result]
) -> tuple[Session, Path]:
    checked = plan(graph, changes)
    if not checked.outputs:
        raise ToolboxError(f'{graph} has no outputs. Add one, such as "map.tif: predict.map".')
    return Session(checked, results), checked.default_folder if out is None else Path(out).expanduser()


def _carried_out(session: Session, folder: Path, threads: int | None, started: float) -> Run:
    checked = session.plan
    with use_threads(threads), feedback.collecting() as notes:
        session.compute(output.source.name for output in checked.outputs)
        files = session.save(folder)
    order = {name: position for position, name in enumerate([*checked.inputs, *checked.nodes])}
    notes.sort(key=lambda note: order.get(note.topic, len(order)))
    return Run(files, notes, time.perf_counter() - started)
