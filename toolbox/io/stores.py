"""Treats an output that is a folder, such as a Zarr store, like one file."""

import shutil
from pathlib import Path


def list_members(path: Path) -> list[Path]:
    """List the files in a store, in order. A plain file is its own only member."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def copy_output(source: Path, target: Path) -> None:
    """Copy a file or a store, with the times at which it was changed."""
    (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)
