"""Names for a new graph and its files, and the paths by which it finds its data."""

import os
import re
from pathlib import Path

from toolbox.base.paths import Url


def as_file_name(text: str) -> str:
    """A name that every system allows, and that has no ending."""
    return re.sub(r"[^\w-]+", "_", text)[:60].strip("_-") or "map"


def make_absolute_link(file: Path | Url) -> str:
    return file.address if isinstance(file, Url) else file.absolute().as_posix()


def make_link_from(graph: Path, file: Path | Url) -> str:
    """Relative, so that a project can be moved, unless the two have only the root of the disk in common."""
    if isinstance(file, Url):
        return file.address
    folder, file = graph.absolute().parent, file.absolute()
    if not file.is_relative_to(folder) or ".." in file.parts:
        # A step up from a linked folder leads to the parent of the real one.
        folder, file = folder.resolve(), file.parent.resolve() / file.name
    if folder.parts[:2] != file.parts[:2]:
        return file.as_posix()
    link = Path(os.path.relpath(file, folder)).as_posix()
    return f"./{link}" if link.startswith("~") else link
