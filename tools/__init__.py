"""The tool families: `from toolbox.tools import cv, ml`. A plug-in's family imports the same way."""

from importlib.metadata import entry_points
from typing import Any


def __getattr__(name: str) -> Any:
    for family in entry_points(group="toolbox.tools", name=name):
        return family.load()
    raise AttributeError(f"no tool family is named {name!r}")
