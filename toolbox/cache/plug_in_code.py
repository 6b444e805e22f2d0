"""Tells whether the code of a plug-in has changed."""

import ast
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

from toolbox.cache.store import compute_digest

THIS_PROCESS = uuid4().hex
"""In a key, it keeps other processes from using the result."""

_STARTED_NS = time.time_ns()
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("purelib", "platlib")]


def identify_code(declared: Callable[..., Any]) -> Any:
    """Return a mark that changes with the code of a function or class. Our own code needs none."""
    module = declared.__module__
    if module not in sys.modules or module == "__main__":
        return THIS_PROCESS, id(declared)  # A script or a notebook may declare it again at any time.
    return None if module.startswith("toolbox.") else _compute_plug_in_version(module)


def _compute_plug_in_version(module: str) -> str:
    """Digest all files of a plug-in's package, and the modules that they import anywhere."""
    own = module.partition(".")[0]
    marks: dict[Path, tuple[int, int, int]] = {}
    seen, waiting = {own, "toolbox", *sys.stdlib_module_names}, [own]
    while waiting:
        name = waiting.pop()
        for file, is_followed in _files_of(name, is_own=name == own):
            with suppress(OSError):
                stat = file.stat()
                marks[file] = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
                imported = _find_imports(file, marks[file]) if is_followed and file.suffix == ".py" else set()
                waiting += imported - seen
                seen |= imported
    # Of code that changed while this process ran, nobody knows whether the old or the new one is loaded.
    is_doubtful = any(file.suffix == ".py" and mark[1] > _STARTED_NS for file, mark in marks.items())
    return compute_digest(sorted(marks.values()), is_doubtful and THIS_PROCESS)


def _files_of(name: str, is_own: bool) -> Iterator[tuple[Path, bool]]:
    """And whether their imports count. One file stands for an installed library, as an upgrade renews it."""
    try:
        spec = find_spec(name)
    except ValueError:
        return
    if spec is None:
        return
    origin = [Path(spec.origin)] if spec.has_location and spec.origin else []
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    is_library = not is_own and all(any(map(p.is_relative_to, _INSTALLED)) for p in (*origin, *folders))
    yield from ((file, not is_library) for file in origin)
    for folder in () if is_library else folders:
        files = (file for file in folder.rglob("*") if not _is_litter(file.relative_to(folder)))
        yield from ((file, True) for file in files if file.is_file())


def _is_litter(file: Path) -> bool:
    return any(part == "__pycache__" or part.startswith(".") for part in file.parts)


@cache
def _find_imports(file: Path, *_: Any) -> set[str]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}
