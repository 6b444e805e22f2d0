"""The values that flow between tools."""

from toolbox.values.base import Cells, Deferred, Folder, Prepared, Table, Value, later, resolve
from toolbox.values.blocks.operations import Block, Operation
from toolbox.values.blocks.streaming import Tally, stream
from toolbox.values.grid import Grid, Window, require_shared_grid
from toolbox.values.raster.description import Category
from toolbox.values.raster.maps import Map, Stack, Support

__all__ = [
    "Block",
    "Category",
    "Cells",
    "Deferred",
    "Folder",
    "Grid",
    "Map",
    "Operation",
    "Prepared",
    "Stack",
    "Support",
    "Table",
    "Tally",
    "Value",
    "Window",
    "later",
    "require_shared_grid",
    "resolve",
    "stream",
]
