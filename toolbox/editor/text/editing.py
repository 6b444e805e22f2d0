"""Edits a graph's text. The edits are made on its content, and only what then differs is written again."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field
from ruamel.yaml.error import YAMLError

from toolbox.editor.text.yaml_spans import YamlText
from toolbox.editor.text.yaml_splicing import Hints, RenamedKey, splice
from toolbox.errors import ToolboxError
from toolbox.graph.document import parse_yaml

BLANK = "format: 1\n"
_SECTIONS = ["format", "note", "inputs", "nodes", "outputs", "layout"]
_DEPTH_OF_PARTS = 2  # An input, node or output stays when it is empty.
_UNREADABLE = (YAMLError, ValueError, TypeError)


class Edit(BaseModel):
    op: Literal["set", "delete", "rename"]
    path: list[str] = Field(min_length=1)
    value: Any = None
    """For set, a JSON value; for rename, the new key."""
    yaml: str | None = None
    """For set, the value as the user typed it. JSON cannot tell 1 from 1.0."""


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    if "\r\n" in text:
        return apply_edits(text.replace("\r\n", "\n"), edits).replace("\n", "\r\n")
    try:
        old = YamlText(text)
        if old.root is None or old.root.start == old.root.end:
            text = (old.text if text else "") + BLANK
            old = YamlText(text)
        content, hints = _copy(old.root and old.root.value), Hints()
        if not isinstance(content, dict):
            raise ToolboxError(
                "a graph must hold lines of the form name: value. Correct it in the YAML view."
            )
        for edit in edits:
            _apply(content, edit, hints)
    except _UNREADABLE as error:
        raise ToolboxError(f"that is not valid YAML: {getattr(error, 'problem', error)}.") from None
    # A block scalar can swallow the lines that come to stand below it. A text in quotes cannot.
    for attempt in (hints, replace(hints, allows_block_scalars=False)):
        new = splice(old, content, attempt)
        # A missing last line break stays missing, unless a block scalar now ends the text and needs it.
        for candidate in [new] if text.endswith("\n") else [new.removesuffix("\n"), new]:
            if _reads_as(candidate, content):
                return candidate
    raise ToolboxError("this edit would change other parts of the graph too. Make it in the YAML view.")


def _reads_as(text: str, content: Any) -> bool:
    with suppress(*_UNREADABLE):
        return bool(parse_yaml(text) == content)
    return False


def _copy(value: Any) -> Any:
    """Unlike a deep copy, it parts what aliases share, so that an edit changes only one place."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _find_key(mapping: dict[Any, Any], name: str) -> Any:
    """YAML reads the name 1985 as a number."""
    return next((key for key in mapping if str(key) == name), name)


def _apply(content: dict[Any, Any], edit: Edit, hints: Hints) -> None:
    parents, keys = [content], [_find_key(content, edit.path[0])]
    for name in edit.path[1:]:
        if not isinstance(parents[-1].get(keys[-1]), dict):
            if edit.op != "set":
                return
            _put(parents[-1], keys[-1], {}, is_section=len(keys) == 1)
        parents.append(parents[-1][keys[-1]])
        keys.append(_find_key(parents[-1], name))
    parent, key = parents[-1], keys[-1]
    if edit.op == "set":
        value = edit.value if edit.yaml is None else _read_typed(edit.yaml, hints)
        _put(parent, key, _copy(value), is_section=len(keys) == 1)
    elif key in parent and edit.op == "rename":
        _rename(parent, key, str(edit.value))
    elif key in parent:
        del parent[key]
        for depth in range(len(parents) - 1, 0, -1):
            if not parents[depth] and depth != _DEPTH_OF_PARTS:
                del parents[depth - 1][keys[depth - 1]]
                hints.emptied.add(tuple(keys[:depth]))


def _read_typed(typed: str, hints: Hints) -> Any:
    """Its spelling, such as 5e2, is kept if it means the same wherever it may come to stand."""
    value, typed = parse_yaml(typed), typed.strip()
    is_one_line = typed.isprintable() and "&" not in typed
    if is_one_line and all(_reads_as(form % typed, {"a": value}) for form in ("a: %s", "{a: %s}")):
        hints.spellings[repr(value)] = typed
    return value


def _put(parent: dict[Any, Any], key: Any, value: Any, is_section: bool) -> None:
    """A new section goes before those that usually follow it, and anything else goes last."""
    later = _SECTIONS[_SECTIONS.index(key) + 1 :] if is_section and key in _SECTIONS else []
    others = [] if key in parent else list(parent)
    position = next((index for index, other in enumerate(others) if other in later), len(others))
    parent[key] = value
    for other in others[position:]:
        parent[other] = parent.pop(other)


def _rename(parent: dict[Any, Any], key: Any, name: str) -> None:
    if _find_key(parent, name) in parent:
        raise ToolboxError(f'the name "{name}" is taken. Choose another.')
    renamed = RenamedKey(name)
    renamed.was = getattr(key, "was", key)
    for other in list(parent):
        parent[renamed if other is key else other] = parent.pop(other)
