"""Reading and saving. Importing this registers the kinds map, stack and table."""

from os import PathLike
from typing import Any

from toolbox.io.kinds import read_table
from toolbox.io.raster.opening import read_map, read_stack
from toolbox.io.saving import save
from toolbox.registry import load_kinds

__all__ = ["read_map", "read_model", "read_stack", "read_table", "save"]


def read_model(path: str | PathLike[str]) -> Any:
    """A model that was saved as a `.model` file."""
    return load_kinds()["model"].take(path)
