"""Finds what is wrong with a graph without running it, and puts its nodes in order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from toolbox.base import names
from toolbox.base.paths import AnyPath, require_existing
from toolbox.errors import ToolboxError
from toolbox.graph.document import Document
from toolbox.graph.parts import Input, Node, Output, Parts, Source, list_leaves, map_leaves
from toolbox.io.saving import check_ending
from toolbox.registry import Kind, Outline, Tool


@dataclass(frozen=True)
class Plan:
    """A checked graph. Every wire without a problem is a `Source`."""

    document: Document
    inputs: dict[str, Input]
    nodes: dict[str, Node]
    """Each node comes after those that feed it."""
    outputs: list[Output]
    outlines: dict[Source, Outline]
    foreseen: set[str]
    """The nodes of which `outlines` has every output."""

    def files_of(self, name: str) -> tuple[Path, ...]:
        """List the files that an input is known to read."""
        return self.outlines.get(Source(name), Outline()).files

    @property
    def default_folder(self) -> Path:
        return self.document.path.parent / "results"

    def upstream(self, names: Iterable[str]) -> list[str]:
        """List these inputs and nodes and all that they depend on, in an order in which they can run."""
        needed, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in needed:
                needed.add(name)
                sources = self.nodes[name].sources if name in self.nodes else []
                waiting += [source.name for source in sources if source]
        return [name for name in (*self.inputs, *self.nodes) if name in needed]

    def kind_of(self, source: Source) -> Kind:
        if source.output is None:
            return self.inputs[source.name].kind
        return self.nodes[source.name].tool.outputs[source.output].kind


def make_plan(path: AnyPath, changes: Mapping[str, Any] = {}) -> Plan:
    """Check a graph and plan it. A `GraphError` lists every problem, with its file and line."""
    checked = make_partial_plan(Document(path), changes)
    checked.document.raise_problems()
    return checked


def make_partial_plan(
    document: Document, changes: Mapping[str, Any] = {}, known: Mapping[Source, Outline] = {}
) -> Plan:
    """Plan whatever is sound in a graph. The document holds the problems.

    `known` has outlines that take the place of those which the check would find.
    """
    return _Check(Parts(document, changes), known).run()


def make_absent_output_error(source: Source, tool: Tool[..., Any]) -> ToolboxError:
    help = " ".join(tool.outputs[str(source.output)].help.split())
    return ToolboxError(
        f'"{source.name}" has no output "{source.output}" with these inputs and settings. ({help})'
    )


class _Check:
    def __init__(self, parts: Parts, known: Mapping[Source, Outline]) -> None:
        self.parts, self.document = parts, parts.document
        self.outlines: dict[Source, Outline] = dict(known)
        self.foreseen: set[str] = set()
        self.plan = Plan(
            parts.document, parts.inputs, parts.nodes, parts.outputs, self.outlines, self.foreseen
        )

    def run(self) -> Plan:
        for name, given in self.parts.inputs.items():
            with self.document.record_mistakes(given.key, given.subject):
                self.outlines.setdefault(Source(name), _read_outline(given))
        for node in self.parts.nodes.values():
            node.wires = {port: self._check_wire(node, port) for port in node.wires}
        order = self._sort_nodes()
        for name in order:
            self._check_node(name, self.parts.nodes[name])
        for output in self.parts.outputs:
            with self.document.record_mistakes(output.key, output.subject):
                output.source = self._check_source(output.source)
                if output.source:
                    self._outline_of(output.source)
                    check_ending(output.file.name, self.plan.kind_of(output.source), output.options)
        return replace(self.plan, nodes={name: self.parts.nodes[name] for name in order})

    def _check_source(self, text: Any) -> Source | None:
        """Check the source of a wire. Give None for a part that has a problem of its own."""
        if type(text) not in (str, int):
            raise ToolboxError(f"a source is an input, a node or node.output, not {text!r:.60}.")
        if str(text) in self.parts.inputs:
            return Source(str(text))
        name, _, output = str(text).partition(".")
        if name in self.parts.inputs:
            raise ToolboxError(f'"{name}" is an input, which has no outputs. Write just "{name}".')
        if name not in self.parts.declared:
            raise ToolboxError(names.describe_unknown(name, self.parts.declared, "input or node"))
        if name not in self.parts.nodes:
            return None
        outputs = self.parts.nodes[name].tool.outputs
        if not output and len(outputs) > 1:
            choices = ", ".join(f"{name}.{output}" for output in outputs)
            raise ToolboxError(f'"{name}" has several outputs. Choose from: {choices}.')
        if output and output not in outputs:
            raise ToolboxError(f'in "{name}" {names.describe_unknown(output, outputs, "output")}')
        return Source(name, output or next(iter(outputs)))

    def _check_wire(self, node: Node, name: str) -> Any:
        with self.document.record_mistakes((*node.key, "inputs", name), node.subject):
            port, given = node.tool.inputs.get(name), node.wires[name]
            if port is None and name in node.tool.settings:
                raise ToolboxError(f'"{name}" is a setting. Move it under settings.')
            if port is None:
                raise ToolboxError(names.describe_unknown(name, node.tool.inputs, "input port"))
            wired = map_leaves(self._check_source, given) if port.takes_many else self._check_source(given)
            for source, text in zip(list_leaves(wired), list_leaves(given), strict=True):
                kind = self.plan.kind_of(source) if source else port.kind
                if kind is not port.kind and kind.name not in port.kind.also_takes + port.kind.also_takes_one:
                    raise ToolboxError(
                        f'the input "{name}" needs a {port.kind.name}, but "{text}" is a '
                        f"{kind.name}. Wire in a {port.kind.name} instead."
                    )
            return [wired] if port.takes_many and not isinstance(wired, list | dict) else wired
        return None

    def _sort_nodes(self) -> list[str]:
        feeders = {
            name: [source.name for source in node.sources if source and source.output]
            for name, node in self.parts.nodes.items()
        }
        try:
            return list(TopologicalSorter(feeders).static_order())
        except CycleError as error:
            cycle = error.args[1]
            node = self.parts.nodes[cycle[0]]
            message = f"these nodes form a cycle: {' -> '.join(cycle)}. Remove one of its wires."
            self.document.complain(node.key, node.subject, message)
            return list(feeders)

    def _outline_of(self, source: Source | None) -> Outline:
        if source and source.name in self.foreseen and source not in self.outlines:
            raise make_absent_output_error(source, self.parts.nodes[source.name].tool)
        return self.outlines.get(source, Outline()) if source else Outline()

    def _check_node(self, name: str, node: Node) -> None:
        tool, given = node.tool, {}
        for setting, value in node.settings.items():
            key = (*node.key, "settings", setting)
            if setting in tool.settings and setting not in node.wires:
                given[setting] = value
            elif setting in tool.inputs:
                message = f'"{setting}" is an input. Give it once, under inputs.'
                self.document.complain(key, node.subject, message)
            else:
                message = names.describe_unknown(setting, tool.settings, "setting")
                self.document.complain(key, node.subject, message)
        is_sound = len(given) == len(node.settings) and all(port in tool.inputs for port in node.wires)
        for port in (port for port in node.wires if port in tool.inputs):
            given[port] = [Outline()] if tool.inputs[port].takes_many else Outline()
            with self.document.record_mistakes((*node.key, "inputs", port), node.subject):
                if node.wires[port]:
                    given[port] = map_leaves(self._outline_of, node.wires[port])
                    _refuse_several(port, tool.inputs[port].kind, given[port])
        with self.document.record_mistakes(node.key, node.subject, "settings", "inputs"):
            args = tool.args.from_given(given)
            if tool.foresee and is_sound:
                has_time = any(self._outline_of(source).has_time for source in node.sources)
                for output, outline in tool.foresee(args).items():
                    self.outlines.setdefault(Source(name, output), replace(outline, has_time=has_time))
                self.foreseen.add(name)


def _refuse_several(port: str, kind: Kind, outline: Any) -> None:
    if kind.also_takes_one and isinstance(outline, Outline) and len(outline.names or ()) > 1:
        raise ToolboxError(
            f'the input "{port}" needs a {kind.name}, but gets a {kind.also_takes_one[0]} of several layers: '
            f"{names.format_list(outline.names or ())}. Choose one with the option band, "
            "or with stack.select."
        )


def _read_outline(given: Input) -> Outline:
    for path in given.paths:
        require_existing(path)
    if given.is_stored and given.kind.outline:
        return given.kind.outline(given.source, **given.options)
    return Outline()
