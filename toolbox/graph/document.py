"""A graph file as plain data, with the line of each part."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, MappingNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from toolbox.base import names
from toolbox.base.paths import AnyPath, expand_home, guard_reading, text_of
from toolbox.errors import GraphError, ToolboxError
from toolbox.graph.limits import compose_yaml
from toolbox.registry.args import BadArguments

FORMAT = 1
_DEEPEST = 4  # nodes, a node, its settings, a setting

Key = tuple[str, ...]


class Problem(NamedTuple):
    line: int
    key: Key
    message: str
    text: str
    """The message after its place."""


class _Constructor(SafeConstructor):
    """Leaves 2020-01-01 as text: here it is the name of a band or a folder, never a date."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def make_yaml_reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


def _construct_content(yaml: YAML, root: Any) -> Any:
    return root and yaml.constructor.construct_document(root)


def parse_yaml(text: str) -> Any:
    yaml = make_yaml_reader()
    return _construct_content(yaml, compose_yaml(yaml, text))


def parse_value(text: str) -> Any:
    """Parse a value from the command line, as it would be read in a graph file."""
    try:
        return parse_yaml(text)
    except (YAMLError, ValueError):
        return text


class Document:
    """Collects the problems of one file, so that the user sees them all at once."""

    def __init__(self, path: AnyPath, text: str | None = None) -> None:
        """`text` stands in for the file's, which need not exist then."""
        self.path = expand_home(path)
        if text is None:
            with guard_reading(path):
                text = text_of(self.path)
        self.problems: list[Problem] = []
        try:
            yaml = make_yaml_reader()
            root = compose_yaml(yaml, text)
            self._lines = dict(_walk_lines(root, ()))
            self.content = _construct_content(yaml, root)
        except ToolboxError as error:
            raise GraphError([f"{self.path}:1: {error}"]) from None
        except Exception as error:  # For a wrong tag or escape, the parser raises all kinds of errors.
            raise GraphError([self._describe_syntax_problem(error)]) from None

    def resolve(self, path: str) -> Path:
        """Resolve a path in the graph file, which may have been typed on Windows."""
        return self.path.parent / expand_home(path.replace("\\", "/"))

    def place(self, key: Key, subject: str) -> str:
        return f"{self.path}:{self._find_line(key)}" + (f", {subject}" if subject else "")

    def complain(self, key: Key, subject: str, message: str) -> None:
        self.problems.append(
            Problem(self._find_line(key), key, message, f"{self.place(key, subject)}: {message}")
        )

    @contextmanager
    def record_mistakes(self, key: Key, subject: str, *sections: str) -> Iterator[None]:
        """Record a mistake that is found inside. One about an argument is looked for in `sections`."""
        try:
            yield
        except BadArguments as error:
            for name, message in error.problems.items():
                keys = [(*key, section, name) for section in sections] + [(*key, name)]
                self.complain(next((k for k in keys if k in self._lines), key), subject, message)
        except ToolboxError as error:
            self.complain(key, subject, str(error))
        except OSError as error:
            self.complain(key, subject, f"a file cannot be read: {error.strerror or error}. Check the path.")
        except Exception as error:  # A value that no reader or tool expects must not hide the other problems.
            logging.getLogger("toolbox").debug("A check failed", exc_info=True)
            self.complain(key, subject, f"it cannot be checked: {error!r:.200}. Correct its values.")

    def mapping(self, value: Any, key: Key, subject: str, known: tuple[str, ...] = ()) -> dict[str, Any]:
        """Get a part that must hold `name: value` lines. With `known`, only those names are allowed."""
        if not isinstance(value, dict | None):
            part = f'"{key[-1]}"' if key else "a graph"
            self.complain(key, subject, f"{part} must hold lines of the form name: value.")
            return {}
        entries = {str(name): item for name, item in (value or {}).items()}
        for name in entries:
            if known and name not in known:
                self.complain((*key, name), subject, names.describe_unknown(name, known, "key"))
        return entries

    def raise_problems(self) -> None:
        if self.problems:
            raise GraphError([problem.text for problem in sorted(self.problems, key=lambda p: p.line)])

    def _find_line(self, key: Key) -> int:
        while key and key not in self._lines:
            key = key[:-1]
        return self._lines.get(key, 1)

    def _describe_syntax_problem(self, error: Exception) -> str:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or error
        remedy = "Check the indentation, colons and quotes."
        if "\\t" in str(cause):
            remedy = "Indent with spaces, not tabs."
        elif "duplicate key" in str(cause):
            cause, remedy = str(cause).partition(" with value")[0], "Give each name once."
        elif "escape" in str(cause):
            remedy = "Write a Windows path with / or in single quotes."
        return f"{self.path}:{mark.line + 1 if mark else 1}: this is not valid YAML: {cause}. {remedy}"


def _walk_lines(node: Any, key: Key) -> Iterator[tuple[Key, int]]:
    if isinstance(node, MappingNode) and len(key) < _DEEPEST and key != ("layout",):
        for name, value in node.value:
            yield (*key, str(name.value)), name.start_mark.line + 1
            yield from _walk_lines(value, (*key, str(name.value)))
