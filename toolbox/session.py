"""Computes the nodes of a graph, and remembers each result by all that it depends on."""

import glob
import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolbox import feedback
from toolbox.graph import Plan
from toolbox.graph.check import absent_output
from toolbox.graph.parts import Input, Node, Output, Source, for_each, leaves
from toolbox.io.saving import refuse_to_replace, save_all
from toolbox.values import Folder, resolved


@dataclass(frozen=True)
class Result:
    outputs: dict[str | None, Any]
    """An input's value is under None."""
    notes: list[feedback.Note]
    """It grows as deferred outputs are computed."""
    seconds: float


class Session:
    """One version of a graph. Versions that share `results` recompute only what differs."""

    def __init__(self, plan: Plan, results: dict[str, Result] | None = None) -> None:
        self.plan, self.results = plan, {} if results is None else results
        self.keys: dict[str, str] = {}
        """For each input and node that has no problem, and none upstream. Its name plays no part."""
        broken = {
            problem.key[1]
            for problem in plan.document.problems
            if problem.key[:1] in (("inputs",), ("nodes",)) and problem.key[1:]
        }
        for name, given in plan.inputs.items():
            if name not in broken:
                self.keys[name] = _digest(
                    given.kind.name, given.options, _identity(given, plan.files_of(name))
                )
        for name, node in plan.nodes.items():
            if name not in broken and all(source and source.name in self.keys for source in node.sources):
                wires = {port: for_each(self._key_of, wire) for port, wire in sorted(node.wires.items())}
                self.keys[name] = _digest(node.tool.id, sorted(node.settings.items()), wires)

    def upstream(self, names: Iterable[str]) -> list[str]:
        """These inputs and nodes and all that they depend on, in an order in which they can run."""
        needed, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in needed:
                needed.add(name)
                waiting += (
                    [s.name for s in self.plan.nodes[name].sources if s] if name in self.plan.nodes else []
                )
        return [name for name in (*self.plan.inputs, *self.plan.nodes) if name in needed]

    def compute(self, names: Iterable[str], starting: Callable[[str], None] = lambda name: None) -> None:
        for name in self.upstream(names):
            if self.keys[name] not in self.results:
                feedback.checkpoint()
                starting(name)
                started = time.perf_counter()
                with feedback.collecting() as notes:
                    outputs = (
                        self._read(self.plan.inputs[name])
                        if name in self.plan.inputs
                        else self._run(self.plan.nodes[name])
                    )
                self.results[self.keys[name]] = Result(outputs, notes, time.perf_counter() - started)

    def value(self, source: Source, user: Input | Node | Output) -> Any:
        """It may still be deferred."""
        outputs = self.results[self.keys[source.name]].outputs
        if source.output not in outputs:
            with self._about(user):
                raise absent_output(source, self.plan.nodes[source.name].tool)
        return outputs[source.output]

    def check_targets(self, folder: Path, other_inputs: Iterable[Path] = ()) -> None:
        """Finds, before anything runs, an output that would replace an input."""
        files = (
            output
            for output in self.plan.outputs
            if self.plan.kind_of(output.source).declared_as is not Folder
        )
        refuse_to_replace((folder / output.file for output in files), [*self._input_files(), *other_inputs])

    def save(self, folder: Path) -> list[Path]:
        outputs = {folder / output.file: output for output in self.plan.outputs}
        return save_all(
            {
                path: {"from": self.value(o.source, o), **o.options.model_dump()}
                for path, o in outputs.items()
            },
            {path: self.plan.kind_of(output.source) for path, output in outputs.items()},
            self._input_files(),
        )

    def _input_files(self) -> list[Path]:
        files = (
            file
            for name, given in self.plan.inputs.items()
            for file in (*given.paths, *self.plan.files_of(name))
        )
        return [self.plan.document.path, *files]

    def _key_of(self, source: Source) -> str:
        return f"{self.keys[source.name]}.{source.output}"

    def _about(self, part: Input | Node | Output) -> AbstractContextManager[None]:
        return feedback.about(part.key[-1], self.plan.document.place(part.key, part.subject))

    def _read(self, given: Input) -> dict[str | None, Any]:
        with self._about(given):
            if given.paths and given.kind.read:
                return {None: given.kind.read(given.source, **given.options)}
            return {None: given.kind.take(given.source)}

    def _run(self, node: Node) -> dict[str | None, Any]:
        inputs = {
            port: for_each(lambda s: resolved(self.value(s, node)), wire) for port, wire in node.wires.items()
        }
        with self._about(node):
            return dict(node.tool.run({**inputs, **node.settings}).items())


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _identity(given: Input, linked: Iterable[Path]) -> Any:
    """Of its files, those that they link to, and sidecars such as a shapefile's."""
    if not given.paths:
        return [id(item) for item in leaves(given.source)]
    beside = (file for path in given.paths for file in path.parent.glob(f"{glob.escape(path.stem)}.*"))
    files = sorted(
        file for file in {*given.paths, *linked, *beside} if file.exists() and file.suffix != ".yaml"
    )
    return given.source, [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
