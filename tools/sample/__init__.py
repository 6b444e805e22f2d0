"""Tools that turn maps into records."""

from toolbox.tools.sample.background import background
from toolbox.tools.sample.cells import cells
from toolbox.tools.sample.points import points
from toolbox.tools.sample.suggest import suggest

__all__ = ["background", "cells", "points", "suggest"]
