"""Names each result by all that it depends on. The name and the place of a node play no part."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

from toolbox.cache import digest
from toolbox.errors import ToolboxError
from toolbox.graph import Plan
from toolbox.graph.parts import Input, Source, for_each, leaves
from toolbox.io.fingerprints import Fingerprints, fingerprints
from toolbox.paths import Url
from toolbox.registry import Tool
from toolbox.registry.args import as_plain
from toolbox.versions import versions

_THIS_PROCESS = uuid4().hex


class Keys(dict[str, str]):
    """For each input and node that has no problem, and none upstream."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.fingerprints: dict[str, Fingerprints] = {}
        self.fleeting: set[str] = set()
        """Parts that depend on something whose change would not show. They are never cached."""
        broken = {
            p.key[1] for p in plan.document.problems if p.key[:1] in (("inputs",), ("nodes",)) and p.key[1:]
        }
        for name, given in plan.inputs.items():
            if name not in broken:
                self[name] = self._of_input(name, given)
        for name, node in plan.nodes.items():
            if name not in broken and all(source and source.name in self for source in node.sources):
                wires = {port: for_each(self.of, wire) for port, wire in sorted(node.wires.items())}
                settings = sorted(as_plain(node.settings).items())
                self[name] = digest(node.tool.id, _code_of(node.tool), settings, wires)
                self.fleeting |= {name for source in node.sources if source.name in self.fleeting}

    def of(self, source: Source) -> str:
        return digest(self[source.name], source.output)

    def refuse_changed_files(self) -> None:
        for name, before in self.fingerprints.items():
            now = fingerprints(self._sources(name))
            if changed := [file for file in before if now.get(file) != before[file]]:
                raise ToolboxError(f"{changed[0]} changed during the run, so nothing is saved. Run again.")

    def _sources(self, name: str) -> Iterable[Path | Url]:
        """Of a folder of rasters, only those count."""
        given, known = self.plan.inputs[name], self.plan.files_of(name)
        own = (item for item in leaves(given.source) if isinstance(item, Path | Url))
        return [*known, *(item for item in own if not (known and isinstance(item, Path) and item.is_dir()))]

    def _of_input(self, name: str, given: Input) -> str:
        marks = self.fingerprints[name] = fingerprints(self._sources(name))
        is_stored = all(isinstance(item, Path | Url) for item in leaves(given.source))
        if not is_stored or None in marks.values():
            self.fleeting.add(name)

        def identity(item: Any) -> Any:
            if isinstance(item, Path | Url):
                return str(item.absolute() if isinstance(item, Path) else item)
            return _THIS_PROCESS, id(item)

        return digest(code_version(), given.kind.name, given.options, for_each(identity, given.source), marks)


def _code_of(tool: Tool[..., Any]) -> Any:
    """One that a script or a notebook declares may be declared again at any time."""
    module = tool.function.__module__
    return (
        (_THIS_PROCESS, id(tool))
        if module not in sys.modules or module == "__main__"
        else code_version(module)
    )


@cache
def code_version(module: str = "toolbox") -> str:
    """Of the libraries, and of the source files of a module's package, which may be a plug-in's."""
    top = sys.modules[module.partition(".")[0]]
    folders = [*getattr(top, "__path__", ()), *import_module("toolbox.tools").__path__]
    files = [
        f"{parent}/{name}" for folder in folders for parent, _, names in os.walk(folder) for name in names
    ]
    stats = (os.stat(file) for file in [*files, top.__file__ or ""] if file.endswith((".py", ".jinja")))  # noqa: PTH116
    return digest(versions(), sorted({(stat.st_size, stat.st_mtime_ns) for stat in stats}))
