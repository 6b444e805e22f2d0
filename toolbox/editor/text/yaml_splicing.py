"""Makes a YAML text say something new, by changing only the entries that differ."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from toolbox.editor.text.yaml_cuts import Cuts
from toolbox.editor.text.yaml_spans import MERGE, Entry, Span, YamlText
from toolbox.graph.writing import as_yaml

Path = tuple[Any, ...]


class RenamedKey(str):
    """A key that takes over the lines of the key that it was."""

    was: Any


@dataclass
class Hints:
    """What the new content alone does not tell."""

    spellings: dict[str, str] = field(default_factory=dict)
    """Values as the user typed them, by their repr."""
    emptied: set[Path] = field(default_factory=set)
    """Mappings that are gone only because their last entry is. Other comments inside them stay."""
    allows_block_scalars: bool = True


def splice(old: YamlText, content: dict[Any, Any], hints: Hints) -> str:
    assert old.root
    splicer = _Splicer(old, hints)
    splicer.update(Entry(old.root.start, None, None, old.root), content, (), in_block=False)
    return splicer.cuts.build_text()


class _Splicer:
    """Walks the old text and the new content together. It compares by repr, which tells 1 from 1.0."""

    def __init__(self, old: YamlText, hints: Hints) -> None:
        self.old, self.hints, self.cuts = old, hints, Cuts(old)
        self.standing: dict[Span | None, Any] = {}
        """The new value of each span that stays, which is what an alias of it would now mean."""
        nested = (e for e in (old.root.entries if old.root else ()) if e.value.style == "block")
        steps = (old.column(e.value.entries[0].start) - old.column(e.start) for e in nested)
        self.step = next(filter(None, steps), 2)

    def update(self, entry: Entry, wanted: Any, path: Path, in_block: bool) -> None:
        span = entry.value
        if span.entries and wanted and type(wanted) is type(span.value):
            can_stay = self._update_entries(span, wanted, path)
        else:
            can_stay = self._says(span, wanted)
        if can_stay:
            self.standing[span] = wanted
            return
        first, lines = self._format_inline(wanted), list[str]()
        if in_block and entry.key and entry.after_sign:
            first, lines = self._as_block(wanted, path, self.old.column(entry.start))
        self.cuts.set_value(entry, first if lines else self._quote_like(span, wanted) or first, lines)

    def _says(self, span: Span, wanted: Any) -> bool:
        if span.style == "alias":
            return span.original in self.standing and repr(self.standing[span.original]) == repr(wanted)
        return repr(span.value) == repr(wanted)

    def _update_entries(self, span: Span, wanted: Any, path: Path) -> bool:
        """False if too little is left to build on."""
        slots = (
            self._match_keys(span, wanted) if isinstance(wanted, dict) else _match_item_slots(span, wanted)
        )
        kept = [entry for _, entry in slots if entry]
        is_block = span.style == "block"
        if is_block and not self.old.starts_line(span.entries[0].start):  # As in "- a: 1".
            if not slots or slots[0][1] is not span.entries[0]:
                return False
        elif not (slots if is_block else kept):
            return False
        added: dict[Entry | None, list[Any]] = defaultdict(list)
        previous = None
        for key, entry in slots:
            if entry is None:
                added[previous].append(key)
                continue
            previous = entry
            if key is MERGE:
                self._keep_merge(entry, path)
                continue
            if entry.key and self._says(entry.key, key):
                self.standing[entry.key] = key
            elif entry.key:
                self.cuts.replace(
                    entry.key.start, entry.key.end, self._quote_like(entry.key, key) or as_yaml(key)
                )
            self.update(entry, wanted[key], (*path, key), is_block)
        removed = [entry for entry in span.entries if entry not in kept]
        if is_block:
            self._change_block(span, wanted, path, added, removed)
            return True
        self.cuts.remove_from_flow(span, removed)
        for neighbour, keys in added.items():
            labels = [f"{as_yaml(key)}: " if isinstance(wanted, dict) else "" for key in keys]
            items = [
                label + self._format_inline(wanted[key]) for label, key in zip(labels, keys, strict=True)
            ]
            self.cuts.add_to_flow(neighbour or kept[0], items, is_after=neighbour is not None)
        return True

    def _match_keys(self, span: Span, wanted: dict[Any, Any]) -> list[tuple[Any, Entry | None]]:
        """The keys to write, in order, each with the old entry that it keeps."""
        own = [entry.key.value for entry in span.entries if entry.key]
        keys = list(wanted)
        if MERGE in own:
            merge = own.index(MERGE)
            inherited = self._find_inherited(span.entries[merge].value)
            if inherited is not None and inherited.keys() <= wanted.keys():
                differing = (k for k in keys if k not in inherited or repr(inherited[k]) != repr(wanted[k]))
                keys = [MERGE, *dict.fromkeys([*differing, *(k for k in keys if k in own)])]
            places = dict.fromkeys(span.value, merge) | {key: place for place, key in enumerate(own)}
            keys.sort(key=lambda key: places.get(getattr(key, "was", key), len(own)))
        taken = {key.was for key in keys if isinstance(key, RenamedKey)}
        origins = [
            repr(key.was) if isinstance(key, RenamedKey) else "" if key in taken else repr(key)
            for key in keys
        ]
        matches = _match_items([repr(key) for key in own], origins, pairs_changed=False)
        return [(key, span.entries[matches[i]] if i in matches else None) for i, key in enumerate(keys)]

    def _find_inherited(self, merged: Span) -> dict[Any, Any] | None:
        """What `<<` brings in now. None if its anchor is gone."""
        inherited: dict[Any, Any] = {}
        for source in _list_merged_spans(merged):
            value = self.standing.get(source.original) if source.style == "alias" else source.value
            if not isinstance(value, dict):
                return None
            inherited = value | inherited
        return inherited

    def _keep_merge(self, entry: Entry, path: Path) -> None:
        """A mapping that is written out after `<<` may hold anchors and aliases of its own."""
        for inner in entry.value.entries if isinstance(entry.value.value, list) else [entry]:
            if inner.value.style != "alias":
                self.update(inner, inner.value.value, (*path, "<<"), in_block=False)

    def _change_block(
        self, span: Span, wanted: Any, path: Path, added: dict[Entry | None, list[Any]], removed: list[Entry]
    ) -> None:
        old, column = self.old, self.old.column(span.entries[0].start)
        is_mapping = isinstance(wanted, dict)
        movable = {  # An entry that only changes its place takes its comments along.
            repr((entry.key and entry.key.value, entry.value.value)): written
            for entry in removed
            if not re.search(r"[&*|>]", written := old.text[old.top(entry) : old.bottom(entry)])
        }
        for previous, keys in added.items():
            position = old.bottom(previous) if previous else old.top(span.entries[0])
            for key in keys:
                if moved := movable.pop(repr((key if is_mapping else None, wanted[key])), None):
                    self.cuts.insert(position, moved)
                elif is_mapping:
                    lines = self._format_entry(key, wanted[key], path, column)
                    self.cuts.insert(position, "\n".join([*lines, ""]))
                else:
                    self.cuts.insert(position, f"{' ' * column}- {self._format_inline(wanted[key])}\n")
        for entry in removed:
            is_emptied = entry.key and (*path, entry.key.value) in self.hints.emptied
            comments = self.cuts.find_loose_comments(entry) if is_emptied else ""
            if comments and _has_block_text(span, wanted):  # They would read as more lines of that text.
                comments = re.sub(r"(?m)^[ \t]*#", " " * column + "#", comments)
            self.cuts.remove_from_block(entry, comments)

    def _format_entry(self, key: Any, value: Any, path: Path, column: int) -> list[str]:
        first, lines = self._as_block(value, (*path, key), column)
        return [f"{' ' * column}{as_yaml(key)}: {first}".rstrip(" "), *lines]

    def _as_block(self, value: Any, path: Path, column: int) -> tuple[str, list[str]]:
        """What follows the colon, and the lines under it. Sections, nodes and long notes get lines."""
        inner = column + self.step
        if isinstance(value, dict) and value and (len(path) == 1 or path[:-1] == ("nodes",)):
            entries = (self._format_entry(key, item, path, inner) for key, item in value.items())
            return "", [line for lines in entries for line in lines]
        if self.hints.allows_block_scalars and _fits_block_scalar(value):
            lines = [" " * inner + line if line else "" for line in value.splitlines()]
            return "|" if value.endswith("\n") else "|-", lines
        return self._format_inline(value), []

    def _format_inline(self, value: Any) -> str:
        if spelling := self.hints.spellings.get(repr(value)):
            return spelling
        if isinstance(value, dict):
            return (
                "{"
                + ", ".join(f"{as_yaml(k)}: {self._format_inline(item)}" for k, item in value.items())
                + "}"
            )
        return as_yaml(value)

    def _quote_like(self, span: Span, value: Any) -> str | None:
        """A text in the quotes of the one that it replaces, if it needs no escapes."""
        quote = self.old.text[span.start]
        is_simple = isinstance(value, str) and value.isprintable() and not {quote, "\\"} & set(value)
        return f"{quote}{value}{quote}" if quote in "'\"" and is_simple else None


def _match_item_slots(span: Span, wanted: list[Any]) -> list[tuple[Any, Entry | None]]:
    matches = _match_items(
        [repr(item) for item in span.value], [repr(item) for item in wanted], pairs_changed=True
    )
    return [
        (index, span.entries[matches[index]] if index in matches else None) for index in range(len(wanted))
    ]


def _match_items(old: list[str], new: list[str], pairs_changed: bool) -> dict[int, int]:
    """The old index by the new one. With `pairs_changed`, also of items that change where they stand."""
    matches: dict[int, int] = {}
    for change, a, a_end, b, b_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        is_changed = pairs_changed and a_end - a == b_end - b and set(old[a:a_end]).isdisjoint(new)
        if change == "equal" or is_changed:
            matches.update(zip(range(b, b_end), range(a, a_end), strict=True))
    return matches


def _list_merged_spans(merged: Span) -> list[Span]:
    is_list = isinstance(merged.value, list) and merged.style != "alias"
    return [entry.value for entry in merged.entries] if is_list else [merged]


def _fits_block_scalar(value: Any) -> bool:
    lines = value.removesuffix("\n").split("\n") if isinstance(value, str) else []
    is_plain = all(line.isprintable() and not line.endswith(" ") for line in lines)
    return len(lines) > 1 and is_plain and lines[0][:1].strip() != "" and lines[-1] != ""


def _has_block_text(span: Span, wanted: dict[Any, Any]) -> bool:
    is_written = any(entry.value.style == "block scalar" for entry in span.entries)
    return is_written or any(map(_fits_block_scalar, wanted.values()))
