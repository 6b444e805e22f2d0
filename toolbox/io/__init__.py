"""Reading and saving. Importing this registers the kinds map, stack and table."""

from toolbox.io.kinds import read_table
from toolbox.io.raster.opening import read_map, read_stack
from toolbox.io.saving import save

__all__ = ["read_map", "read_stack", "read_table", "save"]
