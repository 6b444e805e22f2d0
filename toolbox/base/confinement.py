"""Keeps the files that a graph reads and writes inside given folders, as the editor needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from toolbox.errors import ToolboxError

_folders: ContextVar[Sequence[Path] | None] = ContextVar("folders", default=None)


@contextmanager
def confine_to(folders: Sequence[Path] | None) -> Iterator[None]:
    token = _folders.set(None if folders is None else [folder.resolve() for folder in folders])
    try:
        yield
    finally:
        _folders.reset(token)


def is_confined() -> bool:
    return _folders.get() is not None


def is_allowed(path: Path) -> bool:
    """Tell whether a path may be used. A symlink counts as the place that it leads to."""
    folders = _folders.get()
    try:
        return folders is None or any(path.resolve().is_relative_to(folder) for folder in folders)
    except (OSError, ValueError, RuntimeError):
        return False


def require_allowed(path: Path) -> Path:
    if not is_allowed(path):
        raise ToolboxError(
            f"{path} lies outside the project folder. Copy it there, or start the editor with --allow FOLDER."
        )
    return path
