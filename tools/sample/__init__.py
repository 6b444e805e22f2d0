"""Tools that turn maps into records."""

from toolbox.tools.sample.background import background
from toolbox.tools.sample.cells import cells
from toolbox.tools.sample.points import points

__all__ = ["background", "cells", "points"]
