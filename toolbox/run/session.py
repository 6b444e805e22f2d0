"""Computes the nodes of a graph, and takes from memory or from the cache what is known already."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import islice
from operator import or_
from typing import Any

from toolbox import cache
from toolbox.base import feedback
from toolbox.errors import ToolboxError, list_suspects
from toolbox.graph import Plan
from toolbox.graph.check import make_absent_output_error
from toolbox.graph.parts import Input, Node, Output, Source, map_leaves
from toolbox.run.keys import Keys
from toolbox.run.labelling import label_operations
from toolbox.values import Deferred, resolve
from toolbox.values.base import is_ready
from toolbox.values.blocks.labels import Label, Labels, use_labels

_SMALL_BYTES, _CHEAP_BYTES_PER_SECOND = 2**18, 50e6


@dataclass
class Result:
    outputs: dict[str | None, Any] = field(default_factory=dict)
    """The values by the name of their output. An input's value is under None."""
    notes: list[feedback.Note] = field(default_factory=list)
    """The notes of the part. More arrive as deferred outputs are computed."""
    seconds: float = 0.0
    is_whole: bool = False
    """Whether the part has run. If not, it has only some outputs, from the cache."""
    cached: set[str | None] = field(default_factory=set)
    """The outputs that came from the cache."""
    kept: set[str | None] = field(default_factory=set)
    """The outputs that were offered to the cache."""
    labels: Labels = field(default_factory=dict)
    """The labels of the operations that it made."""


class Session:
    """One version of a graph. Versions that share `results` recompute only what differs."""

    def __init__(self, plan: Plan, results: dict[str, Result] | None = None) -> None:
        self.plan, self.results = plan, {} if results is None else results
        self.keys = Keys(plan)
        self.computed: set[str] = set()
        """The keys of the parts that were run, and not found in memory or in the cache."""
        self.running: str | None = None
        """The part that is being run, for another thread to see."""
        self._labels: dict[bytes, Label] = {}

    def upstream(self, names: Iterable[str]) -> list[str]:
        return self.plan.upstream(names)

    def compute(self, wanted: Iterable[Source]) -> None:
        """Run the parts that these sources need. A source without an output stands for the whole node."""
        missing = self.find_missing(wanted, self._is_known)
        try:
            for name in self.upstream(missing):
                if name in missing and not self._is_known(Source(name)):  # a twin may have run meanwhile
                    feedback.check_cancelled()
                    self.running = name
                    self._run(name)
                    self.keep([name, *(source.name for source in self._list_sources(name))])
        finally:
            self.running = None
        feedback.check_cancelled()  # So a cancel that came while a part was running always stops the run.

    def find_missing(self, wanted: Iterable[Source], is_known: Callable[[Source], bool]) -> set[str]:
        """Find the parts that must run to give these sources. The search stops at what is known."""
        missing, waiting = set(), list(wanted)
        while waiting:
            source = waiting.pop()
            if source.name not in missing and not is_known(source):
                missing.add(source.name)
                waiting += self._list_sources(source.name)
        return missing

    def is_kept(self, source: Source) -> bool:
        """Tell whether the cache has that output of a node, without reading it."""
        store = self.choose_cache(source.name)
        return store is not None and store.has(self.keys.of(source))

    def find_culprit(self, error: BaseException) -> str | None:
        """Find the input or node in whose work an error arose, even if that was put off until saving."""
        names = {key: name for name, key in reversed(self.keys.items())} | {name: name for name in self.keys}
        return next((names[suspect] for suspect in list_suspects(error) if suspect in names), None)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Enclose all work on its values, as maps are computed long after their nodes have run.

        Blocks then know their cache keys, and a mistake that they find gets the place of its node.
        """
        results = (self.results[key] for key in self.keys.values() if key in self.results)
        self._labels = {identity: label for each in results for identity, label in each.labels.items()}
        try:
            with use_labels(self._labels):
                yield
        except ToolboxError as error:
            name = self.find_culprit(error)
            if name is None or str(error).startswith(f"{self.plan.document.path}:"):
                raise
            with self._file_notes_under(self.plan.nodes.get(name) or self.plan.inputs[name]):
                raise

    def value(self, source: Source, user: Input | Node | Output) -> Any:
        """Get a value that has been computed. It may still be deferred."""
        outputs = self.results[self.keys[source.name]].outputs
        if source.output not in outputs:
            with self._file_notes_under(user):
                raise make_absent_output_error(source, self.plan.nodes[source.name].tool)
        return outputs[source.output]

    def keep(self, names: Iterable[str]) -> None:
        """Cache those outputs of these nodes that have been computed by now."""
        for name in names:
            result, store = self.results.get(self.keys.get(name, "")), self.choose_cache(name)
            if not (result and store and name in self.plan.nodes):
                continue
            for output, value in list(result.outputs.items()):
                source = Source(name, output)
                pack = self.plan.kind_of(source).pack
                if (
                    pack
                    and output not in result.kept
                    and is_ready(value)
                    and self._is_worth_keeping(source, result)
                ):
                    result.kept.add(output)
                    with suppress(TypeError, ToolboxError):
                        store.put(self.keys.of(source), (pack(resolve(value)), self.notes(name)))

    def choose_cache(self, name: str) -> cache.Cache | None:
        return None if name in self.keys.fleeting else cache.get_current()

    def notes(self, name: str) -> dict[str, list[tuple[str, bool]]]:
        """Gather the notes of a part and of all before it, by key, for a cached result to repeat."""
        before = self._ancestries[name]
        return {
            key: list(dict.fromkeys((note.text, note.is_warning) for note in self.results[key].notes))
            for position, key in enumerate(islice(self.keys.values(), before.bit_length()))
            if key in self.results and self.results[key].notes and before >> position & 1
        }

    @cached_property
    def _ancestries(self) -> dict[str, int]:
        """A bit for the part and each before it, by position in `keys`. Sets would be too large."""
        found: dict[str, int] = {}
        for position, name in enumerate(self.keys):
            found[name] = reduce(
                or_, (found[source.name] for source in self._list_sources(name)), 1 << position
            )
        return found

    @cached_property
    def _wired(self) -> set[Source]:
        return {source for node in self.plan.nodes.values() for source in node.sources}

    def list_notes(self, names: Iterable[str]) -> list[feedback.Note]:
        """List all that these parts have said, also in earlier runs and under other names."""
        results = {name: self.results.get(self.keys[name], Result()) for name in names}
        return [replace(note, topic=name) for name, result in results.items() for note in result.notes]

    def repeat(self, notes: dict[str, list[tuple[str, bool]]]) -> None:
        names = {key: name for name, key in reversed(self.keys.items())}
        for key, found in notes.items():
            result = self.results.setdefault(key, Result())
            known = {note.text for note in result.notes}
            with feedback.file_notes_under(names[key], ""), feedback.collect_notes(result.notes):
                for text, is_warning in found:
                    if text not in known:
                        (feedback.warn if is_warning else feedback.note)(text)

    def _list_sources(self, name: str) -> list[Source]:
        return (
            [source for source in self.plan.nodes[name].sources if source] if name in self.plan.nodes else []
        )

    def _is_worth_keeping(self, source: Source, result: Result) -> bool:
        """Keeping does not pay for a large table that was quick to make, and that feeds no node."""
        if source in self._wired:
            return True
        value = result.outputs[source.output]
        seconds = result.seconds + (value.seconds if isinstance(value, Deferred) else 0)
        return sys.getsizeof(resolve(value)) <= max(_SMALL_BYTES, seconds * _CHEAP_BYTES_PER_SECOND)

    def _is_known(self, source: Source) -> bool:
        result, node = self.results.get(self.keys[source.name]), self.plan.nodes.get(source.name)
        if result and result.is_whole:
            return True
        outputs = [source.output] if source.output or not node else list(node.tool.outputs)
        return bool(node) and len(outputs) == 1 and self._recall(Source(source.name, outputs[0])) is not None

    def _recall(self, source: Source) -> Any:
        key, store, unpack = (
            self.keys[source.name],
            self.choose_cache(source.name),
            self.plan.kind_of(source).unpack,
        )
        if key in self.results and source.output in self.results[key].outputs:
            return self.results[key].outputs[source.output]
        if not (store and unpack and (found := store.get(self.keys.of(source)))):
            return None
        result = self.results.setdefault(key, Result())
        with self._file_notes_under(self.plan.nodes[source.name]), feedback.collect_notes(result.notes):
            result.outputs[source.output] = unpack(found[0])
        result.cached.add(source.output)
        result.kept.add(source.output)
        self.repeat(found[1])
        return result.outputs[source.output]

    def _file_notes_under(self, part: Input | Node | Output) -> AbstractContextManager[None]:
        return feedback.file_notes_under(part.key[-1], self.plan.document.place(part.key, part.subject))

    def _run(self, name: str) -> None:
        key = self.keys[name]
        result, node = self.results.setdefault(key, Result()), self.plan.nodes.get(name)
        part = node or self.plan.inputs[name]
        inputs = {
            port: map_leaves(lambda source: resolve(self.value(source, part)), wire)
            for port, wire in (node.wires.items() if node else ())
        }
        started = time.perf_counter()
        with self._file_notes_under(part), feedback.collect_notes(result.notes):
            outputs: dict[Any, Any]
            if node:
                cached = {output: self._recall(Source(name, output)) for output in node.tool.reusable}
                outputs = node.tool.run(inputs | node.settings, cached)
            else:
                outputs = {None: _read(self.plan.inputs[name])}
        # Nodes after this one may already use outputs that came from the cache, so those stay.
        result.outputs = outputs | result.outputs
        result.labels = label_operations(
            result.outputs.values(), key, self._labels, name not in self.keys.fleeting
        )
        result.seconds, result.is_whole = time.perf_counter() - started, True
        self._labels.update(result.labels)
        self.computed.add(key)


def _read(given: Input) -> Any:
    if given.is_stored and given.kind.read:
        return given.kind.read(given.source, **given.options)
    return given.kind.take(given.source)
