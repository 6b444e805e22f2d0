"""Where each value of a YAML text stands, and which lines and comments belong to it."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from ruamel.yaml import AliasEvent, MappingNode, ScalarEvent
from ruamel.yaml.composer import Composer

from toolbox.graph.document import make_yaml_reader
from toolbox.graph.limits import compose_yaml

MERGE = object()
"""The value of the key `<<`."""

_GAP = re.compile(r"(?:\s|#.*)*")
_GAP_AND_ANCHOR = re.compile(r"(?:\s|#.*|[&!]\S*)*")
_COMMA = re.compile(r",(?: +(?=[^\s#]))?")
_SPACE_IN_FLOW = re.compile(r" +(?=[,}])")
_LINE_REST = re.compile(r"[ \t]*(?:#.*)?\n")


@dataclass(eq=False)
class Span:
    start: int
    end: int
    style: Literal["scalar", "block scalar", "alias", "flow", "block"]
    value: Any = None
    entries: list["Entry"] = field(default_factory=list)
    original: "Span | None" = None
    """What an alias stands for."""


@dataclass(eq=False)
class Entry:
    """An item of a list, or a key with its value."""

    start: int
    key: Span | None
    after_sign: int | None
    """The position after its colon or dash, if it has one."""
    value: Span

    @property
    def end(self) -> int:
        return self.value.end


@dataclass
class _Parsed:
    event: Any
    node: Any = None
    children: list["_Parsed"] = field(default_factory=list)


class _Composer(Composer):
    """Also notes where each alias stands, which YAML's own nodes forget."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.open = [_Parsed(None)]

    def compose_node(self, parent: Any, index: Any) -> Any:
        parsed = _Parsed(self.parser.peek_event())
        self.open[-1].children.append(parsed)
        self.open.append(parsed)
        parsed.node = super().compose_node(parent, index)
        self.open.pop()
        return parsed.node


class YamlText:
    """A YAML text with the span of its content, if it has any."""

    def __init__(self, text: str) -> None:
        self.text = text if text.endswith("\n") else text + "\n"
        self._yaml = make_yaml_reader()
        self._yaml.Composer = _Composer
        self._spans: dict[int, Span] = {}
        self.unfinished_scalar: Span | None = None
        """A block scalar that ends the text without a line break, so that one more line would change it."""
        self._length = len(text)
        has_content = compose_yaml(self._yaml, text) is not None
        self.root = self._make_span(self._yaml.composer.open[0].children[0]) if has_content else None

    def find_line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def find_line_end(self, position: int) -> int:
        """The position of the line break."""
        return self.text.index("\n", position)

    def column(self, position: int) -> int:
        return position - self.find_line_start(position)

    def starts_line(self, position: int) -> bool:
        return not self.text[self.find_line_start(position) : position].strip()

    def share_line(self, earlier: Entry, later: Entry) -> bool:
        return later.start < self.find_line_end(earlier.end)

    def find_comma_after(self, entry: Entry) -> tuple[int, int] | None:
        """The start and end of the comma after an entry of `{ }` or `[ ]`, with spaces up to the next."""
        comma = _COMMA.match(self.text, self._skip(_GAP, entry.end))
        return comma.span() if comma else None

    def fill_lines(self, first: Entry, last: Entry) -> bool:
        """Whether these entries of `{ }` or `[ ]` have their lines to themselves, comma included."""
        _, end = self.find_comma_after(last) or (0, last.end)
        is_alone = end <= self.find_line_end(last.end) and _LINE_REST.match(self.text, end) is not None
        return is_alone and self.starts_line(first.start)

    def top(self, entry: Entry) -> int:
        """Where its lines start. Comments directly above it, indented as it is, are its heading."""
        start, heading = self.find_line_start(entry.start), " " * self.column(entry.start) + "#"
        if self.root and entry is self.root.entries[0]:
            return start  # What stands above is the header of the file.
        while start and self.text.startswith(heading, above := self.find_line_start(start - 1)):
            start = above
        return start

    def bottom(self, entry: Entry) -> int:
        """Where its lines end. Comments below it that are indented further are its own."""
        deeper = re.compile(rf"(?:(?:[ \t]*\n)* {{{self.column(entry.start) + 1},}}#.*\n)*")
        return self._skip(deeper, self.find_line_end(entry.end) + 1)

    def _skip(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self.text, position)
        return found.end() if found else position

    def _make_span(self, parsed: _Parsed) -> Span:
        event, node = parsed.event, parsed.node
        span = Span(event.start_mark.index, event.end_mark.index, "scalar")
        if isinstance(event, AliasEvent):
            span.style, span.original = "alias", self._spans[id(node)]
        else:
            self._spans[id(node)] = span
        if isinstance(event, ScalarEvent) and event.style in ("|", ">"):
            self._end_block_scalar(span)
        elif not isinstance(event, AliasEvent | ScalarEvent):
            span.style = "flow" if event.flow_style else "block"
            self._add_entries(span, [self._make_span(child) for child in parsed.children], node)
        is_merge = node.tag == "tag:yaml.org,2002:merge"
        span.value = MERGE if is_merge else self._yaml.constructor.construct_object(node, deep=True)
        return span

    def _end_block_scalar(self, span: Span) -> None:
        """The parser's end lies after the blank lines below, which count only under the sign +."""
        written = self.text[span.start : span.end]
        span.style = "block scalar"
        if span.end == self._length < len(self.text):
            self.unfinished_scalar = span
        keeps_blank_lines = re.match(r"[^|>]*[|>]\d?\+", written)
        span.end = span.start + len(written.removesuffix("\n") if keeps_blank_lines else written.rstrip())

    def _add_entries(self, span: Span, children: list[Span], node: Any) -> None:
        if isinstance(node, MappingNode):
            span.entries = [
                self._make_entry(*pair) for pair in zip(children[::2], children[1::2], strict=True)
            ]
        elif span.style == "flow":
            span.entries = [Entry(child.start, None, None, child) for child in children]
        else:
            for child in children:
                dash = self._skip(_GAP_AND_ANCHOR, span.entries[-1].end if span.entries else span.start)
                span.entries.append(Entry(dash, None, dash + 1, _place_value(child, dash + 1)))
        is_bracketed = self.text.startswith(("{", "["), self._skip(_GAP_AND_ANCHOR, span.start))
        span.end = node.end_mark.index if span.style == "flow" and is_bracketed else span.entries[-1].end
        if span.style == "flow" and not is_bracketed:  # The pair in [a: 1] can only be replaced as a whole.
            span.style, span.entries = "scalar", []

    def _make_entry(self, key: Span, value: Span) -> Entry:
        colon = self._skip(_GAP, key.end)
        after_colon = colon + 1 if self.text.startswith(":", colon) else None
        start = key.start - 2 if self.text.endswith("? ", 0, key.start) else key.start
        return Entry(
            start, key, after_colon, _place_value(value, self._skip(_SPACE_IN_FLOW, after_colon or key.end))
        )


def _place_value(span: Span, position: int) -> Span:
    """The parser puts a value that is left out at whatever comes next."""
    if span.start == span.end:
        span.start = span.end = position
    return span
