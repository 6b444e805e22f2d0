"""Runs a graph: the nodes that its outputs need, then one pass that saves them all."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from toolbox import feedback
from toolbox.errors import ToolboxError
from toolbox.graph import plan
from toolbox.paths import AnyPath
from toolbox.session import Session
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
    checked = plan(graph, set or {})
    if not checked.outputs:
        raise ToolboxError(f'{graph} has no outputs. Add one, such as "map.tif: predict.map".')
    folder = checked.default_folder if out is None else Path(out).expanduser()
    session = Session(checked)
    session.check_targets(folder)
    with use_threads(threads), feedback.collecting() as notes:
        session.compute(output.source.name for output in checked.outputs)
        files = session.save(folder)
    order = {name: position for position, name in enumerate([*checked.inputs, *checked.nodes])}
    notes.sort(key=lambda note: order.get(note.topic, len(order)))
    return Run(files, notes, time.perf_counter() - started)
