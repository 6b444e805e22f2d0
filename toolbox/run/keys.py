"""Names each result by all that it depends on. The name and the place of a node play no part."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from toolbox.base.paths import Url
from toolbox.base.versions import list_versions
from toolbox.cache import compute_digest
from toolbox.cache.plug_in_code import THIS_PROCESS, identify_code
from toolbox.errors import ToolboxError
from toolbox.graph import Plan
from toolbox.graph.parts import Input, Source, list_leaves, map_leaves
from toolbox.io.fingerprints import Fingerprints, take_fingerprints
from toolbox.io.raster.remote import remember_answers
from toolbox.registry.args import as_plain


class Keys(dict[str, str]):
    """For each input and node that has no problem, and none upstream."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.fingerprints: dict[str, Fingerprints] = {}
        self.fleeting: set[str] = set()
        """Parts that depend on something whose change would not show. They are never cached."""
        self._code_of = cache(_code_of)
        broken = {
            p.key[1] for p in plan.document.problems if p.key[:1] in (("inputs",), ("nodes",)) and p.key[1:]
        }
        for name, given in plan.inputs.items():
            if name not in broken:
                self[name] = self._make_input_key(name, given)
        for name, node in plan.nodes.items():
            if name not in broken and all(source and source.name in self for source in node.sources):
                wires = {port: map_leaves(self.of, wire) for port, wire in sorted(node.wires.items())}
                settings = sorted(as_plain(node.settings).items())
                code = self._identify_code(name, node.tool.function)
                self[name] = compute_digest(node.tool.id, code, settings, wires)
                self.fleeting |= {name for source in node.sources if source.name in self.fleeting}

    def of(self, source: Source) -> str:
        return compute_digest(self[source.name], source.output)

    def refuse_changed_files(self) -> None:
        for name, before in self.fingerprints.items():
            with remember_answers():  # Servers are asked anew.
                now = take_fingerprints(self.sources(name))
            if changed := [file for file in before if now.get(file) != before[file]]:
                raise ToolboxError(f"{changed[0]} changed during the run, so nothing is saved. Run again.")

    def sources(self, name: str) -> Iterable[Path | Url]:
        """List the files and URLs of an input. In a folder of rasters, other files do not count."""
        given, known = self.plan.inputs[name], self.plan.files_of(name)
        own = (item for item in list_leaves(given.source) if isinstance(item, Path | Url))
        return [*known, *(item for item in own if not (known and isinstance(item, Path) and item.is_dir()))]

    def _identify_code(self, name: str, function: Callable[..., Any]) -> list[Any]:
        """Identify the code of a tool or reader, and the code that its outlines name."""
        outlines = (outline for source, outline in self.plan.outlines.items() if source.name == name)
        return [self._code_of(each) for each in (function, *(c for o in outlines for c in o.code))]

    def _make_input_key(self, name: str, given: Input) -> str:
        marks = self.fingerprints[name] = take_fingerprints(self.sources(name))
        is_stored = all(isinstance(item, Path | Url) for item in list_leaves(given.source))
        if not is_stored or None in marks.values():
            self.fleeting.add(name)

        def identify(item: Any) -> Any:
            if isinstance(item, Path | Url):
                return str(item.absolute() if isinstance(item, Path) else item)
            return THIS_PROCESS, id(item)

        reader = self._identify_code(
            name, getattr(given.kind.read, "func", given.kind.read) or compute_code_version
        )
        return compute_digest(
            reader, given.kind.name, given.options, map_leaves(identify, given.source), marks
        )


def _code_of(declared: Callable[..., Any]) -> Any:
    return compute_code_version(), identify_code(declared)


@cache
def compute_code_version() -> str:
    """Digest the versions of the libraries, and the sizes and times of our own source files."""
    folders = [str(Path(__file__).parents[1]), *import_module("toolbox.tools").__path__]
    files = [
        f"{parent}/{name}" for folder in folders for parent, _, names in os.walk(folder) for name in names
    ]
    stats = (os.stat(file) for file in files if file.endswith((".py", ".jinja")))  # noqa: PTH116
    return compute_digest(list_versions(), sorted({(stat.st_size, stat.st_mtime_ns) for stat in stats}))
