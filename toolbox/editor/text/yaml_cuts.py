"""Replaces, removes and adds single entries of a YAML text, and leaves every other character as it is."""

import re
from collections.abc import Sequence

from toolbox.editor.text.yaml_spans import Entry, Span, YamlText


class Cuts:
    """Positions are those of the old text, so cuts must not overlap."""

    def __init__(self, old: YamlText) -> None:
        self.old = old
        self._cuts: list[tuple[int, int, str]] = []

    def build_text(self) -> str:
        text, scalar = self.old.text, self.old.unfinished_scalar
        is_followed = any(start == len(text) for start, _, _ in self._cuts)
        if scalar and is_followed and not any(start <= scalar.start < end for start, end, _ in self._cuts):
            sign = re.compile(r"([|>]\d?)[+-]?").search(text, scalar.start)
            assert sign
            self.replace(sign.start(), sign.end(), sign[1] + "-")
        pieces, position = [], 0
        for start, end, new in sorted(self._cuts, key=lambda cut: cut[:2]):
            pieces += [text[position:start], new]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def replace(self, start: int, end: int, new: str = "") -> None:
        self._cuts.append((start, end, new))

    def insert(self, position: int, new: str) -> None:
        self.replace(position, position, new)

    def set_value(self, entry: Entry, first: str, lines: Sequence[str] = ()) -> None:
        """`first` goes on the line of the key, which keeps its comment, and `lines` go below."""
        span, is_block = entry.value, entry.value.style in ("block", "block scalar")
        if entry.after_sign is None:
            self.replace(span.start, span.end, f": {first}" if entry.key else first)
        elif not lines and not is_block:
            self.replace(span.start, span.end, f" {first}" if span.start == entry.after_sign else first)
        else:
            start = entry.after_sign if is_block and entry.key else span.end
            comment = re.search(r"\s+#.*", self.old.text[start : self.old.find_line_end(start)])
            head = f" {first}".rstrip() + (comment[0] if comment else "")
            self.replace(entry.after_sign, self.old.find_line_end(span.end), "\n".join([head, *lines]))

    def remove_from_block(self, entry: Entry, kept: str = "") -> None:
        self.replace(self.old.top(entry), self.old.bottom(entry), kept)

    def find_loose_comments(self, entry: Entry) -> str:
        """The lines inside an entry that belong to none of its own entries, if one of them is a comment."""
        if entry.value.style != "block":
            return ""
        edges = [
            edge for inner in entry.value.entries for edge in (self.old.top(inner), self.old.bottom(inner))
        ]
        edges = [self.old.find_line_end(entry.start) + 1, *edges, self.old.bottom(entry)]
        loose = "".join(self.old.text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        return "".join(re.findall(r"^[ \t]*#.*\n", loose, re.MULTILINE))

    def remove_from_flow(self, span: Span, removed: Sequence[Entry]) -> None:
        old, entries = self.old, span.entries
        runs: list[list[int]] = []  # Neighbours on one line go together.
        for index in (index for index, entry in enumerate(entries) if entry in removed):
            if runs and runs[-1][-1] == index - 1 and old.share_line(entries[index - 1], entries[index]):
                runs[-1].append(index)
            else:
                runs.append([index])
        for run in runs:
            first, last = entries[run[0]], entries[run[-1]]
            if old.fill_lines(first, last):
                self.replace(old.top(first), old.find_line_end(last.end) + 1)
            elif run[0] and old.share_line(entries[run[0] - 1], first):
                self.replace(entries[run[0] - 1].end, last.end)
            else:
                self.replace(first.start, last.end)
                if comma := old.find_comma_after(last):
                    self.replace(*comma)

    def add_to_flow(self, neighbour: Entry, items: Sequence[str], is_after: bool) -> None:
        """Beside an entry that has a line to itself, each item gets one too."""
        old, indent = self.old, " " * self.old.column(neighbour.start)
        lines = "".join(f"{indent}{item},\n" for item in items)
        if not old.fill_lines(neighbour, neighbour):
            if is_after:
                self.insert(neighbour.end, "".join(f", {item}" for item in items))
            else:
                self.insert(neighbour.start, "".join(f"{item}, " for item in items))
        elif not is_after:
            self.insert(old.top(neighbour), lines)
        elif old.find_comma_after(neighbour):
            self.insert(old.find_line_end(neighbour.end) + 1, lines)
        else:
            self.insert(neighbour.end, ",")
            self.insert(old.find_line_end(neighbour.end) + 1, lines.removesuffix(",\n") + "\n")
