"""Changes a graph's text, keeping its comments, its order and all that the editor does not know."""

import copy
import io
import re
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from toolbox.errors import ToolboxError
from toolbox.graph.limits import composed

BLANK = "format: 1\n"
_SECTIONS = ["format", "note", "inputs", "nodes", "outputs", "layout"]
_STAY_WHEN_EMPTY = 2  # a section, and an input or node


class Edit(BaseModel):
    op: Literal["set", "delete", "rename"]
    path: list[str]
    value: Any = None
    """For set, a JSON value; for rename, the new key."""
    yaml: str | None = None
    """For set, the value as the user typed it. JSON cannot tell 1 from 1.0."""


def _yaml(text: str = "") -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 2**20
    indent = re.search(r"^( +)[^\s#-]", text, re.MULTILINE)
    step = len(indent[1]) if indent else 2
    yaml.indent(mapping=step, sequence=step + 2, offset=step)
    yaml.representer.add_representer(
        type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def as_yaml(value: Any) -> str:
    """A value on one line, as a user would type it."""
    if type(value) in (int, float):
        return repr(value)
    stream = io.StringIO()
    _yaml().dump(_inline([value]), stream)
    return stream.getvalue().strip()[1:-1]


def edited(text: str, edits: Iterable[Edit]) -> str:
    yaml, stream = _yaml(text), io.StringIO()
    try:
        root = yaml.load(text) or yaml.load(BLANK)
        if not isinstance(root, CommentedMap):
            raise ToolboxError(
                "a graph must hold lines of the form name: value. Correct it in the YAML view."
            )
        for edit in edits:
            _apply(root, edit)
    except (YAMLError, ValueError) as error:
        raise ToolboxError(f"that is not valid YAML: {getattr(error, 'problem', error)}.") from None
    yaml.dump(root, stream)
    return stream.getvalue()


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        value = CommentedMap((key, _inline(item)) for key, item in value.items())
    elif isinstance(value, list):
        value = CommentedSeq(map(_inline, value))
    else:
        return value
    value.fa.set_flow_style()
    return value


def _key(mapping: CommentedMap, name: str) -> Any:
    """YAML reads the name 1985 as a number."""
    return next((key for key in mapping if str(key) == name), name)


def _apply(root: CommentedMap, edit: Edit) -> None:
    parents = [root]
    for name in edit.path[:-1]:
        parents.append(_own_mapping(parents[-1], name, edit.path[: len(parents)]))
    parent, key = parents[-1], _key(parents[-1], edit.path[-1])
    if edit.op == "set":
        composed(_yaml(), edit.yaml or "")
        _put(
            parent, key, _inline(edit.value if edit.yaml is None else _yaml().load(edit.yaml)), parent is root
        )
    elif edit.op == "rename" and key in parent:
        if _key(parent, edit.value) in parent:
            raise ToolboxError(f'the name "{edit.value}" is taken. Choose another.')
        position, comment = list(parent).index(key), parent.ca.items.pop(key, None)
        parent.insert(position, edit.value, parent.pop(key))
        if comment:
            parent.ca.items[edit.value] = comment
    elif key in parent:
        del parent[key]
    for depth in range(len(parents) - 1, 0, -1):
        if not parents[depth] and depth != _STAY_WHEN_EMPTY:
            del parents[depth - 1][_key(parents[depth - 1], edit.path[depth - 1])]


def _own_mapping(parent: CommentedMap, name: str, path: list[str]) -> CommentedMap:
    """The mapping under a key. One that an alias shares is copied, so that only this part changes."""
    key = _key(parent, name)
    child = parent.get(key)
    if not isinstance(child, CommentedMap):
        child = CommentedMap()
        if len(path) > 2 or path[0] in ("inputs", "outputs") and len(path) == 2:  # noqa: RUF021
            child.fa.set_flow_style()
        _put(parent, key, child, len(path) == 1)
    elif child.anchor.value or child.merge or key not in dict(parent.non_merged_items()):
        shared, child = child, CommentedMap(copy.deepcopy(list(child.items())))
        if shared.fa.flow_style():
            child.fa.set_flow_style()
        parent[key] = child
    return child


def _put(parent: CommentedMap, key: Any, value: Any, is_top: bool) -> None:
    later = _SECTIONS[_SECTIONS.index(key) + 1 :] if is_top and key in _SECTIONS else []
    positions = [i for i, other in enumerate(parent) if other in later]
    if key in parent or not positions:
        parent[key] = value
    else:
        parent.insert(positions[0], key, value)
