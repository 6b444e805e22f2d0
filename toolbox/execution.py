"""Runs a graph: the nodes that its outputs need, then one pass that saves them all."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from toolbox import feedback
from toolbox.errors import ToolboxError
from toolbox.graph import Plan, plan
from toolbox.graph.check import absent_output
from toolbox.graph.parts import Input, Node, Output, Source, for_each, leaves
from toolbox.io.saving import refuse_to_replace, save_all
from toolbox.paths import AnyPath
from toolbox.threads import use_threads
from toolbox.values import Folder, resolved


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
    folder = checked.document.path.parent / "results" if out is None else Path(out).expanduser()
    outputs = {folder / output.file: output for output in checked.outputs}
    inputs = [checked.document.path, *(p for given in checked.inputs.values() for p in given.paths)]
    refuse_to_replace(
        (p for p, o in outputs.items() if checked.kind_of(o.source).declared_as is not Folder), inputs
    )
    with use_threads(threads), feedback.collecting() as notes:
        values = _Values(checked)
        files = save_all(
            {
                path: {"from": values.at(output, output.source), **output.options.model_dump()}
                for path, output in outputs.items()
            },
            {path: checked.kind_of(output.source) for path, output in outputs.items()},
            inputs,
        )
    order = {name: position for position, name in enumerate([*checked.inputs, *checked.nodes])}
    notes.sort(key=lambda note: order.get(note.topic, len(order)))
    return Run(files, notes, time.perf_counter() - started)


class _Values:
    """The value at each source that an output depends on."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.values: dict[Source, Any] = {}
        needed = {output.source.name for output in plan.outputs}
        for name, node in reversed(plan.nodes.items()):
            if name in needed:
                needed.update(s.name for wire in node.wires.values() for s in leaves(wire))
        for name, given in plan.inputs.items():
            if name in needed:
                self._read(name, given)
        for name, node in plan.nodes.items():
            if name in needed:
                self._run(name, node)

    def at(self, user: Node | Output, source: Source) -> Any:
        if source not in self.values:
            with self._about(user):
                raise absent_output(source, self.plan.nodes[source.name].tool)
        return self.values[source]

    def _about(self, part: Input | Node | Output) -> Any:
        return feedback.about(part.key[-1], self.plan.document.place(part.key, part.subject))

    def _read(self, name: str, given: Input) -> None:
        with self._about(given):
            if given.paths and given.kind.read:
                self.values[Source(name)] = given.kind.read(given.source, **given.options)
            else:
                self.values[Source(name)] = given.kind.take(given.source)

    def _run(self, name: str, node: Node) -> None:
        inputs = {
            port: for_each(lambda source: resolved(self.at(node, source)), wire)
            for port, wire in node.wires.items()
        }
        with self._about(node):
            for output, value in node.tool.run({**inputs, **node.settings}).items():
                self.values[Source(name, output)] = value
