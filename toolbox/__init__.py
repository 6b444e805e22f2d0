"""Machine learning on maps, with a layer that says where each prediction is supported."""

from os import PathLike
from pathlib import Path
from typing import Any

from toolbox.base import feedback
from toolbox.errors import GraphError, ToolboxError, ToolboxWarning
from toolbox.io import read_map, read_stack, read_table, save
from toolbox.parallel.cluster import use_cluster
from toolbox.parallel.threads import use_threads
from toolbox.plotting.plot import plot
from toolbox.registry import load_kinds
from toolbox.run.execution import run, run_each
from toolbox.values import Grid, Map, Stack

# In a clone, `tools` and `gallery` lie beside this folder, and git on Windows makes no symlinks to them.
if not Path(__file__).with_name("tools").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

__all__ = [
    "GraphError",
    "Grid",
    "Map",
    "Stack",
    "ToolboxError",
    "ToolboxWarning",
    "feedback",
    "plot",
    "read_map",
    "read_model",
    "read_stack",
    "read_table",
    "run",
    "run_each",
    "save",
    "use_cluster",
    "use_threads",
]


def read_model(path: str | PathLike[str]) -> Any:
    """Read a model that was saved as a `.model` file."""
    return load_kinds()["model"].take(path)
