"""The inputs, nodes and outputs of a graph, each read on its own from the document."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from toolbox.base import names
from toolbox.base.paths import Url, expand_home
from toolbox.errors import ToolboxError
from toolbox.graph.document import FORMAT, Document, Key
from toolbox.io.saving import SaveOptions
from toolbox.registry import Args, Kind, Tool, find_tool
from toolbox.registry.args import BadArguments
from toolbox.registry.tool import load_readable_kinds

RECORD = "run.json"
_LONGEST_NAME = 255


class Source(NamedTuple):
    """Where a wire starts: an input, or an output of a node."""

    name: str
    output: str | None = None


@dataclass
class Input:
    key: Key
    kind: Kind
    source: Any
    """A path, or several; or a value that was set from Python."""
    options: dict[str, Any]

    @property
    def subject(self) -> str:
        return f'input "{self.key[-1]}"'

    @property
    def paths(self) -> list[Path]:
        return [item for item in list_leaves(self.source) if isinstance(item, Path)]

    @property
    def is_stored(self) -> bool:
        """Whether it is read from files or URLs."""
        return any(isinstance(item, Path | Url) for item in list_leaves(self.source))


@dataclass
class Node:
    key: Key
    tool: Tool[..., Any]
    wires: dict[str, Any]
    """For each port, a source or a list or mapping of sources."""
    settings: dict[str, Any]
    note: str

    @property
    def sources(self) -> list[Any]:
        """The sources of all its wires. None stands for a wire with a problem."""
        return [source for wire in self.wires.values() for source in list_leaves(wire)]

    @property
    def subject(self) -> str:
        return f'node "{self.key[-1]}" ({self.tool.id})'


@dataclass
class Output:
    key: Key
    file: PurePosixPath
    source: Any
    options: SaveOptions

    @property
    def subject(self) -> str:
        return f'output "{self.key[-1]}"'


def list_leaves(value: Any) -> Iterator[Any]:
    """List the items of a list or mapping, or else the value itself."""
    yield from (value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value])


def map_leaves(function: Any, value: Any) -> Any:
    """Apply `function` to each leaf of a value, and keep its shape."""
    if isinstance(value, dict):
        return {str(name): function(item) for name, item in value.items()}
    return [function(item) for item in value] if isinstance(value, list) else function(value)


class Parts:
    """Leaves out a part that is wrong in itself, but keeps its name in `declared`."""

    def __init__(self, document: Document, changes: Mapping[str, Any]) -> None:
        self.document = document
        top = document.mapping(
            document.content, (), "", ("format", "note", "inputs", "nodes", "outputs", "layout")
        )
        self._check_format(top.get("format"))
        inputs, nodes, outputs = (
            document.mapping(top.get(section), (section,), "") for section in ("inputs", "nodes", "outputs")
        )
        self.declared = [*inputs, *nodes]
        self.inputs: dict[str, Input] = {}
        self.nodes: dict[str, Node] = {}
        self.outputs: list[Output] = []
        for name, entry in inputs.items():
            with document.record_mistakes(("inputs", name), f'input "{name}"'):
                self.inputs[name] = self._parse_input(("inputs", name), entry)
        for name, entry in nodes.items():
            with document.record_mistakes(("nodes", name), f'node "{name}"'):
                self.nodes[name] = self._parse_node(("nodes", name), entry, name in inputs)
        for name, entry in outputs.items():
            with document.record_mistakes(("outputs", name), f'output "{name}"'):
                self.outputs.append(_parse_output(("outputs", name), entry))
        for key, value in changes.items():
            self._apply_change(str(key), value)

    def _check_format(self, version: Any) -> None:
        if type(version) is int and version > FORMAT:
            message = f"it is in format {version}, and this toolbox reads {FORMAT}. Upgrade it."
            self.document.complain(("format",), "", message)
            self.document.raise_problems()
        if type(version) is not int or version != FORMAT:
            self.document.complain(("format",), "", f'a graph needs the line "format: {FORMAT}".')

    def _parse_input(self, key: Key, entry: Any) -> Input:
        keys = entry if isinstance(entry, dict) else {}
        readable = load_readable_kinds(keys)
        given = [name for name in readable if name in keys]
        if len(given) != 1:
            every = ", ".join(sorted(load_readable_kinds(())))
            raise ToolboxError(f"it needs exactly one of {every} and a path, as in {{stack: dem.tif}}.")
        kind = readable[given[0]]
        options = {str(name): value for name, value in entry.items() if name != kind.name}
        (kind.options or Args).from_given(options, "option")
        if not all(type(path) in (str, int) for path in list_leaves(entry[kind.name])):
            raise ToolboxError(f'"{kind.name}" must be followed by a path.')
        source = map_leaves(lambda path: Url.of(path) or self.document.resolve(str(path)), entry[kind.name])
        return Input(key, kind, source, options)

    def _parse_node(self, key: Key, entry: Any, is_input_too: bool) -> Node:
        document, subject = self.document, f'node "{key[-1]}"'
        if is_input_too or "." in key[-1]:
            raise ToolboxError("a node's name has no dot, and is not that of an input. Rename it.")
        entry = document.mapping(entry, key, subject, ("tool", "inputs", "settings", "note"))
        if "tool" not in entry:
            raise ToolboxError('it names no tool. Add a line such as "tool: ml.fit".')
        try:
            tool = find_tool(str(entry["tool"]))
        except ToolboxError as error:
            raise BadArguments({"tool": str(error)}) from None
        wires, settings = (
            document.mapping(entry.get(section), (*key, section), subject)
            for section in ("inputs", "settings")
        )
        return Node(key, tool, wires, settings, str(entry.get("note") or ""))

    def _apply_change(self, key: str, value: Any) -> None:
        node, _, setting = key.partition(".")
        if key in self.inputs:
            self.inputs[key].source = map_leaves(_parse_path_or_value, value)
        elif node in self.nodes and setting:
            self.nodes[node].settings[setting] = value
        elif node in self.nodes or node in self.inputs or node not in self.declared:
            what = "node" if setting else "input"
            cause = names.describe_unknown(node, self.nodes if setting else self.inputs, what)
            raise ToolboxError(f'cannot set "{key}": {cause} Give node.setting or an input\'s name.')


def _parse_path_or_value(value: Any) -> Any:
    return Url.of(value) or (expand_home(value) if isinstance(value, str | PathLike) else value)


def _parse_output(key: Key, entry: Any) -> Output:
    file = PureWindowsPath(key[-1])  # it reads both kinds of slash
    if file.anchor or ".." in file.parts:
        raise ToolboxError("an output lies under the output folder. Choose that with --out.")
    if re.search("[\0-\x1f\ud800-\udfff]", key[-1]) or any(
        len(part.encode()) > _LONGEST_NAME for part in file.parts
    ):
        raise ToolboxError("a file's name has up to 255 bytes, and no control characters. Choose another.")
    if file.as_posix().casefold() == RECORD:
        raise ToolboxError(f"{RECORD} is the record of the run. Choose another name.")
    options = {str(k): v for k, v in entry.items()} if isinstance(entry, dict) else {"from": entry}
    if options.get("from") is None:
        raise ToolboxError('it has no source. Give one, as in "from: predict.map".')
    source = options.pop("from")
    return Output(key, PurePosixPath(*file.parts), source, SaveOptions.from_given(options, "option"))
